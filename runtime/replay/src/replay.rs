//! Replaying one recording.

use std::path::{Path, PathBuf};

use wai_gate::{BuildError, ColumnSink, FeedError, Gate, Group, Monitor, Rows, Samples, Verdict};
use wai_schema::Batch;
use wai_trace::{Note, Options, Place, Problem, Trace, TraceError};

use crate::finding::Policy;
use crate::names::Named;
use crate::tally::{Summary, Tally};

/// What a replay came to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    pub path: PathBuf,
    /// The declared events that were read.
    pub events: u64,
    pub summary: Summary,
    pub notes: Vec<Note>,
    /// Why it was not read to its end. Unless it is only cut short, the counts say little.
    pub flaw: Option<TraceError>,
}

/// A recording's result in one word, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Clean,
    Findings,
    CutShort,
    Unusable,
}

impl Named for Health {
    fn name(self) -> &'static str {
        match self {
            Health::Clean => "clean",
            Health::Findings => "findings",
            Health::CutShort => "cut_short",
            Health::Unusable => "unusable",
        }
    }
}

impl Recording {
    /// Replays a file, a rosbag2 folder or `-`, and only counts the verdicts.
    pub fn replay(
        monitor: &Monitor,
        path: &Path,
        options: &Options,
        policy: Policy,
    ) -> Result<Recording, BuildError> {
        let mut replay = Replay::open(monitor, path, options, policy)?;
        while replay.count_stretch() {}
        Ok(replay.end())
    }

    pub fn health(&self) -> Health {
        match &self.flaw {
            Some(flaw) if flaw.is_cut_short => Health::CutShort,
            Some(_) => Health::Unusable,
            None if self.summary.findings.is_empty() => Health::Clean,
            None => Health::Findings,
        }
    }
}

/// A replay under way, for those who want its verdicts too: judge each [`Stretch`], then end it.
pub struct Replay<'m> {
    run: Run<'m>,
    trace: Option<Trace>,
    batch: Batch,
    /// Until the rules turn out to need records.
    wants_columns: bool,
}

struct Run<'m> {
    gate: Gate,
    tally: Tally<'m>,
    path: PathBuf,
    flaw: Option<TraceError>,
    is_over: bool,
}

/// Records that have been read and are yet to be judged.
#[must_use]
pub struct Stretch<'r, 'm> {
    /// The last one is empty, and stands for the end of the trace.
    pub batch: &'r Batch,
    pub trace: &'r Trace,
    run: &'r mut Run<'m>,
}

impl<'m> Replay<'m> {
    /// A recording that cannot be opened has no stretch, and ends with that as its flaw.
    pub fn open(
        monitor: &'m Monitor,
        path: &Path,
        options: &Options,
        policy: Policy,
    ) -> Result<Replay<'m>, BuildError> {
        let options =
            Options { is_timeless: policy.is_timeless(monitor.program()), ..options.clone() };
        let opened = Trace::open(path, &monitor.program().schema, &options);
        Replay::of_trace(monitor, opened, path, policy)
    }

    /// The same for a trace from any source, such as a table, which `path` only names.
    pub fn of_trace(
        monitor: &'m Monitor,
        opened: Result<Trace, TraceError>,
        path: &Path,
        policy: Policy,
    ) -> Result<Replay<'m>, BuildError> {
        let program = monitor.program();
        let run = Run {
            gate: monitor.start()?,
            tally: Tally::new(program, policy),
            path: if path == "-" { "standard input".into() } else { path.to_owned() },
            flaw: opened.as_ref().err().cloned(),
            is_over: false,
        };
        Ok(Replay { run, trace: opened.ok(), batch: Batch::new(), wants_columns: true })
    }

    /// Whether the recording could be opened.
    pub fn is_open(&self) -> bool {
        self.trace.is_some()
    }

    pub fn next_stretch(&mut self) -> Option<Stretch<'_, 'm>> {
        let Replay { run, trace, batch, .. } = self;
        let trace = trace.as_mut().filter(|_| !run.is_over)?;
        let filled = trace.fill(batch);
        run.is_over = filled != Ok(true);
        run.flaw = filled.err();
        let is_sound = run.flaw.as_ref().is_none_or(|flaw| flaw.is_cut_short);
        is_sound.then_some(Stretch { batch, trace, run })
    }

    /// Judges the next stretch and only counts its verdicts, which for a table or a CSV file may
    /// be many times faster. Says whether there was one.
    pub fn count_stretch(&mut self) -> bool {
        self.judge_any(false, |_, _| {})
    }

    /// The same, but `sink` gets in order every verdict that is not of a proposal that simply
    /// passed, and some that are, each with whether it fell in the warm-up.
    pub fn sift_stretch(&mut self, sink: impl FnMut(&Verdict<'_>, bool)) -> bool {
        self.judge_any(true, sink)
    }

    /// As in [`Trace::progress`].
    pub fn progress(&self) -> Option<(u64, u64)> {
        self.trace.as_ref()?.progress()
    }

    fn judge_any(&mut self, wants_findings: bool, sink: impl FnMut(&Verdict<'_>, bool)) -> bool {
        let Run { gate, tally, path, flaw, is_over } = &mut self.run;
        let wants_columns = self.wants_columns && !*is_over && !tally.is_warming_up();
        if let Some(trace) = self.trace.as_mut().filter(|_| wants_columns)
            && let Some(columns) = trace.next_columns()
        {
            self.wants_columns = gate.has_lanes_for(&columns);
            let fed = gate.feed_columns(&columns, &mut Counter { tally, sink, wants_findings });
            *flaw = fed.err().map(|error| locate_feed_error(&error, trace, path));
            *is_over = flaw.is_some();
            return true;
        }
        self.next_stretch().map(|stretch| stretch.judge(sink)).is_some()
    }

    pub fn end(self) -> Recording {
        let Run { gate, mut tally, path, flaw, .. } = self.run;
        let notes = self.trace.map(|trace| trace.notes()).unwrap_or_default();
        Recording { path, events: gate.events(), summary: tally.summary(), notes, flaw }
    }
}

struct Counter<'t, 'm, F> {
    tally: &'t mut Tally<'m>,
    sink: F,
    wants_findings: bool,
}

impl<F: FnMut(&Verdict<'_>, bool)> ColumnSink for Counter<'_, '_, F> {
    #[inline(always)]
    fn verdict(&mut self, verdict: &Verdict<'_>) {
        self.tally.record(verdict);
        (self.sink)(verdict, false);
    }

    fn group(&mut self, group: Group, rows: Rows<'_>) {
        self.tally.record_group(group, rows.count());
    }

    fn wants_findings(&self) -> bool {
        self.wants_findings
    }
}

impl Stretch<'_, '_> {
    /// Gives `sink` each verdict once it is counted, and whether it fell in the warm-up.
    pub fn judge(self, sink: impl FnMut(&Verdict<'_>, bool)) {
        self.judge_sampled(sink, |_| {})
    }

    /// Not inlined, so that each sink gets a loop of its own.
    #[inline(never)]
    pub(crate) fn judge_sampled(
        self,
        mut sink: impl FnMut(&Verdict<'_>, bool),
        sampler: impl FnMut(&Samples<'_>),
    ) {
        let Run { gate, tally, .. } = self.run;
        tally.follow(self.batch);
        let mut count = |verdict: &Verdict<'_>| {
            tally.record(verdict);
            sink(verdict, tally.is_warming_up());
        };
        let fed = if self.batch.is_empty() {
            gate.finish(&mut count as &mut dyn FnMut(&Verdict<'_>))
        } else {
            gate.feed_sampled(self.batch, count, sampler)
        };
        if let Err(error) = fed {
            self.run.flaw = Some(locate_feed_error(&error, self.trace, &self.run.path));
            self.run.is_over = true;
        }
    }
}

/// The gate's refusal of a record, with that record's place in the recording.
pub fn locate_feed_error(error: &FeedError, trace: &Trace, path: &Path) -> TraceError {
    let (line, cause) = match error.offset().and_then(|offset| trace.place(offset)) {
        Some(Place::Line(line)) => (Some(line), error.to_string()),
        Some(place) => (None, format!("{place}: {error}")),
        None => (None, error.to_string()),
    };
    TraceError { line, ..Problem::new(cause).in_file(path) }
}
