//! Joining the ROS graph.

use std::ffi::{CString, c_int};
use std::ptr::null_mut;
use std::sync::Arc;

use super::{Handle, Rcl, c_text, text};
use crate::names::remapped_topics;
use crate::{Distribution, Error};

/// What every endpoint keeps alive.
pub(super) struct Core {
    pub rcl: &'static Rcl,
    pub context: Handle,
    pub node: Handle,
    /// Waits for changes of the graph.
    pub wait_set: Handle,
}

impl Drop for Core {
    fn drop(&mut self) {
        let rcl = self.rcl;
        // SAFETY: no endpoint is left, and each call takes a handle that is still zeros.
        unsafe {
            rcl.ignore((rcl.rcl_wait_set_fini)(self.wait_set.get()));
            rcl.ignore((rcl.rcl_node_fini)(self.node.get()));
            rcl.ignore((rcl.rcl_shutdown)(self.context.get()));
            rcl.ignore((rcl.rcl_context_fini)(self.context.get()));
        }
    }
}

/// It and its endpoints belong to the thread that made them.
pub struct Node {
    /// With its namespace, such as `/robot1/wai_gate`.
    pub name: String,
    /// Each topic that the arguments remap, and what it becomes.
    pub remaps: Vec<(String, String)>,
    pub domain: usize,
    pub distribution: Distribution,
    /// Such as `rmw_fastrtps_cpp`.
    pub middleware: String,
    pub(super) core: Arc<Core>,
    is_for_one_thread: std::marker::PhantomData<*const ()>,
}

impl Node {
    /// `arguments` are those after `--ros-args`, and may rename the node and move it.
    pub fn new(name: &str, namespace: &str, arguments: &[String]) -> Result<Node, Error> {
        let (rcl, (context, node, wait_set)) = (Rcl::get()?, Default::default());
        let core = Arc::new(Core { rcl, context, node, wait_set });
        core.start(arguments)?;
        let (context, handle, mut domain) = (core.context.get(), core.node.get(), 0);
        let (own, space, doing) = (c_text(name)?, c_text(namespace)?, || "make the node".into());
        // SAFETY: the context has started, the other handles are zeros, and the texts live.
        let (name, middleware) = unsafe {
            let options = (rcl.rcl_node_get_default_options)();
            let made = (rcl.rcl_node_init)(handle, own.as_ptr(), space.as_ptr(), context, &options);
            rcl.check(made, doing)?;
            let (set, allocator) = (core.wait_set.get(), rcl.allocator());
            rcl.check((rcl.rcl_wait_set_init)(set, 0, 1, 0, 0, 0, 0, context, allocator), doing)?;
            rcl.check((rcl.rcl_context_get_domain_id)(context, &mut domain), doing)?;
            let name = text((rcl.rcl_node_get_fully_qualified_name)(handle));
            (name, text((rcl.rmw_get_implementation_identifier)()))
        };
        let mut remaps = Vec::new();
        for topic in remapped_topics(arguments) {
            remaps.push((core.resolve(topic, false)?, core.resolve(topic, true)?));
        }
        remaps.retain(|(from, to)| from != to);
        let (distribution, is_for_one_thread) = (rcl.distribution, Default::default());
        Ok(Node { name, remaps, domain, distribution, middleware, core, is_for_one_thread })
    }

    /// Such as `/robot1`, or empty.
    pub fn namespace(&self) -> &str {
        self.name.rsplit_once('/').unwrap_or_default().0
    }

    /// A name that `rcl` turns into `topic`, since it remaps whatever it is given.
    pub(super) fn unmapped(&self, topic: &str) -> Result<CString, Error> {
        c_text(self.remaps.iter().find(|(_, to)| to == topic).map_or(topic, |(from, _)| from))
    }
}

impl Core {
    fn start(&self, arguments: &[String]) -> Result<(), Error> {
        let words = ["--ros-args"].into_iter().chain(arguments.iter().map(String::as_str));
        let words: Vec<_> = words.map(c_text).collect::<Result<_, _>>()?;
        let pointers = Vec::from_iter(words.iter().map(|word| word.as_ptr()));
        let (rcl, options, context) = (self.rcl, Handle::default(), self.context.get());
        let (count, allocator, doing) = (words.len() as c_int, rcl.allocator(), || "start".into());
        // SAFETY: the handles are zeros, and the words live.
        unsafe {
            rcl.check((rcl.rcl_init_options_init)(options.get(), allocator), doing)?;
            let started = (rcl.rcl_init)(count, pointers.as_ptr(), options.get(), context);
            let started = rcl.check(started, doing);
            rcl.ignore((rcl.rcl_init_options_fini)(options.get()));
            started?;
        }
        for (count, list) in [
            (rcl.rcl_arguments_get_count_unparsed_ros, rcl.rcl_arguments_get_unparsed_ros),
            (rcl.rcl_arguments_get_count_unparsed, rcl.rcl_arguments_get_unparsed),
        ] {
            // SAFETY: a context starts with its arguments, and the list has `count` indices.
            let stray = unsafe {
                if count(context) <= 0 {
                    continue;
                }
                let mut indices = null_mut();
                rcl.check(list(context, allocator, &mut indices), doing)?;
                let first = *indices as usize;
                (allocator.deallocate)(indices.cast(), allocator.state);
                &words[first]
            };
            return Err(Error::Call {
                doing: doing(),
                cause: format!("{stray:?} is no ROS argument"),
            });
        }
        Ok(())
    }

    /// The absolute name of a topic, with or without remapping.
    fn resolve(&self, topic: &str, remaps: bool) -> Result<String, Error> {
        let (rcl, name, mut resolved) = (self.rcl, c_text(topic)?, null_mut());
        let (node, allocator) = (self.node.get(), rcl.allocator());
        // SAFETY: the node is made, and the result is a text of this allocator's.
        unsafe {
            let resolve = rcl.rcl_node_resolve_name;
            let result = resolve(node, name.as_ptr(), allocator, false, !remaps, &mut resolved);
            rcl.check(result, || format!("remap `{topic}`"))?;
            let owned = text(resolved);
            (allocator.deallocate)(resolved.cast(), allocator.state);
            Ok(owned)
        }
    }
}
