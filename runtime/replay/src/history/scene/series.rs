//! Some of a topic's messages, in bounded memory.

/// A message, which was the latest from `time` until before `until`.
#[derive(Debug)]
pub struct Held<T> {
    pub time: i64,
    pub until: i64,
    pub value: T,
    weight: usize,
    /// Its number among all that came, unless it is kept for a moment's sake.
    number: Option<u64>,
}

/// Keeps the message that was the latest at each of some moments, and of the others every first,
/// second, fourth and so on, as room allows. Each of the two has half the room.
#[derive(Debug)]
pub struct Series<T> {
    kept: Vec<Held<T>>,
    latest: Option<Held<T>>,
    count: u64,
    stride: u64,
    room: usize,
    /// The weight of those kept for moments, and of the others.
    pinned: usize,
    spread: usize,
}

impl<T> Series<T> {
    pub(super) fn new(room: usize) -> Series<T> {
        Series { kept: Vec::new(), latest: None, count: 0, stride: 1, room, pinned: 0, spread: 0 }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Held<T>> {
        self.kept.iter()
    }

    pub(super) fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.kept.iter_mut().map(|held| &mut held.value)
    }

    pub(super) fn clear(&mut self) {
        *self = Series::new(self.room);
    }

    pub(super) fn push(&mut self, time: i64, weight: usize, value: T, moments: &[i64]) {
        let next = Held { time, until: i64::MAX, value, weight, number: Some(self.count) };
        self.count += 1;
        if let Some(held) = self.latest.replace(next).filter(|held| held.time < time) {
            self.settle(Held { until: time, ..held }, moments);
        }
    }

    pub(super) fn close(&mut self, moments: &[i64]) {
        if let Some(held) = self.latest.take() {
            self.settle(Held { number: Some(0), ..held }, moments);
        }
    }

    fn settle(&mut self, held: Held<T>, moments: &[i64]) {
        let next_moment = moments.get(moments.partition_point(|&moment| moment < held.time));
        let is_wanted = next_moment.is_some_and(|&moment| moment < held.until);
        let is_due =
            |held: &Held<T>, stride| held.number.is_none_or(|it| it.is_multiple_of(stride));
        if is_wanted && self.pinned + held.weight <= self.room / 2 {
            self.pinned += held.weight;
            self.kept.push(Held { number: None, ..held });
        } else if is_due(&held, self.stride) && held.weight <= self.room / 4 {
            self.spread += held.weight;
            self.kept.push(held);
        }
        while self.spread > self.room / 2 {
            self.stride *= 2;
            self.kept.retain(|held| is_due(held, self.stride));
            self.spread = self.iter().filter(|it| it.number.is_some()).map(|it| it.weight).sum();
        }
    }
}
