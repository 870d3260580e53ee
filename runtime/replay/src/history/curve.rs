//! A value over time, in bounded memory.

/// How many changes a close-up keeps on each side of its moment, at most and at least.
const CLOSE_UP: usize = 32;
const GLIMPSE: usize = 3;
/// Room for the latest changes, which are never merged, with plenty to spare.
pub(super) const MIN_CAPACITY: usize = 4 * CLOSE_UP;
/// How many times its capacity a curve may spend on close-ups.
const CLOSE_UP_ROOM: usize = 8;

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
    /// The room that close-ups have taken, and how many of the next pieces are part of one.
    pins: usize,
    pins_ahead: usize,
    lacks_close_up: bool,
    /// When the latest value turns unknown, unless another comes first.
    expiry: i64,
}

impl Curve {
    pub(super) fn new(capacity: usize) -> Curve {
        let (pieces, expiry) = (Vec::new(), i64::MAX);
        Curve { pieces, capacity, shift: 0, pins: 0, pins_ahead: 0, lacks_close_up: false, expiry }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.pieces
    }

    /// The nanoseconds within which changes were merged, if any were.
    pub fn resolution(&self) -> Option<i64> {
        (self.shift > 0).then_some(1 << self.shift)
    }

    /// Whether there was no room to keep the changes round some finding that it explains.
    pub fn lacks_close_up(&self) -> bool {
        self.lacks_close_up && self.shift > 0
    }

    /// For a value that holds until the next, or until `expiry`. NaN is unknown. With no expiry,
    /// that of the value before stands.
    #[inline]
    pub(super) fn change(&mut self, time: i64, value: f64, expiry: Option<i64>) {
        self.expire(time);
        self.expiry = expiry.unwrap_or(if self.expiry > time { self.expiry } else { i64::MAX });
        self.hold(time, value);
    }

    /// Ends the latest value if it expired before `now`.
    #[inline]
    pub(super) fn expire(&mut self, now: i64) {
        if self.expiry < now {
            let expiry = std::mem::replace(&mut self.expiry, i64::MAX);
            self.hold(expiry, f64::NAN);
        }
    }

    #[inline]
    fn hold(&mut self, time: i64, value: f64) {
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
        if self.pieces.len() >= 2 * self.capacity + self.pins {
            self.thin();
        }
    }

    /// Keeps the changes round the present as they are. One that `explains` the finding at hand
    /// keeps more of them, and may use room that others must leave.
    pub(super) fn pin(&mut self, explains: bool) {
        let room = CLOSE_UP_ROOM * self.capacity;
        let width = if explains && self.pins < room / 4 { CLOSE_UP } else { GLIMPSE };
        let from = self.pieces.len().saturating_sub(width);
        let recent = &mut self.pieces[from..];
        let behind = recent.iter().filter(|it| !it.is_pinned).count();
        // The pieces between two close-ups can merge into one, but not into none.
        let cost = behind + usize::from(behind > 0) + width.saturating_sub(self.pins_ahead);
        if self.pins + cost <= if explains { room } else { room / 2 } {
            recent.iter_mut().for_each(|piece| piece.is_pinned = true);
            (self.pins, self.pins_ahead) = (self.pins + cost, self.pins_ahead.max(width));
        } else {
            self.lacks_close_up |= explains;
        }
    }

    /// The known pieces of all the curves as one series of samples.
    pub(super) fn mingled(curves: impl IntoIterator<Item = Curve>, capacity: usize) -> Curve {
        let mut all = Curve::new(capacity);
        for curve in curves {
            let known = curve.pieces.into_iter().filter(|piece| !piece.low.is_nan());
            all.pieces.extend(known.map(|piece| Piece { is_pinned: false, ..piece }));
            all.shift = all.shift.max(curve.shift);
        }
        all.pieces.sort_by_key(|piece| piece.time);
        all.thin();
        all
    }

    /// Brings it within its capacity.
    #[cold]
    pub(super) fn thin(&mut self) {
        let most = self.capacity + self.pins;
        while self.pieces.len() > most {
            self.shift = self.shift.max(1);
            self.merge();
            if self.shift == i64::BITS - 2 {
                break;
            }
            self.shift += u32::from(self.pieces.len() > most);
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
