//! A faster way through a step, for as long as nothing under a past operator is unknown.
//!
//! The two lanes of each operator then hold the same, so one is worked out and written to both.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_ir::{Binary, CellId, State, Value};
use wai_program::{Expr, ExprId, Ty};

use super::Timeline;
use crate::Lowering;
use crate::expr::Env;
use crate::step::{Phase, Trigger, phase};

/// The step is compiled twice, which is not worth it for a program with more items than this.
const MAX_ITEMS: usize = 500;

/// The cells of a timeline's lanes.
#[derive(Clone, Debug)]
pub(super) struct Twins {
    /// What is certain, and what is possible.
    pub pairs: Vec<[CellId; 2]>,
    /// Whether each pair is equal.
    pub agree: CellId,
}

impl Lowering<'_> {
    /// Runs `step` in an `Env` of the trigger.
    pub fn plainly_if_possible(&mut self, trigger: &Trigger, step: impl Fn(&mut Self, Env)) {
        let (mut env, program) = (self.at_step(trigger), self.program);
        let timelines = (1..self.plan.timelines.len()).map(Timeline).filter(|&timeline| {
            let plan = &self.plan[timeline];
            let is_step = matches!(trigger, Trigger::Event(arrival) if plan.steps.events.contains(&arrival.event));
            is_step && plan.home.unit.is_none() && phase(plan.early_events.as_ref(), trigger) == Phase::Early
        });
        let timelines: Vec<_> = timelines
            .filter(|timeline| !self.monitors.twins[timeline.0].pairs.is_empty())
            .collect();
        if timelines.is_empty() || program.checks.len() + program.rules.len() > MAX_ITEMS {
            return step(self, env);
        }

        let (mut conditions, mut atoms, mut aliases) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        for &timeline in &timelines {
            let Twins { pairs, agree } = self.monitors.twins[timeline.0].clone();
            aliases.extend(pairs.into_iter().map(|[certain, possible]| (possible, certain)));
            conditions.push(self.get(agree));
            env.timeline = timeline;
            for atom in self.atoms(timeline) {
                let truth = self.truth(&mut env, atom);
                conditions.push(self.is_known(truth.val()));
                atoms.push((timeline, atom, truth.yes));
            }
        }
        let is_plain = self.b.all(conditions);
        let (is_doubtful, mut plain) = (self.b.not(is_plain), env.afresh(None));
        self.rarely_or_else(
            is_doubtful,
            |this| step(this, env),
            |this| {
                for (timeline, atom, yes) in atoms {
                    plain.timeline = timeline;
                    let truth = this.certain(yes);
                    this.assume(&mut plain, atom, truth.val());
                }
                this.monitors.aliases = aliases;
                step(this, plain);
            },
        );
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

    /// The cell to read in place of this one.
    pub fn alias_of(&self, cell: CellId) -> CellId {
        self.monitors.aliases.get(&cell).copied().unwrap_or(cell)
    }
}
