//! The expressions of all checked items, with constants folded as they are added.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use wai_program::{Constant, Expr, ExprId, Exprs, Reduction, Ty, Watch};
use wai_schema::{EventId, Symbols};

use crate::check::Turn;
use crate::db::Def;
use crate::fold;

/// Stands for the arguments of a `fn` while it is checked by itself.
pub(crate) const PARAMETERS: EventId = EventId(u32::MAX);

/// Its event and `var` numbers are indices into the tables here; linking renumbers them.
#[derive(Debug, Default)]
pub(crate) struct Arena {
    pub exprs: Exprs,
    pub symbols: Symbols,
    pub events: IndexSet<Def, FxBuildHasher>,
    /// A `var` and the number of one of its scalars.
    pub vars: IndexSet<(Def, usize), FxBuildHasher>,
    /// An item and the place in its value that a draw fills. Until linking, a draw is the field
    /// of its event that has its number here.
    pub draws: IndexSet<(Def, Vec<Turn>), FxBuildHasher>,
    /// What `explain` has findings show of a condition.
    pub explanations: FxHashMap<ExprId, Vec<Watch>>,
    /// The zone that each of these expressions asks about.
    pub zones: std::collections::BTreeMap<ExprId, wai_program::Zone>,
}

impl Arena {
    pub fn add(&mut self, expr: Expr, ty: Ty) -> ExprId {
        let mut is_constant = true;
        expr.for_each_operand(|operand| is_constant &= self.constant(operand).is_some());
        let folded = match &expr {
            Expr::Pick { index, options } => match self.constant(*index) {
                Some(Constant::Int(at)) if (0..options.len() as i64).contains(&at) => {
                    return options[at as usize];
                }
                other => other.map(|_| Constant::Unknown),
            },
            Expr::Reduce { .. } => self.fold_reduction(&expr),
            _ if is_constant => fold::apply(&expr, &|id| self.constant(id)),
            _ => None,
        };
        self.exprs.add(folded.map_or(expr, Expr::Const), ty)
    }

    pub fn constant(&self, id: ExprId) -> Option<Constant> {
        match self.exprs[id] {
            Expr::Const(constant) => Some(constant),
            _ => None,
        }
    }

    /// Folds a reduction over a short constant array, so that it may stand in a `const`.
    fn fold_reduction(&self, reduce: &Expr) -> Option<Constant> {
        const MAX_ELEMENTS: i64 = 4096;
        let &Expr::Reduce { op, index, len, element, filter, body } = reduce else { return None };
        let Constant::Int(len @ 1..=MAX_ELEMENTS) = self.constant(len)? else { return None };
        let mut included = Vec::new();
        for at in 0..len {
            let mut memo = FxHashMap::default();
            let mut known = |id| {
                self.evaluate(id, (index, at), &mut memo).filter(|&it| it != Constant::Unknown)
            };
            known(element.unwrap_or(filter))?;
            let value = known(body)?;
            if known(filter)? == Constant::Bool(true) {
                included.push((at, value));
            }
        }
        let is_empty_sum = included.is_empty() && op == Reduction::Sum;
        Some(match self.exprs.ty(body) {
            Ty::Int if is_empty_sum => Constant::Int(0),
            _ if is_empty_sum => fold::float(0.0),
            _ => fold::reduce(op, &included),
        })
    }

    /// The value of `id` for one value of an index, if it depends on nothing else.
    fn evaluate(
        &self,
        id: ExprId,
        binding: (u32, i64),
        memo: &mut FxHashMap<ExprId, Constant>,
    ) -> Option<Constant> {
        let facts = self.exprs.facts(id);
        if !facts.names.is_empty() || !facts.vars.is_empty() || facts.has_reduction {
            return None;
        }
        let value = match &self.exprs[id] {
            _ if memo.contains_key(&id) => memo[&id],
            Expr::Const(constant) => *constant,
            Expr::Index(index) if *index == binding.0 => Constant::Int(binding.1),
            Expr::Pick { index, options } if facts.free_indices == 1 << binding.0 => {
                let Constant::Int(at) = self.evaluate(*index, binding, memo)? else { return None };
                self.evaluate(*options.get(usize::try_from(at).ok()?)?, binding, memo)?
            }
            expr => {
                let mut has_all = true;
                expr.for_each_operand(|id| {
                    has_all = has_all && self.evaluate(id, binding, memo).is_some();
                });
                has_all.then(|| fold::apply(expr, &|id| memo.get(&id).copied()))??
            }
        };
        memo.insert(id, value);
        Some(value)
    }
}
