//! `for each`: which items share their slices, and which fields bind the keys.

use std::sync::Arc;

use wai_program::{Effect, Expr, Facts, IdSet, PathStep, Slicing, SlicingId, Ty};
use wai_schema::{EventId, Kind, Scalar};
use wai_syntax::Code;

use super::steps::Groups;
use super::{Linker, Source};
use crate::check::Key;
use crate::db::OrderedMap;
use crate::diagnostic::Diagnostic;
use crate::types::{ScalarType, Type};

/// An item or a `var` that has a `for each`.
struct Member<'a> {
    source: &'a Source<'a>,
    keys: &'a [Key],
    capacity: Option<u32>,
    events: IdSet<EventId>,
}

fn names(keys: &[Key]) -> String {
    keys.iter().map(|key| key.name.as_str()).collect::<Vec<_>>().join(", ")
}

impl<'a> Linker<'a> {
    pub(super) fn slice(&mut self, is_whole: bool) {
        self.refuse_sliced_fallbacks();
        let (items, mut groups) = (self.judged.len(), self.group_by_vars());
        let mut slicings = OrderedMap::<usize, Vec<(usize, Member)>>::default();
        for (at, judged) in
            self.judged.iter().enumerate().filter(|it| !it.1.checked.keys.is_empty())
        {
            let (steps, checked) = (&judged.home.item(&mut self.program).steps, judged.checked);
            let named = [&steps.events, &steps.proposals, &judged.facts.names];
            let events = named.into_iter().flat_map(|set| set.iter().copied()).collect();
            let member = Member {
                source: judged.source,
                keys: &checked.keys,
                capacity: checked.capacity,
                events,
            };
            slicings.entry(groups.find(at)).or_default().push((at, member));
        }
        for (at, &(source, var)) in
            self.vars.iter().enumerate().filter(|it| !it.1.1.keys.is_empty())
        {
            let member = Member {
                source,
                keys: &var.keys,
                capacity: var.capacity,
                events: IdSet::default(),
            };
            slicings.entry(groups.find(items + at)).or_default().push((items + at, member));
        }
        for members in slicings.into_values() {
            let id = Some(SlicingId(self.program.slicings.len() as u32));
            for &(node, _) in &members {
                match self.judged.get(node) {
                    Some(judged) => judged.home.item(&mut self.program).slicing = id,
                    None => self.program.vars[node - items].slicing = id,
                }
            }
            let members: Vec<_> = members.into_iter().map(|member| member.1).collect();
            let slicing = self.slicing(&members, is_whole);
            self.program.slicings.push(slicing);
        }
    }

    fn refuse_sliced_fallbacks(&mut self) {
        for (behaviour, (source, _)) in self.program.behaviours.iter().zip(&self.events) {
            let mut facts = Facts::default();
            if let Some(fallback) = &behaviour.fallback {
                fallback.for_each_expr(&mut |id| facts.absorb(self.program.exprs.facts(id)));
            }
            let mut read = facts.vars.iter().map(|var| self.vars[var.0 as usize]);
            if let Some((var, _)) = read.find(|(_, var)| !var.keys.is_empty()) {
                let message =
                    format!("a fallback cannot read `{}`, which has a `for each`", var.name());
                self.diagnostics.push(source.error(
                    Code::BadSlicing,
                    message,
                    "a fallback has no key",
                ));
            }
        }
    }

    /// Joins each item, numbered first, with the sliced `var`s that it reads or writes.
    fn group_by_vars(&mut self) -> Groups {
        let items = self.judged.len();
        let mut groups = Groups::new(items + self.vars.len());
        for (at, pair) in self.vars.windows(2).enumerate() {
            if std::ptr::eq(pair[0].1, pair[1].1) {
                groups.merge(items + at, items + at + 1);
            }
        }
        for (at, judged) in self.judged.iter().enumerate() {
            let written = judged.home.effects(&self.program).filter_map(|effect| match effect {
                Effect::SetVar(var, _) => Some(var),
                _ => None,
            });
            for var in judged.facts.vars.iter().chain(written).map(|var| var.0 as usize) {
                let (source, declared) = self.vars[var];
                if declared.keys.is_empty() {
                    continue;
                }
                let (own, wanted) = (names(&judged.checked.keys), names(&declared.keys));
                if own != wanted {
                    let message = format!(
                        "`{}` exists `for each {wanted}`, and `{}` does not",
                        source.name(),
                        judged.source.name()
                    );
                    let help =
                        format!("give it the same keys in the same order: `for each {wanted}`");
                    let mut error = judged.source.error(Code::BadSlicing, message, help);
                    let end = error.location.bytes.end;
                    error.fixes.extend(own.is_empty().then(|| crate::Fix {
                        bytes: end..end,
                        text: format!(" for each {wanted}"),
                    }));
                    self.diagnostics.push(error);
                    break;
                }
                groups.merge(at, items + var);
            }
        }
        groups
    }

    fn slicing(&mut self, members: &[Member], is_whole: bool) -> Slicing {
        let events: IdSet<_> =
            members.iter().flat_map(|member| member.events.iter().copied()).collect();
        let mut bindings: Vec<_> = events.iter().map(|&event| (event, Vec::new())).collect();
        let mut keys = Vec::new();
        for (index, key) in members[0].keys.iter().enumerate() {
            let mut refusal = None;
            let mut ty: Option<Arc<ScalarType>> = None;
            for (event, fields) in &mut bindings {
                let (source, Type::Record(record)) = self.events[event.0 as usize] else {
                    continue;
                };
                fields.push(match record.fields.get_full(&key.name) {
                    None => None,
                    Some((at, _, (Type::Scalar(own), _))) if own.ty() != Ty::Float => {
                        let first = ty.get_or_insert_with(|| own.clone());
                        if !first.is_like(own) || !first.unit.has_scale_of(&own.unit) {
                            let name = source.name();
                            refusal = Some(format!(
                                "`{name}.{}` is `{own}`, but elsewhere the key is `{first}`",
                                key.name
                            ));
                        } else if first.scalar != own.scalar && own.is_number() {
                            *first = Arc::new(ScalarType::new(Kind::INT, own.unit.clone()));
                        }
                        let field = Expr::Field(*event, [PathStep::Member(at as u32)].into());
                        Some(self.program.exprs.add(field, own.ty()))
                    }
                    Some((_, _, (other, _))) => {
                        refusal = Some(format!(
                            "a key is a bool, an integer, an enum or a string, not `{other}`"
                        ));
                        None
                    }
                });
            }
            let mut assumed = members.iter().filter_map(|member| member.keys[index].ty.as_ref());
            let refusal = refusal.or_else(|| match &ty {
                None if is_whole && !events.is_empty() => Some(format!(
                    "no event of `{}` has a field `{}`",
                    members[0].source.name(),
                    key.name
                )),
                None => None,
                Some(ty) => assumed
                    .find(|other| !other.is_like(ty) || !other.unit.has_scale_of(&ty.unit))
                    .map(|other| {
                        format!("`{}` is `{ty}` in these events but `{other}` in another", key.name)
                    }),
            });
            let location = members[0].source.at(key.span);
            self.diagnostics.extend(
                refusal.map(|message| Diagnostic::error(Code::BadSlicing, location, message)),
            );
            keys.push((
                key.name.to_string(),
                ty.map_or(Scalar::new(Kind::INT), |ty| ty.scalar.clone()),
            ));
        }
        Slicing {
            keys,
            bindings,
            capacity: members.iter().filter_map(|member| member.capacity).max(),
        }
    }
}
