//! What is asked about a model that no search has settled, and in which order.

use std::sync::Arc;
use std::time::{Duration, Instant};

use wai_program::{Check, Expr, Formula, Program, Severity, Ty};
use wai_schema::Batch;
use wai_verify::{Answer, Error, Options, Question, Record, Standing};

use crate::reach::{refuse_open, refuse_outside};

/// A search for runs of a model that break the hard checks of these names, which ends within the
/// time. Each run that it gives is replayed before it counts.
pub type Hunter<'a> = &'a dyn Fn(&Arc<Program>, &[String], Duration) -> Vec<Batch>;

/// The claims go to the prover of closed loops, and all that it leaves to that of any trace.
pub fn prove(
    program: &Program,
    options: &Options,
    hunter: Hunter<'_>,
) -> Result<Vec<Answer>, Error> {
    if refuse_open(program).is_err() {
        return wai_verify::prove(program, options);
    }
    let began = Instant::now();
    let share = |parts: u32| Options {
        timeout: (options.timeout / parts).min(options.timeout.saturating_sub(began.elapsed())),
        ..options.clone()
    };
    let with = |keeps: &dyn Fn(&Check) -> bool| Program {
        claims: program.claims.iter().filter(|it| keeps(it)).cloned().collect(),
        ..program.clone()
    };

    let most = Options { timeout: options.timeout / 3 * 2, ..options.clone() };
    let mut own = wai_verify::prove_loop(program, &[], &most)?;
    let leads = hunt(program, &own, hunter, share(8).timeout);
    if !leads.is_empty() {
        let refutations =
            wai_verify::prove_loop(program, &leads, &share(16))?.into_iter().filter(is_refuted);
        for refutation in refutations {
            own.retain(|it| (it.question, &it.checks) != (refutation.question, &refutation.checks));
            own.push(refutation);
        }
    }
    let wider: Vec<_> = program.claims.iter().filter(|it| goes_beyond_runs(program, it)).collect();
    own.retain(|it| is_refuted(it) || !wider.iter().any(|claim| is_about(it, claim)));
    let rest = with(&|claim| !own.iter().any(|it| is_about(it, claim)));
    let mut answers = wai_verify::prove(&rest, &share(1))?;

    // Spacer finds some invariants that induction does not, and is quick where it does.
    let open = with(&|claim| own.iter().any(|it| is_open(it) && is_about(it, claim)));
    if !open.claims.is_empty() {
        let proofs =
            wai_verify::prove(&open, &Options { warnings: false, ..share(16) })?.into_iter();
        for proof in proofs.filter(|it| it.question == Question::Claim && !is_open(it)) {
            own.iter_mut().filter(|it| it.name == proof.name).for_each(|it| *it = proof.clone());
        }
    }
    answers.extend(own);
    let place = |it: &Answer| program.claims.iter().position(|claim| is_about(it, claim));
    answers.sort_by_key(|it| (it.question, place(it)));
    Ok(answers)
}

fn is_open(answer: &Answer) -> bool {
    answer.status == Standing::Undecided
}

fn is_refuted(answer: &Answer) -> bool {
    answer.status == Standing::Refuted
}

fn is_about(answer: &Answer, claim: &Check) -> bool {
    answer.question == Question::Claim && answer.name.as_ref() == Some(&claim.item.name)
}

/// Whether the claim is also about an event from outside, or about what else might be proposed.
fn goes_beyond_runs(program: &Program, claim: &Check) -> bool {
    !claim.gates.is_empty() || refuse_outside(program, &claim.item, claim.formula.roots()).is_err()
}

/// Runs that may break what the answers leave open. The hunter sees each claim as a hard check.
fn hunt(
    program: &Program,
    answers: &[Answer],
    hunter: Hunter<'_>,
    time: Duration,
) -> Vec<Vec<Record>> {
    let open = answers.iter().filter(|it| is_open(it)).flat_map(|it| &it.checks);
    let open: Vec<_> = open.map(|check| &check.name).collect();
    // As a hard check, a claim about an action would gate it.
    let is_wanted = |check: &&Check| check.gates.is_empty() && open.contains(&&check.item.name);
    let mut hunted = Program { tests: Vec::new(), claims: Vec::new(), ..program.clone() };
    let Some(model) = &mut hunted.model else { return Vec::new() };
    for claim in program.claims.iter().filter(is_wanted) {
        let Formula::Expr(formula) = claim.formula else { continue };
        // A claim is not broken by an input that is unknown. With `??` the margin would be lost.
        let is_known = hunted.exprs.add(Expr::Known(formula), Ty::Bool);
        let formula = Formula::Expr(hunted.exprs.add(Expr::Implies(is_known, formula), Ty::Bool));
        let check = Check { formula, severity: Severity::Hard, ..claim.clone() };
        hunted.checks.insert(model.written_checks, check);
        model.written_checks += 1;
    }
    let names: Vec<_> =
        hunted.checks.iter().filter(is_wanted).map(|it| it.item.name.clone()).collect();
    let runs = if names.is_empty() { Vec::new() } else { hunter(&Arc::new(hunted), &names, time) };
    let records = |run: &Batch| {
        let each = run.records(&program.schema).filter_map(|(time, record)| {
            let (event, record) = record.map(|(event, record)| (&program.schema[event], record))?;
            Some(Record { time, event: Some(event.name.clone()), fields: record.to_values(event) })
        });
        each.collect()
    };
    runs.iter().map(records).collect()
}
