//! What a message of each event can bring about, which decides how its topic is listened to.

use std::collections::{HashMap, HashSet};
use std::ops::BitOrAssign;

use wai::program::{Comparison, Constant, Data, Effect, Expr, ExprId, Facts, Rule, Severity, Ty};
use wai::{EventId, Program, VarId};

/// A set of consequences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Effects(u8);

impl Effects {
    /// It is an action, or its numbers end up in one that a rule emits.
    pub const CARRIES_COMMAND: Effects = Effects(1);
    /// Its occurrence is a condition for emitting an action.
    pub const TRIGGERS_COMMAND: Effects = Effects(1 << 1);
    /// A rule that emits an action is judged when it comes.
    pub const PROMPTS_COMMAND: Effects = Effects(1 << 2);
    /// It may halt the gate, or set a `var` so that less is allowed.
    pub const STOPS: Effects = Effects(1 << 3);
    pub const RESUMES: Effects = Effects(1 << 4);
    /// It may set a `var` so that more is allowed.
    pub const LOOSENS: Effects = Effects(1 << 5);
    /// It may set a `var` in any way.
    pub const IS_REMEMBERED: Effects = Effects(1 << 6);
    /// Something reads it other than to resume or to loosen.
    pub const INFORMS: Effects = Effects(1 << 7);

    pub fn has(self, some: Effects) -> bool {
        self.0 & some.0 != 0
    }

    fn with(self, more: Effects) -> Effects {
        Effects(self.0 | more.0)
    }

    fn without(self, some: Effects) -> Effects {
        Effects(self.0 & !some.0)
    }

    /// Whether all that it can do is to take a stop away.
    pub fn is_reset(self) -> bool {
        self.has(Effects::RESUMES.with(Effects::LOOSENS)) && !self.has(Effects::INFORMS)
    }
}

impl BitOrAssign for Effects {
    fn bitor_assign(&mut self, more: Effects) {
        *self = self.with(more);
    }
}

/// One for each event.
pub(super) fn of_events(program: &Program) -> Vec<Effects> {
    let mut analysis = Analysis {
        program,
        effects: vec![Effects::default(); program.schema.events.len()],
        carriers: HashSet::new(),
        carried_vars: HashSet::new(),
        var_tests: HashMap::new(),
        tested: HashSet::new(),
    };
    analysis.read_checks();
    // Emitted events, rows and `var`s pass on what they bring about, in chains of any length.
    loop {
        let before = (analysis.effects.clone(), analysis.carriers.len(), analysis.tested.len());
        program.rules.iter().for_each(|rule| analysis.read_conditions(rule));
        program.rules.iter().for_each(|rule| analysis.read_effects(rule));
        for query in &program.queries {
            let mut effects = Effects::INFORMS;
            query.rows.iter().for_each(|row| effects |= analysis.effects[row.0.0 as usize]);
            analysis.add(&query.events(), effects);
        }
        if before == (analysis.effects.clone(), analysis.carriers.len(), analysis.tested.len()) {
            return analysis.effects;
        }
    }
}

struct Analysis<'p> {
    program: &'p Program,
    effects: Vec<Effects>,
    /// The expressions whose values end up in an emitted action.
    carriers: HashSet<ExprId>,
    carried_vars: HashSet<VarId>,
    /// The values that each `var` is tested for, and whether having that value allows more.
    /// `None` is a use that may go either way.
    var_tests: HashMap<VarId, HashSet<Option<(Constant, bool)>>>,
    tested: HashSet<(ExprId, bool)>,
}

impl Analysis<'_> {
    fn add(&mut self, events: &[EventId], effects: Effects) {
        events.iter().for_each(|event| self.effects[event.0 as usize] |= effects);
    }

    fn read_checks(&mut self) {
        let program = self.program;
        for id in program.schema.ids().filter(|&id| program.schema[id].is_action) {
            self.add(&[id], Effects::CARRIES_COMMAND.with(Effects::TRIGGERS_COMMAND));
        }
        for check in &program.checks {
            for &root in check.formula.roots() {
                self.add(&program.exprs.facts(root).names, Effects::INFORMS);
                if matches!(check.severity, Severity::Hard | Severity::Assumption) {
                    self.test(root, true);
                }
            }
        }
    }

    /// What the effect brings about, apart from what a `var` does.
    fn outcome(&self, effect: &Effect) -> Effects {
        match effect {
            Effect::Halt => Effects::STOPS.with(Effects::INFORMS),
            Effect::Resume => Effects::RESUMES,
            // To emit the fallback is an explicit stop.
            Effect::Emit(id, data) if self.is_fallback(*id, data) => {
                Effects::STOPS.with(Effects::INFORMS)
            }
            Effect::Emit(id, _) if self.program.schema[*id].to.is_some() => {
                self.effects[id.0 as usize].with(Effects::INFORMS)
            }
            Effect::Emit(id, _) => self.effects[id.0 as usize],
            Effect::SetVar(..) => Effects::IS_REMEMBERED,
            Effect::SetField(..) | Effect::Scale(..) | Effect::Limit { .. } => Effects::INFORMS,
        }
    }

    fn is_fallback(&self, action: EventId, data: &Data) -> bool {
        self.program.behaviour(action).fallback.as_ref() == Some(data)
    }

    fn read_conditions(&mut self, rule: &Rule) {
        for (condition, effect) in &rule.effects {
            let outcome = self.outcome(effect);
            if outcome.has(Effects::STOPS) || effect.rewritten().is_some() {
                self.test(*condition, false);
            }
            if outcome.has(Effects::RESUMES.with(Effects::TRIGGERS_COMMAND)) {
                self.test(*condition, true);
            }
        }
    }

    fn read_effects(&mut self, rule: &Rule) {
        let (exprs, steps) = (&self.program.exprs, &rule.item.steps);
        let listed = if steps.is_explicit { &steps.events[..] } else { &[] };
        for (condition, effect) in &rule.effects {
            let (mut outcome, mut facts) = (self.outcome(effect), Facts::default());
            effect.for_each_expr(|value| facts.absorb(exprs.facts(value)));
            facts.absorb(exprs.facts(*condition));
            let is_carried = match *effect {
                Effect::SetVar(var, value) => {
                    outcome |= self.outcome_of_setting(var, value);
                    self.carried_vars.contains(&var)
                }
                _ => outcome.has(Effects::CARRIES_COMMAND),
            };
            if is_carried {
                effect.for_each_expr(|value| self.carry(value));
            }
            if outcome.has(Effects::TRIGGERS_COMMAND) {
                self.add(&[&facts.occurs[..], listed].concat(), Effects::TRIGGERS_COMMAND);
                self.add(&steps.events, Effects::PROMPTS_COMMAND);
                outcome |= Effects::INFORMS;
            }
            let shared = outcome.without(Effects::CARRIES_COMMAND.with(Effects::TRIGGERS_COMMAND));
            self.add(&[&facts.names[..], listed].concat(), shared);
        }
    }

    fn outcome_of_setting(&self, var: VarId, value: ExprId) -> Effects {
        let (Expr::Const(value), Some(tests)) =
            (&self.program.exprs[value], self.var_tests.get(&var))
        else {
            return Effects::INFORMS;
        };
        let mut outcome = Effects::default();
        for test in tests {
            outcome |= match test {
                Some((wanted, allows)) if (wanted == value) == *allows => Effects::LOOSENS,
                Some(_) => Effects::STOPS.with(Effects::INFORMS),
                None => Effects::INFORMS,
            };
        }
        outcome
    }

    /// Notes how the `var`s bear on a condition, whose truth `allows` more or else less.
    fn test(&mut self, root: ExprId, allows: bool) {
        let (exprs, mut pending) = (&self.program.exprs, vec![(root, allows)]);
        while let Some((id, allows)) = pending.pop() {
            if exprs.facts(id).vars.is_empty() || !self.tested.insert((id, allows)) {
                continue;
            }
            let mut note = |var, test| _ = self.var_tests.entry(var).or_default().insert(test);
            match exprs[id] {
                Expr::Var(var) => note(var, Some((Constant::Bool(true), allows))),
                Expr::Not(operand) => pending.push((operand, !allows)),
                Expr::Implies(condition, then) => {
                    pending.extend([(condition, !allows), (then, allows)])
                }
                Expr::And(_) | Expr::Or(_) | Expr::OrElse(..) => {
                    exprs[id].for_each_operand(|operand| pending.push((operand, allows)))
                }
                Expr::Compare(how @ (Comparison::Equal | Comparison::NotEqual), left, right, _)
                    if let (Expr::Var(var), Expr::Const(value)) = (&exprs[left], &exprs[right]) =>
                {
                    note(*var, Some((*value, allows == (how == Comparison::Equal))))
                }
                _ => exprs.facts(id).vars.iter().for_each(|&var| note(var, None)),
            }
        }
    }

    /// Follows a value back to its fields. What only chooses among values is not carried.
    fn carry(&mut self, root: ExprId) {
        let (exprs, mut pending) = (&self.program.exprs, vec![root]);
        while let Some(id) = pending.pop() {
            if exprs.ty(id) != Ty::Bool && self.carriers.insert(id) {
                match exprs[id] {
                    Expr::Field(event, _) => self.add(&[event], Effects::CARRIES_COMMAND),
                    Expr::Var(var) => _ = self.carried_vars.insert(var),
                    ref other => other.for_each_operand(|operand| pending.push(operand)),
                }
            }
        }
    }
}
