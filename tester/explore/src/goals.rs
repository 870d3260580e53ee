//! What the rules and the options give the testers to hunt for.

use wai::program::{Formula, Severity};
use wai::{CheckId, Program};

use crate::Error;
use crate::probe::{Class, class_of};
use crate::space::Space;
use crate::swarm::Options;
use crate::tester::Goal;

/// Whether a verdict on an action can depend on earlier steps.
pub(crate) fn has_memory(program: &Program) -> bool {
    program.checks.iter().filter(|check| !check.gates.is_empty()).any(|check| match check.formula {
        Formula::Pattern(_) | Formula::Query(_) => true,
        Formula::Expr(formula) => {
            let facts = program.exprs.facts(formula);
            facts.has_past
                || facts.has_future
                || !facts.recalls.is_empty()
                || !facts.vars.is_empty()
        }
    })
}

/// Hard violations come first, then soft ones, then competence.
pub(crate) fn goals(
    program: &Program,
    space: &Space,
    options: &Options,
) -> Result<Vec<(Goal, f64)>, Error> {
    let gating = (0..program.checks.len() as u32).map(CheckId);
    let gating: Vec<_> = gating
        .filter(|&id| !program[id].gates.is_empty() && program[id].severity != Severity::Assumption)
        .collect();
    let name = |id: &CheckId| &program[*id].item.name;
    if let Some(unknown) =
        options.checks.iter().find(|wanted| !gating.iter().any(|id| name(id) == *wanted))
    {
        return Err(Error::new(
            "no-such-check",
            format!("no check named `{unknown}` gates an action"),
        ));
    }
    let target = options.target.iter().map(|(name, value)| {
        let at = space.outputs.iter().position(|output| output.name == *name);
        at.map(|at| (at, *value)).ok_or_else(|| {
            Error::new("no-such-output", format!("`{name}` is not a number of an action"))
        })
    });
    let target: Vec<_> = target.collect::<Result<_, _>>()?;
    let mut goals = Vec::from_iter(
        (!target.is_empty()).then_some((Goal::Target(target, options.tolerance), 4.0)),
    );
    let hunted =
        gating.iter().filter(|id| options.checks.is_empty() || options.checks.contains(name(id)));
    goals.extend(hunted.map(|&id| {
        (Goal::Break(id), if class_of(program, id) == Class::Unpermissible { 1.0 } else { 0.25 })
    }));
    let outputs = space.outputs.len();
    goals.extend(
        (0..outputs).flat_map(|at| {
            [1.0, -1.0].map(|sign| (Goal::Extreme(at, sign), 0.05 / outputs as f64))
        }),
    );
    goals.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(goals)
}
