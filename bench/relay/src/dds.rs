//! Raw CDR on rustdds, and nothing else.

use std::convert::Infallible;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use rustdds::bytes::Bytes;
use rustdds::no_key::{
    DataWriter, Decode, DeserializerAdapter, SerializerAdapter, SimpleDataReader,
};
use rustdds::policy::{History, Reliability};
use rustdds::{
    DomainParticipant, QosPolicies, QosPolicyBuilder, RepresentationIdentifier as Encoding,
    Timestamp, Topic, TopicKind,
};

use crate::Result;

#[derive(Clone)]
pub struct Raw;

impl SerializerAdapter<Bytes> for Raw {
    type Error = Infallible;

    fn output_encoding() -> Encoding {
        Encoding::CDR_LE
    }

    fn to_bytes(body: &Bytes) -> std::result::Result<Bytes, Infallible> {
        Ok(body.clone())
    }
}

impl DeserializerAdapter<Bytes> for Raw {
    type Error = Infallible;
    type Decoded = Bytes;

    fn supported_encodings() -> &'static [Encoding] {
        &[Encoding::CDR_LE]
    }

    fn transform_decoded(body: Bytes) -> Bytes {
        body
    }
}

impl Decode<'_, Bytes> for Raw {
    type Error = Infallible;

    fn decode_bytes(self, body: &[u8], _: Encoding) -> std::result::Result<Bytes, Infallible> {
        Ok(Bytes::copy_from_slice(body))
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

pub struct Reader(SimpleDataReader<Bytes, Raw>, Waker);

impl Reader {
    /// It may give up before its `patience` is over.
    pub fn take(&self, patience: Duration) -> Result<Option<Bytes>> {
        self.0.set_waker(Some(self.1.clone()));
        let taken = self.0.try_take_one_with(Raw)?;
        if taken.is_none() {
            thread::park_timeout(patience);
        }
        Ok(taken.map(|change| change.sample))
    }
}

pub struct Writer(DataWriter<Bytes, Raw>);

impl Writer {
    pub fn send(&self, body: Bytes) -> Result<()> {
        Ok(self.0.write(body, Some(Timestamp::now()))?)
    }
}

pub struct Peer(DomainParticipant);

fn qos() -> QosPolicies {
    let reliable = Reliability::Reliable { max_blocking_time: rustdds::Duration::from_secs(5) };
    QosPolicyBuilder::new().reliability(reliable).history(History::KeepLast { depth: 4096 }).build()
}

impl Peer {
    pub fn join() -> Result<Peer> {
        Ok(Peer(DomainParticipant::new(0)?))
    }

    pub fn reader(&self, name: &str, type_name: &str) -> Result<Reader> {
        let (topic, subscriber) = (self.topic(name, type_name)?, self.0.create_subscriber(&qos())?);
        let reader = subscriber.create_simple_datareader_no_key(&topic, None)?;
        Ok(Reader(reader, Arc::new(Unpark(thread::current())).into()))
    }

    pub fn writer(&self, name: &str, type_name: &str) -> Result<Writer> {
        let (topic, publisher) = (self.topic(name, type_name)?, self.0.create_publisher(&qos())?);
        Ok(Writer(publisher.create_datawriter_no_key(&topic, None)?))
    }

    fn topic(&self, name: &str, type_name: &str) -> Result<Topic> {
        Ok(self.0.create_topic(format!("rt/{name}"), type_name.into(), &qos(), TopicKind::NoKey)?)
    }
}
