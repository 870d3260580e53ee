//! Turns a solver's answer into a short trace, and confirms it on the compiled gate.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wai_codegen::{Code, Instance};
use wai_ir::report::{Part, Site, SiteId, offset};
use wai_ir::{Entry, Stmt, Ty, Width};
use wai_lower::Probed;
use wai_program::{CheckId, Program, Severity, Watch};
use wai_schema::{Batch, Kind as Type, MAX_TIME, Shape, Slot, Symbol, Symbols, Value};

use crate::Record;
use crate::exec::Observation;
use crate::model::Model;
use crate::prover::{Examined, Goal, Prover};
use crate::system::{Kind, Seen, Step};
use crate::term::{Assignment, Range, Role, Tape, Term, Terms};

const MAX_TIDYINGS: usize = 6;

pub(crate) struct Replay<'m> {
    pub trace: Vec<Record>,
    /// The last step, with what the compiled gate reported as constants.
    pub step: Step<'m>,
    pub start: i64,
}

struct Compiled {
    code: Arc<Code>,
    fields: FxHashMap<SiteId, Vec<(u32, Width)>>,
}

pub(crate) struct Replayer<'m> {
    models: &'m [Model],
    compiled: Option<Option<Vec<Compiled>>>,
    with_values: Option<Option<Compiled>>,
}

/// The reports of each record.
type Reports = Vec<Vec<u8>>;

/// The module without the reports on the state between steps.
pub(crate) fn runnable(probed: &Probed) -> wai_ir::Module {
    let mut module = probed.module.clone();
    module.functions[probed.at_rest.0 as usize].body.clear();
    module
}

impl Compiled {
    fn new(probed: &Probed) -> Option<Compiled> {
        let module = runnable(probed);
        let mut fields = FxHashMap::default();
        for function in &module.functions {
            function.walk(|statement| {
                if let Stmt::Report(report) = statement {
                    fields
                        .insert(report.site, report.fields.iter().map(|it| (it.0, it.1)).collect());
                }
            });
        }
        Some(Compiled { code: Arc::new(Code::compile_quickly(&module).ok()?), fields })
    }

    fn run(
        &self,
        program: &Program,
        start: i64,
        trace: &[Record],
        symbols: &mut Symbols,
    ) -> Option<Reports> {
        let (mut instance, mut batch) = (Instance::new(self.code.clone()).ok()?, Batch::new());
        batch.push_clock(start);
        instance.run(Entry::Feed, batch.bytes(), &mut |_| {});
        let each = trace.iter().map(|record| {
            let (mut reports, schema) = (Vec::new(), &program.schema);
            batch.clear();
            match record.event.as_ref().and_then(|name| schema.find(name)) {
                Some(id) => {
                    let fields = declared(&schema[id].fields, &record.fields);
                    batch.push_values(schema, id, record.time, &fields).ok()?
                }
                None => batch.push_clock(record.time),
            }
            symbols.merge(batch.symbols()).ok()?;
            instance.set_time(record.time);
            let entry = if record.event.is_some() { Entry::Feed } else { Entry::Advance };
            let fault =
                instance.run(entry, batch.bytes(), &mut |bytes| reports.extend_from_slice(bytes));
            (fault == 0).then_some(reports)
        });
        each.collect()
    }

    fn observations(&self, terms: &mut Terms, reports: &[u8]) -> Vec<Observation> {
        let each = split(reports).map(|(site, report)| {
            let fields = (self.fields.get(&site).into_iter().flatten())
                .map(|&(at, width)| (at, terms.literal(width.ty(), bits(report, at, width))));
            Observation {
                site,
                guard: Term::TRUE,
                fields: fields.filter(|it| it.0 != offset::SITE).collect(),
            }
        });
        each.collect()
    }
}

/// A stored value as a term holds it.
pub(crate) fn bits(bytes: &[u8], at: u32, width: Width) -> u64 {
    let bits = word(bytes, at, width.bytes());
    if width == Width::F32 { f64::from(f32::from_bits(bits as u32)).to_bits() } else { bits }
}

fn word(report: &[u8], at: u32, bytes: u32) -> u64 {
    report[at as usize..][..bytes as usize]
        .iter()
        .rev()
        .fold(0, |word, &byte| word << 8 | u64::from(byte))
}

pub(crate) fn split(mut reports: &[u8]) -> impl Iterator<Item = (SiteId, &[u8])> {
    std::iter::from_fn(move || {
        let size = word(reports.get(..offset::CONTENT as usize)?, offset::SIZE, 4);
        let report = reports.split_off(..size as usize)?;
        Some((SiteId(word(report, offset::SITE, 4) as u32), report))
    })
}

/// The fields that these slots have.
fn declared(slots: &[Slot], fields: &[(String, Value)]) -> Vec<(String, Value)> {
    fn within(slot: &Slot, value: &Value) -> Value {
        match (&slot.shape, value) {
            (Shape::Record(slots), Value::Record(fields)) => Value::Record(declared(slots, fields)),
            (Shape::Array(array), Value::List(items)) => {
                Value::List(items.iter().map(|item| within(&array.element, item)).collect())
            }
            _ => value.clone(),
        }
    }
    let each = fields.iter().filter_map(|(name, value)| {
        Some((name.clone(), within(slots.iter().find(|slot| slot.name == *name)?, value)))
    });
    each.collect()
}

/// Adds the fields that only the second has.
fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Record(fields), Value::Record(others)) => {
            for (name, other) in others {
                match fields.iter_mut().find(|field| field.0 == name) {
                    Some(field) => merge(&mut field.1, other),
                    None => fields.push((name, other)),
                }
            }
        }
        (Value::List(items), Value::List(others)) => {
            items.iter_mut().zip(others).for_each(|(item, other)| merge(item, other))
        }
        (into @ Value::Unknown, from) => *into = from,
        _ => {}
    }
}

impl<'m> Replayer<'m> {
    pub fn new(models: &'m [Model]) -> Replayer<'m> {
        Replayer { models, compiled: None, with_values: None }
    }

    /// Gives a witness the times of the model that it is about, if any. Says whether it is then a
    /// path of that model on which `check` is reported.
    pub fn fit_to_model(&self, replay: &mut Replay<'_>, check: CheckId) -> bool {
        let program = &self.models[0].program;
        let Some(model) = &program.model else { return true };
        let Some(Some([compiled, ..])) = self.compiled.as_ref().map(Option::as_deref) else {
            return false;
        };
        let [start, step] =
            [model.start, model.step].map(|it| Some(program.schema[it].name.clone()));
        replay.trace.retain(|record| record.event.is_some());
        if replay.trace.first().is_none_or(|first| first.event != start) {
            replay.trace.insert(0, Record { time: 0, event: start, fields: Vec::new() });
        }
        replay.start = 0;
        for (steps, record) in (0..).zip(&mut replay.trace) {
            record.time = model.period.saturating_mul(steps);
        }
        let reports = compiled.run(program, 0, &replay.trace, &mut program.symbols.clone());
        let reports = reports.unwrap_or_default().concat();
        let reported =
            split(&reports).filter_map(|(site, _)| match compiled.code.sites()[site.0 as usize] {
                Site::Check(id) => Some(id),
                _ => None,
            });
        let reported: Vec<_> = reported.collect();
        replay.trace[1..].iter().all(|record| record.event == step)
            && reported.contains(&check)
            && reported.iter().all(|&id| program[id].severity != Severity::Assumption)
    }

    /// What the compiled gate reports at each record of a trace that starts at time 0.
    fn at_each(&mut self, terms: &mut Terms, trace: &[Record]) -> Option<Vec<Seen<'m>>> {
        let (Model { program, probed, .. }, compiled) = (&self.models[0], &self.compiled()?[0]);
        let reports = compiled.run(program, 0, trace, &mut Symbols::default())?;
        let each = reports.iter().map(|reports| Seen {
            sites: &probed.module.sites,
            observations: compiled.observations(terms, reports),
        });
        Some(each.collect())
    }

    fn compiled(&mut self) -> Option<&[Compiled]> {
        let compile = || self.models.iter().map(|model| Compiled::new(&model.probed)).collect();
        self.compiled.get_or_insert_with(compile).as_deref()
    }

    /// The values that the last step read. With `whole`, from a report on just those watches.
    pub fn values(
        &mut self,
        replay: &Replay<'_>,
        watches: &[Watch],
        whole: bool,
    ) -> Vec<(Watch, Value)> {
        let model = &self.models[0];
        let compiled =
            self.with_values.get_or_insert_with(|| Compiled::new(&model.with_values().ok()?));
        let mut symbols = model.program.symbols.clone();
        let Some(compiled) = compiled else { return Vec::new() };
        let reports = compiled.run(&model.program, replay.start, &replay.trace, &mut symbols);
        let reports = reports.and_then(|mut all| all.pop()).unwrap_or_default();
        let value = |watch: &Watch| {
            split(&reports).find_map(|(site, report)| {
                let Site::Part(Part::Values(all)) = &compiled.code.sites()[site.0 as usize] else {
                    return None;
                };
                let index = all
                    .iter()
                    .position(|it| it.expr == watch.expr)
                    .filter(|_| !whole || all == watches)?;
                let at = offset::CONTENT + index as u32 * offset::VALUE_BYTES;
                let bits = word(report, at, 8);
                let text = match &watch.scalar.kind {
                    _ if word(report, at + 8, 1) == 0 => None,
                    Type::Bool => return Some(Value::Bool(bits != 0)),
                    Type::Int { .. } => return Some(Value::Int(bits as i64)),
                    Type::F32 | Type::F64 => return Some(Value::Float(f64::from_bits(bits))),
                    Type::Enum(names) => names.get(bits as usize).cloned(),
                    Type::String => symbols.text(Symbol(bits)).map(String::from),
                };
                Some(text.map_or(Value::Unknown, Value::Text))
            })
        };
        let read = watches.iter().filter_map(|watch| Some((watch.clone(), value(watch)?)));
        read.filter(|(watch, value)| watch.is_shown(value)).collect()
    }
}

impl<'m> Prover<'m> {
    /// A trace that starts at time 0 as a replay, if it keeps the assumptions.
    pub fn replayed(&mut self, trace: Vec<Record>) -> Option<Replay<'m>> {
        let mut step = Step { id: 0, ..self.steps.first()?.clone() };
        let all = self.replayer.at_each(&mut self.system.world.terms, &trace)?;
        for seen in all {
            step.seen = vec![seen];
            (self.system.is_covered(&step.seen) == Term::TRUE).then_some(())?;
        }
        Some(Replay { trace, step, start: 0 })
    }

    /// A trace that ends in turn `last`, if the compiled gate bears it out.
    pub fn witness(
        &mut self,
        goal: &mut dyn Goal,
        last: usize,
        facts: &[Term],
        found: &Assignment,
    ) -> Option<Replay<'m>> {
        let turn = self.turns[last].clone();
        let turns: BTreeSet<_> = self.turns[..last].iter().map(|turn| turn.is_taken).collect();
        let turns: Vec<_> = turns.into_iter().filter(|&it| it != Term::TRUE).collect();
        for attempt in 0..=MAX_TIDYINGS {
            let (terms, mut values) = (&mut self.system.world.terms, found.clone());
            if attempt < MAX_TIDYINGS {
                let sought = goal.sought(terms, &turn.step);
                let mut tape = terms.tape(&[facts, &[sought]].concat());
                simplify(terms, &mut tape, &turns, &mut values);
                if let Some(path) = self.as_path(last, &values) {
                    tape.load(&path);
                    values = if tape.all_hold() { path } else { values };
                }
            }
            let terms = &mut self.system.world.terms;
            // Tidying may lose the fault, and the goal then learns not to go there.
            if let Examined::Real { .. } =
                goal.examine(terms, &mut self.solver, &turn.step, &values)
                && let Some(replay) = self.replay(goal, last, &values)
            {
                return Some(replay);
            }
        }
        None
    }

    fn replay(
        &mut self,
        goal: &mut dyn Goal,
        last: usize,
        values: &Assignment,
    ) -> Option<Replay<'m>> {
        let terms = &self.system.world.terms;
        let taken =
            self.turns[..last].iter().filter(|turn| terms.value(turn.is_taken, values) != 0);
        let trace = taken.chain([&self.turns[last]]).map(|turn| self.record(&turn.step, values));
        let (trace, start) = (trace.collect(), terms.value(self.system.start, values) as i64);
        self.confirm(goal, Replay { trace, step: self.turns[last].step.clone(), start })
    }

    /// The line of a trace that makes this step.
    pub fn record(&self, step: &Step<'_>, values: &Assignment) -> Record {
        let (terms, models) = (&self.system.world.terms, self.system.models);
        let Step { kind, time, inputs, .. } = step;
        let (time, mut all) = (terms.value(*time, values) as i64, Value::Record(Vec::new()));
        let Kind::Event(name) = kind else {
            return Record { time, event: None, fields: Vec::new() };
        };
        for Model { program, .. } in models {
            let slots = program.schema.find(name).map_or(&[][..], |id| &program.schema[id].fields);
            merge(&mut all, Value::Record(inputs.read(terms, values, program, slots, "")));
        }
        let fields = if let Value::Record(fields) = all { fields } else { Vec::new() };
        Record { time, event: Some(name.clone()), fields }
    }

    /// The same trace, if this prover's compiled gate takes a step that is sought at its end.
    pub fn confirm(&mut self, goal: &mut dyn Goal, replay: Replay<'m>) -> Option<Replay<'m>> {
        let Replay { mut trace, step, start } = replay;
        let (models, compiled) = (self.system.models, self.replayer.compiled()?);
        let runs = compiled
            .iter()
            .zip(models)
            .map(|(it, model)| it.run(&model.program, start, &trace, &mut Symbols::default()));
        let runs: Vec<_> = runs.collect::<Option<_>>()?;

        let mut step = Step { id: 0, ..step };
        for index in 0..trace.len() {
            let seen =
                compiled.iter().zip(models).zip(&runs).map(|((compiled, model), reports)| Seen {
                    sites: &model.probed.module.sites,
                    observations: compiled
                        .observations(&mut self.system.world.terms, &reports[index]),
                });
            step.seen = seen.collect();
            let (is_covered, terms) =
                (self.system.is_covered(&step.seen), &mut self.system.world.terms);
            let is_right = if index + 1 == trace.len() {
                goal.sought(terms, &step)
            } else {
                goal.allows(terms, &step)
            };
            if [is_covered, is_right] != [Term::TRUE; 2] {
                return None;
            }
        }
        // Timers fire by themselves, so only the first and the last stamp need a record.
        let mut left = trace.len();
        trace.retain(|record| {
            left -= 1;
            record.event.is_some() || left == 0
        });
        if trace[0].time > start {
            trace.insert(0, Record { time: start, event: None, fields: Vec::new() });
        }

        Some(Replay { trace, step, start })
    }
}

/// Leaves out turns, and makes values plain and round, while the tape's roots stay true.
fn simplify(terms: &Terms, tape: &mut Tape, turns: &[Term], values: &mut Assignment) {
    let mut attempt = |values: &mut Assignment, changes: &[(Term, u64)]| {
        let old: Vec<_> = changes.iter().map(|&(var, _)| (var, terms.value(var, values))).collect();
        values.extend(changes.iter().copied());
        let holds = old == changes || {
            tape.load(values);
            tape.all_hold()
        };
        values.extend(old.into_iter().filter(|_| !holds));
        holds
    };
    for _ in 0..2 {
        turns.iter().for_each(|&is_taken| _ = attempt(values, &[(is_taken, 0)]));
        let mut vars: Vec<_> = values.keys().copied().collect();
        vars.retain(|var| {
            terms.role(*var) == Some(Role::Input) && turns.binary_search(var).is_err()
        });
        vars.sort_unstable();
        // Stamps that have to stay close can only move together, so the gaps are shortened.
        let mut stamps: Vec<_> =
            vars.iter().copied().filter(|&it| is_time(terms.range(it))).collect();
        stamps.sort_by_key(|&stamp| terms.value(stamp, values) as i64);
        let mut before = 0;
        for (at, &stamp) in stamps.iter().enumerate() {
            let gap = terms.value(stamp, values).wrapping_sub(before);
            [0].into_iter().chain(rounder(terms.range(stamp), gap)).any(|shorter| {
                let saved = gap.wrapping_sub(shorter);
                let moved = |&it: &Term| (it, terms.value(it, values).wrapping_sub(saved));
                let later: Vec<_> = stamps[at..].iter().map(moved).collect();
                let is_in_range = |it: &(Term, u64)| (it.1 as i64).abs_diff(0) <= MAX_TIME as u64;
                later.iter().all(is_in_range) && attempt(values, &later)
            });
            before = terms.value(stamp, values);
        }
        for var in vars {
            let (default, present) =
                (terms.value(var, &Assignment::default()), terms.value(var, values));
            let mut candidates = [default].into_iter().chain(rounder(terms.range(var), present));
            candidates.any(|bits| attempt(values, &[(var, bits)]));
        }
    }
}

fn is_time(range: Range) -> bool {
    matches!(range, Range::Int(low, MAX_TIME) if low == -MAX_TIME)
}

/// Values with fewer digits, the plainest first.
pub(crate) fn rounder(range: Range, bits: u64) -> Vec<u64> {
    let floats = range.floats();
    match range.ty() {
        Ty::Bool => Vec::new(),
        Ty::Int => {
            let (value, (low, high)) = (i128::from(bits as i64), range.ints());
            let powers = (0..19).map(|power| 10i128.pow(power));
            let plain = powers
                .clone()
                .skip(if is_time(range) { 8 } else { 0 })
                .map(|power| power * value.signum());
            let near = powers
                .rev()
                .flat_map(|power| [0, 1].map(|up| (value.div_euclid(power) + up) * power));
            let all = plain
                .filter(|it| it.abs() < value.abs())
                .chain(near.filter(|it| it.abs() <= 2 * value.abs()));
            all.filter(|it| (low..=high).contains(it)).map(|it| it as u64).collect()
        }
        Ty::Float => {
            let value = f64::from_bits(bits);
            let plain = [
                1.0, -1.0, 0.5, -0.5, 0.1, -0.1, 2.0, -2.0, 10.0, -10.0, 100.0, -100.0, 1e3, -1e3,
                1e6, -1e6,
            ];
            let near = (0..8).flat_map(|digits| {
                let unit = 10f64.powf(value.abs().log10().floor() - f64::from(digits));
                [0.0, 1.0, -1.0].map(|side| {
                    format!("{:.*e}", digits as usize, value + side * unit).parse().unwrap_or(value)
                })
            });
            let all =
                plain.into_iter().chain(near.take(if value.is_normal() { usize::MAX } else { 0 }));
            all.map(|it| if floats.is_f32 { (it as f32).into() } else { it })
                .map(f64::to_bits)
                .collect()
        }
    }
}
