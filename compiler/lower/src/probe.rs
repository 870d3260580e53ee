//! The gate with probes: the same code, which also reports what a prover asks about.

use std::collections::BTreeMap;

use wai_emit::{Emitter, Val};
use wai_ir::report::{Detail, Site, offset};
use wai_ir::{Binary, Contest, FunctionId, Module, Probe, Report, Ty, Unary, Value, Width};
use wai_program::{CheckId, ExprId, Formula, Outlook, Program, RuleId, Severity, VarId};
use wai_schema::{EventId, Scalar, Shape};

use crate::context::{Host, lower_for};
use crate::entry::Functions;
use crate::expr::Env;
use crate::record::{Position, Spot, leaf};
use crate::step::checks;
use crate::{Error, Lowering, report};

/// Conditions to work out beside each proposal.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    /// By check and action: that the context is known, and the check's premise.
    pub of_checks: BTreeMap<(CheckId, EventId), [ExprId; 2]>,
    /// That what the fallback reads is known.
    pub of_fallbacks: BTreeMap<EventId, ExprId>,
    /// That what the rules that rewrite the action read is known, if what they make of it is asked.
    pub of_rewrites: BTreeMap<EventId, ExprId>,
    /// Whether [`Probe::Output`]s are wanted.
    pub has_outputs: bool,
    /// Whether the prover follows future operators itself, from [`Probe::Operands`].
    pub leaves_obligations: bool,
    /// The values of [`Probe::Shown`].
    pub shown: Vec<ExprId>,
}

impl Conditions {
    pub(crate) fn roots(&self) -> Vec<ExprId> {
        let others = self.of_fallbacks.values().chain(self.of_rewrites.values());
        self.of_checks.values().flatten().chain(others).chain(&self.shown).copied().collect()
    }
}

#[derive(Debug)]
pub struct Probed {
    pub module: Module,
    /// Takes a time and whether to include its own deadlines, and fires one timer in each round.
    pub catch_up: FunctionId,
    /// Reports on the state between steps, and changes nothing.
    pub at_rest: FunctionId,
}

/// A rule that asks for a value from `ends[0]` to `ends[1]`.
pub(crate) struct Rival {
    pub rule: RuleId,
    pub fires: Value,
    pub ends: [Val; 2],
}

/// `program` may have checks that are [`Severity::Claim`]s.
pub fn lower_with_probes(
    program: &Program,
    detail: Detail,
    conditions: &Conditions,
) -> Result<Probed, Error> {
    let host = Host { conditions: Some(conditions), ..Host::default() };
    lower_for(program, detail, host, |cx, Functions { catch_up, at_rest }| Probed {
        module: cx.b.finish(),
        catch_up,
        at_rest,
    })
}

pub fn probe(cx: &mut Lowering<'_>, probe: Probe, values: impl IntoIterator<Item = Value>) {
    if cx.host.conditions.is_some() {
        tell(cx, probe, values);
    }
}

pub fn tell(e: &mut Emitter<impl Sized>, probe: Probe, values: impl IntoIterator<Item = Value>) {
    let fields = (offset::CONTENT..).step_by(8).zip(values);
    let fields: Vec<_> = fields.map(|(at, it)| (at, Width::of(e.b.ty(it)), it)).collect();
    let (site, bytes) = (e.b.site(Site::Probe(probe)), 8 * (fields.len() as u32 + 1));
    e.b.report(Report { site, bytes, fields, content: None });
}

/// [`probe_rivals`] for a field of an action, where a rule accepts only what lies within the domain too.
pub fn probe_rewriters(
    cx: &mut Lowering<'_>,
    scalar: &Scalar,
    contest: Contest,
    mut rivals: Vec<Rival>,
) {
    if cx.host.conditions.is_some()
        && scalar.domain.is_some()
        && let Some([least, greatest]) = leaf::bounds(cx, scalar)
    {
        for Rival { ends: [low, high], .. } in &mut rivals {
            let is_below = cx.b.binary(Binary::Less, low.value, least);
            let is_above = cx.b.binary(Binary::Less, greatest, high.value);
            low.value = cx.b.select(is_below, least, low.value);
            high.value = cx.b.select(is_above, greatest, high.value);
        }
    }
    probe_rivals(cx, None, contest, rivals);
}

pub fn probe_rivals(
    cx: &mut Lowering<'_>,
    env: Option<&Env>,
    contest: Contest,
    rivals: Vec<Rival>,
) {
    if cx.host.conditions.is_none() || !may_clash(cx, &contest, &rivals) {
        return;
    }
    let (program, mut values) = (cx.program, Vec::new());
    for Rival { fires, ends, .. } in &rivals {
        let known = ends.map(|end| cx.is_known(end));
        values.push(cx.b.all([*fires, known[0], known[1]]));
        values.extend(ends.map(|end| match cx.b.ty(end.value) {
            Ty::Bool => cx.b.unary(Unary::BoolToInt, end.value),
            _ => end.value,
        }));
    }
    if let Some(env) = env {
        report::watches(cx, &mut env.clone(), rivals.iter().map(|rival| &program[rival.rule].item));
    }
    probe(cx, Probe::Rivals(contest, rivals.iter().map(|rival| rival.rule).collect()), values);
}

/// A rule by itself can only leave a field no value, and only if its ends can cross.
fn may_clash(cx: &mut Lowering<'_>, contest: &Contest, rivals: &[Rival]) -> bool {
    match (contest, rivals) {
        (Contest::Field(..) | Contest::Limit(..), [Rival { ends: [low, high], .. }]) => {
            low.value != high.value
                && cx.b.binary(Binary::Less, high.value, low.value) != Value::FALSE
        }
        _ => rivals.len() > 1,
    }
}

pub fn leaves_obligations(cx: &Lowering<'_>) -> bool {
    cx.host.conditions.is_some_and(|conditions| conditions.leaves_obligations)
}

pub fn probe_operands(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId) {
    let check = &cx.program[id];
    env.timeline = cx.analysis.timeline(&check.item);
    let operands = Outlook::of(cx.exprs, check.formula.roots()[0]).unwrap_or_default().operands;
    let truths: Vec<_> = operands.into_iter().map(|operand| env.truth(cx, operand)).collect();
    probe(cx, Probe::Operands(id), truths.iter().flat_map(|truth| [truth.yes, truth.no]));
}

pub fn probe_check(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId, holds: Value) {
    if cx.host.conditions.is_some() {
        let is_true = is_true(cx, env, id, holds);
        probe(cx, Probe::Holds(id), [holds, is_true]);
    }
}

/// An assumption holds while it is unknown too.
fn is_true(cx: &mut Lowering<'_>, env: &mut Env, id: CheckId, holds: Value) -> Value {
    match (cx.program[id].severity, &cx.program[id].formula) {
        (Severity::Assumption, &Formula::Expr(formula)) => env.truth(cx, formula).yes,
        _ => holds,
    }
}

/// The dotted name of the field at a spot.
pub fn name_of(cx: &Lowering<'_>, action: EventId, spot: &Spot<'_>) -> String {
    let (mut fields, mut names) = (&cx.program.schema[action].fields, Vec::new());
    for position in spot.path {
        let Position::Member(index) = *position else { break };
        let slot = &fields[index as usize];
        names.push(slot.name.as_str());
        if let Shape::Record(inner) = &slot.shape {
            fields = inner;
        }
    }
    names.join(".")
}

/// Reports on the state between steps, and changes nothing.
pub fn probe_state(cx: &mut Lowering<'_>) {
    let (mut env, mut guesses) = (Env::at_rest(cx, None), Vec::new());
    for id in cx.analysis.check_ids() {
        let (check, facts) = (&cx.program[id], &cx.analysis.check_facts[id.0 as usize]);
        let reads_action = facts.reads.iter().any(|&event| cx.program.schema[event].is_action);
        let is_claim = cx.analysis.is_claim(id);
        let is_in_force =
            is_claim && check.item.slicing.is_none() && !cx.program.in_force(check).is_empty();
        if !is_in_force && (!cx.analysis.has_truth_at_rest(id) || reads_action && !is_claim) {
            continue;
        }
        let (has_past, is_worth_guessing) =
            (facts.has_past, check.severity != Severity::Hard || !facts.vars.is_empty());
        let truth = checks::verdict(cx, &mut env, id);
        if is_worth_guessing {
            guesses.push(cx.may(truth));
        }
        if !has_past && !is_claim {
            let is_true = is_true(cx, &mut env, id, truth.yes);
            probe(cx, Probe::AtRest(id), [is_true]);
        }
    }
    for (id, var) in (0..).map(VarId).zip(&cx.program.vars) {
        if var.slicing.is_none() {
            let val = cx.get_val(cx.parts.vars.cells(id));
            let (is_known, confined) = (cx.is_known(val), leaf::confine(cx, &var.scalar, val));
            let is_inside = cx.is_known(confined);
            guesses.extend([is_known, cx.b.implies(is_known, is_inside)]);
            probe(cx, Probe::Var(id), [is_known, val.value]);
        }
    }
    guesses.extend(cx.parts.actions.guess_standing(cx));
    guesses.extend(cx.parts.timers.guesses(cx, &mut env));
    probe(cx, Probe::Guesses, guesses);
    if let Some(Conditions { shown, .. }) = cx.host.conditions.filter(|it| !it.shown.is_empty()) {
        let vals: Vec<_> = shown.iter().map(|&expr| env.eval(cx, expr)).collect();
        let values: Vec<_> = vals.into_iter().flat_map(|it| [cx.is_known(it), it.value]).collect();
        probe(cx, Probe::Shown, values);
    }
}
