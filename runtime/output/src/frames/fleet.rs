//! A row for each recording of a fleet.

use wai_gate::{Outcome, Status};
use wai_program::Program;
use wai_replay::{Fleet, Health, Named, Recording, Summary};
use wai_schema::Datum;

use super::{Cells, Series};

pub const COLUMNS: [&str; 7] =
    ["events", "actions", "modified", "blocked", "revoked", "violated", "unknown"];

/// One for each of [`COLUMNS`].
pub fn counts(events: u64, Summary { counts, .. }: &Summary) -> [u64; 7] {
    let [passed, modified, blocked] =
        [Outcome::Passed, Outcome::Modified, Outcome::Blocked].map(|it| counts.outcome(it));
    let [violated, unknown] = [Status::Violated, Status::Unknown].map(|it| counts.status(it));
    [events, passed + modified + blocked, modified, blocked, counts.revoked, violated, unknown]
}

/// The path, the result, the error, [`COLUMNS`], and how often each check was violated and unknown.
/// The counts of an unusable recording are null.
pub fn frame(program: &Program, fleet: &Fleet) -> Vec<Series> {
    let texts = |name: &str, text: fn(&Recording) -> Option<String>| {
        let mut series = Series::texts(name);
        for text in fleet.recordings.iter().map(text) {
            series.push(text.map_or(Datum::Unknown, |text| Datum::Text(text.into())));
        }
        series
    };
    let numbers = |name: &str, count: &dyn Fn(&Recording) -> u64| {
        let mut series = Series::new(name, Cells::Ints(Vec::new()));
        for recording in &fleet.recordings {
            series.push_int((recording.health() != Health::Unusable).then(|| count(recording)));
        }
        series
    };
    let mut columns = vec![
        texts("recording", |it| Some(it.path.display().to_string())),
        texts("status", |it| Some(it.health().name().to_owned())),
        texts("error", |it| it.flaw.as_ref().map(ToString::to_string)),
    ];
    for (index, name) in COLUMNS.iter().enumerate() {
        columns.push(numbers(name, &|it| counts(it.events, &it.summary)[index]));
    }
    for (index, check) in program.checks.iter().enumerate() {
        for status in [Status::Violated, Status::Unknown] {
            let name = format!("{}.{}", check.item.name, status.name());
            columns.push(numbers(&name, &|it| it.summary.counts.checks[index].status(status)));
        }
    }
    columns
}
