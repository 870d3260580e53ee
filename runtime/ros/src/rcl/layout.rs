//! The C structures that are read or written here, as the known distributions lay them out.
//!
//! All else is opaque, in more room than it needs, since it grows from one distribution to the next.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;

use crate::{Delivery, Id};

pub const OK: c_int = 0;
pub const TIMEOUT: c_int = 2;
pub const NO_MESSAGE: c_int = 401;
pub const NO_REQUEST: c_int = 601;

const KEEP_LAST: c_int = 1;
const RELIABLE: c_int = 1;
const BEST_EFFORT: c_int = 2;
const TRANSIENT_LOCAL: c_int = 1;
const VOLATILE: c_int = 2;
const MANUAL_BY_TOPIC: c_int = 3;

/// Room for a context, a node, an endpoint or a wait set, all of which start as zeros.
pub type Room = [usize; 32];

/// The options of a node, a publisher, a subscription or a service. All but a node's start with
/// their QoS. A function that returns a large structure writes it where its caller says, so the
/// caller may offer more room than it takes.
#[repr(C)]
pub struct Options<Start> {
    pub start: Start,
    rest: MaybeUninit<[usize; 64]>,
}

/// `rcutils_allocator_t`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Allocator {
    allocate: usize,
    pub deallocate: unsafe extern "C" fn(*mut c_void, usize),
    more: [usize; 2],
    pub state: usize,
}

/// `rcutils_error_string_t`
#[repr(C)]
pub struct ErrorText(pub MaybeUninit<[c_char; 1024]>);

/// `rcl_serialized_message_t`
#[repr(C)]
pub struct Serialized {
    pub buffer: *mut u8,
    pub length: usize,
    pub capacity: usize,
    pub allocator: Allocator,
}

/// `rmw_qos_profile_t`. A duration is seconds and nanoseconds.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Qos {
    history: c_int,
    depth: usize,
    reliability: c_int,
    durability: c_int,
    deadline: [u64; 2],
    lifespan: [u64; 2],
    liveliness: c_int,
    lease: [u64; 2],
    avoids_ros_names: u8,
}

impl Qos {
    pub fn set(&mut self, delivery: Delivery, depth: usize) {
        (self.history, self.depth) = (KEEP_LAST, depth);
        self.reliability = if delivery.is_reliable { RELIABLE } else { BEST_EFFORT };
        self.durability = if delivery.is_latched { TRANSIENT_LOCAL } else { VOLATILE };
    }

    pub fn delivery(&self) -> Delivery {
        Delivery {
            is_reliable: self.reliability != BEST_EFFORT,
            is_latched: self.durability == TRANSIENT_LOCAL,
        }
    }

    /// A policy in which a subscriber asks for more than a reliable, volatile publisher offers.
    pub fn excess(&self) -> Option<&'static str> {
        // The middlewares differ in how they write "for ever".
        let is_finite = |time: [u64; 2]| time != [0, 0] && time[0] < i32::MAX as u64;
        let excesses = [
            ("Durability", self.durability == TRANSIENT_LOCAL),
            ("Deadline", is_finite(self.deadline)),
            ("Liveliness", self.liveliness == MANUAL_BY_TOPIC || is_finite(self.lease)),
        ];
        excesses.into_iter().find(|excess| excess.1).map(|excess| excess.0)
    }
}

/// `rmw_message_info_t`. What a middleware does not know is 0, or for `sequence` all ones.
#[repr(C)]
#[derive(Default)]
pub struct MessageInfo {
    pub sent: i64,
    pub received: i64,
    pub sequence: u64,
    receptions: u64,
    middleware: usize,
    /// On Humble this has eight bytes more, which are padding.
    pub publisher: Id,
    rest: [u64; 4],
}

/// `rmw_service_info_t`
#[repr(C)]
#[derive(Default)]
pub struct RequestInfo {
    sent: i64,
    pub received: i64,
    pub id: [u64; 3],
}

/// `rmw_topic_endpoint_info_t`, with a type hash of `HASH` bytes and an id of `ID` bytes.
#[repr(C)]
pub struct EndpointInfo<const HASH: usize, const ID: usize> {
    pub node: *const c_char,
    pub namespace: *const c_char,
    pub type_name: *const c_char,
    /// A version, which is 0 if there is no hash, and then the hash.
    pub hash: [u8; HASH],
    role: c_int,
    pub id: [u8; ID],
    pub qos: Qos,
}

pub type HumbleEndpoint = EndpointInfo<0, 24>;
pub type LaterEndpoint = EndpointInfo<33, 16>;

/// `rmw_topic_endpoint_info_array_t`
#[repr(C)]
pub struct Endpoints {
    pub len: usize,
    pub first: *const c_void,
}

/// `rcutils_string_array_t`
#[repr(C)]
pub struct Texts {
    pub len: usize,
    pub first: *const *const c_char,
    allocator: [usize; 5],
}

/// `rmw_names_and_types_t`
#[repr(C)]
pub struct NamesAndTypes {
    pub names: Texts,
    pub types: *const Texts,
}

/// The start of `rcl_params_t`.
#[repr(C)]
pub struct Parameters {
    pub node_names: *const *const c_char,
    pub nodes: *const NodeParameters,
    pub len: usize,
}

/// `rcl_node_params_t`
#[repr(C)]
pub struct NodeParameters {
    pub names: *const *const c_char,
    pub values: *const Variant,
    pub len: usize,
    capacity: usize,
}

/// `rcl_variant_t`, in which all pointers but one are null.
#[repr(C)]
pub struct Variant {
    pub bool: *const bool,
    pub int: *const i64,
    pub float: *const f64,
    pub text: *const c_char,
    pub bytes: *const Array<u8>,
    pub bools: *const Array<bool>,
    pub ints: *const Array<i64>,
    pub floats: *const Array<f64>,
    pub texts: *const Texts,
}

/// `rcl_bool_array_t` and its kin.
#[repr(C)]
pub struct Array<T> {
    pub first: *const T,
    pub len: usize,
}

#[cfg(test)]
mod tests;
