//! Builds monitors that need no runtime.
//!
//! The rules become a function for each event and three for time, as C99 or as an object file.
//! All that is typed (structs, one
//! function an event, verdicts) is inline C in a header that serves both.

mod c;
mod capacity;
mod header;
mod names;
mod text;

use wai_ir::report::Detail;
use wai_ir::{Entry, FunctionId, Module, Single};
use wai_program::Program;
use wai_schema::{EventId, Symbol};

pub use capacity::Assumed;
pub use header::{CEvent, CField, CShape};
pub use names::Name;
pub use wai_codegen::Target;

/// What a 32-bit address, and a 64-bit linker's default code model, can reach.
const MAX_STATE_BYTES: u64 = i32::MAX as u64;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Lower(#[from] wai_lower::Error),
    #[error(transparent)]
    Code(#[from] wai_codegen::Error),
    #[error(transparent)]
    Unfit(#[from] wai_program::Unfit),
    #[error(
        "the monitor would take {bytes} bytes, and at most {MAX_STATE_BYTES} can be built; \
         lower the `capacity` of `{largest}`"
    )]
    TooLarge { bytes: u64, largest: String },
}

/// A program, lowered with a fixed room for everything that it keeps.
#[derive(Debug)]
pub struct Standalone {
    name: Name,
    program: Program,
    module: Module,
    /// Lets time pass up to an event.
    reach: FunctionId,
    detail: Detail,
    assumed: Vec<Assumed>,
    /// A hash of the header and the C, as they are with a fingerprint of 0. It is part of each
    /// symbol, so that a header does not link with the code of other rules.
    fingerprint: u64,
}

impl Standalone {
    pub fn new(program: &Program, name: Name, detail: Detail) -> Result<Standalone, Error> {
        program.require_fit_for_robot()?;
        let (program, assumed) = capacity::fill_in(program, detail)?;
        let mut module = wai_lower::lower(&program, detail)?;
        module.add_singles(&program.schema, program.schema.ids());
        let reach = module.add_reach();
        module.drop_feed();
        module.validate().map_err(wai_codegen::Error::Faulty)?;
        let mut built =
            Standalone { name, program, module, reach, detail, assumed, fingerprint: 0 };
        let bytes = built.bytes();
        if bytes > MAX_STATE_BYTES {
            let events = built.program.schema.ids().map(|event| {
                let name = built.program.schema[event].name.clone();
                (name, capacity::record_bytes(&built.program, event))
            });
            let owners = built.module.memory().into_iter().chain(events);
            let (largest, _) = owners.max_by_key(|(_, bytes)| *bytes).unwrap_or_default();
            return Err(Error::TooLarge { bytes, largest });
        }
        built.fingerprint = Symbol::of(&(built.header() + &built.c())).0;
        Ok(built)
    }

    /// The capacities that the file does not state, and that are less here than in the JIT.
    pub fn assumed(&self) -> &[Assumed] {
        &self.assumed
    }

    /// The size of the header's monitor struct, but for three pointers or so.
    pub fn bytes(&self) -> u64 {
        header::buffers(self).iter().map(|(_, bytes)| bytes).sum()
    }

    /// What the header calls each event and its fields.
    pub fn events(&self) -> Vec<CEvent<'_>> {
        header::events(self, &mut names::Scope::of_header(&self.name))
    }

    /// The text of `NAME.h`.
    pub fn header(&self) -> String {
        header::header(self)
    }

    /// The text of `NAME.c`.
    pub fn c(&self) -> String {
        c::source(self)
    }

    /// The bytes of `NAME.o`.
    pub fn object(&self, target: &Target) -> Result<Vec<u8>, Error> {
        Ok(wai_codegen::object(&self.module, target, &|function| self.export(function))?)
    }

    fn single(&self, event: EventId) -> Single {
        self.module.singles[event.0 as usize].expect("every event has an entry")
    }

    /// The functions that the header calls.
    fn entries(&self) -> impl Iterator<Item = FunctionId> {
        let of_time = [Entry::Advance.function(), Entry::Finish.function(), self.reach];
        of_time.into_iter().chain(self.module.singles.iter().flatten().map(|it| it.function))
    }

    fn export(&self, function: FunctionId) -> Option<String> {
        self.entries().any(|entry| entry == function).then(|| self.symbol(function))
    }

    /// What the linker calls an entry. Two events' names may be the same in C, so it has a number.
    fn symbol(&self, FunctionId(index): FunctionId) -> String {
        let own = self.module.functions[index as usize]
            .name
            .replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        format!("{}_wai_{own}_{index}_{:016x}", self.name, self.fingerprint)
    }
}
