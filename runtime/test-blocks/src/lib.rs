//! Running `test` blocks.

use wai_gate::{ActionClass, BuildError, FeedError, Gate, Monitor, Outcome, Status, Verdict};
use wai_program::{CheckId, Expectation, Location, Program, Severity, Test, TestLine};
use wai_replay::{Decision, Happened, Report};
use wai_schema::{EventId, Kind, Shape, Slot, Value};

/// Why a test failed.
#[derive(Debug, PartialEq)]
pub enum TestFailure {
    /// These expectations of one line are not true of what happened since the line before.
    Unmet { expectations: Vec<Location>, happened: Vec<Report> },
    /// The gate refused the line at `location`, which ends the test.
    Refused { location: Location, error: FeedError },
}

impl TestFailure {
    /// The source that was expected, and what happened instead, a line each.
    pub fn explain(&self, program: &Program) -> (&[Location], Vec<String>) {
        /// A long silence with an `every` rule in it can give millions of verdicts.
        const MAX_HAPPENED: usize = 20;
        match self {
            TestFailure::Refused { location, error } => {
                (std::slice::from_ref(location), vec![error.to_string()])
            }
            TestFailure::Unmet { expectations, happened } => {
                let line = |report: &Report| {
                    format!(
                        "{} s: {}",
                        wai_schema::Seconds(report.time),
                        wai_output::show::report(program, report)
                    )
                };
                let rest = happened.len().saturating_sub(MAX_HAPPENED);
                let rest = (rest > 0).then(|| format!("and {rest} more"));
                (expectations, happened.iter().take(MAX_HAPPENED).map(line).chain(rest).collect())
            }
        }
    }
}

/// Runs a test on a fresh gate. It passes if there are no failures. `monitor` needs
/// [`wai_gate::Detail::Causes`].
pub fn run_test(monitor: &Monitor, test: &Test) -> Result<Vec<TestFailure>, BuildError> {
    let (program, mut gate) = (monitor.program(), monitor.start()?);
    let (mut failures, mut was_halted) = (Vec::new(), false);
    for (index, line) in test.lines.iter().enumerate() {
        let happened = match play(&mut gate, line, index + 1 == test.lines.len()) {
            Ok(happened) => happened,
            Err(error) => {
                failures.push(TestFailure::Refused { location: line.location.clone(), error });
                break;
            }
        };
        was_halted = happened.iter().fold(was_halted, |halted, report| match report.what {
            Happened::Halt(_) => true,
            Happened::Resume(_) => false,
            _ => halted,
        });
        let observed = Observed { program, happened: &happened, is_halted: was_halted };
        let unmet =
            line.expectations.iter().filter(|(_, expectation)| !observed.meets(expectation));
        let expectations: Vec<_> = unmet.map(|(location, _)| location.clone()).collect();
        if !expectations.is_empty() {
            failures.push(TestFailure::Unmet { expectations, happened });
        }
    }
    Ok(failures)
}

fn play(gate: &mut Gate, line: &TestLine, is_last: bool) -> Result<Vec<Report>, FeedError> {
    let (program, mut happened) = (gate.program().clone(), Vec::new());
    let mut keep = |verdict: &Verdict<'_>| happened.push(Report::new(&program, verdict));
    match &line.event {
        Some((event, fields)) => gate.feed_values(*event, line.time, fields, &mut keep)?,
        None => gate.advance(line.time, &mut keep)?,
    }
    if is_last {
        gate.finish(&mut keep)?;
    }
    // A test is about a few checks, and need not exercise the rest.
    happened.retain(|report| {
        !matches!(report.what, Happened::Check { status: Status::NeverChecked, .. })
    });
    Ok(happened)
}

/// What one line's expectations are about.
struct Observed<'a> {
    program: &'a Program,
    happened: &'a [Report],
    is_halted: bool,
}

impl Observed<'_> {
    fn meets(&self, expectation: &Expectation) -> bool {
        let mut all = self.happened.iter().map(|report| &report.what);
        match expectation {
            Expectation::Passed => self.has_outcome(Outcome::Passed, &[]),
            Expectation::Modified => {
                self.has_outcome(Outcome::Modified, &[])
                    || (!self.has_proposal() && self.has_revocation(Outcome::Modified, &[]))
            }
            Expectation::Blocked(by) => self.has_outcome(Outcome::Blocked, by),
            Expectation::Revoked(by) => self.has_revocation(Outcome::Blocked, by),
            Expectation::Efficient => self.has_class(ActionClass::Efficient, &[]),
            Expectation::Inefficient(by) => self.has_class(ActionClass::Inefficient, by),
            Expectation::Unpermissible(by) => self.has_class(ActionClass::Unpermissible, by),
            Expectation::Released(action, expected) => (self.decisions())
                .filter(|decision| decision.action == *action)
                .filter_map(|decision| decision.released.as_ref())
                .last()
                .is_some_and(|released| self.has_fields(*action, released, expected)),
            Expectation::Violated(check) => self.has_status(*check, Status::Violated),
            Expectation::Unknown(check) => self.has_status(*check, Status::Unknown),
            Expectation::VarUnknown(parts) => {
                all.any(|what| matches!(what, Happened::VarUnknown(var) if parts.contains(var)))
            }
            Expectation::Pending(check) => self.has_status(*check, Status::Pending),
            Expectation::Emit(wanted, expected) => all.any(|what| match what {
                Happened::Emit { event, fields, is_certain: true, .. }
                | Happened::Action {
                    decision: Decision { action: event, .. },
                    proposed: fields,
                    is_emitted: true,
                    ..
                } => event == wanted && self.has_fields(*event, fields, expected),
                Happened::Row { query, fields } => {
                    self.program[*query].event() == *wanted
                        && self.has_fields(*wanted, fields, expected)
                }
                _ => false,
            }),
            Expectation::Halted => {
                self.is_halted
                    || all.any(|what| matches!(what, Happened::Halt(_)))
                    || self.proposals().any(|(decision, _)| decision.is_halted)
            }
            Expectation::Nothing => all.all(|what| {
                matches!(
                    what,
                    Happened::Resume(_) | Happened::Check { status: Status::Pending, .. }
                )
            }),
        }
    }

    fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.happened.iter().filter_map(Report::decision)
    }

    fn has_proposal(&self) -> bool {
        (self.happened.iter())
            .any(|report| matches!(report.what, Happened::Action { is_emitted: false, .. }))
    }

    /// The line's own action if it has one, and otherwise those that rules emitted.
    fn proposals(&self) -> impl Iterator<Item = (&Decision, ActionClass)> {
        let wants_emitted = !self.has_proposal();
        self.happened.iter().filter_map(move |report| match &report.what {
            Happened::Action { decision, class, is_emitted, .. }
                if *is_emitted == wants_emitted =>
            {
                Some((decision, *class))
            }
            _ => None,
        })
    }

    fn has_outcome(&self, outcome: Outcome, by: &[CheckId]) -> bool {
        self.proposals()
            .any(|(decision, _)| decision.outcome == outcome && self.is_stopped_by(decision, by))
    }

    fn has_revocation(&self, outcome: Outcome, by: &[CheckId]) -> bool {
        self.happened.iter().any(|report| match &report.what {
            Happened::Revoke { decision, .. } => {
                decision.outcome == outcome && self.is_stopped_by(decision, by)
            }
            _ => false,
        })
    }

    fn has_class(&self, wanted: ActionClass, by: &[CheckId]) -> bool {
        self.proposals().any(|(decision, class)| {
            class == wanted
                && by.iter().all(|&check| {
                    fails(decision, check)
                        && self.is_soft(check) == (class == ActionClass::Inefficient)
                })
        })
    }

    fn is_stopped_by(&self, decision: &Decision, by: &[CheckId]) -> bool {
        by.iter().all(|&check| {
            !self.is_soft(check)
                && (fails(decision, check) || decision.failed_after_rewriting.contains(&check))
        })
    }

    fn is_soft(&self, check: CheckId) -> bool {
        matches!(self.program[check].severity, Severity::Soft { .. })
    }

    fn has_status(&self, check: CheckId, status: Status) -> bool {
        self.happened.iter().any(|report| report.what == Happened::Check { check, status })
            || self.decisions().flat_map(Decision::failed).any(|failed| failed == (check, status))
    }

    fn has_fields(
        &self,
        event: EventId,
        actual: &[(String, Value)],
        expected: &[(String, Value)],
    ) -> bool {
        fields_match(&self.program.schema[event].fields, actual, expected)
    }
}

fn fails(decision: &Decision, check: CheckId) -> bool {
    decision.failed().any(|(failed, _)| failed == check)
}

fn fields_match(slots: &[Slot], actual: &[(String, Value)], expected: &[(String, Value)]) -> bool {
    expected.iter().all(|(name, expected)| {
        let slot = slots.iter().find(|slot| slot.name == *name);
        let actual = actual.iter().find(|(other, _)| other == name);
        slot.zip(actual).is_some_and(|(slot, (_, actual))| values_match(slot, actual, expected))
    })
}

/// Floats may differ by a few roundings, so that `0.3 m/s` matches `0.1 m/s * 3`.
fn values_match(slot: &Slot, actual: &Value, expected: &Value) -> bool {
    const ROUNDINGS: f64 = 4.0;
    match (&slot.shape, actual, expected) {
        (Shape::Record(slots), Value::Record(actual), Value::Record(expected)) => {
            fields_match(slots, actual, expected)
        }
        (Shape::Array(array), Value::List(actual), Value::List(expected)) => {
            actual.len() == expected.len()
                && actual.iter().zip(expected).all(|(a, e)| values_match(&array.element, a, e))
        }
        (Shape::Scalar(scalar), _, _) => match (&scalar.kind, actual, expected) {
            (Kind::Enum(variants), Value::Text(name), &Value::Int(index)) => {
                variants.get(index as usize) == Some(name)
            }
            (_, Value::Float(_), &Value::Int(whole)) => {
                values_match(slot, actual, &Value::Float(whole as f64))
            }
            (kind, &Value::Float(a), &Value::Float(e)) => {
                let epsilon = if *kind == Kind::F32 { f32::EPSILON.into() } else { f64::EPSILON };
                a == e || (e.is_finite() && (a - e).abs() <= ROUNDINGS * epsilon * e.abs())
            }
            _ => actual == expected,
        },
        _ => actual == expected,
    }
}
