//! The topics of a ULog file, and the times of their messages.

use wai_msg::{Base, Definitions, Field, Length, UlogFormats};

use super::definition::Definition;
use super::part::Topic;

/// A stamp that is further than this ahead of the log is from another clock, such as a
/// companion computer's.
const MAX_LEAP_MICROS: u64 = 24 * 3600 * 1_000_000;
/// A stamp that is further than this before the log is that of a topic's last message, which the
/// logger writes first however old it is.
const MAX_LEAD_MICROS: u64 = 1_000_000;
/// The most padding that is supplied for a message that leaves it out.
pub(super) const MAX_PADDING_BYTES: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Subscription {
    /// Its index, if it is wanted.
    pub topic: Option<u32>,
    stamp_offset: Option<usize>,
    size: usize,
    /// A message may leave out the padding at its end.
    unpadded_size: usize,
}

impl Subscription {
    /// The length of a message with any padding that it has left out.
    #[inline(always)]
    pub fn padded(&self, len: usize) -> usize {
        if len >= self.unpadded_size { len.max(self.size) } else { len }
    }
}

/// The second instance of `battery_status` is the topic `battery_status_1`.
pub(super) fn subscribe(formats: &UlogFormats, name: &str, instance: u8) -> (Topic, Subscription) {
    let definitions = formats.definitions(name);
    let mut subscription = Subscription::default();
    if let Ok(definitions) = &definitions {
        for field in &definitions.root().fields {
            let is_stamp =
                matches!(field.base, Base::Int { bits: 64, .. }) && field.array.is_none();
            if field.name == "timestamp" && is_stamp {
                subscription.stamp_offset = Some(subscription.size);
            }
            subscription.size = subscription.size.saturating_add(size(field, definitions));
        }
        let padding = last_padding(&definitions.root().fields, definitions);
        subscription.unpadded_size =
            subscription.size.saturating_sub(padding.min(MAX_PADDING_BYTES));
    }
    let topic = Topic {
        name: if instance == 0 { name.to_owned() } else { format!("{name}_{instance}") },
        type_name: name.to_owned(),
        encoding: "ulog".to_owned(),
        definition: Some(Definition::Parsed(definitions)),
    };
    (topic, subscription)
}

fn inner<'a>(field: &Field, definitions: &'a Definitions) -> &'a [Field] {
    match &field.base {
        Base::Message(name) => definitions.get(name).map_or(&[], |message| &message.fields),
        _ => &[],
    }
}

fn size(field: &Field, definitions: &Definitions) -> usize {
    let element = match field.base {
        Base::Bool => 1,
        Base::Int { bits, .. } => usize::from(bits / 8),
        Base::F32 => 4,
        Base::F64 => 8,
        Base::String { bound } | Base::WString { bound } => bound.unwrap_or(0) as usize,
        Base::Message(_) => {
            let sizes = inner(field, definitions).iter().map(|field| size(field, definitions));
            sizes.fold(0, usize::saturating_add)
        }
    };
    match field.array {
        Some(Length::Fixed(len)) => element.saturating_mul(len as usize),
        _ => element,
    }
}

fn last_padding(fields: &[Field], definitions: &Definitions) -> usize {
    match fields {
        [] => 0,
        [before @ .., last] if last.name.starts_with("_padding") => {
            let earlier =
                before.iter().rev().take_while(|field| field.name.starts_with("_padding"));
            earlier.chain([last]).map(|it| size(it, definitions)).fold(0, usize::saturating_add)
        }
        [.., last] => last_padding(inner(last, definitions), definitions),
    }
}

/// How far the log has come, in microseconds. Each message has only its publisher's stamp, which
/// may be old, missing or wild.
#[derive(Clone, Copy)]
pub(super) struct Clock {
    start: u64,
    /// The latest stamp that fits the log, or 0.
    latest: u64,
    /// The first stamp other than 0 that does not.
    first_stray: Option<u64>,
    /// How many wanted messages had such a stamp, or 0.
    pub restamped: u64,
}

impl Clock {
    pub fn new(start: u64) -> Clock {
        Clock { start, latest: 0, first_stray: None, restamped: 0 }
    }

    /// If no stamp fits the log, it is the header that is wrong.
    pub fn better_start(&self) -> Option<u64> {
        self.first_stray.filter(|_| self.latest == 0)
    }

    /// A message's time in nanoseconds. One that is not wanted has a time only if it moves the
    /// clock on. One with no stamp that fits the log has the time at which it was logged.
    #[inline(always)]
    pub fn stamp(&mut self, subscription: &Subscription, fields: &[u8]) -> Option<i64> {
        let stamp = subscription.stamp_offset.and_then(|at| fields.get(at..)?.first_chunk());
        let (now, is_wanted) = (self.latest.max(self.start), subscription.topic.is_some());
        let (micros, is_news) = match stamp.map(|&bytes| u64::from_le_bytes(bytes)) {
            Some(stamp) if self.fits(stamp, now) => {
                let is_news = stamp > self.latest && stamp >= self.start;
                self.latest = self.latest.max(stamp);
                (stamp, is_news)
            }
            Some(stray) => {
                self.first_stray = self.first_stray.or((stray > 0).then_some(stray));
                self.restamped += u64::from(is_wanted);
                (now, false)
            }
            None => (now, false),
        };
        (is_news || is_wanted).then_some(micros.saturating_mul(1000).min(i64::MAX as u64) as i64)
    }

    #[inline(always)]
    fn fits(&self, stamp: u64, now: u64) -> bool {
        let earliest = self.start.saturating_sub(MAX_LEAD_MICROS).max(u64::from(self.start > 0));
        stamp >= earliest && stamp.saturating_sub(now) < MAX_LEAP_MICROS
    }
}
