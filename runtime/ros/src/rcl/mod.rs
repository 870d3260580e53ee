//! ROS 2's C client library, loaded when it is first needed, and safe handles on what it makes.
#![expect(unsafe_code, reason = "it calls C")]

mod graph;
mod layout;
mod node;
mod parameters;
mod publication;
mod reader;
mod service;
mod types;

use std::cell::UnsafeCell;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::sync::OnceLock;

use libloading::Library;

pub use self::graph::Endpoint;
use self::layout::*;
pub use self::node::Node;
pub use self::parameters::Overrides;
pub use self::publication::Publication;
pub(crate) use self::reader::{Message, Reader};
pub use self::service::Service;
pub use self::types::{Bytes, require_type};
use crate::{Distribution, Error, install};

/// Points to a structure that only `rcl` looks into.
type Opaque = *mut c_void;
type Text = *const c_char;
/// Is given its argument and a count of new messages, on a thread of the middleware.
type Callback = Option<unsafe extern "C" fn(*const c_void, usize)>;

macro_rules! functions {
    ($($name:ident($($argument:ty),*) $(-> $result:ty)?;)*) => {
        struct Rcl {
            distribution: Distribution,
            $($name: unsafe extern "C" fn($($argument),*) $(-> $result)?,)*
        }

        impl Rcl {
            fn load() -> Result<Rcl, Error> {
                let (distribution, path) = install::find_rcl()?;
                let library = open(&path)?;
                // SAFETY: each has this signature in all the distributions that are taken.
                unsafe { Ok(Rcl { distribution, $($name: symbol(library, stringify!($name))?,)* }) }
            }
        }
    };
}

// Those that do not begin with `rcl_` are in libraries that it needs, and are found through it.
functions! {
    rcutils_get_default_allocator() -> Allocator;
    rcutils_get_error_string() -> ErrorText;
    rcutils_reset_error();
    rmw_get_implementation_identifier() -> Text;
    rmw_serialize(Opaque, Opaque, *mut Serialized) -> c_int;
    rmw_deserialize(*const Serialized, Opaque, Opaque) -> c_int;
    rmw_topic_endpoint_info_array_fini(*mut Endpoints, *const Allocator) -> c_int;

    rcl_init_options_init(Opaque, Allocator) -> c_int;
    rcl_init_options_fini(Opaque) -> c_int;
    rcl_init(c_int, *const Text, Opaque, Opaque) -> c_int;
    rcl_shutdown(Opaque) -> c_int;
    rcl_context_fini(Opaque) -> c_int;
    rcl_context_get_domain_id(Opaque, *mut usize) -> c_int;
    rcl_arguments_get_count_unparsed(Opaque) -> c_int;
    rcl_arguments_get_count_unparsed_ros(Opaque) -> c_int;
    rcl_arguments_get_unparsed(Opaque, Allocator, *mut *mut c_int) -> c_int;
    rcl_arguments_get_unparsed_ros(Opaque, Allocator, *mut *mut c_int) -> c_int;
    rcl_arguments_get_param_overrides(Opaque, *mut *mut Parameters) -> c_int;
    rcl_yaml_node_struct_fini(*mut Parameters);

    rcl_node_get_default_options() -> Options<()>;
    rcl_node_init(Opaque, Text, Text, Opaque, *const Options<()>) -> c_int;
    rcl_node_fini(Opaque) -> c_int;
    rcl_node_get_fully_qualified_name(Opaque) -> Text;
    rcl_node_resolve_name(Opaque, Text, Allocator, bool, bool, *mut *mut c_char) -> c_int;

    rcl_node_get_graph_guard_condition(Opaque) -> Opaque;
    rcl_wait_set_init(Opaque, usize, usize, usize, usize, usize, usize, Opaque, Allocator) -> c_int;
    rcl_wait_set_fini(Opaque) -> c_int;
    rcl_wait_set_clear(Opaque) -> c_int;
    rcl_wait_set_add_guard_condition(Opaque, Opaque, *mut usize) -> c_int;
    rcl_wait(Opaque, i64) -> c_int;
    rcl_get_publishers_info_by_topic(Opaque, *const Allocator, Text, bool, *mut Endpoints) -> c_int;
    rcl_get_subscriptions_info_by_topic(Opaque, *const Allocator, Text, bool, *mut Endpoints) -> c_int;
    rcl_get_topic_names_and_types(Opaque, *const Allocator, bool, *mut NamesAndTypes) -> c_int;
    rcl_names_and_types_fini(*mut NamesAndTypes) -> c_int;

    rcl_publisher_get_default_options() -> Options<Qos>;
    rcl_publisher_init(Opaque, Opaque, Opaque, Text, *const Options<Qos>) -> c_int;
    rcl_publisher_fini(Opaque, Opaque) -> c_int;
    rcl_publish_serialized_message(Opaque, *const Serialized, Opaque) -> c_int;
    rcl_publisher_wait_for_all_acked(Opaque, i64) -> c_int;

    rcl_subscription_get_default_options() -> Options<Qos>;
    rcl_subscription_init(Opaque, Opaque, Opaque, Text, *const Options<Qos>) -> c_int;
    rcl_subscription_fini(Opaque, Opaque) -> c_int;
    rcl_subscription_set_on_new_message_callback(Opaque, Callback, *const c_void) -> c_int;
    rcl_take_serialized_message(Opaque, *mut Serialized, *mut MessageInfo, Opaque) -> c_int;

    rcl_service_get_default_options() -> Options<()>;
    rcl_service_init(Opaque, Opaque, Opaque, Text, *const Options<()>) -> c_int;
    rcl_service_fini(Opaque, Opaque) -> c_int;
    rcl_service_set_on_new_request_callback(Opaque, Callback, *const c_void) -> c_int;
    rcl_take_request_with_info(Opaque, *mut RequestInfo, Opaque) -> c_int;
    rcl_send_response(Opaque, *mut [u64; 3], Opaque) -> c_int;
}

impl Rcl {
    fn get() -> Result<&'static Rcl, Error> {
        static LOADED: OnceLock<Result<Rcl, Error>> = OnceLock::new();
        LOADED.get_or_init(Rcl::load).as_ref().map_err(Error::clone)
    }

    fn allocator(&self) -> Allocator {
        // SAFETY: it has no precondition.
        unsafe { (self.rcutils_get_default_allocator)() }
    }

    /// Turns the result of this thread's last call into an error that says what it was `doing`.
    fn check(&self, result: c_int, doing: impl FnOnce() -> String) -> Result<(), Error> {
        if result == OK {
            return Ok(());
        }
        // SAFETY: the text is terminated, and belongs to this thread.
        let cause = unsafe {
            let message = (self.rcutils_get_error_string)();
            (self.rcutils_reset_error)();
            text(message.0.as_ptr().cast())
        };
        // The rest names a line of ROS's own source.
        let cause = cause.split(", at /").next().unwrap_or_default().trim().to_owned();
        Err(Error::Call { doing: doing(), cause })
    }

    /// For a call whose failure nobody could act on.
    fn ignore(&self, result: c_int) {
        let _ = self.check(result, String::new);
    }
}

/// The library stays loaded for good, since the middleware's threads run its code.
fn open(path: &Path) -> Result<&'static Library, Error> {
    // SAFETY: it belongs to the ROS 2 that the user has sourced, and loads as in any other node.
    let library = unsafe { Library::new(path) };
    let failure = |error| Error::Install(format!("cannot load ROS 2's {path:?}: {error}"));
    Ok(Box::leak(Box::new(library.map_err(failure)?)))
}

/// # Safety
/// `T` must be the type of a pointer to the function.
unsafe fn symbol<T: Copy>(library: &'static Library, name: &str) -> Result<T, Error> {
    // SAFETY: the caller knows the type, and the library is never unloaded.
    let found = unsafe { library.get::<T>(name.as_bytes()) };
    found.map(|it| *it).map_err(|error| Error::Install(format!("ROS 2 lacks `{name}`: {error}")))
}

/// A structure of `rcl`'s, which must not move once it is in use.
#[derive(Default)]
struct Handle(Box<UnsafeCell<Room>>);

// SAFETY: `rcl` lets several threads use a handle, so long as none of them makes or ends it then.
unsafe impl Sync for Handle {}

impl Handle {
    fn get(&self) -> Opaque {
        self.0.get().cast()
    }
}

fn c_text(text: &str) -> Result<CString, Error> {
    let doing = || format!("take {text:?}");
    CString::new(text).map_err(|error| Error::Call { doing: doing(), cause: error.to_string() })
}

/// # Safety
/// `text` must be null or terminated.
unsafe fn text(text: Text) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// # Safety
/// `first` must be null, or point to `len` values that outlive the result.
unsafe fn slice<'a, T>(first: *const T, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, len) } }
}
