//! Frames that hold records: what an action released, and the rows of a query.

use wai_gate::{ActionClass, Checks, Outcome, Verdict, What};
use wai_program::Program;
use wai_replay::Named;
use wai_schema::{Datum, EventId, RecordRef, Slot};
use wai_trace::Unrecorded;

use super::{Cells, Moments, Series};

/// A column for each field of one event.
#[derive(Debug)]
struct Records<'p>(Vec<(&'p Slot, Series)>);

impl<'p> Records<'p> {
    fn new(program: &'p Program, event: EventId, prefix: &str) -> Records<'p> {
        let column = |(name, slot)| (slot, Series::of_field(&format!("{prefix}.{name}"), slot));
        Records(program.schema[event].leaves().into_iter().map(column).collect())
    }

    fn push(&mut self, record: Option<RecordRef<'_>>, unrecorded: &Unrecorded) {
        self.0.iter_mut().for_each(|(slot, series)| series.push_field(slot, record, unrecorded));
    }

    fn finish(self) -> impl Iterator<Item = Series> {
        self.0.into_iter().map(|(_, series)| series)
    }
}

/// For each action, a row for every proposal and revocation. Needs [`wai_gate::Detail::Costs`].
#[derive(Debug)]
pub struct Decisions<'p> {
    program: &'p Program,
    /// One for each event.
    frames: Vec<Option<(Moments, [Series; 7], Records<'p>)>>,
}

impl<'p> Decisions<'p> {
    pub fn new(program: &'p Program) -> Decisions<'p> {
        use {ActionClass::*, Outcome::*};
        let frame = |action: EventId| {
            let columns = [
                Series::labels("kind", ["action", "revoke"]),
                Series::labels("class", [Efficient, Inefficient, Unpermissible].map(Named::name)),
                Series::labels(
                    "outcome",
                    [Passed.name(), Modified.name(), Blocked.name(), "revoked"],
                ),
                Series::texts("violated"),
                Series::texts("unknown"),
                Series::new("violation", Cells::Floats(Vec::new())),
                Series::new("cost", Cells::Floats(Vec::new())),
            ];
            (Moments::new(), columns, Records::new(program, action, "released"))
        };
        let frames = program.schema.ids().map(|id| program.schema[id].is_action.then(|| frame(id)));
        Decisions { program, frames: frames.collect() }
    }

    /// `unrecorded` is as for [`crate::json::Verdicts::write`].
    pub fn record<'a>(
        &mut self,
        verdict: &Verdict<'_>,
        unrecorded: impl Fn(EventId) -> &'a Unrecorded,
    ) {
        let (judged, proposal, released) = match &verdict.what {
            What::Action(action) => (&**action, Some(action), action.released()),
            What::Revoke(revoke) => (&**revoke, None, revoke.released()),
            _ => return,
        };
        let Some((moments, columns, records)) = &mut self.frames[judged.action.0 as usize] else {
            return;
        };
        let [kind, class, outcome, violated, unknown, violation, cost] = columns;
        let is_blocked = judged.outcome() == Outcome::Blocked;
        let list = |series: &mut Series, checks: Checks<'_>| {
            series.push_written(|out| {
                for (index, check) in checks.iter().enumerate() {
                    out.extend((index > 0).then_some(b' '));
                    out.extend_from_slice(self.program[check].item.name.as_bytes());
                }
            })
        };
        moments.push(verdict);
        kind.push_int(Some(proposal.is_none()));
        class.push_int(proposal.map(|it| it.class() as u8));
        outcome.push_int(Some(judged.outcome() as u8 + u8::from(is_blocked && proposal.is_none())));
        list(violated, judged.violated());
        list(unknown, judged.unknown());
        violation.push(proposal.map_or(Datum::Unknown, |it| Datum::F64(it.violation())));
        cost.push(proposal.map_or(Datum::Unknown, |it| Datum::F64(it.cost())));
        let is_from_source = !is_blocked && !proposal.is_some_and(|it| it.is_emitted());
        let unrecorded = if is_from_source { unrecorded(judged.action) } else { Unrecorded::NONE };
        records.push(released, unrecorded);
    }

    /// Each action's name and frame.
    pub fn finish(self) -> Vec<(String, Vec<Series>)> {
        let named = self.program.schema.events.iter().zip(self.frames);
        let frames = named.filter_map(|(event, frame)| {
            let (moments, columns, records) = frame?;
            let others = columns.into_iter().chain(records.finish());
            Some((event.name.clone(), moments.followed_by(others)))
        });
        frames.collect()
    }
}

/// The rows of each query.
#[derive(Debug)]
pub struct Rows<'p>(Vec<(&'p str, Moments, Records<'p>)>);

impl<'p> Rows<'p> {
    pub fn new(program: &'p Program) -> Rows<'p> {
        let frames = program.queries.iter().map(|query| {
            let name = query.item.name.as_str();
            (name, Moments::new(), Records::new(program, query.event(), name))
        });
        Rows(frames.collect())
    }

    pub fn record(&mut self, verdict: &Verdict<'_>) {
        if let What::Row { query, record } = verdict.what {
            let (_, moments, records) = &mut self.0[query.0 as usize];
            moments.push(verdict);
            records.push(Some(record), Unrecorded::NONE);
        }
    }

    /// Each query's name and frame.
    pub fn finish(self) -> Vec<(String, Vec<Series>)> {
        let frames = self.0.into_iter();
        frames.map(|(name, at, records)| (name.into(), at.followed_by(records.finish()))).collect()
    }
}
