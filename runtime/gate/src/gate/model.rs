//! A gate whose host makes the events of a model, asks about its state, and takes it back in time.

use std::sync::Arc;

use wai_codegen::{Checks, ForeignSnapshot, Instance, Snapshot};
use wai_ir::report::{Detail, offset};
use wai_ir::{CellRole, Entry, Port, Ty};
use wai_lower::{Interests, Question};
use wai_program::{CheckId, Program};
use wai_schema::{Batch, EventId, HEADER_BYTES, KIND_OFFSET};

use super::{BuildError, FeedError, Gate, Monitor};
use crate::margins::Margins;
use crate::verdict::Verdict;

/// One scalar of the state.
#[derive(Clone, Debug)]
pub struct StateCell {
    /// The event or item whose state it is.
    pub owner: Arc<str>,
    /// For people to read.
    pub name: &'static str,
    pub role: CellRole,
    pub offset: usize,
    /// One byte, where any other has eight.
    pub is_bool: bool,
    /// Its bits before the first event.
    pub initial: u64,
}

/// Where a model's state lies.
#[derive(Debug, Default)]
pub struct StateMap {
    /// The value of each `var`, if [`Interests::owns_vars`].
    pub vars: Vec<StateCell>,
    /// All others, but for the clock and its kin.
    pub others: Vec<StateCell>,
    /// The owner and role of each array, queue or stack.
    pub regions: Vec<(Arc<str>, CellRole)>,
    /// The offset of the clock, and of the clock before which no timer is due.
    pub clock: usize,
    pub wake: usize,
}

/// A [`Monitor`] for a [`ModelGate`].
#[derive(Clone, Debug)]
pub struct ModelMonitor {
    monitor: Monitor,
    pub map: Arc<StateMap>,
}

impl ModelMonitor {
    pub fn compile(
        program: Arc<Program>,
        detail: Detail,
        interests: &Interests,
    ) -> Result<ModelMonitor, BuildError> {
        let (module, vars) = wai_lower::lower_model(&program, detail, interests)?;
        let (layout, mut map) = (module.layout(), StateMap::default());
        [map.clock, map.wake] =
            [Port::Clock, Port::Wake].map(|port| layout.cells[port.cell().0 as usize] as usize);
        let mut of_var = vec![None; module.cells.len()];
        for [value, flag] in vars {
            (of_var[value.0 as usize], of_var[flag.0 as usize]) = (Some(true), Some(false));
        }
        let cells = module.cells.iter().zip(layout.cells).zip(of_var).skip(Port::ALL.len());
        for ((cell, offset), is_value) in cells.filter(|((cell, _), _)| cell.is_live) {
            let (owner, offset) = (cell.owner.clone(), offset as usize);
            let placed = StateCell {
                owner,
                name: cell.name,
                role: cell.role,
                offset,
                is_bool: cell.ty == Ty::Bool,
                initial: cell.initial,
            };
            match is_value {
                _ if cell.table.is_some() => map.regions.push((placed.owner, placed.role)),
                Some(true) => map.vars.push(placed),
                Some(false) => {}
                None => map.others.push(placed),
            }
        }
        let regions = module.regions.iter().filter(|region| region.is_live);
        map.regions.extend(regions.map(|region| (region.owner.clone(), region.role)));
        // A host that owns the `var`s writes cells, so the code must be safe whatever they hold.
        // A finite model has next to no computed index, and so next to no check.
        let checks = if interests.owns_vars { Checks::State } else { Checks::None };
        let monitor = Monitor::with_checks(program, &module, detail, checks)?;
        Ok(ModelMonitor { monitor, map: Arc::new(map) })
    }

    pub fn program(&self) -> &Arc<Program> {
        &self.monitor.program
    }

    pub fn start(&self) -> Result<ModelGate, BuildError> {
        let gate = self.monitor.start()?;
        let fresh = gate.instance.is_small().then(|| gate.instance.save());
        Ok(ModelGate { gate, fresh, clock: Batch::new() })
    }
}

/// What the gate would say of a proposal, before any rewriting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Judged {
    pub is_permitted: bool,
    /// Whether one of its hard checks is certainly violated, and not just unknown.
    pub is_violated: bool,
    /// The least among its hard checks.
    pub margin: f64,
    /// The first of them that does not hold.
    pub broken: Option<CheckId>,
}

#[derive(Debug)]
pub struct ModelGate {
    pub gate: Gate,
    fresh: Option<Snapshot>,
    clock: Batch,
}

impl ModelGate {
    /// Handles one record, whose strings are constants of the program.
    #[inline]
    pub fn feed_record(
        &mut self,
        record: &[u8],
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        self.gate.run(Entry::Feed, record, sink)
    }

    /// Fires what comes before the events at `time`.
    pub fn approach(&mut self, time: i64, sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
        self.clock.clear();
        self.clock.push_clock(time);
        self.gate.feed(&self.clock, sink)
    }

    /// Replaces `answer`. `record` is what the question takes, if anything.
    #[inline]
    pub fn ask(
        &mut self,
        question: Question,
        record: Option<&[u8]>,
        answer: &mut Vec<f64>,
    ) -> Result<(), FeedError> {
        let Gate { instance, monitor, .. } = &mut self.gate;
        instance.set_time(question.number(&monitor.program) as i64);
        answer.clear();
        // With no input at all, this entry would end the trace.
        let input = record.filter(|it| !it.is_empty()).unwrap_or(&[0; HEADER_BYTES as usize]);
        let fault = instance.run(Entry::Finish, input, &mut |report| {
            let words = report[offset::CONTENT as usize..].as_chunks().0;
            answer.extend(words.iter().map(|word| f64::from_le_bytes(*word)));
        });
        if fault == 0 { Ok(()) } else { Err(FeedError::MalformedRecord { offset: 0 }) }
    }

    /// Judges the batch's one record, and changes nothing. There is no answer unless that is an
    /// action's, and the gate has [`Detail::Margins`]. `answer` is room to work in.
    #[inline]
    pub fn judge(&mut self, proposal: &Batch, answer: &mut Vec<f64>) -> Option<Judged> {
        let kind =
            u32::from_le_bytes(*proposal.bytes().get(KIND_OFFSET as usize..)?.first_chunk()?);
        self.gate.program().schema.events.get(kind as usize)?;
        self.ask(Question::Judge(EventId(kind)), Some(proposal.bytes()), answer).ok()?;
        let &[is_permitted, is_violated, margin, broken] = &answer[..] else { return None };
        let broken = (broken >= 0.0).then_some(CheckId(broken as u32));
        Some(Judged {
            is_permitted: is_permitted == 1.0,
            is_violated: is_violated == 1.0,
            margin,
            broken,
        })
    }

    #[inline]
    pub fn state(&self) -> &[u8] {
        self.gate.instance.state()
    }

    /// With [`Interests::owns_vars`], its bytes may be changed.
    pub fn save(&self) -> Snapshot {
        self.gate.instance.save()
    }

    #[inline]
    pub fn save_into(&self, to: &mut Snapshot) {
        self.gate.instance.save_into(to);
    }

    /// Takes a snapshot of any gate of the same monitor, and refuses any other.
    #[inline]
    pub fn restore(&mut self, from: &Snapshot) -> Result<(), ForeignSnapshot> {
        self.gate.instance.restore(from)?;
        self.gate.margins.iter_mut().for_each(Margins::clear);
        Ok(())
    }

    /// Back to before the first event.
    #[inline]
    pub fn reset(&mut self) -> Result<(), BuildError> {
        self.gate.margins.iter_mut().for_each(Margins::clear);
        if self.fresh.as_ref().is_none_or(|fresh| self.gate.instance.restore(fresh).is_err()) {
            self.gate.instance = Instance::new(self.gate.monitor.code.clone())?;
        }
        Ok(())
    }
}
