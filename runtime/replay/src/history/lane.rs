//! When something happened, in bounded memory.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The times of its first and its last occurrence.
    pub from: i64,
    pub to: i64,
    pub count: u64,
    /// Whether there was no step between them without one.
    pub is_unbroken: bool,
}

/// Keeps each run of occurrences until there are too many, and then merges those that lie close.
#[derive(Clone, Debug)]
pub struct Lane {
    spans: Vec<Span>,
    capacity: usize,
    /// Spans merge if they begin within one window of `1 << shift` nanoseconds.
    shift: u32,
    /// Where the latest occurrence stood among its steps.
    place: Option<Place>,
}

/// A position in a series of steps: the action if the steps are its proposals, and their count.
pub(super) type Place = (Option<wai_schema::EventId>, u64);

impl Lane {
    pub(super) fn new(capacity: usize) -> Lane {
        Lane { spans: Vec::new(), capacity, shift: 0, place: None }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    /// It extends the last span if its place is at most `slack` steps on.
    #[inline]
    pub(super) fn push(&mut self, time: i64, place: Option<Place>, slack: u64) {
        let before = std::mem::replace(&mut self.place, place);
        let follows =
            before.zip(place).is_some_and(|(old, new)| old.0 == new.0 && new.1 <= old.1 + slack);
        match self.spans.last_mut() {
            Some(last) if follows => (last.to, last.count) = (time, last.count + 1),
            _ => {
                self.spans.push(Span { from: time, to: time, count: 1, is_unbroken: true });
                if self.spans.len() >= 2 * self.capacity {
                    self.thin();
                }
            }
        }
    }

    /// Brings it within its capacity.
    #[cold]
    pub(super) fn thin(&mut self) {
        while self.spans.len() > self.capacity {
            let shift = self.shift;
            // What is pending comes at the end, in no order, with the time at which it was opened.
            self.spans.sort_by_key(|span| span.from);
            self.spans.dedup_by(|span, into| {
                let is_near = into.from >> shift == span.from >> shift;
                if is_near {
                    let (to, count) = (into.to.max(span.to), into.count + span.count);
                    *into = Span { to, count, is_unbroken: false, ..*into };
                }
                is_near
            });
            self.shift += u32::from(self.spans.len() > self.capacity);
        }
    }
}
