//! Two gates side by side on one trace, up to the first action that they treat differently.

use rustc_hash::FxHashMap;
use wai_ir::Binary;
use wai_ir::report::{Outcome, Part, Site, offset};
use wai_program::Program;
use wai_schema::{Schema, Shape, Slot};

use crate::answer::{Cited, Record};
use crate::exec::Observation;
use crate::model::Model;
use crate::prover::{Depth, Goal, Prover, Reached};
use crate::system::{Seen, Step};
use crate::term::{Term, Terms};

/// How the new rules stand to the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Equivalent,
    Stricter,
    Looser,
    Incomparable,
    Undecided,
}

impl Relation {
    pub fn name(self) -> &'static str {
        ["equivalent", "stricter", "looser", "incomparable", "undecided"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub relation: Relation,
    /// An action that only the old rules let through as it was proposed, or leave in force.
    pub only_old: Option<Difference>,
    pub only_new: Option<Difference>,
    /// Both step in, but the motors get different things. Looked for only if nothing else differs.
    pub replaced: Option<Difference>,
    /// Why each of those that is missing may yet exist.
    pub doubts: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Difference {
    /// The difference shows at its last record.
    pub witness: Vec<Record>,
    /// The hard checks that do not hold there, in the rules that do not let the action through.
    pub checks: Vec<Cited>,
}

/// Fields of the same name must mean the same.
pub(crate) fn check_schemas(old: &Schema, new: &Schema) -> Result<(), String> {
    fn alike(old: &Slot, new: &Slot, path: &str) -> Result<(), String> {
        match (&old.shape, &new.shape) {
            (Shape::Record(old), Shape::Record(new)) => fields(old, new, path),
            (Shape::Array(old), Shape::Array(new)) if old.fixed_len == new.fixed_len => {
                alike(&old.element, &new.element, path)
            }
            (Shape::Scalar(old), Shape::Scalar(new))
                if old.kind == new.kind && old.unit == new.unit =>
            {
                Ok(())
            }
            _ => Err(format!("`{path}` has another type or unit in each")),
        }
    }
    fn fields(old: &[Slot], new: &[Slot], path: &str) -> Result<(), String> {
        let mut pairs =
            old.iter().filter_map(|old| Some((old, new.iter().find(|new| new.name == old.name)?)));
        pairs.try_for_each(|(old, new)| alike(old, new, &format!("{path}.{}", old.name)))
    }
    for (one, other) in [(old, new), (new, old)] {
        for event in &one.events {
            match other.find(&event.name).map(|id| &other[id]) {
                Some(twin)
                    if [(&event.from, &twin.from), (&event.to, &twin.to)]
                        .iter()
                        .any(|(a, b)| a.is_some() && b.is_some() && a != b) =>
                {
                    return Err(format!("`{}` has another topic in each", event.name));
                }
                Some(twin) if twin.is_action == event.is_action => {
                    fields(&event.fields, &twin.fields, &event.name)?
                }
                None if !event.is_action => {}
                _ => return Err(format!("only one declares the action `{}`", event.name)),
            }
        }
    }
    Ok(())
}

/// Cells that are likely to hold the same in both: those of one owner and name, or failing that
/// of one name, in order.
pub(crate) fn twin_cells(old: &Model, new: &Model) -> Vec<(usize, usize)> {
    let mut twins = Vec::new();
    for (by_owner, only_live) in [(true, false), (true, true), (false, true)] {
        let [old, new] = [old, new].map(|model| {
            let mut groups = FxHashMap::<_, Vec<_>>::default();
            for (at, cell) in
                model.probed.module.cells.iter().enumerate().filter(|it| it.1.is_live || !only_live)
            {
                groups
                    .entry((by_owner.then_some(&cell.owner), cell.name, cell.ty))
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
                    !matches!(a.1.name, "judged" | "wake" | "events" | "step" | "position")
                })
                .map(|(a, b)| (a.0, b.0)),
        );
    }
    twins.sort_unstable();
    twins.dedup();
    twins
}

/// What one gate does with one action in a step.
struct Treatment {
    /// Whether it changes, blocks or revokes it.
    steps_in: Term,
    /// Whether it sends something other than the controller's proposal, and the last of that.
    sends: Term,
    sent: Vec<(u32, Term)>,
    /// Whether it releases an action that a rule proposed.
    drives: Term,
}

fn treatment(terms: &mut Terms, program: &Program, seen: &Seen<'_>, name: &str) -> Treatment {
    let mut result = Treatment {
        steps_in: Term::FALSE,
        sends: Term::FALSE,
        sent: Vec::new(),
        drives: Term::FALSE,
    };
    let mut parts = Vec::<(&Part, &Observation)>::new();
    for (site, each) in seen.iter() {
        match site {
            Site::Part(part) => parts.push((part, each)),
            Site::Probe(_) => {}
            Site::Action { action, .. } | Site::Revoke { action, .. }
                if program.schema[*action].name == name =>
            {
                let outcome = each.at(offset::OUTCOME).unwrap_or(terms.int(0));
                let passes = terms.with(Binary::Equal, outcome, Outcome::Passed as i64);
                if matches!(site, Site::Revoke { .. }) || each.at(offset::PROPOSAL).is_some() {
                    let steps_in = terms.and_not(each.guard, passes);
                    result.steps_in = terms.or(result.steps_in, steps_in);
                } else {
                    let goes = terms.with(Binary::NotEqual, outcome, Outcome::Blocked as i64);
                    let drives = terms.and(each.guard, goes);
                    result.drives = terms.or(result.drives, drives);
                }
                for (part, record) in
                    parts.drain(..).filter(|it| matches!(it.0, Part::Emitted | Part::Released))
                {
                    let goes = terms.and(
                        record.guard,
                        if *part == Part::Emitted { passes } else { Term::TRUE },
                    );
                    result.sends = terms.or(result.sends, goes);
                    let sent = record.fields.iter().enumerate().map(|(at, &(offset, new))| {
                        (
                            offset,
                            result.sent.get(at).map_or(new, |old| terms.select(goes, new, old.1)),
                        )
                    });
                    result.sent = sent.collect();
                }
            }
            _ => parts.clear(),
        }
    }
    result
}

struct Differs<'m> {
    models: &'m [Model],
    /// Which gate steps in where the other does not; `None` if they send different things.
    stricter: Option<usize>,
}

impl Differs<'_> {
    /// For some action, that only the old gate steps in, only the new, or what they send differs.
    fn differences(&self, terms: &mut Terms, step: &Step<'_>) -> [Term; 3] {
        let mut found = [Term::FALSE; 3];
        for action in self.models[0].program.schema.events.iter().filter(|event| event.is_action) {
            let [old, new] = [0, 1]
                .map(|at| treatment(terms, &self.models[at].program, &step.seen[at], &action.name));
            let alike: Vec<_> = (old.sent.iter().zip(&new.sent))
                .map(|(a, b)| {
                    if a.0 == b.0 && terms.ty(a.1) == terms.ty(b.1) {
                        terms.same(a.1, b.1)
                    } else {
                        Term::FALSE
                    }
                })
                .collect();
            let alike = terms.all(alike);
            let same = [terms.same(old.sends, new.sends), terms.implies(old.sends, alike)];
            let same = terms.all(same);
            // Motion that only the new rules start is something that only they allow.
            let more =
                [terms.and_not(old.steps_in, new.steps_in), terms.and_not(new.drives, old.drives)];
            let each =
                [terms.any(more), terms.and_not(new.steps_in, old.steps_in), terms.not(same)];
            found.iter_mut().zip(each).for_each(|(any, it)| *any = terms.or(*any, it));
        }
        found
    }
}

impl Goal for Differs<'_> {
    fn sought(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term {
        self.differences(terms, step)[self.stricter.unwrap_or(2)]
    }

    fn allows(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term {
        let differences = self.differences(terms, step);
        let differs = terms.any(differences);
        terms.not(differs)
    }
}

pub(crate) fn compare(prover: &mut Prover<'_>) -> Comparison {
    let (models, mut doubts) = (prover.system.models, Vec::new());
    let mut find = |stricter: Option<usize>, what: &str| match prover
        .reach(&mut Differs { models, stricter }, Depth::Full)
    {
        Reached::Never => None,
        Reached::Undecided(reason) => {
            doubts.push(format!("whether {what}: {reason}"));
            None
        }
        Reached::By(replay) => {
            let terms = &prover.system.world.terms;
            let checks =
                stricter.map(|at| failed(terms, &models[at].program, &replay.step.seen[at]));
            Some(Difference { witness: replay.trace, checks: checks.unwrap_or_default() })
        }
    };
    let only_old = find(Some(1), "only the old rules allow some action");
    let only_new = find(Some(0), "only the new rules allow some action");
    let replaced = (only_old.is_none() && only_new.is_none())
        .then(|| find(None, "the motors ever get different things"))
        .flatten();
    let relation = match (&only_old, &only_new, &replaced) {
        (Some(_), Some(_), _) => Relation::Incomparable,
        _ if !doubts.is_empty() => Relation::Undecided,
        (.., Some(_)) => Relation::Incomparable,
        (Some(_), ..) => Relation::Stricter,
        (_, Some(_), _) => Relation::Looser,
        _ => Relation::Equivalent,
    };
    Comparison { relation, only_old, only_new, replaced, doubts }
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
