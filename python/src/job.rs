//! Long work, done without the GIL and open to Ctrl-C.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use pyo3::prelude::*;
use wai::proof::Cancel;

/// As much as a main thread has, whichever thread calls.
pub const STACK_BYTES: usize = 8 << 20;
pub const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// Runs `work` on a thread of its own. If a signal's handler raises, `work` is asked to stop and
/// its result is dropped.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce(&Cancel) -> PyResult<T> + Send,
) -> PyResult<T> {
    let cancel = &Cancel::default();
    py.detach(|| {
        std::thread::scope(|scope| {
            let (running, done) = channel::<()>();
            let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
            let worker = thread.spawn_scoped(scope, move || {
                let _running = running;
                work(cancel)
            })?;
            while done.recv_timeout(SIGNAL_POLL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(|py| py.check_signals()).inspect_err(|_| cancel.cancel())?;
            }
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}
