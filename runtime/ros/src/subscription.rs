//! Receiving.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use rustdds::no_key::{Decode, DeserializerAdapter, SimpleDataReader};
use rustdds::policy::{Durability, History, Reliability};
use rustdds::{
    QosPolicies, QosPolicyBuilder, RepresentationIdentifier, Subscriber, Timestamp, Topic,
};

use crate::publication::RELIABLE;
use crate::{Error, Id};

const TICKS_PER_SECOND: f64 = (1u64 << 32) as f64;
/// A publisher's quickest message is remembered for between one and two of these, in ticks.
const WINDOW: u64 = 5 << 32;

/// What a subscriber asks for. It hears only publishers that offer as much.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Delivery {
    BestEffort,
    Reliable,
    /// Also what was published before the subscriber came.
    Latched,
}

impl Delivery {
    pub(crate) fn request(self) -> QosPolicyBuilder {
        let is_latched = self == Delivery::Latched;
        QosPolicyBuilder::new()
            .reliability(if self > Delivery::BestEffort {
                RELIABLE
            } else {
                Reliability::BestEffort
            })
            .durability(if is_latched { Durability::TransientLocal } else { Durability::Volatile })
    }

    pub(crate) fn offered_by(qos: &QosPolicies) -> Delivery {
        match qos.reliability() {
            Some(Reliability::BestEffort) => Delivery::BestEffort,
            _ if qos.durability() > Some(Durability::Volatile) => Delivery::Latched,
            _ => Delivery::Reliable,
        }
    }
}

#[derive(Clone)]
struct AsIs;

impl DeserializerAdapter<Vec<u8>> for AsIs {
    type Error = Infallible;
    type Decoded = Vec<u8>;

    fn supported_encodings() -> &'static [RepresentationIdentifier] {
        &[RepresentationIdentifier::CDR_LE, RepresentationIdentifier::CDR_BE]
    }

    fn transform_decoded(decoded: Vec<u8>) -> Vec<u8> {
        decoded
    }
}

impl Decode<'_, Vec<u8>> for AsIs {
    type Error = Infallible;

    fn decode_bytes(
        self,
        body: &[u8],
        id: RepresentationIdentifier,
    ) -> Result<Vec<u8>, Infallible> {
        Ok([&[0, u8::from(id == RepresentationIdentifier::CDR_LE), 0, 0], body].concat())
    }
}

#[derive(Debug)]
pub struct Sample {
    /// With its encapsulation header. Empty if it is not plain CDR.
    pub bytes: Vec<u8>,
    pub publisher: Id,
    /// Whether nothing came from its publisher before.
    pub is_first: bool,
    /// How many of its publisher's messages since the last one never came.
    pub missed: u64,
    received: u64,
    /// When it would have come, had it been as quick as its publisher's quickest.
    due: u64,
}

impl Sample {
    /// How long it has been held up, here or on the way. The two clocks need not agree.
    pub fn delay(&self) -> Duration {
        let ticks = Timestamp::now().to_ticks().saturating_sub(self.due);
        Duration::from_secs_f64(ticks as f64 / TICKS_PER_SECOND)
    }
}

/// What is known of one publisher.
struct Source {
    sequence: i64,
    /// The least time from its stamp to the reception, in this window and in the one before.
    quickest: [i64; 2],
    window_start: u64,
}

impl Source {
    /// How much longer than usual a message took.
    fn lag(&mut self, sent: u64, received: u64, shares_clock: bool) -> u64 {
        if shares_clock {
            return received.saturating_sub(sent);
        }
        if received.abs_diff(self.window_start) > WINDOW {
            (self.quickest, self.window_start) = ([i64::MAX, self.quickest[0]], received);
        }
        let transit = received.wrapping_sub(sent) as i64;
        self.quickest[0] = self.quickest[0].min(transit);
        transit.abs_diff(self.quickest[0].min(self.quickest[1]))
    }
}

struct Bell {
    has_rung: AtomicBool,
    thread: Thread,
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

pub struct Subscription {
    reader: SimpleDataReader<Vec<u8>, AsIs>,
    subscriber: Subscriber,
    topic: Topic,
    delivery: Delivery,
    depth: i32,
    /// Whether every publisher is on this computer.
    shares_clock: bool,
    bell: Arc<Bell>,
    sources: BTreeMap<Id, Source>,
    next: Option<Sample>,
}

impl Subscription {
    pub(crate) fn new(
        subscriber: Subscriber,
        topic: Topic,
        delivery: Delivery,
        depth: i32,
        shares_clock: bool,
    ) -> Result<Subscription, Error> {
        Ok(Subscription {
            reader: reader(&subscriber, &topic, delivery, depth)?,
            subscriber,
            topic,
            delivery,
            depth,
            shares_clock,
            bell: Arc::new(Bell { has_rung: true.into(), thread: thread::current() }),
            sources: BTreeMap::new(),
            next: None,
        })
    }

    pub fn id(&self) -> Id {
        self.reader.guid().to_bytes()
    }

    /// Changes what it asks for, and with that its id. No message is taken twice.
    pub fn request(&mut self, delivery: Delivery) -> Result<(), Error> {
        if delivery != self.delivery {
            self.reader = reader(&self.subscriber, &self.topic, delivery, self.depth)?;
            self.delivery = delivery;
            self.bell.wake_by_ref();
        }
        Ok(())
    }

    /// Orders the next messages of several subscriptions by their arrival.
    pub fn next_arrival(&mut self) -> Option<u64> {
        if self.next.is_none() && self.bell.has_rung.swap(false, Ordering::Acquire) {
            self.reader.set_waker(Some(Waker::from(self.bell.clone())));
            self.next = self.fetch();
            self.bell.has_rung.fetch_or(self.next.is_some(), Ordering::Relaxed);
        }
        self.next.as_ref().map(|sample| sample.received)
    }

    /// The message that [`Subscription::next_arrival`] found.
    pub fn take(&mut self) -> Option<Sample> {
        self.next.take()
    }

    fn fetch(&mut self) -> Option<Sample> {
        loop {
            let Ok(change) = self.reader.try_take_one_with(AsIs).transpose()? else {
                let (bytes, publisher) = Default::default();
                let (received, due) = (Timestamp::now().to_ticks(), u64::MAX);
                return Some(Sample {
                    bytes,
                    publisher,
                    is_first: false,
                    missed: 0,
                    received,
                    due,
                });
            };
            let (publisher, sequence) =
                (change.writer_guid.to_bytes(), change.sequence_number.into());
            let (received, is_first) =
                (change.receive_instant.to_ticks(), !self.sources.contains_key(&publisher));
            let source = self.sources.entry(publisher).or_insert(Source {
                sequence: i64::saturating_sub(sequence, 1),
                quickest: [i64::MAX; 2],
                window_start: received,
            });
            if sequence <= source.sequence {
                continue;
            }
            let missed = sequence.abs_diff(std::mem::replace(&mut source.sequence, sequence)) - 1;
            let sent = change.write_options.source_timestamp().map(Timestamp::to_ticks);
            let due = received.saturating_sub(
                sent.map_or(0, |sent| source.lag(sent, received, self.shares_clock)),
            );
            return Some(Sample {
                bytes: change.sample,
                publisher,
                is_first,
                missed,
                received,
                due,
            });
        }
    }
}

fn reader(
    subscriber: &Subscriber,
    topic: &Topic,
    delivery: Delivery,
    depth: i32,
) -> Result<SimpleDataReader<Vec<u8>, AsIs>, Error> {
    let qos = delivery.request().history(History::KeepLast { depth }).build();
    Ok(subscriber.create_simple_datareader_no_key(topic, Some(qos))?)
}
