//! Which checks `repair nearest` cannot use.

use wai_program::{Program, Severity};
use wai_sema::Diagnostic;

/// A warning for each hard check on a repaired action that the repair cannot steer by, or by part of.
pub fn repair_warnings(program: &Program) -> Vec<Diagnostic> {
    let mut unrepaired = wai_lower::unrepaired(program);
    unrepaired.retain(|&(_, check), _| program[check].severity == Severity::Hard);
    let warnings = unrepaired.into_iter().map(|((action, check), reason)| {
        let (action, item) = (&program.schema[action].name, &program[check].item);
        Diagnostic {
            severity: wai_sema::Severity::Warning,
            code: "not-repaired",
            message: format!("the repair of `{action}` cannot use `{}`: {reason}", item.name),
            location: item.location.clone(),
            help: Some("a proposal that still breaks it is blocked; `limit` and `scale` can bring one within it".into()),
            fixes: Vec::new(),
        }
    });
    warnings.collect()
}
