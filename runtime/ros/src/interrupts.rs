//! Keeps `rustdds` alive through a signal.
//!
//! Its threads end, without a word, when `epoll_wait` is interrupted. Linux interrupts that call
//! whenever the process is stopped and continued, frozen or traced, whatever its signal masks. So
//! the program gets an `epoll_wait` that reports an interruption as a wake-up with no events.
#![expect(unsafe_code, reason = "it stands in for a function of the C library")]

use std::ffi::c_int;
use std::io::{Error, ErrorKind};

/// # Safety
/// `events` must have room for `capacity` events.
// SAFETY: the signature is the C library's, and its callers already allow for spurious wake-ups.
#[unsafe(no_mangle)]
unsafe extern "C" fn epoll_wait(
    epoll: c_int,
    events: *mut libc::epoll_event,
    capacity: c_int,
    timeout: c_int,
) -> c_int {
    // SAFETY: with no signal mask this is `epoll_wait`, whose contract the caller keeps.
    let count = unsafe { libc::epoll_pwait(epoll, events, capacity, timeout, std::ptr::null()) };
    if count < 0 && Error::last_os_error().kind() == ErrorKind::Interrupted { 0 } else { count }
}
