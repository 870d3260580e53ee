//! The places where the gate takes the lowering's word that generated code stays in bounds.

use wai_codegen::{Checks, Code, Error, Instance};
use wai_ir::Module;
use wai_lanes::Run;
use wai_program::Program;

/// The module must be what `wai_lower` made of the program.
pub(super) fn compile(program: &Program, module: &Module, checks: Checks) -> Result<Code, Error> {
    let checks = if program.is_sealed() { checks } else { Checks::All };
    // SAFETY: for a program from the front end, the lowering bounds every index that it makes and
    // every offset in the input. The random tests and the fuzzer run its code with all checks on.
    unsafe { Code::compile(module, checks) }
}

/// Fills a piece of a new gate's state from the same piece of an old one, or with what the lowering
/// gives for that piece when it is unknown.
pub(super) fn carry(heir: &mut Instance, start: usize, bytes: &[u8]) {
    // SAFETY: pieces have the same key only if their code and their layout are the same, and an
    // index lies in one piece with what it points into.
    unsafe { heir.patch(start, bytes) }
}

/// Gives a gate the state that it would have after the first `count` rows of a block, which must
/// have been worked out from its state by a plan of its own code.
pub(super) fn skip_rows(instance: &mut Instance, block: &Run<'_>, count: usize) {
    // SAFETY: these rows write only cells, and the plan gives each what the code would have.
    block.state_after(count, &mut |start, bytes| unsafe { instance.patch(start, bytes) });
}
