//! Doing work ahead of the gate on the other cores, with the results taken in order.

use std::cell::Cell;
use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

const JOBS_A_THREAD: usize = 4;
/// No job is added once those that wait hold this much.
const MAX_BYTES: usize = 64 << 20;

thread_local! {
    static THREADS: Cell<Option<NonZeroUsize>> = const { Cell::new(None) };
}

/// A trace that `work` opens is read by at most this many threads, the calling one among them.
/// Without this, or with `None`, there is one for each core.
pub fn with_threads<T>(threads: Option<NonZeroUsize>, work: impl FnOnce() -> T) -> T {
    let outer = THREADS.replace(threads);
    let result = work();
    THREADS.set(outer);
    result
}

fn threads() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    THREADS.get().map_or_else(|| *CORES, usize::from)
}

type Job<T> = Box<dyn FnOnce() -> T + Send>;

struct Queue<T> {
    /// Those that no thread has begun. They belong to the last of `results`.
    jobs: VecDeque<Job<T>>,
    results: VecDeque<Option<thread::Result<T>>>,
    /// How many results were taken.
    taken: usize,
    idle_helpers: usize,
    is_awaited: bool,
    is_closed: bool,
}

struct Shared<T> {
    queue: Mutex<Queue<T>>,
    has_job: Condvar,
    has_result: Condvar,
}

/// A bounded queue of jobs. Whoever takes the results works on them too, so none needs a thread.
pub(crate) struct Ahead<T> {
    shared: Arc<Shared<T>>,
    threads: usize,
    helpers: Vec<JoinHandle<()>>,
    /// The memory that each job takes until its result is taken.
    sizes: VecDeque<usize>,
}

impl<T: Send + 'static> Ahead<T> {
    pub fn new() -> Ahead<T> {
        let queue = Mutex::new(Queue {
            jobs: VecDeque::new(),
            results: VecDeque::new(),
            taken: 0,
            idle_helpers: 0,
            is_awaited: false,
            is_closed: false,
        });
        let shared = Shared { queue, has_job: Condvar::new(), has_result: Condvar::new() };
        let (helpers, sizes) = Default::default();
        Ahead { shared: Arc::new(shared), threads: threads(), helpers, sizes }
    }

    pub fn is_empty(&self) -> bool {
        self.sizes.is_empty()
    }

    /// Whether a job that takes this much memory may be added.
    pub fn has_room(&self, bytes: usize) -> bool {
        self.is_empty()
            || self.threads > 1
                && self.sizes.len() < JOBS_A_THREAD * self.threads
                && bytes.saturating_add(self.sizes.iter().sum()) <= MAX_BYTES
    }

    pub fn push(&mut self, bytes: usize, job: impl FnOnce() -> T + Send + 'static) {
        self.sizes.push_back(bytes);
        let mut queue = self.shared.lock();
        queue.jobs.push_back(Box::new(job));
        queue.results.push_back(None);
        // The taker can do a lone job sooner than a helper wakes.
        let (is_wanted, idle) = (queue.jobs.len() > 1, queue.idle_helpers);
        drop(queue);
        if is_wanted && idle > 0 {
            self.shared.has_job.notify_one();
        } else if is_wanted && self.helpers.len() + 1 < self.threads {
            let shared = self.shared.clone();
            match thread::Builder::new().name("wai-reader".into()).spawn(move || shared.help()) {
                Ok(helper) => self.helpers.push(helper),
                Err(_) => self.threads = self.helpers.len() + 1,
            }
        }
    }

    /// The result of the oldest job.
    pub fn pop(&mut self) -> Option<T> {
        self.sizes.pop_front()?;
        let mut queue = self.shared.lock();
        while queue.results[0].is_none() {
            if queue.jobs.is_empty() {
                queue.is_awaited = true;
                queue = self.shared.has_result.wait(queue).unwrap_or_else(PoisonError::into_inner);
                queue.is_awaited = false;
            } else {
                queue = self.shared.work(queue);
            }
        }
        queue.taken += 1;
        let result = queue.results.pop_front()??;
        drop(queue);
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<T> Shared<T> {
    fn lock(&self) -> MutexGuard<'_, Queue<T>> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does the next job, with the queue unlocked meanwhile.
    fn work<'s>(&'s self, mut queue: MutexGuard<'s, Queue<T>>) -> MutexGuard<'s, Queue<T>> {
        let number = queue.taken + queue.results.len() - queue.jobs.len();
        let Some(job) = queue.jobs.pop_front() else { return queue };
        drop(queue);
        let result = catch_unwind(AssertUnwindSafe(job));
        let mut queue = self.lock();
        let place = number - queue.taken;
        queue.results[place] = Some(result);
        if queue.is_awaited && place == 0 {
            self.has_result.notify_one();
        }
        queue
    }

    fn help(&self) {
        let mut queue = self.lock();
        while !queue.is_closed {
            if queue.jobs.is_empty() {
                queue.idle_helpers += 1;
                queue = self.has_job.wait(queue).unwrap_or_else(PoisonError::into_inner);
                queue.idle_helpers -= 1;
            } else {
                queue = self.work(queue);
            }
        }
    }
}

impl<T> Drop for Ahead<T> {
    fn drop(&mut self) {
        self.shared.lock().is_closed = true;
        self.shared.has_job.notify_all();
        self.helpers.drain(..).for_each(|helper| drop(helper.join()));
    }
}
