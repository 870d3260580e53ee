//! Hearing a topic whose publishers may differ in their QoS.
//!
//! No one QoS hears all that every publisher can give, so a subscription may have several readers.
//! It gives each message once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::rcl::{Message, Reader};
use crate::{Bytes, Delivery, Error, Id, Node, wall_time};

/// How long a reader stays once it is not asked for, so that what is on its way to it arrives.
const LINGER: Duration = Duration::from_secs(1);
/// A publisher's quickest message is remembered for between one and two of these, in nanoseconds.
const WINDOW: u64 = 5_000_000_000;
/// Past this many publishers, the one that has been silent for longest is forgotten.
const MAX_SOURCES: usize = 1024;

pub struct Sample {
    /// Empty if the middleware failed to give it.
    pub bytes: Arc<Bytes>,
    pub publisher: Id,
    /// Whether it may have been published before the subscription began.
    pub is_from_latch: bool,
    /// How many of its publisher's messages since the last one never came.
    pub missed: u64,
    /// The wall time at which it came.
    pub received: i64,
    /// How much longer it took to come than its publisher's quickest.
    pub lag: Duration,
}

impl Sample {
    /// How long it has been held up, here or on the way. The two clocks need not agree.
    pub fn delay(&self) -> Duration {
        self.lag + Duration::from_nanos((wall_time() - self.received).max(0) as u64)
    }
}

/// What is known of one publisher.
struct Source {
    /// The sequence number and the stamp of its latest message, and the reader that gave it.
    latest: (Option<u64>, Option<i64>, Delivery),
    /// Whether a reader that gets nothing old has heard it.
    is_heard_live: bool,
    is_heard_reliably: bool,
    /// The least time from its stamp to the reception, in this window and in the one before.
    quickest: [i64; 2],
    window_start: i64,
}

impl Source {
    /// Whether another reader gives this message, or has given it or a later one.
    fn is_repeated_by(&self, message: &Message, reader: Delivery, has_reliable: bool) -> bool {
        // Taking the quicker copy would skip what the reliable reader is still recovering.
        if !reader.is_reliable && self.is_heard_reliably && has_reliable {
            return true;
        }
        match (self.latest, message.sequence, message.sent) {
            // A publisher that starts again may get its old id, and then counts from 1 again.
            ((Some(latest), stamp, _), Some(sequence), sent) => sequence <= latest && sent <= stamp,
            // One reader keeps the order even if the publisher's clock steps back.
            ((_, Some(latest), giver), _, Some(sent)) => giver != reader && sent <= latest,
            _ => false,
        }
    }

    fn lag(&mut self, sent: i64, received: i64, shares_clock: bool) -> u64 {
        let transit = received.saturating_sub(sent);
        if shares_clock {
            return transit.max(0) as u64;
        }
        if received.abs_diff(self.window_start) > WINDOW {
            (self.quickest, self.window_start) = ([i64::MAX, self.quickest[0]], received);
        }
        self.quickest[0] = self.quickest[0].min(transit);
        transit.abs_diff(self.quickest[0].min(self.quickest[1]))
    }
}

struct Lane {
    reader: Reader,
    delivery: Delivery,
    /// Taken from the reader, and not yet given.
    waiting: VecDeque<Message>,
    unwanted_since: Option<Instant>,
}

impl Lane {
    /// The latches of several publishers come in any order, so they are sorted by their stamps.
    fn fill(&mut self, depth: usize) {
        if self.waiting.is_empty() {
            self.top_up(depth);
        }
    }

    fn top_up(&mut self, depth: usize) {
        let room = if self.delivery.is_latched { depth } else { 1 } - self.waiting.len();
        self.waiting.extend(std::iter::from_fn(|| self.reader.take()).take(room));
        self.waiting.make_contiguous().sort_by_key(|message| message.sent);
    }
}

pub struct Subscription {
    topic: String,
    type_name: String,
    depth: usize,
    may_be_large: bool,
    /// Whether discovery is confined to this computer.
    shares_clock: bool,
    lanes: Vec<Lane>,
    sources: BTreeMap<Id, Source>,
    /// The lane whose first message is next.
    next: Option<usize>,
}

impl Subscription {
    /// It hears nothing until [`Subscription::request`]. Each of its readers keeps `depth` messages
    /// that are not taken, and unparks the calling thread when one comes.
    pub fn new(topic: &str, type_name: &str, depth: usize, may_be_large: bool) -> Subscription {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let is_confined = variable("ROS_AUTOMATIC_DISCOVERY_RANGE") == "LOCALHOST"
            && (variable("ROS_STATIC_PEERS") + &variable("ROS_DISCOVERY_SERVER")).is_empty();
        Subscription {
            topic: topic.to_owned(),
            type_name: type_name.to_owned(),
            depth,
            may_be_large,
            shares_clock: is_confined || variable("ROS_LOCALHOST_ONLY") == "1",
            lanes: Vec::new(),
            sources: BTreeMap::new(),
            next: None,
        }
    }

    /// Has a reader for each of these from now on.
    pub fn request(&mut self, node: &Node, wanted: &[Delivery]) -> Result<(), Error> {
        self.next = None;
        self.lanes.retain_mut(|lane| {
            if wanted.contains(&lane.delivery) {
                lane.unwanted_since = None;
                return true;
            }
            lane.fill(self.depth);
            lane.unwanted_since.get_or_insert_with(Instant::now).elapsed() < LINGER
                || !lane.waiting.is_empty()
        });
        for &delivery in wanted {
            if self.lanes.iter().all(|lane| lane.delivery != delivery) {
                let names = (&*self.topic, &*self.type_name);
                let reader = Reader::new(node, names, delivery, self.depth, self.may_be_large)?;
                let (waiting, unwanted_since) = Default::default();
                self.lanes.push(Lane { reader, delivery, waiting, unwanted_since });
            }
        }
        Ok(())
    }

    /// Whether a message of the publisher has come, taken or not.
    pub fn has_heard(&mut self, publisher: Id) -> bool {
        self.next = None;
        self.sources.contains_key(&publisher)
            || self.lanes.iter_mut().any(|lane| {
                lane.top_up(self.depth);
                lane.waiting.iter().any(|message| message.publisher == publisher)
            })
    }

    pub fn hears_latches(&self) -> bool {
        self.lanes.iter().any(|lane| lane.delivery.is_latched)
    }

    /// Closes at once the readers that hear latches, and forgets what they hold.
    pub fn forget_latches(&mut self) {
        self.next = None;
        self.lanes.retain(|lane| !lane.delivery.is_latched);
    }

    /// Looks for messages next time, even if the middleware has announced none.
    pub fn poll(&self) {
        self.lanes.iter().for_each(|lane| lane.reader.poll());
    }

    /// A wall time that orders the next messages of several subscriptions. Unless it is to look
    /// `into_latches`, what only a latch would give goes on waiting.
    pub fn next_arrival(&mut self, into_latches: bool) -> Option<i64> {
        let has_reliable = self.lanes.iter().any(|lane| lane.delivery == Delivery::RELIABLE);
        let lanes = self.lanes.iter_mut().enumerate();
        let firsts =
            lanes.filter(|it| into_latches || !it.1.delivery.is_latched).filter_map(|it| {
                let (index, lane) = it;
                loop {
                    lane.fill(self.depth);
                    let (first, Delivery { is_latched, is_reliable }) =
                        (lane.waiting.front()?, lane.delivery);
                    let mut source = self.sources.get_mut(&first.publisher);
                    if let Some(source) = &mut source {
                        source.is_heard_live |= !is_latched;
                        source.is_heard_reliably |= is_reliable;
                    }
                    if !source
                        .is_some_and(|it| it.is_repeated_by(first, lane.delivery, has_reliable))
                    {
                        let sent = first.sent.unwrap_or(first.received);
                        let arrival = first.received.min(if is_latched { sent } else { i64::MAX });
                        return Some(((sent, is_latched, !is_reliable), index, arrival));
                    }
                    lane.waiting.pop_front();
                }
            });
        let first = firsts.min();
        self.next = first.map(|first| first.1);
        first.map(|first| first.2)
    }

    /// The message that [`Subscription::next_arrival`] has just found.
    pub fn take(&mut self) -> Option<Sample> {
        let lane = &mut self.lanes[self.next.take()?];
        let Message { bytes, publisher, sent, received, sequence } = lane.waiting.pop_front()?;
        if self.sources.len() >= MAX_SOURCES && !self.sources.contains_key(&publisher) {
            let stalest = self.sources.iter().min_by_key(|it| it.1.window_start).map(|it| *it.0);
            self.sources.retain(|id, _| Some(*id) != stalest);
        }
        let Delivery { is_reliable, is_latched } = lane.delivery;
        let source = self.sources.entry(publisher).or_insert(Source {
            latest: (None, None, lane.delivery),
            is_heard_live: !is_latched,
            is_heard_reliably: is_reliable,
            quickest: [i64::MAX; 2],
            window_start: received,
        });
        let (before, ..) = std::mem::replace(&mut source.latest, (sequence, sent, lane.delivery));
        let is_from_latch = !source.is_heard_live;
        let shares_clock = self.shares_clock && !is_from_latch;
        Some(Sample {
            bytes: Arc::new(bytes),
            publisher,
            is_from_latch,
            missed: before.zip(sequence).map_or(0, |(before, now)| now.saturating_sub(before + 1)),
            received,
            lag: Duration::from_nanos(sent.map_or(0, |it| source.lag(it, received, shares_clock))),
        })
    }
}
