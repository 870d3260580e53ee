//! What is argued from the rules of random programs holds on random traces.

use fastrand::Rng;
use wai::program::{
    Check, Class, Comparison, Constant, Data, Effect, Expr, ExprId, Exprs, Formula, Item, Past,
    PathStep, Reduction, Severity, Ty,
};
use wai::{Happened, Monitor, Program, Report, Status, Verdict};
use wai_schema::{EventId, Value};

use super::{compile, monitor};
use crate::agreement::{inputs, seeds};
use crate::compiled::Input;
use crate::net::Counts;
use crate::random::Feature::{self, *};
use crate::random::{Case, Generator};

/// The formula with one of its parts changed, so that it may be a little too strong.
fn altered(program: &mut Program, formula: ExprId, rng: &mut Rng) -> ExprId {
    let (mut node, ty) = (program.exprs[formula].clone(), program.exprs.ty(formula));
    let mut operands = Vec::new();
    node.for_each_operand(|operand| operands.push(operand));
    let is_here = rng.u8(..3) == 0;
    match &mut node {
        Expr::Const(Constant::Float(bits)) => {
            *bits = (f64::from_bits(*bits) + [-0.5, 0.25, 1.0][rng.usize(..3)]).to_bits()
        }
        Expr::Const(Constant::Int(int)) => *int = int.saturating_add(rng.i64(-1..=1)),
        // What made a `var` true stands for it, which takes a lemma.
        Expr::Var(var) if ty == Ty::Bool => {
            let rules = program.rules.iter().filter(|it| it.item.slicing == program[*var].slicing);
            let writers = rules.flat_map(|rule| &rule.effects).filter(|(condition, effect)| {
                matches!(effect, Effect::SetVar(it, _) if it == var)
                    && !program.exprs.facts(*condition).has_past
            });
            return rng.choice(Vec::from_iter(writers)).map_or(formula, |writer| writer.0);
        }
        Expr::Past(Past::Held(_, time)) if is_here => {
            *time = [*time / 2, *time * 2][rng.usize(..2)]
        }
        Expr::Past(Past::Since(bound, ..)) if is_here => {
            bound.to = bound
                .to
                .and_then(|to| [None, Some(to * 2), Some(bound.from.max(to / 2))][rng.usize(..3)])
        }
        Expr::Past(past) if rng.u8(..4) == 0 => return past.cause(),
        Expr::Reduce { op, .. } if is_here => {
            *op = match *op {
                Reduction::All => Reduction::Any,
                Reduction::Any => Reduction::All,
                Reduction::Min => Reduction::Max,
                Reduction::Max => Reduction::Min,
                other => other,
            }
        }
        Expr::Reduce { body, .. } => *body = altered(program, *body, rng),
        Expr::Previous(..)
        | Expr::AsOf(..)
        | Expr::Field(..)
        | Expr::Len(..)
        | Expr::Iterate { .. }
        | Expr::Part(..) => {}
        _ => {
            let Some(old) = rng.choice(operands) else { return formula };
            let new = altered(program, old, rng);
            node.map_operands(|operand| if operand == old { new } else { operand });
        }
    }
    program.exprs.add(node, ty)
}

/// That a scalar field has the constant that the fallback gives it, for each that has one.
fn fallback_values(program: &mut Program, action: EventId) -> Vec<ExprId> {
    let Some(Data::Record(fields)) = program.behaviour(action).fallback.clone() else {
        return Vec::new();
    };
    let (keys, slots) = (program.key_fields(action), &program.schema[action].fields);
    let exprs = &mut program.exprs;
    let each = (0..).zip(fields).filter_map(|(at, data)| match data {
        Data::Scalar(value)
            if matches!(exprs[value], Expr::Const(_))
                && !keys.contains(&at)
                && slots[at as usize].is_stored() =>
        {
            let field =
                exprs.add(Expr::Field(action, [PathStep::Member(at)].into()), exprs.ty(value));
            Some(compare(exprs, field, Comparison::Equal, value))
        }
        _ => None,
    });
    each.collect()
}

fn compare(exprs: &mut Exprs, a: ExprId, op: Comparison, b: ExprId) -> ExprId {
    exprs.add(Expr::Compare(op, a, b, None), Ty::Bool)
}

/// What the hard checks and the rules seem to promise, each with its action.
fn promises(program: &mut Program) -> Vec<(Item, EventId, ExprId)> {
    let mut all = Vec::new();
    for check in program.checks.iter().filter(|it| !matches!(it.severity, Severity::Soft { .. })) {
        let formula = match check.formula {
            Formula::Expr(formula) if !program.exprs.facts(formula).has_future => Some(formula),
            _ => check.implied,
        };
        all.extend(
            formula.zip(check.gates.first()).map(|(it, &action)| (check.item.clone(), action, it)),
        );
    }
    let first = program.schema.ids().find(|&id| program.schema[id].is_action);
    for rule in &program.rules {
        for (condition, effect) in &rule.effects {
            let exprs = &mut program.exprs;
            let (action, promise) = match *effect {
                Effect::Halt if let Some(action) = first => {
                    (action, exprs.add(Expr::Const(Constant::Bool(false)), Ty::Bool))
                }
                Effect::Limit { action, ref path, high: value, .. }
                | Effect::SetField(action, ref path, value)
                    if let [PathStep::Member(at)] = path[..]
                        && matches!(
                            program.schema[action].fields[at as usize].shape,
                            wai_schema::Shape::Scalar(_)
                        )
                        && exprs.ty(value) == Ty::Float =>
                {
                    let field = exprs.add(Expr::Field(action, path.clone()), Ty::Float);
                    (action, compare(exprs, field, Comparison::LessEqual, value))
                }
                _ => continue,
            };
            all.push((
                rule.item.clone(),
                action,
                exprs.add(Expr::Implies(*condition, promise), Ty::Bool),
            ));
        }
    }
    all
}

/// Claims that are near to what the rules say: some true, and some just not.
fn add_claims(program: &mut Program, rng: &mut Rng) {
    for (item, action, promise) in promises(program) {
        for variant in 0..4 {
            let mut formula = if variant < 2 { promise } else { altered(program, promise, rng) };
            let excuse = fallback_values(program, action);
            if variant > 0 && !excuse.is_empty() {
                let excuse = program.exprs.add(Expr::And(excuse.into()), Ty::Bool);
                formula = program.exprs.add(Expr::Or([formula, excuse].into()), Ty::Bool);
            }
            let (facts, name) =
                (program.exprs.facts(formula).clone(), format!("claim{}", program.claims.len()));
            let mut item = Item { name, watches: Vec::new(), ..item.clone() };
            let actions = facts.reads.iter().copied().filter(|&it| program.schema[it].is_action);
            let gates = actions.chain([action]).collect();
            item.steps.events.extend(&gates);
            item.steps.is_explicit &= rng.bool();
            if !item.steps.is_explicit {
                item.steps.events.extend(&facts.reads);
            }
            // As in a file, a claim that reads no `var` of the slices has slices of its own.
            if let Some(id) = item
                .slicing
                .filter(|_| facts.vars.iter().all(|&var| program[var].slicing.is_none()))
            {
                item.slicing = Some(wai::program::SlicingId(program.slicings.len() as u32));
                program.slicings.push(program[id].clone());
            }
            let (severity, class, formula) = (Severity::Claim, Class::Nl, Formula::Expr(formula));
            program.claims.push(Check {
                item,
                severity,
                class,
                gates,
                is_precondition: true,
                formula,
                implied: None,
            });
        }
    }
}

fn run(monitor: &Monitor, trace: &[Input]) -> Vec<Happened> {
    let (program, mut gate, mut happened) =
        (monitor.program(), monitor.start().unwrap(), Vec::new());
    let mut keep = |verdict: &Verdict<'_>| happened.push(Report::new(program, verdict).what);
    for (time, event) in trace {
        let mut batch = wai::Batch::new();
        match event {
            Some((id, fields))
                if program.schema[*id].is_action || !program.schema[*id].is_emitted =>
            {
                batch.push_values(&program.schema, *id, *time, fields).unwrap()
            }
            _ => batch.push_clock(*time),
        }
        gate.feed(&batch, &mut keep).unwrap();
    }
    gate.finish(&mut keep).unwrap();
    happened
}

/// The trace with only the events that have the key of its first proposal, or none.
fn of_one_key(program: &Program, trace: &[Input]) -> Option<Vec<(Input, bool)>> {
    let names: Vec<_> = program.slicings[0].keys.iter().map(|key| &key.0).collect();
    let key = |(_, event): &Input| -> Option<Vec<Value>> {
        let (id, fields) = event.as_ref()?;
        let mut slicings = (0..program.slicings.len() as u32).map(wai::program::SlicingId);
        slicings.any(|slicing| program.key_mask(slicing, *id) != 0).then_some(())?;
        let value = |name: &&String| {
            fields.iter().find(|it| it.0 == **name).map_or(Value::Unknown, |it| it.1.clone())
        };
        Some(names.iter().map(value).collect())
    };
    let is_proposal =
        |input: &&Input| input.1.as_ref().is_some_and(|it| program.schema[it.0].is_action);
    let chosen = trace
        .iter()
        .filter(is_proposal)
        .find_map(key)
        .filter(|it| !it.contains(&Value::Unknown))?;
    Some(
        trace
            .iter()
            .map(|input| (input.clone(), key(input).is_none_or(|it| it == chosen)))
            .collect(),
    )
}

/// Where the real gate can tell whether a check holds of a proposal, the one with one key agrees.
fn agrees_for_one_key(real: &Monitor, single: &Monitor, trace: &[Input]) -> Option<bool> {
    let marked = of_one_key(real.program(), trace)?;
    let own: Vec<_> = marked
        .iter()
        .map(|(input, is_own)| (input.0, input.1.clone().filter(|_| *is_own)))
        .collect();
    let verdicts = |monitor, trace| {
        let each = run(monitor, trace).into_iter().filter_map(|what| match what {
            Happened::Action { decision, is_emitted: false, .. } => {
                Some(Vec::from_iter(decision.failed()))
            }
            _ => None,
        });
        Vec::from_iter(each)
    };
    let is_proposal = |it: &&(Input, bool)| {
        it.0.1.as_ref().is_some_and(|it| real.program().schema[it.0].is_action)
    };
    let all = verdicts(real, trace).into_iter().zip(marked.iter().filter(is_proposal));
    let pairs = all.filter(|it| it.1.1).map(|it| it.0).zip(verdicts(single, &own));
    let mut known = pairs.take_while(|it| it.0.iter().all(|it| it.1 == Status::Violated));
    Some(known.all(|(real, single)| real == single))
}

fn arguments_hold(features_of: impl Fn(u64) -> Vec<Feature>) {
    let (mut counts, mut proved) = (Counts::default(), 0);
    for seed in seeds().take(seeds().count().div_ceil(4)) {
        let features = features_of(seed);
        let mut generator = Generator::new(seed, &features);
        let original = compile(&generator.program().source());
        let mut program = original.as_ref().clone();
        add_claims(&mut program, &mut Rng::with_seed(seed));
        let argued = wai_verify::argued(&program).unwrap();
        proved += argued.claims.len();
        counts.add("claims", program.claims.len());
        counts.add("claims argued", argued.claims.len());
        let judged = monitor(argued.program.into());
        for _ in 0..20 {
            let case = Case { trace: generator.trace(), program: generator.program().clone() };
            let trace = inputs(&case.program, &original, &case.trace);
            let context = || format!("WAI_SEED={seed}\n{case}");
            for what in run(&judged, &trace) {
                match what {
                    Happened::Check { check, status: Status::Violated | Status::Unknown } => {
                        counts.add(
                            "claims broken",
                            usize::from(judged.program()[check].severity == Severity::Claim),
                        );
                        assert!(
                            !argued.claims.contains(&check),
                            "{}\n{:?}",
                            context(),
                            judged.program()[check]
                        );
                    }
                    Happened::Action { decision, .. } => {
                        for [premise, check] in &argued.harmless {
                            let is_broken =
                                decision.failed().any(|it| it == (*check, Status::Violated));
                            assert!(
                                !is_broken || decision.failed().any(|it| it.0 == *premise),
                                "{}",
                                context()
                            );
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    counts.print("arguments");
    assert!(seeds() != (0..20) || proved > 0);
}

#[test]
fn on_standing_actions() {
    arguments_hold(|_| {
        vec![
            Floats, Ints, Arrays, Vars, Stale, Ages, TimeBounds, Held, Actions, Rewrites,
            Fallbacks, Halts, Plausible,
        ]
    });
}

#[test]
fn on_slices() {
    arguments_hold(|_| {
        vec![Floats, Ints, Vars, Stale, TimeBounds, Slices, Actions, Fallbacks, Plausible]
    });
}

#[test]
fn on_the_whole_language() {
    arguments_hold(Feature::mix);
}

#[test]
fn on_windows() {
    arguments_hold(|_| vec![Floats, Ints, Stale, Queries, Actions, Fallbacks, Plausible]);
}

#[test]
fn independent_keys_fare_as_a_single_one_does() {
    let (features, mut compared) =
        ([Floats, Vars, Stale, TimeBounds, Slices, Actions, Fallbacks, Plausible], 0);
    for seed in seeds() {
        let mut generator = Generator::new(seed, &features);
        let mut program = compile(&generator.program().source()).as_ref().clone();
        // Hardly any other item leaves the keys independent.
        program.checks.retain(|check| check.item.slicing.is_some());
        program.rules.retain(|rule| rule.item.slicing.is_some());
        let single = wai_verify::argued(&program).unwrap().one_key;
        let Some(single) = single.filter(|it| it.checks.iter().any(|it| !it.gates.is_empty()))
        else {
            continue;
        };
        let [real, single] = [program, single].map(|it| monitor(it.into()));
        for _ in 0..20 {
            let case = Case { trace: generator.trace(), program: generator.program().clone() };
            let agrees = agrees_for_one_key(
                &real,
                &single,
                &inputs(&case.program, real.program(), &case.trace),
            );
            compared += usize::from(agrees.is_some());
            assert_ne!(agrees, Some(false), "WAI_SEED={seed}\n{case}");
        }
    }
    assert!(seeds() != (0..20) || compared > 0);
}
