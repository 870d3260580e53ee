//! Under simulated time, a recorder stamps 0 until `/clock` speaks.

use wai_schema::{NANOS_PER_SECOND, Seconds};

use crate::trace::Note;

/// A longer jump from 0 than this is taken for that, with and without `/clock` among the topics.
const LONGEST_FIRST_GAPS: [i64; 2] = [NANOS_PER_SECOND, 60 * NANOS_PER_SECOND];

/// The time of the messages that are stamped 0, from the first stamp that is not. If that moves
/// them, it adds a note.
pub(super) fn true_time(first: Option<i64>, has_clock: bool, notes: &mut Vec<Note>) -> i64 {
    let first = first.filter(|&first| first > LONGEST_FIRST_GAPS[usize::from(!has_clock)]);
    notes.extend(first.map(|first| Note {
        message: format!(
            "the first messages are stamped 0, and are taken to have come at {} s, the next stamp",
            Seconds(first)
        ),
        hint: Some("a recorder on simulated time stamps 0 until `/clock` speaks".to_owned()),
    }));
    first.unwrap_or(0)
}
