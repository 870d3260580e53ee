//! Running the compiled gate, and its verdicts as lines.

use std::cell::RefCell;
use std::sync::Arc;

use wai_gate::{
    Cause, Detail, FeedError, Gate, Judgement, LiveMonitor, Monitor, Outcome, Status, Verdict, What,
};
use wai_program::Program;
use wai_schema::{Batch, EventId, RecordRef, Value};

use crate::line::{Line, normalise, show, show_judgement, show_opened};
use crate::signs::Signs;

/// A line of a trace. Without an event it only tells the time.
pub type Input = (i64, Option<(EventId, Vec<(String, Value)>)>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feeding {
    OneBatch,
    EventByEvent,
    /// As a live gate does, which wakes at each deadline that it is told of.
    Live,
}

pub const DETAILS: [Detail; 5] =
    [Detail::Holds, Detail::Causes, Detail::Costs, Detail::Values, Detail::Margins];
pub const FEEDINGS: [Feeding; 3] = [Feeding::OneBatch, Feeding::EventByEvent, Feeding::Live];

pub struct Compiled {
    program: Arc<Program>,
    start: Box<dyn Fn() -> Gate>,
    pub detail: Detail,
}

impl Compiled {
    pub fn new(program: &Arc<Program>, detail: Detail) -> Result<Compiled, String> {
        // The samples of a report must change no verdict either.
        let monitor = match detail {
            Detail::Values => wai::history::Signals::of(program).compile(program.clone(), detail),
            _ => Monitor::compile(program.clone(), detail),
        };
        let monitor = monitor.map_err(|error| error.to_string())?;
        let start = Box::new(move || monitor.start().unwrap());
        Ok(Compiled { program: program.clone(), start, detail })
    }

    pub fn live(program: &Arc<Program>, detail: Detail) -> Result<Compiled, String> {
        let monitor = LiveMonitor::compile(program.clone(), detail).map_err(|it| it.to_string())?;
        let start = Box::new(move || monitor.start().unwrap().gate);
        Ok(Compiled { program: program.clone(), start, detail })
    }

    pub fn run(&self, trace: &[Input], feeding: Feeding) -> Result<Vec<Line>, FeedError> {
        let (mut gate, mut batch, mut lines) = ((self.start)(), Batch::new(), Vec::new());
        let signs = RefCell::new(Signs::default());
        let mut sink = |verdict: &Verdict<'_>| {
            signs.borrow_mut().note(verdict);
            lines.push(self.line(verdict));
        };
        for (index, (time, event)) in trace.iter().enumerate() {
            if feeding == Feeding::Live && index > 0 {
                wait(&mut gate, *time, &mut sink)?;
            }
            match event {
                Some((event, fields)) => {
                    let schema = &self.program.schema;
                    batch.push_values(schema, *event, *time, fields).map_err(FeedError::Misfit)?;
                }
                None => batch.push_clock(*time),
            }
            if feeding != Feeding::OneBatch || index + 1 == trace.len() {
                gate.feed(&batch, &mut sink)?;
                batch.clear();
                if self.detail == Detail::Margins {
                    signs.borrow_mut().check(&mut gate);
                }
            }
        }
        gate.finish(&mut sink)?;
        Ok(normalise(lines))
    }

    fn line(&self, verdict: &Verdict<'_>) -> Line {
        let program = &self.program;
        let note = |mut text: String| {
            for (name, value) in verdict.parts.keys().flatten() {
                text += &format!(" {name}={}", show(&value));
            }
            Line::note(verdict.time, verdict.step, text)
        };
        let output = |text| Line::output(verdict.time, verdict.step, text);
        match verdict.what {
            What::Action(action) => {
                let words = format!("{:?} {:?}", action.class(), action.outcome()).to_lowercase();
                let line = output(self.judgement(&action, &words, action.released()));
                let has_costs = self.detail >= Detail::Costs;
                if has_costs {
                    Line { amounts: [action.violation(), action.cost()], ..line }
                } else {
                    line
                }
            }
            What::Revoke(revocation) => {
                let word = match (revocation.cause(), revocation.outcome()) {
                    (Cause::Silence, _) => "timed out",
                    (Cause::Context, Outcome::Blocked) => "revoked",
                    (Cause::Context, _) => "tightened",
                };
                output(self.judgement(&revocation, word, revocation.released()))
            }
            What::Check { check, status } => {
                let word = match status {
                    Status::Violated => "violated",
                    Status::Unknown => "unknown",
                    Status::Pending => "pending",
                    Status::NeverChecked => "never checked",
                };
                let opened = verdict.parts.opened().map(|(time, step)| show_opened(time, step));
                note(format!("{} {word}{}", program[check].item.name, opened.unwrap_or_default()))
            }
            What::Emit { event, record, is_certain, .. } => {
                let doubt = if is_certain { "" } else { "maybe " };
                output(format!(
                    "{doubt}emit {} {}",
                    program.schema[event].name,
                    self.record(event, record)
                ))
            }
            What::Halt(rule) => note(format!("halt by {}", program[rule].item.name)),
            What::Resume(rule) => note(format!("resume by {}", program[rule].item.name)),
            What::VarUnknown(var) => note(format!("var {} unknown", program[var].name)),
            What::Row { query, record } => {
                let query = &program[query];
                output(format!("{} {}", query.item.name, self.record(query.event(), record)))
            }
            What::Capacity(item) => note(format!("{item} at capacity")),
        }
    }

    fn judgement(
        &self,
        judgement: &Judgement<'_>,
        words: &str,
        released: Option<RecordRef<'_>>,
    ) -> String {
        let program = &self.program;
        let is_unknown = |check| {
            self.detail >= Detail::Causes && judgement.unknown().iter().any(|id| id == check)
        };
        let failed = judgement
            .failed()
            .iter()
            .map(|check| (program[check].item.name.as_str(), is_unknown(check)));
        let released = released.map(|record| self.record(judgement.action, record));
        show_judgement(&program.schema[judgement.action].name, words, failed, released)
    }

    fn record(&self, event: EventId, record: RecordRef<'_>) -> String {
        show(&Value::Record(record.to_values(&self.program.schema[event])))
    }
}

/// Lets the deadlines before `time` fire, one by one.
fn wait(gate: &mut Gate, time: i64, mut sink: impl FnMut(&Verdict<'_>)) -> Result<(), FeedError> {
    while let Some(deadline) = gate.next_deadline().filter(|&deadline| deadline < time) {
        gate.advance(deadline, &mut sink)?;
        assert!(
            gate.next_deadline().is_none_or(|next| next > deadline),
            "a deadline does not pass"
        );
    }
    Ok(())
}

/// Also compiles what is refused only for being unsafe, since an audit log may hold that.
pub fn compile_any(source: &str) -> Result<Arc<Program>, wai::CompileError> {
    let file = wai::SourceFile { path: "rules.wai".into(), text: source.into() };
    Ok(wai::compile_recorded(&[file], &[])?.program)
}
