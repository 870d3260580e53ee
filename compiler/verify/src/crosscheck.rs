//! For tests: runs the prover's transition system on a known trace, beside the machine code.
//!
//! With constants for inputs every term is a constant, so each report can be compared. That tests
//! the executor, the way in which it takes one timer at a time, and that probes change no verdict.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use wai_codegen::{Code, Instance};
use wai_ir::report::{Detail, Site, SiteId, offset};
use wai_ir::{Entry, Module, Port, Probe, Stmt, Ty, Width};
use wai_program::Program;
use wai_schema::{Batch, Datum, Kind as Type, RecordRef, Shape, Slot, Symbol};

use crate::exec::{Reach, State};
use crate::input::{Inputs, MAX_ELEMENTS};
use crate::model::Model;
use crate::replay::{bits, runnable};
use crate::system::{Kind, System};
use crate::term::{Term, Terms};
use crate::{Error, Record};

/// Timers at one time, and rounds of long loops, after which the executor is taken to be lost.
const MAX_FIRINGS: usize = 100;
const SPARE_ROUNDS: u64 = 1 << 20;

#[derive(Debug, Default)]
pub struct Crosscheck {
    /// How many records the executor followed, before something was no constant any more.
    pub records: usize,
    pub reports: usize,
    pub difference: Option<String>,
}

/// A report's site and its fields, by offset. The executor may not know a field.
type Said = (Site, Vec<(u32, Option<Number>)>);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Number {
    Bits(u64),
    Float(f64),
    Nan,
}

/// Records that only tell the time are passed over.
pub fn crosscheck(program: &Program, traces: &[Vec<Record>]) -> Result<Vec<Crosscheck>, Error> {
    crate::limits::on_large_stack(|| {
        let models = [Model::compared(program)?];
        let modules = [runnable(&models[0].probed), wai_lower::lower(program, Detail::Holds)?];
        let codes = modules.iter().map(Compiled::new).collect::<Result<Vec<_>, _>>()?;
        let each = traces.iter().map(|trace| {
            let instances = codes.iter().map(|it| Ok((it, Instance::new(it.code.clone())?)));
            let mut race = Race {
                gates: instances.collect::<Result<_, Error>>()?,
                system: System::new(&models),
                states: Vec::new(),
                found: Crosscheck::default(),
            };
            race.run(program, trace);
            Ok(race.found)
        });
        each.collect()
    })
}

struct Compiled {
    code: Arc<Code>,
    /// The offset and the width of each field that a site's reports have.
    fields: FxHashMap<SiteId, FxHashMap<u32, Width>>,
}

impl Compiled {
    fn new(module: &Module) -> Result<Compiled, Error> {
        let mut fields = FxHashMap::<_, FxHashMap<_, _>>::default();
        for function in &module.functions {
            function.walk(|statement| {
                if let Stmt::Report(report) = statement {
                    let own = report.fields.iter().map(|&(at, width, _)| (at, width));
                    fields.entry(report.site).or_default().extend(own);
                }
            });
        }
        Ok(Compiled { code: Arc::new(Code::compile_quickly(module)?), fields })
    }

    /// Whether the report has that site and those fields.
    fn says(&self, report: &[u8], (site, fields): &Said) -> bool {
        let id = site_of(report);
        let widths = self.fields.get(&id);
        let has = |&(at, value): &(u32, Option<Number>)| {
            let width = widths.and_then(|widths| widths.get(&at));
            let found = width.map(|&width| Number::new(width.ty(), bits(report, at, width)));
            value.is_none() || found.is_none() || found == value
        };
        self.code.sites()[id.0 as usize] == *site && fields.iter().all(has)
    }
}

fn site_of(report: &[u8]) -> SiteId {
    SiteId(bits(report, offset::SITE, Width::U32) as u32)
}

impl Number {
    fn new(ty: Ty, bits: u64) -> Number {
        match f64::from_bits(bits) {
            _ if ty != Ty::Float => Number::Bits(bits),
            float if float.is_nan() => Number::Nan,
            float => Number::Float(float),
        }
    }
}

/// The executor takes more steps than the machine code, and each has probes of what is in force.
/// So those are compared only at a record that tells the time, which follows each event.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Timers,
    Event,
    Clock,
}

struct Race<'a> {
    /// The code with probes, then the ordinary code.
    gates: Vec<(&'a Compiled, Instance)>,
    system: System<'a>,
    states: Vec<State>,
    found: Crosscheck,
}

impl Race<'_> {
    fn run(&mut self, program: &Program, trace: &[Record]) -> Option<()> {
        let (start, mut batch) = (trace.first()?.time, Batch::new());
        self.system.start = self.system.world.terms.int(start);
        (self.system.elements, self.system.world.spare_rounds) = (MAX_ELEMENTS, SPARE_ROUNDS);
        self.states = self.system.initial(Reach::Every);
        batch.push_clock(start);
        self.gates.iter_mut().for_each(|it| _ = it.1.run(Entry::Feed, batch.bytes(), &mut |_| {}));
        for Record { time, event, fields } in trace {
            let Some(name) = event else { continue };
            while let Some(due) = self.next_timer().filter(|due| due < time) {
                let said = self.fire_timers(due, 2 * due + 1)?;
                self.compare(Round::Timers, due, &[], said)?;
            }
            // Those of queries fire before the events of their instant.
            if self.next_timer() == Some(*time) {
                batch.clear();
                batch.push_clock(*time);
                let said = self.fire_timers(*time, 2 * time)?;
                self.compare(Round::Timers, *time, batch.bytes(), said)?;
            }
            let id = program.schema.find(name)?;
            batch.clear();
            batch.push_values(&program.schema, id, *time, fields).ok()?;
            let (_, record) = batch.records(&program.schema).next()?.1?;
            let (mut inputs, terms) = (Inputs::default(), &mut self.system.world.terms);
            for slot in &program.schema[id].fields {
                inputs.fix(terms, record, slot, &slot.name)?;
            }
            let said = self.step(&Kind::Event(name.clone()), *time, inputs)?;
            self.compare(Round::Event, *time, batch.bytes(), said)?;
            batch.clear();
            batch.push_clock(*time);
            let said = self.step(&Kind::Event(String::new()), *time, Inputs::default())?;
            self.compare(Round::Clock, *time, batch.bytes(), said)?;
            self.found.records += 1;
        }
        Some(())
    }

    fn next_timer(&self) -> Option<i64> {
        self.gates.iter().map(|gate| gate.1.read(Port::Wake) >> 1).min()
    }

    /// Those at `time`, up to that value of the clock.
    fn fire_timers(&mut self, time: i64, last_clock: i64) -> Option<Vec<Said>> {
        let mut said = Vec::new();
        for _ in 0..MAX_FIRINGS {
            let before = self.states.clone();
            let now = self.step(&Kind::Timer, time, Inputs::default())?;
            let (terms, cells) = (&self.system.world.terms, &self.states[0].cells);
            if terms.constant(cells[Port::Clock.cell().0 as usize])? as i64 > last_clock {
                self.states = before;
                return Some(said);
            }
            let has_verdict = now.iter().any(|it| !matches!(it.0, Site::Probe(_)));
            said.extend(now);
            let mut cells = before[0].cells.iter().zip(cells.iter());
            if !has_verdict && cells.all(|(&a, &b)| terms.constant(a) == terms.constant(b)) {
                return Some(said);
            }
        }
        None
    }

    /// What the step reports, unless that is not settled.
    fn step(&mut self, kind: &Kind, time: i64, inputs: Inputs) -> Option<Vec<Said>> {
        let given = (Some(self.system.world.terms.int(time)), inputs);
        let step = self.system.step_given(kind, &self.states, Reach::Every, true, given);
        if step.legal == Term::FALSE && self.system.is_covered(&step.seen) == Term::TRUE {
            self.found.difference = Some(format!("at {time} ns it rules out the step {kind:?}"));
            return None;
        }
        self.states = step.after;
        let (terms, seen) = (&self.system.world.terms, &step.seen[0]);
        let made = seen.iter().filter(|(_, each)| each.guard != Term::FALSE);
        let said = made.map(|(site, each)| {
            let site = match each.at(offset::SITE) {
                Some(own) => &seen.sites[terms.constant(own)? as usize],
                None => site,
            };
            let number = |term| terms.constant(term).map(|bits| Number::new(terms.ty(term), bits));
            let fields = each.fields.iter().filter(|it| it.0 != offset::SITE);
            let fields = fields.map(|&(at, term)| (at, number(term))).collect();
            (each.guard == Term::TRUE).then(|| (site.clone(), fields))
        });
        said.collect()
    }

    fn compare(&mut self, round: Round, time: i64, input: &[u8], said: Vec<Said>) -> Option<()> {
        let entry = if input.is_empty() { Entry::Advance } else { Entry::Feed };
        for (index, (compiled, instance)) in self.gates.iter_mut().enumerate() {
            let counts = |site: &Site| match site {
                Site::Probe(_) if index > 0 => false,
                Site::Probe(Probe::Output(..)) => round == Round::Clock,
                Site::Probe(_) => round == Round::Event,
                _ => true,
            };
            let (mut bytes, mut reports) = (Vec::new(), Vec::new());
            instance.set_time(time);
            instance.run(entry, input, &mut |more| bytes.extend_from_slice(more));
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                reports.push(rest.split_off(..bits(rest, offset::SIZE, Width::U32) as usize)?);
            }
            let site = |report: &[u8]| &compiled.code.sites()[site_of(report).0 as usize];
            reports.retain(|report| counts(site(report)));
            let mut said: Vec<_> = said.iter().filter(|it| counts(&it.0)).collect();
            if round == Round::Clock {
                said.drain(..said.len().saturating_sub(reports.len()));
            }
            let alike = reports.iter().zip(&said).take_while(|(a, b)| compiled.says(a, b)).count();
            self.found.reports += alike;
            if alike < reports.len().max(said.len()) {
                let (code, report) = (["probed", "ordinary"][index], reports.get(alike));
                self.found.difference = Some(format!(
                    "at {time} ns the executor says {:?}\nand the {code} code {:?} {report:?}",
                    said.get(alike),
                    report.map(|report| site(report)),
                ));
                return None;
            }
        }
        Some(())
    }
}

impl Inputs {
    /// Makes a field's variables constants. There is none for an array that is too long to follow.
    fn fix<'a>(
        &mut self,
        terms: &mut Terms,
        record: RecordRef<'a>,
        slot: &'a Slot,
        path: &str,
    ) -> Option<()> {
        let datum = if slot.is_stored() { record.get(slot) } else { return Some(()) };
        let mut put = |suffix: &str, ty, bits| {
            self.0.insert(format!("{path}{suffix}"), terms.literal(ty, bits));
        };
        let kind = match &slot.shape {
            Shape::Scalar(scalar) => Some(&scalar.kind),
            _ => None,
        };
        let is_misfit = matches!(datum, Datum::Array { array, len, .. }
            if array.fixed_len.is_some_and(|fixed| fixed != len));
        put("?", Ty::Bool, u64::from(!is_misfit && !matches!(datum, Datum::Unknown)));
        match (datum, kind) {
            (Datum::Bool(bool), _) => put("", Ty::Bool, bool.into()),
            (Datum::Int(int), _) => put("", Ty::Int, int as u64),
            (Datum::F32(float), _) => put("", Ty::Float, f64::from(float).to_bits()),
            (Datum::F64(float), _) => put("", Ty::Float, float.to_bits()),
            (Datum::Text(text), Some(Type::Enum(variants))) => {
                put("", Ty::Int, variants.iter().position(|it| *it == text)? as u64)
            }
            (Datum::Text(text), _) => put("", Ty::Int, Symbol::of(&text).0),
            (Datum::Unknown, Some(Type::F32 | Type::F64)) => put("", Ty::Float, f64::NAN.to_bits()),
            (Datum::Unknown, Some(Type::String)) => put("", Ty::Int, Symbol::UNKNOWN.0),
            (Datum::Unknown, Some(Type::Bool)) => put("", Ty::Bool, 0),
            (Datum::Unknown, _) => put("", Ty::Int, 0),
            (Datum::Record(slots), _) => {
                for slot in slots {
                    self.fix(terms, record, slot, &format!("{path}.{}", slot.name))?;
                }
            }
            (Datum::Array { len, .. }, _) if len > MAX_ELEMENTS || path.contains('[') => {
                return None;
            }
            (Datum::Array { array, first, len }, _) => {
                put("#", Ty::Int, len.into());
                for at in 0..len {
                    let (element, path) = (first.element(array, at), format!("{path}[{at}]"));
                    self.fix(terms, element, &array.element, &path)?;
                }
            }
        }
        Some(())
    }
}
