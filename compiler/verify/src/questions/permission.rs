//! `satisfiable` and `fallback_safe`.

use wai_ir::Probe;
use wai_program::{CheckId, Severity};
use wai_schema::EventId;

use super::proposal::Proposal;
use crate::answer::{Answer, Question, Standing, listed};
use crate::argue::checks_met_by_fallback;
use crate::path::is_path;
use crate::prover::{Depth, Prover, Reached};
use crate::solve::{self, Effort, Pool};
use crate::system::Step;
use crate::term::{Term, Terms};

impl Prover<'_> {
    pub(super) fn satisfiable(&mut self, action: EventId) -> Option<Answer> {
        let program = self.program();
        let name = &program.schema[action].name;
        let permitted = |kept: Option<&[CheckId]>, terms: &mut Terms, step: &Step<'_>| {
            let Some(proposal) = Proposal::at(terms, program, step, action) else {
                return Term::FALSE;
            };
            let checks =
                proposal.hard.iter().filter(|it| kept.is_none_or(|kept| kept.contains(&it.check)));
            terms.all(checks.map(|it| it.holds).chain(proposal.valid).chain([proposal.context]))
        };
        let reached = self.reach(
            &mut |terms: &mut Terms, step: &Step<'_>| permitted(None, terms, step),
            Depth::Full,
        );
        let (steps, terms) = (self.steps.clone(), &mut self.system.world.terms);
        let proposal = steps.iter().find_map(|step| Proposal::at(terms, program, step, action))?;
        let mut checks: Vec<_> = proposal.hard.iter().map(|it| it.check).collect();
        match reached {
            Reached::By(_) => return None,
            Reached::Undecided(reason) => {
                let message = format!("no permissible `{name}` was found: {reason}");
                return Some(Answer::new(
                    Question::Satisfiable,
                    Standing::Undecided,
                    message,
                    &self.items(&checks),
                ));
            }
            Reached::Never => {}
        }
        let fixed = [&proposal.valid[..], &[proposal.context]].concat();
        if let Some(core) = self.core(&fixed, proposal.hard.iter().map(|it| it.holds).collect()) {
            checks = core.into_iter().map(|at| checks[at]).collect();
        } else {
            for check in checks.clone() {
                let rest: Vec<_> = checks.iter().copied().filter(|&it| it != check).collect();
                let mut goal =
                    |terms: &mut Terms, step: &Step<'_>| permitted(Some(&rest), terms, step);
                if matches!(self.reach(&mut goal, Depth::Warning), Reached::Never) {
                    checks = rest;
                }
            }
        }
        let items = self.items(&checks);
        let message = match items[..] {
            [] => format!("`{name}` is never judged on known values that meet the assumptions"),
            _ => format!("in no situation does any `{name}` satisfy {}", listed(&items)),
        };
        let mut any = |terms: &mut Terms, step: &Step<'_>| permitted(Some(&[]), terms, step);
        Some(match self.reach(&mut any, Depth::Glance) {
            Reached::By(replay) if is_path(program, &replay.trace, Some(action)) => {
                self.refutation(Question::Satisfiable, message, &items, *replay, Some(action))
            }
            _ => Answer::new(Question::Satisfiable, Standing::Refuted, message, &items),
        })
    }

    /// The positions of parts that cannot be true together, of which none can be spared.
    pub(super) fn core(&mut self, fixed: &[Term], parts: Vec<Term>) -> Option<Vec<usize>> {
        self.allot(4);
        let terms = &mut self.system.world.terms;
        let mut pool = Pool::new(terms, parts);
        match self.solver.lazily(terms, fixed, &mut pool, |_| true, Effort::Proof) {
            solve::Answer::No(core) => Some(self.solver.minimal(terms, fixed, &pool, core)),
            _ => None,
        }
    }

    /// The checks of one severity that have a truth between steps, in any state.
    pub(super) fn truths_at_rest(&mut self, severity: Severity) -> (Vec<CheckId>, Vec<Term>) {
        let (program, seen) = (self.program(), self.system.at_rest(&self.anywhere));
        let truths = seen[0].probes().filter_map(|(probe, each)| match *probe {
            Probe::AtRest(id) if program[id].severity == severity => Some((id, each.value(0))),
            _ => None,
        });
        truths.unzip()
    }

    /// With no action, what must be satisfiable is the hard checks themselves.
    pub(super) fn reporting_checks_agree(&mut self) -> Vec<Answer> {
        let (checks, truths) = self.truths_at_rest(Severity::Hard);
        let assumed = self.truths_at_rest(Severity::Assumption).1;
        let (status, checks, message) = if let Some(core) = self.core(&assumed, truths.clone()) {
            let checks: Vec<_> = core.into_iter().map(|at| checks[at]).collect();
            (Standing::Refuted, checks, "no situation satisfies")
        } else {
            let all = [truths, assumed].concat();
            match self.solver.solve(&mut self.system.world.terms, &all, Effort::Witness) {
                solve::Answer::Yes(_) => return Vec::new(),
                _ => (Standing::Undecided, checks, "no situation was found that satisfies"),
            }
        };
        let items = self.items(&checks);
        let subject = if items.is_empty() { "the assumptions".to_owned() } else { listed(&items) };
        vec![Answer::new(Question::Satisfiable, status, format!("{message} {subject}"), &items)]
    }

    pub(super) fn unsafe_fallbacks(&mut self, action: EventId) -> Vec<Answer> {
        let (program, steps) = (self.program(), self.steps.clone());
        let name = &program.schema[action].name;
        let last_known = program.behaviour(action).last_known;
        let probed = |terms: &mut Terms, step: &Step<'_>| {
            step.seen[0].single(terms, |probe| match probe {
                Probe::Fallback(it, checks) if *it == action => Some(checks.clone()),
                _ => None,
            })
        };
        let Some((checks, anywhere)) =
            steps.iter().find_map(|step| probed(&mut self.system.world.terms, step))
        else {
            return Vec::new();
        };
        let (mut answers, mut cache) = (Vec::new(), rustc_hash::FxHashMap::default());
        let mut open: Vec<_> = (2..)
            .zip(&checks)
            .filter(|it| anywhere.value(it.0) != Term::TRUE)
            .map(|it| *it.1)
            .collect();
        self.allot(8);
        let met = checks_met_by_fallback(program, action, &open, self.solver.deadline);
        open.retain(|check| !met.contains(check));
        // The fallback's validity comes before the checks.
        for (index, check) in (1..).zip([None].into_iter().chain(checks.into_iter().map(Some))) {
            // What was last known is valid, and no command goes out before there is one.
            let is_given = last_known.is_some() && (check.is_none() || check == last_known);
            let is_met = check.is_some_and(|check| !open.contains(&check));
            if is_given || is_met || anywhere.value(index) == Term::TRUE {
                continue;
            }
            let mut goal = |terms: &mut Terms, step: &Step<'_>| {
                // Replays all have the same id.
                cache.remove(&0);
                let found = cache.entry(step.id).or_insert_with(|| {
                    let Proposal { context, valid, .. } =
                        Proposal::at(terms, program, step, action)?;
                    Some((probed(terms, step)?.1, terms.all(valid.into_iter().chain([context]))))
                });
                let Some((seen, context)) = found else { return Term::FALSE };
                let fails = terms.not(seen.value(index));
                terms.all([
                    fails,
                    seen.value(0),
                    *context,
                    if check.is_some() { seen.value(1) } else { Term::TRUE },
                ])
            };
            let items = self.items(check.as_slice());
            let fault = match items[..] {
                [] => "is infinite, unknown or outside its domain".to_owned(),
                _ => format!("breaks {}", listed(&items)),
            };
            answers.push(match self.reach_for_any_key(&mut goal, Depth::Full) {
                Reached::Never => continue,
                Reached::By(replay) => {
                    let message = format!("the fallback of `{name}` {fault}");
                    self.refutation(Question::FallbackSafe, message, &items, *replay, Some(action))
                }
                Reached::Undecided(reason) => {
                    let message =
                        format!("whether the fallback of `{name}` ever {fault}: {reason}");
                    Answer::new(Question::FallbackSafe, Standing::Undecided, message, &items)
                }
            });
        }
        answers
    }
}
