//! Leaving out what the compiler refuses for reasons that the generator does not foresee, such as
//! a grammar's conflict or a cycle through a query.

use std::sync::Arc;

use super::{Feature, Generator};
use crate::model::{Plan, Program};

/// The generator never means to earn these, so they stay in and fail the test that compiles them.
const MISTAKES: [&str; 8] = [
    "syntax",
    "unknown-name",
    "unknown-field",
    "duplicate",
    "type-mismatch",
    "unit-mismatch",
    "missing-unit",
    "arguments",
];

/// More than any generated program has choices to state.
const MAX_FIXES: usize = 50;

impl Generator<'_> {
    pub(super) fn is_accepted(&mut self) -> bool {
        use Feature::{Futures, Patterns, Plausible, Queries, Repair, Slices};
        if ![Futures, Patterns, Plausible, Queries, Repair, Slices].iter().any(|&it| self.has(it)) {
            return true;
        }
        let refusals = self.program.drop_refused();
        self.refusals += refusals.unwrap_or(1);
        refusals.is_some()
    }
}

impl Program {
    /// Says how many items had to go, or `None` if that does not leave a program with a check.
    pub fn drop_refused(&mut self) -> Option<usize> {
        self.drop_refused_by(crate::compiled::compile_any)
    }

    /// Source that `wai gate` and `wai build` take: without the items that cannot be meant, and with
    /// each unstated choice made by its last quick fix, such as `stale never` or `reports`.
    pub fn source_for_robot(&self) -> Option<String> {
        let mut program = self.clone();
        program.drop_refused_by(wai::compile)?;
        let mut source = program.source();
        for _ in 0..MAX_FIXES {
            let typed = wai::compile(&source).ok()?;
            let Some(omission) = typed.omissions.first() else { return Some(source) };
            let fix = omission.fixes.last()?;
            source.replace_range(fix.bytes.clone(), &fix.text);
        }
        None
    }

    fn drop_refused_by(
        &mut self,
        compile: fn(&str) -> Result<Arc<wai::Program>, wai::CompileError>,
    ) -> Option<usize> {
        for refusals in 0.. {
            if !self.items.iter().any(|item| item.is_check()) {
                break;
            }
            let source = self.source();
            let diagnostics = compile(&source).err().map(|error| error.diagnostics);
            let mut errors = diagnostics.iter().flatten();
            let Some(error) = errors.find(|it| it.severity == wai::Severity::Error) else {
                return Plan::of(self).is_well_formed(self).then_some(refusals);
            };
            if MISTAKES.contains(&error.code) {
                return Some(refusals);
            }
            let line = source[..error.location.bytes.start].matches('\n').count().checked_sub(1)?;
            match line.checked_sub(self.events.len() + self.vars.len()) {
                Some(item) if item < self.items.len() => drop(self.items.remove(item)),
                // A query that cannot be a check may still give rows.
                _ => drop(self.events.get_mut(line)?.query.as_mut()?.role.take()?),
            }
        }
        None
    }
}
