//! Runs generated code in this process.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use memmap2::{MmapMut, MmapOptions};
use wai_ir::report::Site;
use wai_ir::{BEHIND, Entry, FunctionId, Libm, MAX_BRIEF_BYTES, Module, Port, Width};
use wai_schema::{EventId, KIND_OFFSET};

use crate::{Checks, Error, check, host, link};

/// Reports are handed over in pieces of about this size, which stay in the first-level cache.
const DRAIN_BYTES: usize = 8 << 10;
/// Room for the code of a value, a statement or an operand: far more than any takes.
const BYTES_PER_PART: usize = 1 << 10;
/// Enough to round a function up to the largest size of a page, twice.
const PARTS_PER_FUNCTION: usize = 128;
const MAX_CODE_BYTES: usize = 1 << 30;
/// State up to this size is simply copied to restore it. More is mostly room that no run touches.
const MAX_COPIED_BYTES: usize = 64 << 10;

type EntryPoint = unsafe extern "C" fn(*mut u8, *const u8, *mut Host<'_>, i64) -> i64;

/// The entry of one event.
#[derive(Clone, Copy, Debug)]
struct SingleEntry {
    function: EntryPoint,
    record_bytes: usize,
    /// The same if it needs no more of a host than a [`BriefHost`], and otherwise no record's size.
    brief_bytes: usize,
}

impl SingleEntry {
    /// No input has its size, so the function is never called.
    fn none(function: EntryPoint) -> SingleEntry {
        SingleEntry { function, record_bytes: usize::MAX, brief_bytes: usize::MAX }
    }
}

/// The brief entry of an event, looked up once.
#[derive(Clone, Debug)]
pub struct Brief {
    code: Arc<Code>,
    entry: SingleEntry,
}

/// A module as machine code.
pub struct Code {
    /// Only here to be freed; the lock makes it `Sync`.
    memory: Mutex<Option<JITModule>>,
    entries: Vec<EntryPoint>,
    /// By event.
    singles: Arc<[SingleEntry]>,
    sites: Vec<Site>,
    /// The offset and first value of each cell.
    initial: Vec<(u32, Width, u64)>,
    state_bytes: u64,
    verdict_bytes: u64,
    checks: Checks,
    /// What each memory is called, if there are checks.
    memories: Vec<String>,
}

impl Code {
    /// # Safety
    /// Unless `checks` is [`Checks::All`], the module must keep every address inside its memory,
    /// whatever the input is. Those that `wai_lower` makes do.
    pub unsafe fn compile(module: &Module, checks: Checks) -> Result<Code, Error> {
        Code::compile_with(module, checks.max(check::least()), &[("opt_level", "speed")])
    }

    /// For code that runs only a few times. It has all checks.
    pub fn compile_quickly(module: &Module) -> Result<Code, Error> {
        Code::compile_with(
            module,
            Checks::All,
            &[("opt_level", "none"), ("regalloc_algorithm", "single_pass")],
        )
    }

    fn compile_with(
        module: &Module,
        checks: Checks,
        effort: &[(&str, &str)],
    ) -> Result<Code, Error> {
        module.validate().map_err(Error::Faulty)?;
        let isa = cranelift_native::builder().map_err(|error| Error::Target(error.into()))?;
        let isa = link::finish_isa(&isa, false, effort)?;
        let mut builder = JITBuilder::with_isa(isa, cranelift_module::default_libcall_names());
        builder.symbols(Libm::ALL.map(|function| (function.name(), address_of(function))));
        builder.memory_provider(Box::new(arena(module)?));
        let mut jit = JITModule::new(builder);

        let layout = module.layout();
        let functions = link::define(&mut jit, module, &layout, checks, &|_| None)?;
        jit.finalize_definitions()?;
        let entry = |function: FunctionId| {
            let id = functions[function.0 as usize].expect("an entry has a body");
            // SAFETY: `link` gives each entry this signature, in the platform's calling convention.
            unsafe { std::mem::transmute::<*const u8, EntryPoint>(jit.get_finalized_function(id)) }
        };
        let entries = Entry::ALL.map(|it| entry(it.function())).to_vec();
        let singles = module.singles.iter().map(|single| {
            let sized = single.and_then(|single| Some((single, single.record_bytes?)));
            let Some((single, record_bytes)) = sized else {
                return SingleEntry::none(entries[0]);
            };
            let is_brief = single.most_reported.is_some() && checks == Checks::None;
            let brief_bytes = if is_brief { record_bytes } else { usize::MAX };
            SingleEntry { function: entry(single.function), record_bytes, brief_bytes }
        });
        let singles = singles.collect();
        let cells = module
            .cells
            .iter()
            .zip(layout.cells)
            .filter(|(cell, _)| cell.is_live && cell.table.is_none());
        Ok(Code {
            entries,
            singles,
            memory: Mutex::new(Some(jit)),
            sites: module.sites.clone(),
            initial: cells
                .map(|(cell, offset)| (offset, Width::of(cell.ty), cell.initial))
                .collect(),
            state_bytes: layout.bytes,
            verdict_bytes: module.verdict_bytes(),
            checks,
            memories: if checks == Checks::None { Vec::new() } else { check::memories(module) },
        })
    }

    pub fn sites(&self) -> &[Site] {
        &self.sites
    }
}

impl Drop for Code {
    fn drop(&mut self) {
        if let Some(jit) = self.memory.get_mut().ok().and_then(Option::take) {
            // SAFETY: the code runs only through an `Instance`, which keeps this `Code` alive.
            unsafe { jit.free_memory() };
        }
    }
}

impl std::fmt::Debug for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Code").field("state_bytes", &self.state_bytes).finish_non_exhaustive()
    }
}

/// One stretch of address space for all the code. A call reaches only 2 GiB, so pages that were
/// mapped one by one could fall out of reach, on either side of another gate's state.
fn arena(module: &Module) -> Result<ArenaMemoryProvider, Error> {
    let mut parts = 0;
    for function in &module.functions {
        parts += PARTS_PER_FUNCTION + function.values.len();
        function.walk(|statement| {
            parts += 1;
            statement.for_each_use(|_| parts += 1);
        });
    }
    ArenaMemoryProvider::new_with_size(MAX_CODE_BYTES.min(parts * BYTES_PER_PART))
        .map_err(|error| Error::Unbuildable(format!("cannot reserve room for code: {error}")))
}

fn address_of(function: Libm) -> *const u8 {
    macro_rules! through_c {
        ($method:path, $($arg:ident),*) => {{
            extern "C" fn call($($arg: f64),*) -> f64 {
                $method($($arg),*)
            }
            call as *const u8
        }};
    }
    match function {
        Libm::Sin => through_c!(f64::sin, x),
        Libm::Cos => through_c!(f64::cos, x),
        Libm::Exp => through_c!(f64::exp, x),
        Libm::Log => through_c!(f64::ln, x),
        Libm::Hypot => through_c!(f64::hypot, x, y),
        Libm::Atan2 => through_c!(f64::atan2, y, x),
        Libm::Tan => through_c!(f64::tan, x),
        Libm::Asin => through_c!(f64::asin, x),
        Libm::Acos => through_c!(f64::acos, x),
        Libm::Atan => through_c!(f64::atan, x),
        Libm::Pow => through_c!(f64::powf, x, y),
        Libm::Fmod => through_c!(std::ops::Rem::rem, x, y),
    }
}

/// See [`crate::host`].
#[repr(C)]
struct Host<'a> {
    cursor: *mut u8,
    limit: *mut u8,
    drain: extern "C" fn(&mut Host<'_>),
    input_bytes: usize,
    end: *mut u8,
    missed: usize,
    start: *mut u8,
    sink: &'a mut dyn FnMut(&[u8]),
    panic: Option<Box<dyn Any + Send>>,
}

/// All of a [`Host`] that a brief entry with no checks uses.
#[repr(C)]
struct BriefHost {
    cursor: *mut u8,
    limit: *mut u8,
}

const _: () = assert!(MAX_BRIEF_BYTES <= DRAIN_BYTES as u64);
const _: () = assert!(
    std::mem::offset_of!(Host<'_>, cursor) == host::CURSOR as usize
        && std::mem::offset_of!(Host<'_>, limit) == host::LIMIT as usize
        && std::mem::offset_of!(Host<'_>, drain) == host::DRAIN as usize
        && std::mem::offset_of!(Host<'_>, input_bytes) == host::INPUT_BYTES as usize
        && std::mem::offset_of!(Host<'_>, end) == host::END as usize
        && std::mem::offset_of!(Host<'_>, missed) == host::MISSED as usize
);

impl Host<'_> {
    #[inline]
    fn take_reports(&mut self) {
        let end = std::mem::replace(&mut self.cursor, self.start);
        // SAFETY: the cursor stays inside the report buffer, which is initialised, and generated
        // code does not run while the slice lives.
        let reports =
            unsafe { std::slice::from_raw_parts(self.start, end.offset_from_unsigned(self.start)) };
        (self.sink)(reports);
    }
}

/// A panic cannot unwind through generated code, so it is kept until that has returned.
extern "C" fn drain(host: &mut Host<'_>) {
    if host.panic.is_none() {
        host.panic = catch_unwind(AssertUnwindSafe(|| host.take_reports())).err();
    }
    host.cursor = host.start;
}

/// The state that some code works on.
///
/// The whole bound is reserved as address space, and a page takes memory only once it is used.
#[derive(Debug)]
pub struct Instance {
    code: Arc<Code>,
    /// The code's, one load nearer.
    singles: Arc<[SingleEntry]>,
    state: MmapMut,
    reports: MmapMut,
}

impl Instance {
    pub fn new(code: Arc<Code>) -> Result<Instance, Error> {
        let reserve = |bytes: u64| {
            let mapped = MmapOptions::new().len(bytes as usize).no_reserve_swap().map_anon();
            mapped.map_err(|source| Error::State { bytes, source })
        };
        let (mut state, mut reports) =
            (reserve(code.state_bytes)?, reserve(DRAIN_BYTES as u64 + code.verdict_bytes)?);
        // The first verdict should not have to wait for its page.
        reports[0] = 0;
        for &(offset, width, bits) in &code.initial {
            let bytes = width.bytes() as usize;
            state[offset as usize..][..bytes].copy_from_slice(&bits.to_le_bytes()[..bytes]);
        }
        Ok(Instance { singles: code.singles.clone(), code, state, reports })
    }

    /// Runs an entry on `input`, hands its reports to `sink` in whole verdicts, and returns its fault.
    ///
    /// # Panics
    /// If the code has checks and one fails.
    #[inline]
    pub fn run(&mut self, entry: Entry, input: &[u8], sink: &mut dyn FnMut(&[u8])) -> i64 {
        let start = self.reports.as_mut_ptr();
        let mut host = Host {
            cursor: start,
            limit: start.wrapping_add(DRAIN_BYTES),
            drain,
            input_bytes: input.len(),
            end: start.wrapping_add(self.reports.len()),
            missed: 0,
            start,
            sink,
            panic: None,
        };
        let single = self.single_for(input).filter(|it| it.record_bytes == input.len());
        let single = single.filter(|_| entry == Entry::Feed);
        let state = self.state.as_mut_ptr();
        // SAFETY: the state and the report buffer have the sizes that the module asks for. Either
        // the code has checks, or the module keeps every address inside its memory and the state
        // is as this code left it. An event's own entry gets a record of that event's size.
        let mut call = |it: EntryPoint, arg| unsafe { it(state, input.as_ptr(), &mut host, arg) };
        let fault = match single.map_or(BEHIND, |single| call(single.function, 0)) {
            BEHIND => call(self.code.entries[entry as usize], input.len() as i64),
            fault => fault,
        };
        if let Some(panic) = host.panic.take() {
            resume_unwind(panic);
        }
        assert!(
            host.missed == 0,
            "generated code reached outside {}",
            self.code.memories[host.missed - 1]
        );
        if host.cursor != start {
            host.take_reports();
        }
        fault
    }

    /// Does the work of [`Entry::Feed`] and returns the reports, if `input` is one record that a
    /// brief entry can take at once. Otherwise it changes nothing.
    #[inline(always)]
    pub fn run_briefly(&mut self, known: Option<&Brief>, input: &[u8]) -> Option<&[u8]> {
        let single = match known {
            Some(brief) => Arc::ptr_eq(&brief.code, &self.code).then_some(brief.entry),
            None => self.single_for(input),
        };
        let single = single.filter(|it| it.brief_bytes == input.len())?;
        let (state, start) = (self.state.as_mut_ptr(), self.reports.as_mut_ptr());
        let mut host = BriefHost { cursor: start, limit: start.wrapping_add(DRAIN_BYTES) };
        // SAFETY: as in `run`. The code has no checks and its reports end before the limit, so it
        // reads no further into the host block, and leaves the cursor inside the buffer.
        unsafe {
            let fault = (single.function)(state, input.as_ptr(), (&raw mut host).cast(), 0);
            let bytes = host.cursor.offset_from_unsigned(start);
            (fault == 0).then(|| std::slice::from_raw_parts(start, bytes))
        }
    }

    /// Spares [`Instance::run_briefly`] the look-up for that event's records.
    pub fn brief(&self, event: EventId) -> Brief {
        Brief {
            code: self.code.clone(),
            entry: self
                .singles
                .get(event.0 as usize)
                .copied()
                .unwrap_or(SingleEntry::none(self.code.entries[0])),
        }
    }

    /// The entry for the kind of the first record.
    #[inline(always)]
    fn single_for(&self, input: &[u8]) -> Option<SingleEntry> {
        let kind = u32::from_le_bytes(*input.get(KIND_OFFSET as usize..)?.first_chunk()?);
        self.singles.get(kind as usize).copied()
    }

    #[inline]
    pub fn state(&self) -> &[u8] {
        &self.state
    }

    #[inline]
    pub fn read(&self, port: Port) -> i64 {
        i64::from_le_bytes(self.state.as_chunks().0[port as usize])
    }

    /// Sets the time that [`Entry::Advance`] goes to.
    #[inline]
    pub fn set_time(&mut self, time: i64) {
        self.state.as_chunks_mut().0[Port::Time as usize] = time.to_le_bytes();
    }

    pub fn save(&self) -> Snapshot {
        Snapshot { code: self.code.clone(), bytes: self.state.to_vec() }
    }

    /// Like [`Instance::save`], with no allocation.
    #[inline]
    pub fn save_into(&self, to: &mut Snapshot) {
        if !Arc::ptr_eq(&to.code, &self.code) {
            to.code = self.code.clone();
        }
        self.state[..].clone_into(&mut to.bytes);
    }

    /// Whether the state is so small that restoring it is cheaper than making a new instance.
    pub fn is_small(&self) -> bool {
        self.state.len() <= MAX_COPIED_BYTES
    }

    /// Takes a snapshot of any instance of the same code, and refuses any other.
    #[inline]
    pub fn restore(&mut self, from: &Snapshot) -> Result<(), ForeignSnapshot> {
        match Arc::ptr_eq(&from.code, &self.code) {
            false => return Err(ForeignSnapshot),
            true if self.is_small() => self.state.copy_from_slice(&from.bytes),
            true => copy_changes(&mut self.state, &from.bytes),
        }
        Ok(())
    }

    /// Overwrites a piece of the state.
    ///
    /// # Safety
    /// Code without checks takes indices from its state on trust, so by the next run the whole of
    /// the state must be one that the code could have come to.
    pub unsafe fn patch(&mut self, start: usize, bytes: &[u8]) {
        copy_changes(&mut self.state[start..][..bytes.len()], bytes);
    }
}

/// Pages that would not change are not touched, and so take no memory.
fn copy_changes(to: &mut [u8], from: &[u8]) {
    const PAGE: usize = 4096;
    let pages = to.chunks_mut(PAGE).zip(from.chunks(PAGE));
    pages.filter(|(to, from)| to != from).for_each(|(to, from)| to.copy_from_slice(from));
}

/// A copy of an [`Instance`]'s state, which only the same code takes back.
#[derive(Clone, Debug)]
pub struct Snapshot {
    code: Arc<Code>,
    bytes: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the snapshot is of other code")]
pub struct ForeignSnapshot;

impl Snapshot {
    /// `None` unless the code has checks, and so is safe in any state.
    #[inline]
    pub fn bytes_mut(&mut self) -> Option<&mut [u8]> {
        (self.code.checks >= Checks::State).then_some(&mut self.bytes)
    }
}
