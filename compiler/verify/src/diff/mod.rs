//! Two gates side by side on one trace, up to the first action that they treat differently.

mod pair;
mod schemas;
mod treatment;

use std::cell::Cell;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use wai_analysis::compare::{array_sources, only_holds_back};
use wai_ir::report::{Site, offset};
use wai_ir::{CellRole, Port};
use wai_program::Program;

use self::pair::Pair;
pub(crate) use self::schemas::check_schemas;
use crate::answer::{Cited, Record};
use crate::model::Model;
use crate::prover::{Depth, Goal, Prover, Reached};
use crate::system::{Seen, Step};
use crate::term::{Term, Terms};

/// How the new rules stand to the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relation {
    Equivalent,
    Stricter,
    Looser,
    Incomparable,
    Undecided,
    /// Equivalent or stricter, but it is not known which.
    NoLooser,
}

impl Relation {
    pub fn name(self) -> &'static str {
        ["equivalent", "stricter", "looser", "incomparable", "undecided", "no_looser"]
            [self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Comparison {
    pub relation: Relation,
    /// An action that only the old rules let through as it was proposed, or leave in force.
    pub only_old: Option<Difference>,
    pub only_new: Option<Difference>,
    /// The motors get, or would fall back on, something else, which is not just less of what the
    /// old rules allow. Not looked for once the new rules are seen to allow more.
    pub replaced: Option<Difference>,
    /// Why each of those that is missing may yet exist.
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Difference {
    /// The difference shows at its last record.
    pub witness: Vec<Record>,
    /// The hard checks that do not hold there, in the rules that do not let the action through.
    pub checks: Vec<Cited>,
}

/// What needs no solver.
#[derive(Clone, Copy)]
pub(crate) struct Shown {
    is_no_looser: bool,
    is_no_stricter: bool,
}

impl Shown {
    pub fn by_form(old: &Program, new: &Program) -> Shown {
        Shown { is_no_looser: only_holds_back(old, new), is_no_stricter: only_holds_back(new, old) }
    }

    pub fn unfinished(self, reason: &str) -> Comparison {
        Comparison {
            relation: if self.is_no_looser { Relation::NoLooser } else { Relation::Undecided },
            only_old: None,
            only_new: None,
            replaced: None,
            doubts: vec![format!("whether the gates ever differ: {reason}")],
        }
    }

    pub fn settled(self) -> Option<Comparison> {
        (self.is_no_looser && self.is_no_stricter).then_some(Comparison {
            relation: Relation::Equivalent,
            only_old: None,
            only_new: None,
            replaced: None,
            doubts: Vec::new(),
        })
    }
}

/// Cells that are likely to hold the same in both: those of one owner, role and first value, or
/// failing that of any owner, in order.
pub(crate) fn twin_cells(old: &Model, new: &Model) -> Vec<(usize, usize)> {
    let mut twins = Vec::new();
    for (by_owner, only_live) in [(true, false), (true, true), (false, true)] {
        let [old, new] = [old, new].map(|model| {
            let mut groups = FxHashMap::<_, Vec<_>>::default();
            for (at, cell) in
                model.probed.module.cells.iter().enumerate().filter(|it| it.1.is_live || !only_live)
            {
                groups
                    .entry((by_owner.then_some(&cell.owner), cell.role, cell.ty, cell.initial))
                    .or_default()
                    .push((at, cell));
            }
            groups
        });
        let pairs =
            old.iter().filter_map(|(key, cells)| Some(cells.iter().zip(new.get(key)?))).flatten();
        let pairs = pairs
            .filter(|(a, b)| [a.1, b.1].iter().all(|cell| cell.is_live && cell.table.is_none()));
        twins.extend(
            pairs
                .filter(|(a, _)| {
                    a.1.role != CellRole::Transient
                        && (a.0 >= Port::ALL.len() || a.0 == Port::Clock.cell().0 as usize)
                })
                .map(|(a, b)| (a.0, b.0)),
        );
    }
    twins.sort_unstable();
    twins.dedup();
    twins
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sought {
    OnlyOld,
    OnlyNew,
    /// Anything at all, where the first difference is known to be that this gate holds back.
    HeldBackBy(usize),
    /// The gates send different things.
    Replaced,
    /// The same, where the new one does not just hold the action back.
    Unrestrained,
    /// They would fall back on different things, though neither does.
    Fallback,
}

struct Differs<'m> {
    models: &'m [Model],
    sought: Sought,
}

impl Differs<'_> {
    /// That `differs` is true of some action, or of some event that goes to a topic.
    fn any_output(
        &self,
        terms: &mut Terms,
        step: &Step<'_>,
        differs: impl Fn(&mut Terms, &Pair<'_>) -> Term,
    ) -> Term {
        let events = self.models.iter().flat_map(|model| &model.program.schema.events);
        let names: BTreeSet<_> = events.filter(|it| it.goes_out()).map(|it| &it.name).collect();
        names.into_iter().fold(Term::FALSE, |any, name| {
            let pair = Pair::new(terms, self.models, step, name);
            let differs = differs(terms, &pair);
            terms.or(any, differs)
        })
    }
}

impl Goal for Differs<'_> {
    fn sought(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term {
        self.any_output(terms, step, |terms, pair| {
            let is_fine = match self.sought {
                Sought::OnlyOld => return pair.only_old(terms),
                Sought::OnlyNew => return pair.only_new(terms),
                Sought::HeldBackBy(gate) => return pair.is_held_back_by(terms, gate),
                Sought::Replaced => pair.send_alike(terms),
                Sought::Unrestrained => pair.is_restrained(terms),
                Sought::Fallback => pair.fall_back_alike(terms),
            };
            terms.not(is_fine)
        })
    }

    fn is_likely(&self) -> bool {
        matches!(self.sought, Sought::HeldBackBy(_))
    }

    fn allows(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term {
        let differs = self.any_output(terms, step, |terms, pair| {
            let each = [pair.only_old(terms), pair.only_new(terms)];
            let (is_one_sided, send_alike) = (terms.any(each), pair.send_alike(terms));
            terms.implies(send_alike, is_one_sided)
        });
        terms.not(differs)
    }
}

pub(crate) fn compare(prover: &mut Prover<'_>, shown: Shown) -> Comparison {
    let (models, mut doubts) = (prover.system.models, Vec::new());
    let is_all_settled = Cell::new(true);
    let depth = if shown.is_no_looser { Depth::Brief } else { Depth::Full };
    let mut find =
        |sought: Sought, what: &str| match prover.reach(&mut Differs { models, sought }, depth) {
            Reached::Never => None,
            Reached::Undecided(reason) => {
                is_all_settled.set(false);
                doubts.push(format!("whether {what}: {reason}"));
                None
            }
            Reached::By(replay) => {
                let is_by_old = matches!(sought, Sought::OnlyNew | Sought::HeldBackBy(0));
                let (terms, refuser) = (&prover.system.world.terms, usize::from(!is_by_old));
                let checks = failed(terms, &models[refuser].program, &replay.step.seen[refuser]);
                Some(Difference { witness: replay.trace, checks })
            }
        };
    let [by_old, by_new] =
        ["old", "new"].map(|it| format!("only the {it} rules allow some action"));
    let (mut only_old, mut only_new, mut replaced) = (None, None, None);
    if shown.is_no_looser {
        only_old = find(Sought::HeldBackBy(1), &by_old);
    } else if shown.is_no_stricter {
        only_new = find(Sought::HeldBackBy(0), &format!("{by_new} (they allow no less)"));
    } else {
        only_old = find(Sought::OnlyOld, &by_old);
        // While the new rules may be stricter, that they send something else shows nothing.
        let (sought, what) = match only_old.is_none() && is_all_settled.get() {
            true => (Sought::Replaced, "the motors ever get different things"),
            false => (Sought::Unrestrained, "the new rules only hold actions back"),
        };
        only_new = find(Sought::OnlyNew, &by_new);
        if only_new.is_none() {
            replaced =
                find(sought, what).or_else(|| find(Sought::Fallback, "the fallbacks ever differ"));
        }
        if only_new.is_none() && replaced.is_none() {
            doubts.extend(changed_arrays(&models[0].program, &models[1].program));
        }
    }
    let relation = match (&only_old, &only_new, &replaced) {
        (Some(_), Some(_), _) | (.., Some(_)) => Relation::Incomparable,
        _ if !doubts.is_empty() && shown.is_no_looser => Relation::NoLooser,
        _ if !doubts.is_empty() => Relation::Undecided,
        (Some(_), ..) => Relation::Stricter,
        (_, Some(_), _) => Relation::Looser,
        _ => Relation::Equivalent,
    };
    Comparison { relation, only_old, only_new, replaced, doubts }
}

/// A doubt for each output whose arrays may differ, since only scalars are compared.
fn changed_arrays(old: &Program, new: &Program) -> Vec<String> {
    let changed = old.schema.ids().filter(|&id| {
        let event = &old.schema[id];
        let twin = new.schema.find(&event.name).filter(|_| event.has_tail && event.goes_out());
        twin.is_some_and(|twin| array_sources(old, id) != array_sources(new, twin))
    });
    let doubt = |name| {
        format!(
            "whether the arrays of `{name}` are the same: the fallback or a rule that makes them has changed"
        )
    };
    changed.map(|id| doubt(&old.schema[id].name)).collect()
}

/// The hard checks that do not hold in a replayed step.
fn failed(terms: &Terms, program: &Program, seen: &Seen<'_>) -> Vec<Cited> {
    let mut cited = Vec::new();
    for (site, each) in seen.iter() {
        let (Site::Action { checks, .. } | Site::Revoke { checks, .. }) = site else { continue };
        for (at, check) in (0..).zip(checks).map(|(at, &id)| (at, &program[id])) {
            let mask = each.at(offset::MASKS + at / 64 * 8).and_then(|mask| terms.constant(mask));
            let item =
                Cited { name: check.item.name.clone(), location: check.item.location.clone() };
            let is_hard = !matches!(check.severity, wai_program::Severity::Soft { .. });
            if mask.is_some_and(|mask| mask >> (at % 64) & 1 == 1)
                && is_hard
                && !cited.contains(&item)
            {
                cited.push(item);
            }
        }
    }
    cited
}
