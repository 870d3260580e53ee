//! What is proved of a model, and the values that its answers show.

use wai_ir::Stmt;
use wai_ir::report::{Site, Status};
use wai_program::{CheckId, Expr, Item, Program, Severity, Watch};

use crate::model::Model;

/// The most values that a state is shown with.
const MAX_SHOWN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Goal {
    /// The claim of this index, and the check that stands for it, is never reported.
    Claim(usize, CheckId),
    /// Nor is this hard check. One that only blocks actions is no goal.
    Check(CheckId),
    /// No assumption turns unknown, nor a `var` that a claim reads, and no state overflows its
    /// capacity. Without it a claim could hold and say nothing.
    Known,
    /// No other `var` turns unknown.
    Intact,
}

impl Goal {
    pub fn all(model: &Model) -> Vec<Goal> {
        let claims = model.claims.iter().enumerate();
        let claims = claims.filter_map(|(at, it)| Some(Goal::Claim(at, it.as_ref().ok()?.check)));
        let (module, mut reported) = (&model.probed.module, Vec::new());
        for statement in module.functions.iter().flat_map(|function| &function.body) {
            statement.walk(&mut |inner| {
                if let Stmt::Report(report) = inner
                    && let Site::Check(id) = module.sites[report.site.0 as usize]
                {
                    reported.push(id);
                }
            });
        }
        let checks = (0..).map(CheckId).zip(&model.program.checks).filter(|(id, check)| {
            check.severity == Severity::Hard && (check.gates.is_empty() || reported.contains(id))
        });
        claims
            .chain(checks.map(|it| Goal::Check(it.0)))
            .chain([Goal::Known, Goal::Intact])
            .collect()
    }

    pub fn check(self) -> Option<CheckId> {
        match self {
            Goal::Claim(_, check) | Goal::Check(check) => Some(check),
            Goal::Known | Goal::Intact => None,
        }
    }

    pub fn item(self, program: &Program) -> Option<&Item> {
        self.check().map(|check| &program[check].item)
    }
}

/// What a report means for a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Nothing,
    /// The model cannot make such a draw.
    Impossible,
    /// An assumption rules the step out.
    Excluded,
    /// [`Goal::Known`] or [`Goal::Intact`] fails.
    Lost(Goal),
    Failed(CheckId),
}

impl Meaning {
    pub fn of(program: &Program, site: &Site, status: Status) -> Meaning {
        let written = program.model.as_ref().map_or(usize::MAX, |model| model.written_checks);
        let is_claimed = |var| {
            let mut roots = program.claims.iter().flat_map(|claim| claim.formula.roots());
            roots.any(|&root| program.exprs.facts(root).vars.contains(&var))
        };
        match *site {
            Site::Check(id) if program[id].severity != Severity::Assumption => Meaning::Failed(id),
            Site::Check(id) if id.0 as usize >= written => Meaning::Impossible,
            Site::Check(_) if status == Status::Violated => Meaning::Excluded,
            Site::VarUnknown(var) if !is_claimed(var) => Meaning::Lost(Goal::Intact),
            Site::Check(_) | Site::VarUnknown(_) | Site::Capacity(_) => Meaning::Lost(Goal::Known),
            _ => Meaning::Nothing,
        }
    }
}

/// A model's `var`s, and the fields that its items read of what it emits.
pub(crate) fn shown(program: &Program) -> Vec<Watch> {
    let Some(model) = &program.model else { return Vec::new() };
    let items = program.checks.iter().chain(&program.claims).map(|check| &check.item);
    let read = items.chain(program.rules.iter().map(|rule| &rule.item)).flat_map(|it| &it.watches);
    let is_var = |watch: &&Watch| match program.exprs[watch.expr] {
        Expr::Var(var) => program[var].name == watch.label,
        _ => false,
    };
    let is_field = |watch: &&Watch| match program.exprs[watch.expr] {
        Expr::Field(event, _) => program.schema[event].is_emitted && watch.explains.is_none(),
        _ => false,
    };
    let mut shown = Vec::<Watch>::new();
    for watch in model.values.iter().filter(is_var).chain(read.filter(is_field)) {
        if shown.len() < MAX_SHOWN && shown.iter().all(|it| it.expr != watch.expr) {
            shown.push(watch.clone());
        }
    }
    shown
}
