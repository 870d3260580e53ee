//! Sending.

use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::Arc;
use std::time::Duration;

use super::node::Core;
use super::types::{lend, support};
use super::{Handle, Node};
use crate::{Delivery, Error};

/// As a rule reliable and volatile, which suits the usual subscribers of either reliability.
pub struct Publication {
    core: Arc<Core>,
    handle: Handle,
    topic: String,
    is_for_one_thread: PhantomData<*const ()>,
}

impl Node {
    /// It keeps `depth` messages for a subscriber that lags, and never waits for one.
    pub fn advertise(
        &self,
        topic: &str,
        type_name: &str,
        depth: usize,
    ) -> Result<Publication, Error> {
        self.advertise_as(topic, type_name, Delivery::RELIABLE, depth)
    }

    /// The same with another offer, such as a latch.
    pub fn advertise_as(
        &self,
        topic: &str,
        type_name: &str,
        delivery: Delivery,
        depth: usize,
    ) -> Result<Publication, Error> {
        let (rcl, handle, name) = (self.core.rcl, Handle::default(), self.unmapped(topic)?);
        let (node, support) = (self.core.node.get(), support(type_name, "message")?);
        // SAFETY: the handle is zeros, the node is made, and the name lives.
        let result = unsafe {
            let mut options = (rcl.rcl_publisher_get_default_options)();
            options.start.set(delivery, depth);
            (rcl.rcl_publisher_init)(handle.get(), node, support, name.as_ptr(), &options)
        };
        rcl.check(result, || format!("publish on `{topic}`"))?;
        let (core, topic) = (self.core.clone(), topic.to_owned());
        Ok(Publication { core, handle, topic, is_for_one_thread: PhantomData })
    }
}

impl Publication {
    pub fn send(&self, message: &[u8]) -> Result<(), Error> {
        let (rcl, message) = (self.core.rcl, lend(self.core.rcl, message));
        // SAFETY: the publisher is made, and the message is only read.
        let result = unsafe {
            (rcl.rcl_publish_serialized_message)(self.handle.get(), &message, null_mut())
        };
        rcl.check(result, || format!("send on `{}`", self.topic))
    }

    /// Waits until all that was sent has been acknowledged, or for `patience`.
    pub fn settle(&self, patience: Duration) {
        let (rcl, patience) = (self.core.rcl, patience.as_nanos() as i64);
        // SAFETY: the publisher is made.
        rcl.ignore(unsafe { (rcl.rcl_publisher_wait_for_all_acked)(self.handle.get(), patience) });
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        let Core { rcl, node, .. } = &*self.core;
        // SAFETY: it was made on this node.
        rcl.ignore(unsafe { (rcl.rcl_publisher_fini)(self.handle.get(), node.get()) });
    }
}
