//! Lets a finding say that a reduction was unknown because its array was empty.

use rustc_hash::FxHashSet;
use wai_program::{Comparison, Expr, ExprId, PathStep, Watch};
use wai_schema::EventId;

use super::number::NO_UNIT;
use super::rule::watch_of;
use super::{Body, Checker, Output, Res};
use crate::types::Type;
use crate::value::{Num, Val};

/// The most arrays that are watched for one item.
const MAX_ARRAYS: usize = 4;

impl Checker<'_> {
    /// For each array that the item reduces, its length while that is 0, and otherwise unknown.
    pub(super) fn empty_array_watches(&mut self, body: &Body) -> Res<Vec<Watch>> {
        let mut watches = Vec::new();
        for (reduction, len) in self.unguarded_reductions(body) {
            let Expr::Len(event, path) = self.node(len) else { continue };
            let Some(array) = self.array_name(event, &path) else { continue };
            let is_empty = self.compare_ints(Comparison::Equal, len, self.int_literal(0))?;
            let zero = Val::Num(Num::new(self.only_if(is_empty, len)?, true, NO_UNIT));
            watches.extend(watch_of(format!("len({array})"), &zero, Some(reduction)));
        }
        Ok(watches)
    }

    /// One reduction for each array, with the array's length. An item that tests that length, or
    /// puts `??` or `known` round the reduction, has said what an empty array means.
    fn unguarded_reductions(&self, body: &Body) -> Vec<(ExprId, ExprId)> {
        let mut pending = Vec::new();
        match body {
            Body::Check(_, formula) => pending.extend(formula.roots()),
            Body::Claim(_) => {}
            Body::Production { effects, .. } => {
                let effects = effects.clone();
                let rule = wai_program::Rule { item: Default::default(), priority: 0, effects };
                rule.for_each_expr(|id| pending.push(id));
            }
        }
        let exprs = &self.db.arena().borrow().exprs;
        let (mut seen, mut settled, mut found) =
            (FxHashSet::default(), FxHashSet::default(), Vec::new());
        while let Some(id) = pending.pop() {
            match exprs[id] {
                _ if !seen.insert(id) => continue,
                Expr::Known(_) | Expr::Previous(..) => continue,
                Expr::OrElse(_, default) => {
                    pending.push(default);
                    continue;
                }
                Expr::Compare(_, left, right, _) => settled.extend([left, right]),
                Expr::Reduce { len, .. } if exprs.facts(len).free_indices == 0 => {
                    found.push((id, len))
                }
                _ => {}
            }
            if exprs.facts(id).has_reduction {
                exprs[id].for_each_operand(|operand| pending.push(operand));
            }
        }
        found.retain(|&(_, len)| matches!(exprs[len], Expr::Len(..)) && settled.insert(len));
        found.truncate(MAX_ARRAYS);
        found
    }

    /// Such as `people.list`, if its length is not fixed.
    fn array_name(&self, event: EventId, path: &[PathStep]) -> Option<String> {
        let (Output::Event { place, .. } | Output::Query { place, .. }) = self.event_output(event)
        else {
            return None;
        };
        let (mut name, mut ty) = (self.event_def(event).name.to_string(), &place.ty);
        for step in path {
            name += &match (ty, step) {
                (Type::Record(record), &PathStep::Member(at)) => {
                    format!(".{}", record.fields.get_index(at as usize)?.0)
                }
                _ => "[...]".to_owned(),
            };
            ty = ty.at(std::slice::from_ref(step))?;
        }
        matches!(ty, Type::Array(_, None)).then_some(name)
    }
}
