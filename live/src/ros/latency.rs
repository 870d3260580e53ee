//! Asking the system not to keep a command waiting, for a page or for a core.
//!
//! The JIT reserves the rules' whole memory bound as address space, and each thread a whole stack.
//! To commit all that could take gigabytes, so every page is locked once it is touched, and the
//! mappings that are likely to be touched are committed ahead.
#![expect(unsafe_code, reason = "the C library has the only calls for this")]

use std::ops::Range;
use std::{fs, io};

/// The largest mapping that is committed whole, and how much of all of them is.
const MAX_MAPPING_BYTES: usize = 128 << 20;
const MAX_TOTAL_BYTES: usize = 512 << 20;
/// How much of each stack is committed, and the largest guard that marks a mapping as one.
const STACK_BYTES: usize = 256 << 10;
const GUARD_BYTES: usize = 64 << 10;

/// Asks for short turns on a core, for this thread and those that it starts. From Linux 6.12 on, a
/// thread with short turns runs sooner when it wakes, and gives way sooner. Its share stays the same.
pub(super) fn take_short_turns() {
    const TURN_NANOSECONDS: u64 = 100_000;
    // SAFETY: zeros are a valid `sched_attr`, and both calls are given its size.
    unsafe {
        let (mut own, size) =
            (std::mem::zeroed::<libc::sched_attr>(), size_of::<libc::sched_attr>());
        let is_known = libc::syscall(libc::SYS_sched_getattr, 0, &raw mut own, size, 0) == 0;
        if is_known && own.sched_policy == libc::SCHED_OTHER as u32 {
            own.sched_runtime = TURN_NANOSECONDS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const own, 0);
        }
    }
}

/// Locks all present and future memory, or says why the system does not allow it.
pub(super) fn lock_memory() -> io::Result<()> {
    // Memory that is given back would have to be faulted in again for the next large message.
    #[cfg(target_env = "gnu")]
    // SAFETY: these only tune the allocator.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 32 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 128 << 20);
    }
    // Under a limit, locking future memory would make some later allocation fail.
    if !may_lock_without_limit() {
        return Err(io::Error::other("it needs `ulimit -l unlimited` or CAP_IPC_LOCK"));
    }
    // SAFETY: it changes no memory.
    match unsafe { libc::mlockall(libc::MCL_CURRENT | libc::MCL_FUTURE | libc::MCL_ONFAULT) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn may_lock_without_limit() -> bool {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call is given a limit that lives, and the lock changes no memory.
    unsafe {
        libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit);
        // With a limit of nothing, only a process that is exempt from the limit can lock.
        libc::setrlimit(libc::RLIMIT_MEMLOCK, &libc::rlimit { rlim_cur: 0, ..limit });
        let is_exempt = libc::mlock((&raw const limit).cast(), 1) == 0;
        libc::setrlimit(libc::RLIMIT_MEMLOCK, &libc::rlimit { rlim_cur: limit.rlim_max, ..limit });
        is_exempt || limit.rlim_max == libc::RLIM_INFINITY
    }
}

/// Brings in the code, the rules' state and the tops of the stacks.
pub(super) fn commit_memory() {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    for (range, is_written) in worth_committing(&maps) {
        let advice = if is_written { libc::MADV_POPULATE_WRITE } else { libc::MADV_POPULATE_READ };
        // A call holds up other threads that map memory, so each does little.
        for start in range.clone().step_by(STACK_BYTES) {
            // SAFETY: it changes no contents, and fails on what is no longer mapped.
            unsafe { libc::madvise(start as _, STACK_BYTES.min(range.end - start), advice) };
        }
    }
}

/// Each with whether it is private memory that may be written.
fn worth_committing(maps: &str) -> Vec<(Range<usize>, bool)> {
    let (mut chosen, mut guard_end, mut total) = (Vec::new(), 0, 0);
    for line in maps.lines() {
        let mut words = line.split([' ', '-']).map(|word| usize::from_str_radix(word, 16).ok());
        let (Some(Some(mut start)), Some(Some(end))) = (words.next(), words.next()) else {
            continue;
        };
        let access = line.split(' ').nth(1).unwrap_or_default();
        if !access.starts_with('r') {
            guard_end = if end - start <= GUARD_BYTES { end } else { 0 };
            continue;
        }
        if start == guard_end && access == "rw-p" {
            start = start.max(end.saturating_sub(STACK_BYTES));
        }
        if end - start <= MAX_MAPPING_BYTES.min(MAX_TOTAL_BYTES - total) {
            total += end - start;
            chosen.push((start..end, access == "rw-p"));
        }
    }
    chosen
}
