//! A faster way through a step, for as long as nothing under a past operator is unknown.
//!
//! The two lanes of each operator then hold the same, so one is worked out and written to both.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_ir::{Binary, CellId, State, Value};
use wai_program::{Expr, ExprId, Ty};
use wai_schema::EventId;

use super::Timeline;
use crate::Lowering;
use crate::expr::Arrival;
use crate::step::Trigger;

/// The cells of a timeline's lanes.
#[derive(Clone, Debug)]
pub(super) struct Twins {
    /// What is certain, and what is possible.
    pub pairs: Vec<[CellId; 2]>,
    /// Whether each pair is equal.
    pub agree: CellId,
}

impl Lowering<'_> {
    /// The timelines that a step of the event can take plainly.
    pub fn plain_timelines(&self, event: EventId) -> Vec<Timeline> {
        // The step is compiled twice, which a large program is not worth.
        let is_small = !self.is_large();
        let timelines = (1..self.plan.timelines.len()).map(Timeline).filter(|&timeline| {
            let plan = &self.plan[timeline];
            let is_early = plan.early_events.as_ref().is_none_or(|events| events.contains(&event));
            let has_lanes = !self.monitors.twins[timeline.0].pairs.is_empty();
            is_small
                && has_lanes
                && is_early
                && plan.home.unit.is_none()
                && plan.steps.events.contains(&event)
        });
        timelines.collect()
    }

    /// Takes the step plainly if it can, and otherwise runs `in_general`.
    pub fn step_plainly(&mut self, arrival: Arrival, in_general: impl FnOnce(&mut Self)) {
        let (timelines, trigger) = (self.plain_timelines(arrival.event), Trigger::Event(arrival));
        let mut env = self.at_step(&trigger);
        let (mut conditions, mut atoms, mut aliases) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        for &timeline in &timelines {
            let Twins { pairs, agree } = self.monitors.twins[timeline.0].clone();
            aliases.extend(pairs.into_iter().map(|[certain, possible]| (possible, certain)));
            conditions.push(self.get(agree));
            env.timeline = timeline;
            conditions.push(self.has_no_blind_spot(&env));
            for atom in self.atoms(timeline) {
                let truth = self.truth(&mut env, atom);
                conditions.push(self.is_known(truth.val()));
                atoms.push((timeline, atom, truth.yes));
            }
        }
        let is_plain = self.b.all(conditions);
        let (is_doubtful, mut plain) = (self.b.not(is_plain), env.afresh(None));
        self.rarely_or_else(is_doubtful, in_general, |this| {
            for (timeline, atom, yes) in atoms {
                plain.timeline = timeline;
                let truth = this.certain(yes);
                this.assume(&mut plain, atom, truth.val());
            }
            this.monitors.aliases = aliases;
            this.step_and(plain, &trigger, |_| {});
        });
    }

    /// The conditions that the timeline's formulas are made of, by logic, `prev` and `since`.
    fn atoms(&self, timeline: Timeline) -> Vec<ExprId> {
        let (mut pending, mut seen, mut atoms) =
            (self.plan[timeline].roots.clone(), FxHashSet::default(), Vec::new());
        pending.retain(|&root| self.exprs.facts(root).has_past);
        while let Some(expr) = pending.pop() {
            let (node, facts) = (&self.exprs[expr], self.exprs.facts(expr));
            let is_logic =
                matches!(node, Expr::Not(_) | Expr::And(_) | Expr::Or(_) | Expr::Implies(..));
            match node {
                _ if !seen.insert(expr) => {}
                _ if is_logic || facts.has_past => {
                    node.for_each_operand(|operand| pending.push(operand))
                }
                _ if self.exprs.ty(expr) == Ty::Bool
                    && facts.free_indices == 0
                    && !facts.has_future =>
                {
                    atoms.push(expr)
                }
                _ => {}
            }
        }
        atoms
    }

    /// After a timeline's updates, notes whether its lanes agree, unless they plainly still do.
    pub(super) fn compare_lanes(&mut self, timeline: Timeline, written: &FxHashMap<CellId, Value>) {
        let Twins { pairs, agree } = self.monitors.twins[timeline.0].clone();
        let is_plain = pairs.iter().all(|pair| {
            self.monitors.aliases.contains_key(&pair[1])
                && written.get(&pair[0]) == written.get(&pair[1])
        });
        if !is_plain {
            self.set(agree, Value::TRUE);
            for pair in pairs {
                self.if_live(State::Cell(pair[1]), |this| {
                    let [certain, possible] = pair.map(|cell| this.b.read(this.place(cell)));
                    let are_equal = this.are_identical(certain, possible);
                    this.update(this.place(agree), Binary::And, are_equal);
                });
            }
        }
    }

    /// For each timeline, the cell that says whether its lanes agree.
    pub fn lane_agreements(&self) -> Vec<CellId> {
        self.monitors
            .twins
            .iter()
            .map(|twins| twins.agree)
            .filter(|&it| self.table_of(it).is_none())
            .collect()
    }

    /// The cell to read in place of this one.
    pub fn alias_of(&self, cell: CellId) -> CellId {
        self.monitors.aliases.get(&cell).copied().unwrap_or(cell)
    }
}
