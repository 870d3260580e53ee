//! What a silent sensor leaves in doubt.
//!
//! A *sensor* is an event with `stale`. It is *silent* while it is stale or has never come. Its
//! own fields are unknown then, but the `var`s, emitted events, rows and operators that it feeds
//! still hold what it said last. This pass finds, for each of those, the sensors whose unheard
//! events could have changed it. The gate reads it as unknown while one of them is silent.

mod contact;
mod spread;
mod suppose;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use wai_program::query::Query;
use wai_program::{
    Check, Constant, Effect, Expr, ExprId, Formula, IdSet, Item, Looks, Past, Program, Rule,
    RuleId, Severity, SlicingId, VarId,
};
use wai_schema::EventId;

use self::contact::Contacts;
use self::suppose::{Step, suppose};
use crate::Sliced;

/// For which keys of a `for each` a sensor has to be silent to count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Keys {
    /// No event of it is fresh, whatever its key.
    All,
    /// Those of the slice that is being judged.
    Own,
    /// Those of any slice of this slicing.
    Any(SlicingId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Sensor {
    pub event: EventId,
    pub keys: Keys,
}

pub type Sensors = IdSet<Sensor>;

/// How to read a `var` while sensors are silent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VarDoubt {
    /// It is unknown while one of these is silent.
    pub sensors: Sensors,
    /// Unless it already holds this, which is all that they could have written.
    pub only_write: Option<Constant>,
    /// All its writers, if one of them says what silence means. The `var` then reads as they
    /// would leave it now.
    pub writers: Vec<VarWriter>,
    /// The sensors during whose silence that may not be what is stored.
    restated: Sensors,
}

#[derive(Clone, Debug, PartialEq)]
pub struct VarWriter {
    pub rule: RuleId,
    /// An index into the rule's effects.
    pub effect: usize,
    /// The sensors of which it says, by `??`, `known` or `age`, what their silence means.
    pub speaks_for: Sensors,
}

#[derive(Debug)]
pub struct Silence<'p> {
    program: &'p Program,
    contacts: Contacts,
    vars: FxHashMap<VarId, VarDoubt>,
    /// For emitted events and the rows of queries.
    events: FxHashMap<EventId, Sensors>,
    /// Those of them that cast doubt even on an event that has just come.
    arrivals: FxHashMap<EventId, Sensors>,
    halts: BTreeMap<RuleId, Sensors>,
}

fn union(sets: impl IntoIterator<Item = Sensors>) -> Sensors {
    sets.into_iter().flat_map(|set| set.to_vec()).collect()
}

impl<'p> Silence<'p> {
    pub fn of(program: &'p Program) -> Silence<'p> {
        let (contacts, (vars, events, arrivals, halts)) =
            (Contacts::of(program), Default::default());
        let mut silence = Silence { program, contacts, vars, events, arrivals, halts };
        if program.schema.ids().any(|event| program.is_sensor(event)) {
            silence.spread();
        }
        silence
    }

    pub fn program(&self) -> &'p Program {
        self.program
    }

    pub fn var(&self, var: VarId) -> Option<&VarDoubt> {
        self.vars.get(&var)
    }

    /// The sensors whose unheard events could have halted the gate.
    pub fn halts(&self) -> Sensors {
        union(self.halts.values().cloned())
    }

    /// The same, for each rule that halts.
    pub fn halts_by_rule(&self) -> &BTreeMap<RuleId, Sensors> {
        &self.halts
    }

    /// The sensors behind an emitted event or a query's rows, for a reader in `slicing`.
    pub fn behind(&self, event: EventId, slicing: Sliced) -> Sensors {
        self.narrowed(self.events.get(&event), event, slicing)
    }

    /// The same at the event's own step, where it does not matter what else might have come.
    pub fn behind_arrival(&self, event: EventId, slicing: Sliced) -> Sensors {
        self.narrowed(self.arrivals.get(&event), event, slicing)
    }

    /// One robot's dead sensor says nothing of what is emitted for another robot.
    fn narrowed(&self, sensors: Option<&Sensors>, event: EventId, slicing: Sliced) -> Sensors {
        let sensors = sensors.into_iter().flat_map(|sensors| sensors.iter());
        let narrowed = sensors.map(|&sensor| match self.own(sensor.event, slicing) {
            own if own.keys == Keys::Own && self.is_keyed(event, slicing) => own,
            _ => sensor,
        });
        narrowed.collect()
    }

    /// The sensors that reach the expression through something that is stored.
    pub fn hidden(&self, expr: ExprId, slicing: Sliced) -> Sensors {
        self.hidden_from(None, &[], expr, slicing)
    }

    /// The sensors that the expression depends on without saying what their silence means.
    pub fn exposure(&self, expr: ExprId, slicing: Sliced) -> Sensors {
        union([self.hidden(expr, slicing), self.unguarded(expr, slicing)])
    }

    /// The sensors whose unheard events would have been steps of an item with these expressions.
    pub fn missed_steps(&self, item: &Item, roots: &[ExprId]) -> Sensors {
        let exposed = union(roots.iter().map(|&root| self.exposure(root, item.slicing)));
        self.steps_among(item, &exposed)
    }

    /// For a past operator, the sensors whose silence puts its being true in doubt, and then those
    /// that put its being false in doubt.
    pub fn past(&self, expr: ExprId, slicing: Sliced, missed_steps: &Sensors) -> [Sensors; 2] {
        let exprs = &self.program.exprs;
        let mut operands = Vec::new();
        exprs[expr].for_each_operand(|operand| operands.push(operand));
        let mut both = union(operands.iter().map(|&operand| self.hidden(operand, slicing)));
        let is_nested = operands.iter().any(|&operand| exprs.facts(operand).has_past);
        let doubts = match exprs[expr] {
            Expr::Past(past @ Past::Since(bound, p, q)) if !past.counts_steps() && !is_nested => {
                let is = |expr, sensor: &Sensor, step, truth| {
                    suppose(self.program, expr, sensor.event, step) == Some(Constant::Bool(truth))
                };
                // Another event's step may have taken `q` from the last reading, after the sensor died.
                let may_be_too_recent = |sensor: &Sensor| {
                    bound.to.is_some()
                        && self.unguarded(q, slicing).contains(sensor)
                        && !is(q, sensor, Step::Other, false)
                };
                let ends = |it: &&Sensor| !is(p, it, Step::Missed, true) || may_be_too_recent(it);
                let starts = |it: &&Sensor| !is(q, it, Step::Missed, false);
                [
                    missed_steps.iter().filter(ends).copied().collect(),
                    missed_steps.iter().filter(starts).copied().collect(),
                ]
            }
            Expr::Past(past) if past.looks() == Looks::AtAllTimes => {
                both.extend(&self.unguarded(past.cause(), slicing));
                Default::default()
            }
            _ => [missed_steps.clone(), missed_steps.clone()],
        };
        let is_unsaid = |sensor: &Sensor| {
            let is_settled = |&operand: &ExprId| {
                let value = suppose(self.program, operand, sensor.event, Step::Missed);
                value.is_some_and(|value| value != Constant::Unknown)
            };
            !self.contacts[expr].said.contains(&sensor.event)
                || self.exposure(expr, slicing).iter().any(|it| it.event == sensor.event)
                    && !operands.iter().all(is_settled)
        };
        doubts.map(|own| own.iter().chain(both.iter()).copied().filter(is_unsaid).collect())
    }

    /// For a check with a future operator or a pattern, the sensors whose silence leaves open which
    /// obligations it has, or which state it is in.
    pub fn position(&self, check: &Check) -> Sensors {
        let (item, roots) = (&check.item, check.formula.roots());
        let hidden = roots.iter().map(|&root| self.hidden(root, item.slicing));
        union(hidden.chain([self.missed_steps(item, roots)]))
    }

    /// The sensors whose silence leaves open what the query's windows and matches hold.
    pub fn contents(&self, query: &Query) -> Sensors {
        let sources = query.events().into_iter().map(|event| self.sources(event, None));
        union(sources.chain(query.roots().into_iter().map(|root| self.hidden(root, None))))
    }

    /// The sensors whose unheard events could have brought the slicing a key that `action` lacks.
    pub fn new_keys(&self, id: SlicingId, action: EventId) -> Sensors {
        let (program, slicing) = (self.program, Some(id));
        let checks = program.checks.iter().map(|it| (&it.item, it.formula.roots().to_vec()));
        let items = checks.chain(program.rules.iter().map(|rule| (&rule.item, rule.roots())));
        let items = items.filter(|(item, _)| item.slicing == slicing);
        let missed = union(items.map(|(item, roots)| self.missed_steps(item, &roots)));
        let known = program.key_mask(id, action);
        let bringers = program[id].bindings.iter().map(|binding| binding.0);
        let bringers = bringers.filter(|&event| program.key_mask(id, event) & !known != 0);
        let sensors = bringers.flat_map(|event| self.sources(event, slicing).to_vec());
        let sensors = sensors.filter(|sensor| missed.contains(sensor));
        sensors.map(|sensor| Sensor { keys: Keys::All, ..sensor }).collect()
    }

    /// Every sensor whose silence hides something from the check.
    pub fn of_check(&self, check: &Check) -> Sensors {
        let program = self.program;
        match check.formula {
            Formula::Expr(formula) if check.severity == Severity::Assumption => {
                self.exposure(formula, check.item.slicing)
            }
            Formula::Expr(formula) if !program.exprs.facts(formula).has_future => {
                self.of_item(&check.item, &[formula])
            }
            Formula::Expr(_) | Formula::Pattern(_) => self.position(check),
            Formula::Query(last) => {
                let routes = check.gates.iter().flat_map(|&action| program.routes(action, last));
                union(routes.flatten().map(|stage| self.contents(&program[stage.query])))
            }
        }
    }

    /// The same of a production rule.
    pub fn of_rule(&self, rule: &Rule) -> Sensors {
        self.of_item(&rule.item, &rule.roots())
    }

    /// Every sensor whose silence hides something that bears on an action.
    pub fn bearing_on_actions(&self) -> Sensors {
        let program = self.program;
        let bears = |(_, effect): &(_, Effect)| match *effect {
            Effect::SetVar(..) => false,
            Effect::Emit(event, _) => program.schema[event].is_action,
            Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. } => true,
            Effect::Halt | Effect::Resume => true,
        };
        let checks = program.checks.iter().filter(|check| !check.gates.is_empty());
        let rules = program.rules.iter().filter(|rule| rule.effects.iter().any(bears));
        let sets = checks.map(|it| self.of_check(it)).chain(rules.map(|it| self.of_rule(it)));
        union(sets.chain([self.halts()]))
    }

    /// False if unknown fields are all that silence does to the program's actions.
    pub fn hides_anything(&self) -> bool {
        !self.bearing_on_actions().is_empty()
    }

    fn of_item(&self, item: &Item, roots: &[ExprId]) -> Sensors {
        let exprs = &self.program.exprs;
        let hidden = roots.iter().map(|&root| self.hidden(root, item.slicing));
        let has_steps = item.slicing.is_some()
            || roots.iter().any(|&root| {
                let facts = exprs.facts(root);
                facts.has_past || facts.occurs.iter().any(|&event| self.program.is_sensor(event))
            });
        union(hidden.chain(has_steps.then(|| self.missed_steps(item, roots))))
    }

    fn is_keyed(&self, event: EventId, slicing: Sliced) -> bool {
        slicing.is_some_and(|id| self.program.key_mask(id, event) != 0)
    }

    /// A sensor as an item in `slicing` hears it.
    pub fn own(&self, event: EventId, slicing: Sliced) -> Sensor {
        Sensor { event, keys: if self.is_keyed(event, slicing) { Keys::Own } else { Keys::All } }
    }

    /// The event, if it is a sensor, and those behind it.
    pub fn sources(&self, event: EventId, slicing: Sliced) -> Sensors {
        let mut sensors = self.behind(event, slicing);
        if self.program.is_sensor(event) {
            sensors.insert(self.own(event, slicing));
        }
        sensors
    }

    fn unguarded(&self, expr: ExprId, slicing: Sliced) -> Sensors {
        let occurs = self.program.exprs.facts(expr).occurs.iter();
        let events = occurs.filter(|&&event| self.program.is_sensor(event));
        events.chain(self.contacts[expr].read.iter()).map(|&it| self.own(it, slicing)).collect()
    }

    /// For an effect that sets `written`, and is judged as one of `arriving` comes. It does not
    /// matter to a writer that the gate restates its own `var`.
    fn hidden_from(
        &self,
        written: Option<VarId>,
        arriving: &[EventId],
        expr: ExprId,
        slicing: Sliced,
    ) -> Sensors {
        let facts = self.program.exprs.facts(expr);
        let mut sensors = Vec::new();
        for (&var, doubt) in facts.vars.iter().filter_map(|var| Some((var, self.vars.get(var)?))) {
            sensors.extend(doubt.sensors.iter());
            sensors.extend(doubt.restated.iter().filter(|_| Some(var) != written));
        }
        for &event in facts.names.iter() {
            let is_arriving =
                arriving.contains(&event) && !facts.has_past && facts.recalls.is_empty();
            let behind = if is_arriving { Self::behind_arrival } else { Self::behind };
            sensors.extend(behind(self, event, slicing).iter());
        }
        sensors.extend(self.contacts[expr].recalled.iter().map(|&event| self.own(event, slicing)));
        sensors.into_iter().collect()
    }

    /// Those of the `exposed` sensors that are steps of the item, with all that its `on` lists and
    /// all that are behind its other steps.
    fn steps_among(&self, item: &Item, exposed: &Sensors) -> Sensors {
        let steps = &item.steps;
        let of_step = |&event: &EventId| match steps.is_explicit {
            true => self.sources(event, item.slicing),
            false => self.behind(event, item.slicing),
        };
        let own = exposed.iter().filter(|sensor| steps.events.binary_search(&sensor.event).is_ok());
        union(steps.events.iter().map(of_step).chain([own.copied().collect()]))
    }
}
