//! Types that are known only at run time, and their messages as bytes.

use std::ops::Deref;

use libloading::Library;

use super::{Opaque, Rcl, Serialized, open, slice, symbol};
use crate::Error;
use crate::install::library_path;
use crate::names::type_parts;

/// Fails unless the sourced ROS 2 has this message type.
pub fn require_type(type_name: &str) -> Result<(), Error> {
    Rcl::get().and_then(|_| support(type_name, "message")).map(drop)
}

/// One of the libraries that are generated for the type's package, and the type's name in C.
fn library(type_name: &str, suffix: &str) -> Result<(&'static Library, String), Error> {
    let parts = type_parts(type_name).ok_or_else(|| missing(type_name))?;
    let path = library_path(&format!("{}__{suffix}", parts[0]));
    Ok((open(&path.ok_or_else(|| missing(type_name))?)?, parts.join("__")))
}

fn missing(type_name: &str) -> Error {
    let name = type_name.escape_debug();
    Error::Install(format!("ROS 2 has no type `{name}`; source the workspace that defines it"))
}

/// What `rcl` takes as a type, whose `kind` is `message` or `service`. It lasts for good.
pub(super) fn support(type_name: &str, kind: &str) -> Result<Opaque, Error> {
    let (library, name) = library(type_name, "rosidl_typesupport_c")?;
    let name = format!("rosidl_typesupport_c__get_{kind}_type_support_handle__{name}");
    // SAFETY: the generator gives the function this signature, and it has no precondition.
    let get = unsafe { symbol::<extern "C" fn() -> Opaque>(library, &name) };
    Ok(get.map_err(|_| missing(type_name))?())
}

/// A message as a C structure, which a service needs. Only the middleware looks into it, by turning
/// it into bytes and back, so its layout does not matter.
pub(super) struct Structure {
    rcl: &'static Rcl,
    pub pointer: Opaque,
    support: Opaque,
    destroy: unsafe extern "C" fn(Opaque),
}

// SAFETY: it alone owns the structure, and the type support never changes.
unsafe impl Send for Structure {}

impl Structure {
    pub fn new(rcl: &'static Rcl, type_name: &str) -> Result<Structure, Error> {
        let (library, name) = library(type_name, "rosidl_generator_c")?;
        let support = support(type_name, "message")?;
        // SAFETY: the generator gives the functions these signatures.
        let (create, destroy): (extern "C" fn() -> Opaque, _) = unsafe {
            let [create, destroy] = ["create", "destroy"].map(|verb| format!("{name}__{verb}"));
            (symbol(library, &create)?, symbol(library, &destroy)?)
        };
        let pointer =
            Some(create()).filter(|it| !it.is_null()).ok_or_else(|| missing(type_name))?;
        Ok(Structure { rcl, pointer, support, destroy })
    }

    pub fn bytes(&self) -> Result<Bytes, Error> {
        let mut bytes = Bytes::new(self.rcl);
        // SAFETY: the structure is of the support's type, and the buffer may be grown.
        let result = unsafe { (self.rcl.rmw_serialize)(self.pointer, self.support, &mut bytes.0) };
        self.rcl.check(result, || "encode a request".into()).map(|()| bytes)
    }

    pub fn set(&mut self, message: &[u8]) -> Result<(), Error> {
        let message = lend(self.rcl, message);
        // SAFETY: the structure is of the support's type, and the message is only read.
        let result = unsafe { (self.rcl.rmw_deserialize)(&message, self.support, self.pointer) };
        self.rcl.check(result, || "decode a response".into())
    }
}

impl Drop for Structure {
    fn drop(&mut self) {
        // SAFETY: its own `create` made it.
        unsafe { (self.destroy)(self.pointer) }
    }
}

/// For `rcl` to read while `message` lives.
pub(super) fn lend(rcl: &Rcl, message: &[u8]) -> Serialized {
    let (buffer, length) = (message.as_ptr().cast_mut(), message.len());
    Serialized { buffer, length, capacity: length, allocator: rcl.allocator() }
}

/// A message in the buffer that the middleware put it in.
pub struct Bytes(pub(super) Serialized);

// SAFETY: it alone owns the buffer, and the allocator is the C library's.
unsafe impl Send for Bytes {}
// SAFETY: a shared one is only read.
unsafe impl Sync for Bytes {}

impl Bytes {
    pub(super) fn new(rcl: &Rcl) -> Bytes {
        Bytes(Serialized { buffer: std::ptr::null_mut(), ..lend(rcl, &[]) })
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the middleware has written that many bytes.
        unsafe { slice(self.0.buffer, self.0.length) }
    }
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Bytes {
    fn drop(&mut self) {
        let Serialized { buffer, allocator, .. } = self.0;
        // SAFETY: the buffer is null, or this allocator's.
        unsafe { (allocator.deallocate)(buffer.cast(), allocator.state) }
    }
}
