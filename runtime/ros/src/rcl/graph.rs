//! Who publishes and who subscribes.

use std::ptr::{null, null_mut};

use super::{
    EndpointInfo, Endpoints, HumbleEndpoint, LaterEndpoint, NamesAndTypes, Node, TIMEOUT, c_text,
    slice, text,
};
use crate::{Delivery, Distribution, Error, Id};

/// A publisher or a subscriber, which may be this node's own.
#[derive(Clone, Debug)]
pub struct Endpoint {
    pub id: Id,
    /// The absolute name of its node.
    pub node: String,
    pub type_name: String,
    /// Of the type's definition. Humble has none.
    pub type_hash: Option<[u8; 32]>,
    pub delivery: Delivery,
    /// For a subscriber, the policy in which it asks for more than a [`super::Publication`] offers.
    pub excess: Option<&'static str>,
}

impl Node {
    /// Whether discovery has had news since this was last asked.
    pub fn has_graph_changed(&self) -> Result<bool, Error> {
        let (rcl, set, doing) =
            (self.core.rcl, self.core.wait_set.get(), || "watch the graph".into());
        // SAFETY: the set has room for one guard condition, and only this thread uses it.
        unsafe {
            let guard = (rcl.rcl_node_get_graph_guard_condition)(self.core.node.get());
            rcl.check((rcl.rcl_wait_set_clear)(set), doing)?;
            rcl.check((rcl.rcl_wait_set_add_guard_condition)(set, guard, null_mut()), doing)?;
            match (rcl.rcl_wait)(set, 0) {
                TIMEOUT => Ok(false),
                result => rcl.check(result, doing).map(|()| true),
            }
        }
    }

    pub fn publishers(&self, topic: &str) -> Result<Vec<Endpoint>, Error> {
        self.endpoints(topic, true)
    }

    pub fn subscribers(&self, topic: &str) -> Result<Vec<Endpoint>, Error> {
        self.endpoints(topic, false)
    }

    /// The topics that some endpoint has with this type.
    pub fn topics_of_type(&self, type_name: &str) -> Result<Vec<String>, Error> {
        let fitting = self.topics()?.into_iter().filter(|it| it.1.iter().any(|it| it == type_name));
        Ok(fitting.map(|(name, _)| name).collect())
    }

    /// Each topic, with the types that its endpoints have.
    pub fn topics(&self) -> Result<Vec<(String, Vec<String>)>, Error> {
        let (rcl, node, allocator) =
            (self.core.rcl, self.core.node.get(), self.core.rcl.allocator());
        // SAFETY: the result starts as zeros, gets one array of types for each name, and is read
        // before it is freed.
        unsafe {
            let mut all: NamesAndTypes = std::mem::zeroed();
            let result = (rcl.rcl_get_topic_names_and_types)(node, &allocator, false, &mut all);
            rcl.check(result, || "list the topics".into())?;
            let topics = slice(all.names.first, all.names.len).iter();
            let typed = topics.zip(slice(all.types, all.names.len)).map(|(&name, types)| {
                (text(name), slice(types.first, types.len).iter().map(|&it| text(it)).collect())
            });
            let names = typed.collect();
            rcl.ignore((rcl.rcl_names_and_types_fini)(&mut all));
            Ok(names)
        }
    }

    fn endpoints(&self, topic: &str, publishes: bool) -> Result<Vec<Endpoint>, Error> {
        let (rcl, name, allocator) = (self.core.rcl, c_text(topic)?, self.core.rcl.allocator());
        let list = match publishes {
            true => rcl.rcl_get_publishers_info_by_topic,
            false => rcl.rcl_get_subscriptions_info_by_topic,
        };
        let mut all = Endpoints { len: 0, first: null() };
        // SAFETY: the result is an array of this distribution's layout, read before it is freed.
        unsafe {
            let result = list(self.core.node.get(), &allocator, name.as_ptr(), false, &mut all);
            rcl.check(result, || format!("see who is on `{topic}`"))?;
            let endpoints = match self.distribution {
                Distribution::Humble => read(all.first.cast::<HumbleEndpoint>(), all.len),
                Distribution::Jazzy | Distribution::Kilted | Distribution::Lyrical => {
                    read(all.first.cast::<LaterEndpoint>(), all.len)
                }
            };
            rcl.ignore((rcl.rmw_topic_endpoint_info_array_fini)(&mut all, &allocator));
            Ok(endpoints)
        }
    }
}

/// # Safety
/// `first` must be null, or point to `len` endpoints that `rcl` has filled.
unsafe fn read<const HASH: usize, const ID: usize>(
    first: *const EndpointInfo<HASH, ID>,
    len: usize,
) -> Vec<Endpoint> {
    // SAFETY: the caller's promise.
    let endpoint = |info: &EndpointInfo<HASH, ID>| unsafe {
        let hash = info.hash.split_first().filter(|(version, _)| **version != 0);
        Endpoint {
            id: info.id.first_chunk().copied().unwrap_or_default(),
            node: format!("{}/{}", text(info.namespace).trim_end_matches('/'), text(info.node)),
            type_name: text(info.type_name),
            type_hash: hash.and_then(|(_, hash)| hash.try_into().ok()),
            delivery: info.qos.delivery(),
            excess: info.qos.excess(),
        }
    };
    // SAFETY: the caller's promise.
    unsafe { slice(first, len) }.iter().map(endpoint).collect()
}
