//! Who else publishes and subscribes.

use rustdds::{
    DomainParticipant, DomainParticipantStatusListener, GUID, QosPolicies, RTPSEntity,
    StatusEvented,
};

use crate::names::{ros_topic, ros_type};
use crate::{Delivery, Id, Publication};

/// Another node's publisher or subscriber.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub id: Id,
    pub topic: String,
    pub type_name: String,
    /// What a publisher offers.
    pub delivery: Delivery,
    /// The policy that keeps it from matching this node's side of the topic.
    pub conflict: Option<String>,
}

pub struct Graph {
    pub publishers: Vec<Endpoint>,
    pub subscribers: Vec<Endpoint>,
    participant: DomainParticipant,
    listener: DomainParticipantStatusListener,
}

impl Graph {
    pub(crate) fn new(participant: DomainParticipant) -> Graph {
        let listener = participant.status_listener();
        Graph { publishers: Vec::new(), subscribers: Vec::new(), participant, listener }
    }

    /// Whether discovery has had news since this was last asked.
    pub fn has_changed(&self) -> bool {
        std::iter::from_fn(|| self.listener.try_recv_status()).count() > 0
    }

    pub fn refresh(&mut self) {
        let own = self.participant.guid().prefix;
        let endpoint = |guid: GUID, topic: &str, type_name: &str, qos: &QosPolicies, conflict| {
            Some(Endpoint {
                id: guid.to_bytes(),
                topic: ros_topic(topic).filter(|_| guid.prefix != own)?.to_owned(),
                type_name: ros_type(type_name),
                delivery: Delivery::offered_by(qos),
                conflict,
            })
        };
        let conflict = |offer: &QosPolicies, request: &QosPolicies| {
            offer.compliance_failure_wrt(request).map(|policy| format!("{policy:?}"))
        };
        let (least, offer) = (Delivery::BestEffort.request().build(), Publication::offer());
        let writers = self.participant.discovered_writers().into_iter().filter_map(|writer| {
            let (data, guid) =
                (writer.publication_topic_data, writer.writer_proxy.remote_writer_guid);
            let qos = data.qos();
            endpoint(guid, &data.topic_name, &data.type_name, &qos, conflict(&qos, &least))
        });
        self.publishers = writers.collect();
        let readers = self.participant.discovered_readers().into_iter().filter_map(|reader| {
            let (data, guid) =
                (reader.subscription_topic_data, reader.reader_proxy.remote_reader_guid);
            let qos = data.qos();
            endpoint(guid, data.topic_name(), data.type_name(), &qos, conflict(&offer, &qos))
        });
        self.subscribers = readers.collect();
    }
}
