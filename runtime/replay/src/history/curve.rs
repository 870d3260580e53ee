//! A value over time, in bounded memory.

/// How many changes a close-up keeps on each side of its moment.
const CLOSE_UP: usize = 32;
/// Room for the latest changes and a close-up, with as much again to spare.
pub(super) const MIN_CAPACITY: usize = 4 * CLOSE_UP;

/// What the value was from `time` until the next piece.
#[derive(Clone, Copy, Debug)]
pub struct Piece {
    pub time: i64,
    /// Both are NaN if it was unknown throughout.
    pub low: f64,
    pub high: f64,
    pub has_unknown: bool,
    is_pinned: bool,
}

/// Keeps every change until there are too many. It then merges neighbours into their range, so no
/// extreme is ever lost, but only when exactly it came.
#[derive(Clone, Debug)]
pub struct Curve {
    pieces: Vec<Piece>,
    capacity: usize,
    /// Pieces merge within windows of `1 << shift` nanoseconds.
    shift: u32,
    /// How many more pieces may be pinned, and how many of the next ones are to be.
    pins: usize,
    pins_ahead: usize,
}

impl Curve {
    pub(super) fn new(capacity: usize) -> Curve {
        Curve { pieces: Vec::new(), capacity, shift: 0, pins: capacity / 2, pins_ahead: 0 }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The nanoseconds within which changes were merged, if any were.
    pub fn resolution(&self) -> Option<i64> {
        (self.shift > 0).then_some(1 << self.shift)
    }

    /// For a value that holds until the next. NaN is unknown.
    #[inline]
    pub(super) fn change(&mut self, time: i64, value: f64) {
        let is_same = |last: &Piece| last.low == value || last.low.is_nan() && value.is_nan();
        if !self.pieces.last().is_some_and(is_same) {
            self.push(time, value);
        }
    }

    #[inline]
    pub(super) fn push(&mut self, time: i64, value: f64) {
        let (has_unknown, is_pinned) = (value.is_nan(), self.pins_ahead > 0);
        self.pins_ahead -= usize::from(is_pinned);
        self.pieces.push(Piece { time, low: value, high: value, has_unknown, is_pinned });
        if self.pieces.len() >= 2 * self.capacity {
            self.thin();
        }
    }

    /// Keeps the changes around the present as they are, while there is room for that.
    pub(super) fn pin(&mut self) {
        let from = self.pieces.len().saturating_sub(CLOSE_UP);
        let recent = &mut self.pieces[from..];
        let cost = recent.iter().filter(|it| !it.is_pinned).count() + CLOSE_UP - self.pins_ahead;
        if let Some(left) = self.pins.checked_sub(cost) {
            recent.iter_mut().for_each(|piece| piece.is_pinned = true);
            (self.pins, self.pins_ahead) = (left, CLOSE_UP);
        }
    }

    /// Brings it within its capacity.
    #[cold]
    pub(super) fn thin(&mut self) {
        while self.pieces.len() > self.capacity {
            self.shift = self.shift.max(1);
            self.merge();
            if self.shift == i64::BITS - 2 {
                break;
            }
            self.shift += u32::from(self.pieces.len() > self.capacity);
        }
    }

    /// A piece that outlasts a window stays apart, so that no range is drawn across a long calm.
    fn merge(&mut self) {
        let (pieces, shift) = (&mut self.pieces, self.shift);
        let (old, mut last) = (pieces.len() - CLOSE_UP, 0);
        for at in 1..old {
            let (piece, end, into) = (pieces[at], pieces[at + 1].time, &mut pieces[last]);
            let is_brief = end.abs_diff(piece.time) >> shift == 0;
            let is_near = into.time >> shift == piece.time >> shift;
            if is_brief && is_near && !piece.is_pinned && !into.is_pinned {
                (into.low, into.high) = (into.low.min(piece.low), into.high.max(piece.high));
                into.has_unknown |= piece.has_unknown;
            } else {
                last += 1;
                pieces[last] = piece;
            }
        }
        pieces.drain(last + 1..old);
    }
}
