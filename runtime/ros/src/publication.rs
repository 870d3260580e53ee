//! Sending.

use std::convert::Infallible;

use rustdds::bytes::Bytes;
use rustdds::no_key::{DataWriter, SerializerAdapter};
use rustdds::policy::{Durability, History, Reliability, ResourceLimits};
use rustdds::{
    CDRSerializerAdapter, Duration, Publisher, QosPolicies, QosPolicyBuilder, RTPSEntity,
    RepresentationIdentifier, Timestamp, Topic,
};

use crate::{Error, Id};

pub(crate) const RELIABLE: Reliability =
    Reliability::Reliable { max_blocking_time: Duration::ZERO };
/// Messages that may wait for the thread that sends them.
const DEPTH: i32 = 256;

struct AsIs;

impl SerializerAdapter<Bytes> for AsIs {
    type Error = Infallible;

    fn output_encoding() -> RepresentationIdentifier {
        RepresentationIdentifier::CDR_LE
    }

    fn to_bytes(body: &Bytes) -> Result<Bytes, Infallible> {
        Ok(body.clone())
    }
}

/// A `diagnostic_msgs/DiagnosticStatus`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// 0 is OK, 1 a warning and 2 an error.
    pub level: u8,
    pub name: String,
    pub message: String,
    pub values: Vec<(String, String)>,
}

/// Reliable and volatile, which suits the usual subscribers of either reliability. It never blocks.
pub struct Publication(DataWriter<Bytes, AsIs>);

impl Publication {
    pub(crate) fn new(
        publisher: &Publisher,
        topic: &Topic,
        qos: QosPolicies,
    ) -> Result<Publication, Error> {
        Ok(Publication(publisher.create_datawriter_no_key(topic, Some(qos))?))
    }

    pub(crate) fn offer() -> QosPolicies {
        // With a limit, one subscriber that hangs would fill the window of unacknowledged messages
        // and silence the topic for all. Its lease bounds the window instead.
        let unlimited = i32::MAX;
        QosPolicyBuilder::new()
            .reliability(RELIABLE)
            .durability(Durability::Volatile)
            .history(History::KeepLast { depth: DEPTH })
            .resource_limits(ResourceLimits {
                max_samples: unlimited,
                max_instances: 1,
                max_samples_per_instance: unlimited,
            })
            .build()
    }

    pub fn id(&self) -> Id {
        self.0.guid().to_bytes()
    }

    /// Sends little-endian CDR, given with the four bytes of its encapsulation header.
    pub fn send(&self, message: &[u8]) -> Result<(), Error> {
        self.write(Bytes::copy_from_slice(message.get(4..).unwrap_or_default()))
    }

    /// Sends a `diagnostic_msgs/DiagnosticArray`. `time` is in nanoseconds.
    pub fn send_statuses(&self, time: i64, source: &str, all: &[Status]) -> Result<(), Error> {
        let stamp = ((time / 1_000_000_000) as i32, (time % 1_000_000_000) as u32);
        let all = all.iter().map(|it| (it.level, &it.name, &it.message, source, &it.values));
        self.send_value(&(stamp, "", all.collect::<Vec<_>>()))
    }

    /// Waits until all that was sent has been acknowledged, or for `patience`.
    pub fn settle(&self, patience: std::time::Duration) {
        // There is nothing more to do for a subscriber that does not answer.
        let _ = self.0.wait_for_acknowledgments(patience);
    }

    pub(crate) fn send_value<T: serde::Serialize>(&self, value: &T) -> Result<(), Error> {
        let body = CDRSerializerAdapter::<T>::to_bytes(value);
        self.write(body.map_err(|error| Error::Write(error.to_string()))?)
    }

    fn write(&self, body: Bytes) -> Result<(), Error> {
        self.0.write(body, Some(Timestamp::now())).map_err(|error| Error::Write(error.to_string()))
    }
}
