//! When something happened, in bounded memory.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// The times of its first and its last occurrence.
    pub from: i64,
    pub to: i64,
    pub count: u64,
}

/// Keeps each occurrence until there are too many, and then merges those that lie close. A run is
/// not joined up, since between two steps nothing is judged.
#[derive(Clone, Debug)]
pub struct Lane {
    spans: Vec<Span>,
    capacity: usize,
    /// Spans merge if they begin within one window of `1 << shift` nanoseconds.
    shift: u32,
}

impl Lane {
    pub(super) fn new(capacity: usize) -> Lane {
        Lane { spans: Vec::new(), capacity, shift: 0 }
    }

    pub fn spans(&self) -> &[Span] {
        &self.spans
    }

    #[inline]
    pub(super) fn push(&mut self, time: i64) {
        self.spans.push(Span { from: time, to: time, count: 1 });
        if self.spans.len() >= 2 * self.capacity {
            self.thin();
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
                    *into = Span { to, count, ..*into };
                }
                is_near
            });
            self.shift += u32::from(self.spans.len() > self.capacity);
        }
    }
}
