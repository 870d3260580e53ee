//! Answering requests. Each service has a thread, since to send a response may take a while.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle, Thread};

use super::node::Core;
use super::types::{Structure, support};
use super::{Handle, NO_REQUEST, Node, RequestInfo, c_text};
use crate::{Error, wall_time};

/// To drop it is to wait for the answer that is being worked out.
pub struct Service {
    shared: Arc<Shared>,
    /// Boxed, since the callback has its address.
    server: Box<Thread>,
    joiner: Option<JoinHandle<()>>,
    is_for_one_thread: PhantomData<*const ()>,
}

struct Shared {
    core: Arc<Core>,
    handle: Handle,
    is_closed: AtomicBool,
}

impl Node {
    /// `name` is remapped, and may start with `~`. `answer` is given each request and the wall time
    /// at which it came, and gives the response, or `None` to send none.
    pub fn serve(
        &self,
        name: &str,
        type_name: &str,
        mut answer: impl FnMut(&[u8], i64) -> Option<Vec<u8>> + Send + 'static,
    ) -> Result<Service, Error> {
        let (rcl, handle, doing) = (self.core.rcl, Handle::default(), || format!("serve `{name}`"));
        let (support, own_name) = (support(type_name, "service")?, c_text(name)?);
        let request = Structure::new(rcl, &format!("{type_name}_Request"))?;
        let mut response = Structure::new(rcl, &format!("{type_name}_Response"))?;
        // SAFETY: the handle is zeros, the node is made, and the name lives.
        let result = unsafe {
            let (options, node) = ((rcl.rcl_service_get_default_options)(), self.core.node.get());
            (rcl.rcl_service_init)(handle.get(), node, support, own_name.as_ptr(), &options)
        };
        rcl.check(result, doing)?;
        let shared = Arc::new(Shared { core: self.core.clone(), handle, is_closed: false.into() });
        let theirs = shared.clone();
        let joiner = thread::Builder::new().spawn(move || {
            while !theirs.is_closed.load(SeqCst) {
                // A client that gets no response knows, and there is nobody else to tell.
                if !theirs.answer_one(&request, &mut response, &mut answer).unwrap_or(false) {
                    thread::park();
                }
            }
        });
        let joiner = joiner.map_err(|it| Error::Call { doing: doing(), cause: it.to_string() })?;
        let (server, joiner) = (Box::new(joiner.thread().clone()), Some(joiner));
        let service = Service { shared, server, joiner, is_for_one_thread: PhantomData };
        let (handle, server) = (service.shared.handle.get(), (&raw const *service.server).cast());
        // SAFETY: `drop` takes the callback away before what it is given is freed.
        let result =
            unsafe { (rcl.rcl_service_set_on_new_request_callback)(handle, Some(ring), server) };
        rcl.check(result, doing).map(|()| service)
    }
}

unsafe extern "C" fn ring(server: *const c_void, _count: usize) {
    // SAFETY: it is what `Node::serve` gave, which outlives the callback.
    unsafe { &*server.cast::<Thread>() }.unpark();
}

impl Shared {
    /// Says whether there was a request.
    fn answer_one(
        &self,
        request: &Structure,
        response: &mut Structure,
        answer: impl FnOnce(&[u8], i64) -> Option<Vec<u8>>,
    ) -> Result<bool, Error> {
        let (rcl, handle, mut info) = (self.core.rcl, self.handle.get(), RequestInfo::default());
        // SAFETY: the service is made, and the structure is of its request's type.
        match unsafe { (rcl.rcl_take_request_with_info)(handle, &mut info, request.pointer) } {
            NO_REQUEST => return Ok(false),
            result => rcl.check(result, || "take a request".into())?,
        }
        let received = if info.received > 0 { info.received } else { wall_time() };
        if let Some(bytes) = answer(&request.bytes()?, received) {
            response.set(&bytes)?;
            // SAFETY: the structure is of the response's type.
            rcl.ignore(unsafe { (rcl.rcl_send_response)(handle, &mut info.id, response.pointer) });
        }
        Ok(true)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        self.server.unpark();
        let _ = self.joiner.take().map(JoinHandle::join);
        let (Core { rcl, node, .. }, handle) = (&*self.shared.core, self.shared.handle.get());
        // SAFETY: it was made on this node, and its thread has ended.
        unsafe {
            rcl.ignore((rcl.rcl_service_set_on_new_request_callback)(handle, None, null()));
            rcl.ignore((rcl.rcl_service_fini)(handle, node.get()));
        }
    }
}
