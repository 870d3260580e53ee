//! Running `test` blocks. A failure lands on the expectation that was not met.

use std::sync::Arc;

use tower_lsp_server::ls_types::DiagnosticSeverity;
use wai::{Detail, Monitor, Program};

use super::{Cancel, Failure, Finding, Outcome};

pub(super) fn run(
    program: &Arc<Program>,
    name: Option<String>,
    cancel: &Cancel,
) -> Result<Outcome, Failure> {
    let find = |name: &String| {
        let test = program.tests.iter().find(|test| test.name == *name);
        test.ok_or_else(|| format!("there is no test \"{name}\""))
    };
    let only = name.as_ref().map(find).transpose()?;
    let monitor = Monitor::compile(program.clone(), Detail::Causes)?;
    let tests = program.tests.iter().filter(|it| name.as_ref().is_none_or(|name| it.name == *name));
    let (mut findings, mut passed, mut failed) = (Vec::new(), 0, 0);
    for test in tests.take_while(|_| !cancel.is_cancelled()) {
        let failures = wai::run_test(&monitor, test)?;
        *if failures.is_empty() { &mut passed } else { &mut failed } += 1;
        for failure in &failures {
            let (locations, happened) = failure.explain(program);
            let message = match &happened[..] {
                [] => "not met: nothing happened".into(),
                lines => format!("not met: got {}", lines.join("\n")),
            };
            let finding =
                |at| Finding::new(at, DiagnosticSeverity::ERROR, "test-failed", message.clone());
            findings.extend(locations.iter().map(finding));
        }
    }
    let outcome = Outcome::new(findings, format!("Tests: {passed} passed, {failed} failed"));
    Ok(Outcome { only: only.map(|test| test.location.clone()), ..outcome })
}
