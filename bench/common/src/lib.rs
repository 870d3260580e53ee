//! The input format and the stopwatch that every contender in Rust shares.

use std::fmt::Display;
use std::hint::black_box;
use std::time::Instant;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const PASSES: usize = 5;
pub const CLOUDS_IN_A_PASS: i64 = 20;

/// A line of column names, then each column whole as little-endian `f64`.
pub struct Table {
    names: Vec<String>,
    cells: Vec<f64>,
}

impl Table {
    pub fn load(path: &str) -> Result<Table> {
        let bytes = std::fs::read(path).map_err(|error| format!("{path}: {error}"))?;
        let end = bytes.iter().position(|&byte| byte == b'\n').ok_or("the table has no header")?;
        let names = str::from_utf8(&bytes[..end])?.split(',').map(String::from).collect();
        let cells = bytes[end + 1..].as_chunks().0.iter().map(|cell| f64::from_le_bytes(*cell));
        Ok(Table { names, cells: cells.collect() })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn rows(&self) -> usize {
        self.cells.len() / self.names.len()
    }

    pub fn column(&self, name: &str) -> Result<&[f64]> {
        let index = self.names.iter().position(|other| other == name);
        let index = index.ok_or_else(|| format!("the table has no column `{name}`"))?;
        Ok(&self.cells[index * self.rows()..][..self.rows()])
    }

    /// Builds one value a row from the named columns.
    pub fn map<const N: usize, T>(
        &self,
        names: [&str; N],
        build: impl FnMut([f64; N]) -> T,
    ) -> Result<Vec<T>> {
        let columns = names.iter().map(|name| self.column(name)).collect::<Result<Vec<_>>>()?;
        let rows = (0..self.rows()).map(|row| std::array::from_fn(|index| columns[index][row]));
        Ok(rows.map(build).collect())
    }
}

/// What contenders must agree on: how many findings there were, and a sum over them.
#[derive(Clone, Copy, Default)]
pub struct Tally<T> {
    pub count: u64,
    pub sum: T,
}

impl Tally<u64> {
    /// Counts an action if it is unpermissible, and sums the mask of the checks that it fails.
    #[inline]
    pub fn action(&mut self, is_unpermissible: bool, failed: u64) {
        self.count += u64::from(is_unpermissible);
        self.sum = self.sum.wrapping_add(failed);
    }

    /// Counts a cloud, and sums its points in three zones, each in 20 bits of its own.
    #[inline]
    pub fn zones(&mut self, [near, middle, far]: [u64; 3]) {
        self.count += 1;
        self.sum += near + (middle << 20) + (far << 40);
    }

    /// Counts a step if it violates, and sums its index.
    #[inline]
    pub fn step(&mut self, step: u64, violates: bool) {
        self.count += u64::from(violates);
        self.sum += step * u64::from(violates);
    }
}

impl Tally<f64> {
    /// Counts a query's row and sums its value.
    #[inline]
    pub fn row(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
    }
}

/// Runs `pass` several times, each on a new state from `start`, which is not timed. Prints the
/// least CPU seconds and the tally.
pub fn measure<S, T: Display>(
    mut start: impl FnMut() -> Result<S>,
    mut pass: impl FnMut(&mut S) -> Result<Tally<T>>,
) -> Result<()> {
    let (mut best, mut result) = (f64::INFINITY, String::new());
    for _ in 0..PASSES {
        let mut state = start()?;
        let before = cpu_seconds();
        let tally = black_box(black_box(&mut pass)(&mut state)?);
        best = best.min(cpu_seconds() - before);
        result = format!("{} {}", tally.count, tally.sum);
    }
    println!("{best} {result}");
    Ok(())
}

/// Makes `count` calls several times over, each time on a new state, and prints the median, the
/// 99.99th percentile and the greatest of their nanoseconds, reading the clock included.
///
/// A call counts with its least time, which leaves out what the system interrupts it for and keeps
/// what the call itself causes, page faults too.
pub fn measure_each<S>(
    count: usize,
    mut start: impl FnMut() -> Result<S>,
    mut call: impl FnMut(&mut S, usize) -> Result<()>,
) -> Result<()> {
    let mut least = vec![u128::MAX; count];
    for _ in 0..PASSES {
        let mut state = start()?;
        for (index, least) in least.iter_mut().enumerate() {
            let before = Instant::now();
            call(black_box(&mut state), index)?;
            *least = before.elapsed().as_nanos().min(*least);
        }
    }
    least.sort_unstable();
    println!("{} {} {}", least[count / 2], least[count - 1 - count / 10_000], least[count - 1]);
    Ok(())
}

#[allow(unsafe_code)]
fn cpu_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only writes to `time`, which is a valid `timespec`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
