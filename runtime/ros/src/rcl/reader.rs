//! One subscription of `rcl`'s, with one QoS.
//!
//! The middleware calls back when a message comes, which costs less than a wait set. To take a
//! message is to copy it, so while they are large a second thread does that.

use std::collections::VecDeque;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle, Thread};

use super::node::Core;
use super::types::support;
use super::{Bytes, Handle, MessageInfo, NO_MESSAGE, Node, OK};
use crate::{Delivery, Error, Id, wall_time};

/// A message this large takes some tens of microseconds to copy.
const LARGE_BYTES: usize = 128 << 10;
/// How many messages the second thread takes ahead.
const FETCH_AHEAD: usize = 2;

pub(crate) struct Message {
    /// Empty if the middleware failed to give it.
    pub bytes: Bytes,
    pub publisher: Id,
    /// By its publisher's clock.
    pub sent: Option<i64>,
    pub received: i64,
    pub sequence: Option<u64>,
}

pub(crate) struct Reader {
    shared: Arc<Shared>,
    fetcher: Option<JoinHandle<()>>,
    is_for_one_thread: PhantomData<*const ()>,
}

struct Shared {
    core: Arc<Core>,
    handle: Handle,
    owner: Thread,
    fetcher: OnceLock<Thread>,
    /// Whether the owner may find a message.
    has_news: AtomicBool,
    /// Whether it is the fetcher's turn to take. Only the thread whose turn it is changes this.
    is_fetching: AtomicBool,
    is_closed: AtomicBool,
    fetched: Mutex<VecDeque<Message>>,
}

impl Reader {
    /// It unparks the calling thread when a message comes, and keeps `depth` that are not taken.
    pub fn new(
        node: &Node,
        (topic, type_name): (&str, &str),
        delivery: Delivery,
        depth: usize,
        may_be_large: bool,
    ) -> Result<Reader, Error> {
        let (rcl, handle, name) = (node.core.rcl, Handle::default(), node.unmapped(topic)?);
        let (support, doing) = (support(type_name, "message")?, || format!("listen to `{topic}`"));
        // SAFETY: the handle is zeros, the node is made, and the name lives.
        let result = unsafe {
            let (mut options, node) =
                ((rcl.rcl_subscription_get_default_options)(), &node.core.node);
            options.start.set(delivery, depth);
            (rcl.rcl_subscription_init)(handle.get(), node.get(), support, name.as_ptr(), &options)
        };
        rcl.check(result, doing)?;
        let shared = Arc::new(Shared {
            core: node.core.clone(),
            handle,
            owner: thread::current(),
            fetcher: OnceLock::new(),
            has_news: true.into(),
            is_fetching: false.into(),
            is_closed: false.into(),
            fetched: Mutex::default(),
        });
        let mut reader = Reader { shared, fetcher: None, is_for_one_thread: PhantomData };
        if may_be_large {
            reader.hand_over();
        }
        let (handle, shared) = (reader.shared.handle.get(), Arc::as_ptr(&reader.shared).cast());
        // SAFETY: `drop` takes the callback away before what it is given is freed.
        let result = unsafe {
            (rcl.rcl_subscription_set_on_new_message_callback)(handle, Some(ring), shared)
        };
        rcl.check(result, doing).map(|()| reader)
    }

    /// Makes the next [`Reader::take`] look, whether or not the middleware has called back.
    pub fn poll(&self) {
        self.shared.has_news.store(true, SeqCst);
    }

    pub fn take(&mut self) -> Option<Message> {
        let shared = &*self.shared;
        if !(shared.has_news.load(SeqCst) && shared.has_news.swap(false, SeqCst)) {
            return None;
        }
        // This is read first, so that nothing that the fetcher has taken is overtaken.
        let is_fetching = shared.is_fetching.load(SeqCst);
        let fetched = shared.fetched().pop_front();
        let message = match fetched {
            Some(message) => message,
            None if is_fetching => {
                shared.wake();
                return None;
            }
            None => {
                let message = shared.take()?;
                if message.bytes.len() >= LARGE_BYTES {
                    self.hand_over();
                }
                message
            }
        };
        // A failure may last, so it is not tried again at once.
        self.shared.has_news.fetch_or(!message.bytes.is_empty(), SeqCst);
        Some(message)
    }

    /// If no thread can be started, the owner goes on taking.
    fn hand_over(&mut self) {
        if self.fetcher.is_none() {
            let shared = self.shared.clone();
            self.fetcher = thread::Builder::new().spawn(move || shared.fetch()).ok();
        }
        if let Some(fetcher) = &self.fetcher {
            self.shared.fetcher.get_or_init(|| fetcher.thread().clone());
            self.shared.is_fetching.store(true, SeqCst);
        }
    }
}

unsafe extern "C" fn ring(shared: *const c_void, _count: usize) {
    // SAFETY: it is what `Reader::new` gave, which outlives the callback.
    unsafe { &*shared.cast::<Shared>() }.wake();
}

impl Shared {
    /// Wakes the thread whose turn it is.
    fn wake(&self) {
        match self.fetcher.get().filter(|_| self.is_fetching.load(SeqCst)) {
            Some(fetcher) => fetcher.unpark(),
            None => self.wake_owner(),
        }
    }

    fn wake_owner(&self) {
        self.has_news.store(true, SeqCst);
        self.owner.unpark();
    }

    fn fetched(&self) -> MutexGuard<'_, VecDeque<Message>> {
        self.fetched.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fetch(&self) {
        while !self.is_closed.load(SeqCst) {
            let may_take = self.is_fetching.load(SeqCst) && self.fetched().len() < FETCH_AHEAD;
            let Some(message) = may_take.then(|| self.take()).flatten() else {
                thread::park();
                continue;
            };
            let is_large = message.bytes.len() >= LARGE_BYTES;
            self.fetched().push_back(message);
            self.is_fetching.store(is_large, SeqCst);
            self.wake_owner();
        }
    }

    fn take(&self) -> Option<Message> {
        let (rcl, mut bytes) = (self.core.rcl, Bytes::new(self.core.rcl));
        let (take, mut info) = (rcl.rcl_take_serialized_message, MessageInfo::default());
        // SAFETY: the subscription is made, it is this thread's turn, and the buffer may be grown.
        match unsafe { take(self.handle.get(), &mut bytes.0, &mut info, null_mut()) } {
            OK => {}
            NO_MESSAGE => return None,
            failure => {
                rcl.ignore(failure);
                (bytes, info) = (Bytes::new(rcl), MessageInfo::default());
            }
        }
        Some(Message {
            bytes,
            publisher: info.publisher,
            sent: Some(info.sent).filter(|&time| time > 0),
            received: if info.received > 0 { info.received } else { wall_time() },
            sequence: Some(info.sequence).filter(|number| !matches!(*number, 0 | u64::MAX)),
        })
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, SeqCst);
        if let Some(fetcher) = self.fetcher.take() {
            fetcher.thread().unpark();
            let _ = fetcher.join();
        }
        let (Core { rcl, node, .. }, handle) = (&*self.shared.core, self.shared.handle.get());
        // SAFETY: it was made on this node, and no other thread takes from it any more.
        unsafe {
            rcl.ignore((rcl.rcl_subscription_set_on_new_message_callback)(handle, None, null()));
            rcl.ignore((rcl.rcl_subscription_fini)(handle, node.get()));
        }
    }
}
