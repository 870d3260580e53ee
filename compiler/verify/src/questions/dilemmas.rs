//! `dilemma_free`: in every context, some action is permitted, also once it is rewritten.
//!
//! The solver looks for a context in which all the actions chosen so far fail. If another action
//! passes there, it is added as a formula of the context, so that it covers similar ones too.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use wai_ir::{Probe, Ty};
use wai_program::{CheckId, Item, Program, RuleId};
use wai_schema::EventId;

use super::choice::{Choice, dependents, generalise, whatever_the_premises};
use super::proposal::{Form, Proposal};
use crate::answer::{Answer, Question, Standing, listed};
use crate::argue::has_last_resort;
use crate::model::Model;
use crate::prover::{Depth, Examined, Goal, Prover, Reached};
use crate::solve::{self, Effort, Pool, Solver};
use crate::stand_in::without_obligations;
use crate::system::Step;
use crate::term::{Assignment, Role, Term, Terms};

const MAX_CHOICES: usize = 200;

struct Dilemma<'p> {
    program: &'p Program,
    action: EventId,
    form: Form,
    /// Checks that share fields, and no field with any other.
    checks: BTreeSet<CheckId>,
    attempts: FxHashMap<usize, Attempt>,
    /// The checks that clashed in the last real case.
    core: Vec<CheckId>,
}

/// The search at one step.
struct Attempt {
    /// The checks, then the validity of their fields.
    demands: Vec<Term>,
    fields: Vec<Term>,
    choices: Vec<Choice>,
    sought: Term,
}

impl<'m> Prover<'m> {
    pub(super) fn dilemmas(&mut self, action: EventId) -> Vec<Answer> {
        let answers = self.dilemmas_in(action, Form::Proposed);
        if answers.is_empty() { self.dilemmas_in(action, Form::Rewritten) } else { answers }
    }

    fn dilemmas_in(&mut self, action: EventId, form: Form) -> Vec<Answer> {
        let (program, mut answers) = (self.program(), Vec::new());
        let declared = &program.schema[action];
        // Such an action can only be let through or held back, which is no dilemma.
        if declared.fields.is_empty() && program.behaviour(action).fallback.is_none() {
            return answers;
        }
        let (name, mut pending) = (&declared.name, self.groups((action, form), None));
        self.allot(8);
        let is_rewritten = form == Form::Rewritten;
        if pending.is_empty()
            || has_last_resort(program, action, is_rewritten, self.solver.deadline)
        {
            return answers;
        }
        // What slices make of a field cannot be followed, so their checks may all share one.
        if !program.slicings.is_empty() {
            pending = vec![pending.into_iter().flatten().collect()];
        }
        self.drop_harmless((action, form), &mut pending);
        let owes = !super::realizable::owed(program).is_empty();
        let is_open = form == Form::Proposed && !pending.is_empty();
        let mut cornered = is_open
            .then(|| {
                owes.then(|| self.cornered(action)).flatten().or_else(|| self.at_extremes(action))
            })
            .flatten();
        // The group with a fault that is known comes first.
        pending.sort_by_key(|group| {
            cornered.as_ref().is_some_and(|it| it.1.iter().all(|id| group.contains(id)))
        });
        while let Some(checks) = pending.pop() {
            let mut goal = Dilemma::new(program, (action, form), checks);
            let is_refuted = answers.iter().any(|it| it.status == Standing::Refuted);
            let known =
                cornered.take_if(|(_, clash)| clash.iter().all(|it| goal.checks.contains(it)));
            let reached = match known {
                Some((replay, clash)) => {
                    goal.core = clash;
                    Reached::By(Box::new(replay))
                }
                None => {
                    // No invariant that is guessed says which obligations are open.
                    let mut roots = goal.checks.iter().flat_map(|&id| program[id].formula.roots());
                    let looks_ahead = roots.any(|&root| program.exprs.facts(root).has_future);
                    self.reach_for_any_key(
                        &mut goal,
                        if is_refuted || looks_ahead { Depth::Brief } else { Depth::Full },
                    )
                }
            };
            // A dilemma that only many actions lead to may still be within reach of the game.
            let reached = match reached {
                Reached::Undecided(_)
                    if is_open
                        && !owes
                        && !is_refuted
                        && let Some((replay, clash)) = self.cornered(action) =>
                {
                    goal.core = clash;
                    Reached::By(Box::new(replay))
                }
                reached => reached,
            };
            match reached {
                Reached::Never => {}
                // The question is settled, and a further fault would only have been a help.
                Reached::Undecided(_) if is_refuted => {}
                Reached::By(replay) => {
                    let mut items = self.items(&goal.core);
                    let mut message = format!("no `{name}` satisfies {} here", listed(&items));
                    if form == Form::Rewritten {
                        let rules = self.rewriters(action, &replay.step);
                        message += &format!(" once it is rewritten by {}", listed(&rules));
                        items.extend(rules);
                    }
                    answers.push(self.refutation(
                        Question::DilemmaFree,
                        message,
                        &items,
                        *replay,
                        Some(action),
                    ));
                    goal.checks.retain(|check| !goal.core.contains(check));
                    if !goal.core.is_empty() {
                        pending.extend(self.groups((action, form), Some(&goal.checks)));
                    }
                }
                Reached::Undecided(reason) => {
                    let items = self.items(&Vec::from_iter(goal.checks));
                    let when = if form == Form::Rewritten { " once it is rewritten" } else { "" };
                    let message =
                        format!("whether some `{name}` is always permitted{when}: {reason}");
                    answers.push(Answer::new(
                        Question::DilemmaFree,
                        Standing::Undecided,
                        message,
                        &items,
                    ));
                }
            }
        }
        answers
    }

    /// Drops the groups in which some action is always harmless, whatever obligations are open.
    fn drop_harmless(&mut self, judged: (EventId, Form), groups: &mut Vec<BTreeSet<CheckId>>) {
        let Some(Ok(model)) = without_obligations(self.program()).map(Model::plain) else { return };
        let models = [model];
        let mut prover = self.another(&models);
        let all = groups.iter().flatten().copied().collect();
        let mut own = prover.groups(judged, Some(&all));
        own.retain(|checks| {
            let mut goal = Dilemma::new(&models[0].program, judged, checks.clone());
            !matches!(prover.reach_directly(&mut goal, Depth::Stateless), Reached::Never)
        });
        *groups = own;
    }

    /// The rules that rewrite the action and fire in a replayed step, or else all that rewrite it.
    fn rewriters(&mut self, action: EventId, step: &Step<'_>) -> Vec<&'m Item> {
        let (rules, terms) = (&self.program().rules, &mut self.system.world.terms);
        let (firing, idle): (Vec<_>, Vec<_>) = ((0..).map(RuleId).zip(rules))
            .filter(|(_, rule)| rule.rewrites(action))
            .partition(|&(id, _)| step.seen[0].affirms(terms, &Probe::Fires(id)) == Term::TRUE);
        let cited = if firing.is_empty() { idle } else { firing };
        cited.into_iter().map(|(_, rule)| &rule.item).collect()
    }

    /// The hard checks, joined where they read the same field of the action. The first comes last.
    fn groups(
        &mut self,
        judged: (EventId, Form),
        among: Option<&BTreeSet<CheckId>>,
    ) -> Vec<BTreeSet<CheckId>> {
        let (program, terms) = (self.program(), &mut self.system.world.terms);
        let found = self
            .short_steps
            .iter()
            .find_map(|step| Some((step, Proposal::in_form(terms, program, step, judged)?)));
        let Some((step, proposal)) = found else { return Vec::new() };
        let own: BTreeSet<_> = step.inputs.0.values().copied().collect();
        let mut groups = BTreeMap::<CheckId, (BTreeSet<CheckId>, Vec<Term>)>::new();
        let mut owners = FxHashMap::<Term, CheckId>::default();
        for judged in
            proposal.hard.iter().filter(|it| among.is_none_or(|among| among.contains(&it.check)))
        {
            let mut fields = terms.support(&[judged.holds]);
            fields.retain(|var| own.contains(var));
            let joined: BTreeSet<_> =
                fields.iter().filter_map(|var| owners.get(var).copied()).collect();
            let first = joined.first().copied().unwrap_or(judged.check);
            let mut group = groups.remove(&first).unwrap_or_default();
            for (checks, more) in joined.iter().filter_map(|other| groups.remove(other)) {
                group.0.extend(checks);
                fields.extend(more);
            }
            group.0.insert(judged.check);
            group
                .1
                .extend(fields.into_iter().filter(|&var| owners.insert(var, first) != Some(first)));
            groups.insert(first, group);
        }
        groups.into_values().rev().map(|group| group.0).collect()
    }
}

impl Dilemma<'_> {
    fn new(
        program: &Program,
        (action, form): (EventId, Form),
        checks: BTreeSet<CheckId>,
    ) -> Dilemma<'_> {
        Dilemma { program, action, form, checks, attempts: FxHashMap::default(), core: Vec::new() }
    }
}

impl Attempt {
    fn choose(&mut self, terms: &mut Terms, step: &Step<'_>, choice: Choice) {
        let fields = &self.fields;
        // What was not followed may depend on the action, so each choice has its own.
        let demands =
            terms.substitute(&self.demands, |terms, var| match fields.binary_search(&var) {
                Ok(at) => Some(choice[at]),
                _ => (terms.role(var) == Some(Role::Havoc) && var >= step.horizon)
                    .then(|| terms.havoc(terms.range(var))),
            });
        let passes = terms.all(demands);
        self.sought = terms.and_not(self.sought, passes);
        self.choices.push(choice);
    }

    /// An action that meets the demands, in which only its fields are variables that matter.
    fn solve(
        &self,
        terms: &mut Terms,
        solver: &mut Solver,
        demands: Vec<Term>,
    ) -> (solve::Answer, Pool) {
        let mut pool = Pool::new(terms, demands);
        (solver.lazily(terms, &[], &mut pool, |_| true, Effort::Witness), pool)
    }
}

impl Goal for Dilemma<'_> {
    fn picks_values(&self) -> bool {
        true
    }

    fn sought(&mut self, terms: &mut Terms, step: &Step<'_>) -> Term {
        if let Some(attempt) = self.attempts.get(&step.id) {
            return attempt.sought;
        }
        let Some(proposal) = Proposal::in_form(terms, self.program, step, (self.action, self.form))
        else {
            return Term::FALSE;
        };
        let checks = proposal.hard.iter().filter(|it| self.checks.contains(&it.check));
        let mut demands: Vec<_> = checks.map(|it| it.holds).collect();
        // A replay shows that one well-formed action fails.
        let (passes, is_valid) = (terms.all(demands.clone()), terms.all(proposal.valid.clone()));
        if step.id == 0 {
            let fails = terms.and_not(is_valid, passes);
            return terms.and(proposal.context, fails);
        }
        let own: BTreeSet<_> = step.inputs.0.values().copied().collect();
        let read = terms.support(&demands);
        for valid in proposal.valid {
            if terms
                .support(&[valid])
                .iter()
                .any(|var| own.contains(var) && read.binary_search(var).is_ok())
            {
                demands.push(valid);
            }
        }
        let mut fields = terms.support(&demands);
        fields.retain(|var| own.contains(var));
        let plain = fields
            .iter()
            .map(|&var| terms.literal(terms.ty(var), terms.value(var, &Assignment::default())));
        let plain = plain.collect();
        // Whether an array's context is known can depend on the action's having that array.
        let sought = terms.substitute(&[proposal.context], |terms, var| {
            own.contains(&var)
                .then(|| terms.literal(terms.ty(var), terms.value(var, &Assignment::default())))
        })[0];
        // Rules that leave no proposal a known result are in conflict, whatever the checks say.
        let sought =
            if self.form == Form::Rewritten { terms.and(sought, is_valid) } else { sought };
        let mut attempt = Attempt { demands, fields, choices: Vec::new(), sought };
        attempt.choose(terms, step, plain);
        self.attempts.entry(step.id).insert_entry(attempt).get().sought
    }

    fn examine(
        &mut self,
        terms: &mut Terms,
        solver: &mut Solver,
        step: &Step<'_>,
        found: &Assignment,
    ) -> Examined {
        let Some(attempt) = self.attempts.get_mut(&step.id) else { return Examined::Unclear };
        let constants = |terms: &mut Terms, fields: &[Term], values: &Assignment| -> Choice {
            fields
                .iter()
                .map(|&var| terms.literal(terms.ty(var), terms.value(var, values)))
                .collect()
        };
        let is_free = |terms: &Terms, var| {
            attempt.fields.binary_search(&var).is_ok()
                || terms.role(var) == Some(Role::Havoc) && var >= step.horizon
        };
        let here = |terms: &mut Terms, var| {
            (!is_free(terms, var)).then(|| terms.literal(terms.ty(var), terms.value(var, found)))
        };
        let demands = terms.substitute(&attempt.demands, here);
        match attempt.solve(terms, solver, demands) {
            (solve::Answer::No(core), pool) => {
                let (checks, valid) = pool.parts.split_at(self.checks.len());
                let core = core.into_iter().filter(|&at| at < checks.len()).collect();
                let core = solver.minimal(terms, valid, &pool, core);
                let clashing: Vec<_> = core.iter().map(|&at| attempt.demands[at]).collect();
                // Longer arrays than were tried might pass.
                let read = terms.support(&clashing);
                if step
                    .inputs
                    .0
                    .iter()
                    .any(|(path, var)| path.ends_with('#') && read.binary_search(var).is_ok())
                {
                    return Examined::Unclear;
                }
                let all = Vec::from_iter(&self.checks);
                self.core = core.into_iter().map(|at| *all[at]).collect();
                Examined::Real { alike: same_premises(terms, &clashing, &attempt.fields, found) }
            }
            (solve::Answer::Yes(values), _) if attempt.choices.len() < MAX_CHOICES => {
                let mut choices = Vec::new();
                if attempt.choices.len() == 1 {
                    let strict = whatever_the_premises(terms, &attempt.demands, &attempt.fields);
                    if terms.support(&strict).iter().all(|var| attempt.fields.contains(var))
                        && let (solve::Answer::Yes(values), _) =
                            attempt.solve(terms, solver, strict)
                    {
                        choices.push(constants(terms, &attempt.fields, &values));
                    }
                }
                let mut all = found.clone();
                all.extend(values);
                let plain = constants(terms, &attempt.fields, &all);
                if choices.is_empty() {
                    choices.push(generalise(terms, &attempt.demands, &attempt.fields, all));
                }
                choices.push(plain);
                let Some(choice) = choices.into_iter().find(|it| !attempt.choices.contains(it))
                else {
                    return Examined::Unclear;
                };
                attempt.choose(terms, step, choice);
                Examined::Narrowed
            }
            _ => Examined::Unclear,
        }
    }
}

/// That the conditions on the context alone within the checks are as they are here.
fn same_premises(terms: &mut Terms, checks: &[Term], fields: &[Term], found: &Assignment) -> Term {
    let (cone, mut premises) = (terms.cone(checks), Vec::new());
    let dependent = dependents(terms, &cone, fields);
    dependent
        .iter()
        .for_each(|&term| terms[term].for_each_operand(|operand| premises.push(operand)));
    premises.retain(|it| !dependent.contains(it) && terms.ty(*it) == Ty::Bool);
    let values = terms.values(&premises, found);
    let literals: Vec<_> = premises
        .into_iter()
        .zip(values)
        .map(|(it, value)| if value != 0 { it } else { terms.not(it) })
        .collect();
    terms.all(literals)
}
