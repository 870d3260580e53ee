//! Carries doubt from sensors through rules and queries, until nothing more changes.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use wai_program::{Constant, Effect, ExprId, Facts, IdSet, Item, RuleId, Ty, VarId, fold};
use wai_schema::{EventId, Value};

use super::suppose::{Step, suppose};
use super::{Keys, Sensor, Sensors, Silence, VarDoubt, VarWriter, union};
use crate::{Sliced, rule_groups};

/// What writes `var`s or makes events.
enum Producer {
    Group(Vec<RuleId>),
    Query(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Product {
    Var(VarId),
    Event(EventId),
}

/// What silence means for one effect of a rule.
struct Assessment {
    rule: RuleId,
    effect: usize,
    /// Their unheard events could have fired it, or kept it from firing.
    blind_to: Sensors,
    /// Those of them for want of whose events it may fire wrongly, or with wrong values.
    misled_by: Sensors,
    /// It says what their silence means, and may fire during it.
    speaks_for: Sensors,
    /// Those of them for which the gate does not fire it by itself when they fall silent.
    overdue_for: Sensors,
    /// Whether it reads something stored that is in doubt, other than its own `var`.
    reads_doubt: bool,
}

/// Outside its slice, a sensor that is silent for one key is silent for some key.
fn leaving(slicing: Sliced, sensors: &Sensors) -> Sensors {
    let widen = |&sensor: &Sensor| match (sensor.keys, slicing) {
        (Keys::Own, Some(id)) => Sensor { keys: Keys::Any(id), ..sensor },
        _ => sensor,
    };
    sensors.iter().map(widen).collect()
}

fn filtered(sensors: &Sensors, keeps: impl Fn(&Sensor) -> bool) -> Sensors {
    sensors.iter().copied().filter(keeps).collect()
}

impl Silence<'_> {
    pub(super) fn spread(&mut self) {
        let program = self.program;
        let mut groups = BTreeMap::<usize, Vec<RuleId>>::new();
        for (rule, group) in (0..).map(RuleId).zip(rule_groups(program)) {
            groups.entry(group).or_default().push(rule);
        }
        let queries = (0..program.queries.len()).map(Producer::Query);
        let producers: Vec<_> = groups.into_values().map(Producer::Group).chain(queries).collect();

        let mut readers = FxHashMap::<Product, Vec<usize>>::default();
        for (index, producer) in producers.iter().enumerate() {
            let mut listen = |item: &Item, roots: Vec<ExprId>| {
                let mut facts = Facts::default();
                roots.into_iter().for_each(|root| facts.absorb(program.exprs.facts(root)));
                let events = facts.names.iter().chain(item.steps.events.iter());
                let events = events.filter(|&&event| program.schema[event].is_emitted);
                let vars = facts.vars.iter().copied().map(Product::Var);
                for product in events.copied().map(Product::Event).chain(vars) {
                    readers.entry(product).or_default().push(index);
                }
            };
            match producer {
                Producer::Group(rules) => {
                    rules.iter().for_each(|&id| listen(&program[id].item, program[id].roots()))
                }
                &Producer::Query(at) => {
                    listen(&program.queries[at].item, program.queries[at].roots())
                }
            }
        }

        let mut pending: BTreeSet<usize> = (0..producers.len()).collect();
        while let Some(index) = pending.pop_first() {
            let changed = match &producers[index] {
                Producer::Group(rules) => self.spread_through_group(rules),
                &Producer::Query(at) => self.spread_through_query(at),
            };
            pending.extend(changed.iter().filter_map(|product| readers.get(product)).flatten());
        }
    }

    fn spread_through_query(&mut self, at: usize) -> Vec<Product> {
        let query = &self.program.queries[at];
        let read = query.roots().into_iter().map(|root| self.unguarded(root, None));
        let sensors = union(read.chain([self.contents(query)]));
        query.rows.iter().filter_map(|row| self.doubt_event(row.0, [&sensors; 2])).collect()
    }

    /// Takes the sensors behind the event, and then those behind its arrival.
    fn doubt_event(&mut self, event: EventId, sensors: [&Sensors; 2]) -> Option<Product> {
        let mut has_grown = false;
        for (known, sensors) in [&mut self.events, &mut self.arrivals].into_iter().zip(sensors) {
            let known = known.entry(event).or_default();
            let before = known.len();
            known.extend(sensors);
            has_grown |= known.len() > before;
        }
        has_grown.then_some(Product::Event(event))
    }

    fn spread_through_group(&mut self, rules: &[RuleId]) -> Vec<Product> {
        let program = self.program;
        let mut exposed = BTreeMap::<Sliced, Vec<Sensors>>::new();
        for rule in rules.iter().map(|&rule| &program[rule]) {
            let sensors = self.missed_steps(&rule.item, &rule.roots());
            exposed.entry(rule.item.slicing).or_default().push(sensors);
        }
        let exposed: BTreeMap<_, _> =
            exposed.into_iter().map(|(slicing, sets)| (slicing, union(sets))).collect();
        // The rules of a group that have no `on` or `every` share all its steps.
        let shared_steps = |own: Sliced| {
            union(exposed.iter().map(|(&slicing, sensors)| match slicing == own {
                true => sensors.clone(),
                false => leaving(slicing, sensors),
            }))
        };
        let shared: BTreeMap<_, _> = exposed.keys().map(|&own| (own, shared_steps(own))).collect();

        let (mut changed, mut writes) = (Vec::new(), BTreeMap::<VarId, Vec<Assessment>>::new());
        for &rule in rules {
            let item = &program[rule].item;
            let steps = match item.steps.is_explicit {
                true => self.steps_among(item, &Sensors::default()),
                false => shared[&item.slicing].clone(),
            };
            for (index, (_, effect)) in program[rule].effects.iter().enumerate() {
                match *effect {
                    Effect::SetVar(var, _) => {
                        writes.entry(var).or_default().push(self.assess(rule, index, &steps))
                    }
                    Effect::Emit(event, _) if !program.schema[event].is_action => {
                        let found = self.assess(rule, index, &steps);
                        let sensors = [union([found.blind_to, found.overdue_for]), found.misled_by]
                            .map(|sensors| leaving(item.slicing, &sensors));
                        changed.extend(self.doubt_event(event, sensors.each_ref()));
                    }
                    Effect::Halt => {
                        let found = self.assess(rule, index, &steps);
                        let sensors = leaving(item.slicing, &found.blind_to);
                        self.halts.entry(rule).or_default().extend(&sensors);
                    }
                    // The gate judges these with all that is in doubt unknown.
                    Effect::Emit(..) | Effect::Resume => {}
                    Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. } => {}
                }
            }
        }
        for (var, writes) in writes {
            let doubt = self.var_doubt(var, &writes);
            let is_plain = doubt == VarDoubt::default();
            if !is_plain && self.vars.insert(var, doubt.clone()).as_ref() != Some(&doubt) {
                changed.push(Product::Var(var));
            }
        }
        changed
    }

    /// `steps` are the sensors whose unheard events would have been steps of the rule.
    fn assess(&self, rule: RuleId, index: usize, steps: &Sensors) -> Assessment {
        let (program, item) = (self.program, &self.program[rule].item);
        let (condition, effect) = &program[rule].effects[index];
        let mut roots = vec![*condition];
        effect.for_each_expr(|value| roots.push(value));
        let written = if let Effect::SetVar(var, _) = *effect { Some(var) } else { None };
        let gather = |set: &dyn Fn(ExprId) -> Sensors| union(roots.iter().map(|&root| set(root)));
        let own = |events: &IdSet<EventId>| -> Sensors {
            events.iter().map(|&event| self.own(event, item.slicing)).collect()
        };
        let may_fire =
            |event, step| suppose(program, *condition, event, step) != Some(Constant::Bool(false));

        let hidden = gather(&|root| self.hidden_from(written, &[], root, item.slicing));
        // A past operator counts the steps that were missed.
        let has_past = roots.iter().any(|&root| program.exprs.facts(root).has_past);
        let counted = if has_past { steps.clone() } else { Sensors::default() };
        let exposed =
            union([hidden, counted.clone(), gather(&|root| self.unguarded(root, item.slicing))]);
        let said = gather(&|root| own(&self.contacts[root].said));
        let names = &program.exprs.facts(*condition).names;
        // Sensors that the condition does not name are all alike to it.
        let unnamed = steps.iter().find(|sensor| !names.contains(&sensor.event));
        let fires_at_unnamed = unnamed.is_some_and(|it| may_fire(it.event, Step::Missed));
        let at_missed_steps = filtered(steps, |sensor| match names.contains(&sensor.event) {
            _ if said.contains(sensor) => false,
            true => may_fire(sensor.event, Step::Missed),
            false => fires_at_unnamed,
        });
        let blind_to =
            union([filtered(&exposed, |it| may_fire(it.event, Step::Any)), at_missed_steps]);

        let arriving = &program.exprs.facts(*condition).occurs;
        let behind_steps =
            item.steps.events.iter().map(|&it| self.behind_arrival(it, item.slicing));
        let misleading = gather(&|root| self.hidden_from(written, arriving, root, item.slicing));
        let misleading = union(behind_steps.chain([misleading, counted]));
        let misled_by = filtered(&misleading, |sensor| blind_to.contains(sensor));

        let speaks_for = filtered(&said, |sensor| {
            item.steps.events.contains(&sensor.event) && may_fire(sensor.event, Step::Missed)
        });
        let defaulted = gather(&|root| own(&self.contacts[root].defaulted));
        let overdue_for = filtered(&speaks_for, |sensor| {
            defaulted.contains(sensor) && !self.is_kept_up(item, effect, sensor.event)
        });
        let reads_doubt = has_past
            || roots.iter().any(|&root| {
                let facts = program.exprs.facts(root);
                facts.vars.iter().any(|&var| Some(var) != written && self.vars.contains_key(&var))
                    || !self.contacts[root].recalled.is_empty()
            })
            || item
                .steps
                .events
                .iter()
                .chain(names.iter())
                .any(|event| self.events.get(event).is_some_and(|sensors| !sensors.is_empty()));
        Assessment {
            rule,
            effect: index,
            blind_to,
            misled_by,
            speaks_for,
            overdue_for,
            reads_doubt,
        }
    }

    /// Whether a `var` holds what the effect says of silence both before the sensor has come and
    /// after it has gone stale. Only conditions and bools have deadlines.
    fn is_kept_up(&self, item: &Item, effect: &Effect, sensor: EventId) -> bool {
        let Effect::SetVar(var, value) = *effect else { return false };
        let program = self.program;
        let has_deadline =
            program.exprs.ty(value) == Ty::Bool || self.contacts[value].defaulted.is_empty();
        let initial = match program[var].initial {
            Value::Bool(bool) => Constant::Bool(bool),
            Value::Int(int) => Constant::Int(int),
            Value::Float(float) => fold::float(float),
            _ => return false,
        };
        has_deadline
            && !item.steps.is_explicit
            && suppose(program, value, sensor, Step::Missed) == Some(initial)
    }

    fn var_doubt(&self, var: VarId, writes: &[Assessment]) -> VarDoubt {
        let (program, slicing) = (self.program, self.program[var].slicing);
        let value_of = |write: &Assessment| match program[write.rule].effects[write.effect].1 {
            Effect::SetVar(_, value) => Some(value),
            _ => None,
        };
        // Judging the writers once more must be harmless, and need nothing that is in doubt.
        let can_restate = writes.iter().all(|write| {
            let (rule, value) = (&program[write.rule], value_of(write));
            rule.item.slicing == slicing
                && !write.reads_doubt
                && (!rule.item.steps.is_explicit || !write.speaks_for.is_empty())
                && value.is_none_or(|value| !program.exprs.facts(value).vars.contains(&var))
        });

        let (mut sets, mut values) = (Vec::new(), Vec::new());
        for write in writes {
            let own = program[write.rule].item.slicing;
            let overdue = (!can_restate).then(|| write.overdue_for.clone());
            let sensors = union(overdue.into_iter().chain([write.blind_to.clone()]));
            // A key that was never heard of would start from the first value.
            let is_plain = !write.reads_doubt && own.is_none();
            let value = |sensor: &Sensor| {
                let value = value_of(write).filter(|_| is_plain)?;
                suppose(program, value, sensor.event, Step::Any)
            };
            let is_constant =
                value_of(write).is_some_and(|it| program.exprs.facts(it).names.is_empty());
            values.extend(sensors.iter().take(if is_constant { 1 } else { usize::MAX }).map(value));
            sets.push(if own == slicing { sensors } else { leaving(own, &sensors) });
        }
        let sensors = union(sets);
        values.dedup();
        let only_write = if let [only] = values[..] { only } else { None };

        let mut doubt = VarDoubt { only_write, sensors, ..VarDoubt::default() };
        let overdue = union(writes.iter().map(|write| write.overdue_for.clone()));
        let answers =
            |write: &Assessment| write.speaks_for.iter().any(|it| doubt.sensors.contains(it));
        if can_restate && (!overdue.is_empty() || writes.iter().any(answers)) {
            let writer = |write: &Assessment| VarWriter {
                rule: write.rule,
                effect: write.effect,
                speaks_for: write.speaks_for.clone(),
            };
            (doubt.writers, doubt.restated) = (writes.iter().map(writer).collect(), overdue);
        }
        doubt
    }
}
