//! One value for each variable, and what can be learnt from it about all the values like it.

use num_traits::{One, Signed, Zero};
use rustc_hash::{FxHashMap, FxHashSet};

use super::logic::{Binding, Id, Logic, Node, Number, Sort, Substitution, Sum, Value, number};

/// A bool is 0 or 1, and a variable that is left out is 0.
#[derive(Clone, Default)]
pub(super) struct Point {
    given: FxHashMap<Id, Number>,
    numbers: FxHashMap<Id, Number>,
    truths: FxHashMap<Id, bool>,
}

impl FromIterator<(Id, Number)> for Point {
    fn from_iter<I: IntoIterator<Item = (Id, Number)>>(values: I) -> Point {
        Point { given: values.into_iter().collect(), ..Point::default() }
    }
}

impl Point {
    pub fn get(&self, var: Id) -> Number {
        self.given.get(&var).cloned().unwrap_or_default()
    }

    pub fn with(&self, changes: impl IntoIterator<Item = (Id, Number)>) -> Point {
        self.given.clone().into_iter().chain(changes).collect()
    }

    /// A variable's value as a constant.
    pub fn constant(&self, logic: &Logic, var: Id) -> Value {
        match logic.sort(var) {
            Sort::Bool => Value::Truth(if self.get(var).is_zero() { Id::FALSE } else { Id::TRUE }),
            _ => Value::Number(self.get(var).into()),
        }
    }

    pub fn holds(&mut self, logic: &Logic, id: Id) -> bool {
        if let Some(&known) = self.truths.get(&id) {
            return known;
        }
        let holds = match &logic[id] {
            Node::Not(a) => !self.holds(logic, *a),
            Node::And(parts) => parts.iter().all(|&part| self.holds(logic, part)),
            Node::AtMostZero(sum) => !self.sum(logic, sum).is_positive(),
            _ => !self.get(id).is_zero(),
        };
        *self.truths.entry(id).or_insert(holds)
    }

    pub fn sum(&mut self, logic: &Logic, sum: &Sum) -> Number {
        let parts = sum.parts.iter().map(|(id, factor)| self.number(logic, *id) * factor);
        parts.fold(sum.constant.clone(), |total, part| total + part)
    }

    pub fn value(&mut self, logic: &Logic, value: &Value) -> Number {
        match value {
            Value::Truth(id) => number(self.holds(logic, *id).into()),
            Value::Number(sum) => self.sum(logic, sum),
        }
    }

    fn number(&mut self, logic: &Logic, id: Id) -> Number {
        if let Some(known) = self.numbers.get(&id) {
            return known.clone();
        }
        let value = match &logic[id] {
            Node::Choice(condition, a, b) => {
                let arm = if self.holds(logic, *condition) { a } else { b };
                self.sum(logic, arm)
            }
            Node::Floor(sum) => self.sum(logic, sum).floor(),
            Node::Product(a, b) => self.sum(logic, a) * self.sum(logic, b),
            _ => return self.get(id),
        };
        self.numbers.entry(id).or_insert(value).clone()
    }

    /// Plain conditions that hold here, and that give the formula its truth wherever they hold.
    pub fn reasons(&mut self, logic: &mut Logic, formula: Id) -> Vec<Id> {
        let (literals, explained, resolved) = Default::default();
        let mut reasons = Reasons { point: self, logic, literals, explained, resolved };
        reasons.explain(formula);
        let mut literals = reasons.literals;
        literals.sort_unstable();
        literals.dedup();
        literals.retain(|&literal| literal != Id::TRUE);
        literals
    }

    /// A value for each of `vars`, in terms of the other variables, with which the formula still
    /// holds here. Each lies on or between the bounds that the formula sets it, so that the same
    /// choice serves many other points.
    pub fn choose(&mut self, logic: &mut Logic, formula: Id, vars: &[Id]) -> Binding {
        let (mut literals, mut chosen) = (self.reasons(logic, formula), Binding::default());
        for &var in vars {
            let about: Vec<_> =
                literals.iter().copied().filter(|&it| logic.cone([it]).contains(&var)).collect();
            let value = match logic.sort(var) {
                _ if about.is_empty() => Point::default().constant(logic, var),
                Sort::Bool => self.constant(logic, var),
                _ => Value::Number(self.place(logic, var, &about)),
            };
            let mut put = Substitution::from(Binding::from_iter([(var, value.clone())]));
            for literal in literals.iter_mut().filter(|it| about.contains(it)) {
                *literal = put.truth(logic, *literal);
            }
            chosen.values_mut().for_each(|earlier| *earlier = put.value(logic, earlier));
            chosen.insert(var, value);
        }
        chosen
    }

    fn place(&mut self, logic: &mut Logic, var: Id, literals: &[Id]) -> Sum {
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        let mut is_linear = true;
        for &literal in literals {
            match Bound::of(logic, literal, var) {
                Some(bound) if bound.is_upper => upper.push(bound),
                Some(bound) => lower.push(bound),
                None => is_linear = false,
            }
        }
        let low = lower.into_iter().max_by_key(|it| (self.sum(logic, &it.edge), it.is_strict));
        let high = upper.into_iter().min_by_key(|it| (self.sum(logic, &it.edge), !it.is_strict));
        let ends: Vec<_> = low.into_iter().chain(high).collect();
        let mut options: Vec<_> = ends.iter().filter_map(|it| it.nearest(logic, var)).collect();
        // An end that moves with the state is the one that stays useful as the game goes on.
        options.sort_by_key(|sum| {
            (sum.parts.iter().any(|it| matches!(logic[it.0], Node::Floor(_))), sum.parts.is_empty())
        });
        match &ends[..] {
            _ if logic.sort(var) == Sort::Int => {}
            [low, high] => options.push(low.edge.plus(&high.edge).times(&number(2).recip())),
            [only] => options.push(only.edge.plus(&if only.is_upper { -1 } else { 1 }.into())),
            _ => {}
        }
        if !is_linear {
            options.insert(0, 0.into());
        }
        let fitting = options.into_iter().find(|option| {
            let value = self.sum(logic, option);
            let mut moved = self.with([(var, value)]);
            literals.iter().all(|&literal| moved.holds(logic, literal))
        });
        fitting.unwrap_or_else(|| self.get(var).into())
    }
}

/// A comparison, solved for one variable.
struct Bound {
    edge: Sum,
    is_upper: bool,
    is_strict: bool,
}

impl Bound {
    fn of(logic: &Logic, literal: Id, var: Id) -> Option<Bound> {
        let (sum, is_strict) = logic.comparison(literal)?;
        let factor = sum.factor_of(var)?;
        let edge = Sum::from(var).minus(&sum.times(&factor.recip()));
        let is_upper = factor.is_positive() != is_strict;
        let is_free = !logic.cone(edge.parts.iter().map(|part| part.0)).contains(&var);
        is_free.then_some(Bound { edge, is_upper, is_strict })
    }

    /// The value within the bound that is nearest to it, if there is one.
    fn nearest(&self, logic: &mut Logic, var: Id) -> Option<Sum> {
        if logic.sort(var) == Sort::Real {
            return (!self.is_strict).then(|| self.edge.clone());
        }
        let rounded = match self.is_upper != self.is_strict {
            true => logic.floor(&self.edge),
            false => logic.floor(&self.edge.negated()).negated(),
        };
        let inwards = if self.is_upper { -Number::one() } else { Number::one() };
        Some(if self.is_strict { rounded.plus(&inwards.into()) } else { rounded })
    }
}

struct Reasons<'a> {
    point: &'a mut Point,
    logic: &'a mut Logic,
    literals: Vec<Id>,
    explained: FxHashSet<Id>,
    resolved: FxHashMap<Id, Sum>,
}

impl Reasons<'_> {
    fn explain(&mut self, id: Id) {
        if !self.explained.insert(id) {
            return;
        }
        let holds = self.point.holds(self.logic, id);
        let atom = match self.logic[id].clone() {
            Node::Not(a) => return self.explain(a),
            Node::And(parts) if holds => return parts.into_iter().for_each(|it| self.explain(it)),
            Node::And(mut parts) => {
                parts.retain(|&part| !self.point.holds(self.logic, part));
                let known = parts.iter().find(|part| self.explained.contains(part));
                return self.explain(*known.unwrap_or(&parts[0]));
            }
            Node::AtMostZero(sum) => {
                let sum = self.resolve(&sum);
                self.logic.at_most_zero(&sum)
            }
            _ => id,
        };
        self.literals.push(if holds { atom } else { self.logic.not(atom) });
    }

    /// The sum with each choice made as it is here.
    fn resolve(&mut self, sum: &Sum) -> Sum {
        sum.parts.iter().fold(sum.constant.clone().into(), |total: Sum, (id, factor)| {
            total.plus(&self.resolve_part(*id).times(factor))
        })
    }

    fn resolve_part(&mut self, id: Id) -> Sum {
        if let Some(known) = self.resolved.get(&id) {
            return known.clone();
        }
        let sum = match self.logic[id].clone() {
            Node::Choice(condition, a, b) => {
                self.explain(condition);
                let arm = if self.point.holds(self.logic, condition) { a } else { b };
                self.resolve(&arm)
            }
            Node::Floor(sum) => {
                let sum = self.resolve(&sum);
                self.logic.floor(&sum)
            }
            Node::Product(a, b) => {
                let [a, b] = [a, b].map(|sum| self.resolve(&sum));
                self.logic.product(&a, &b)
            }
            _ => id.into(),
        };
        self.resolved.entry(id).or_insert(sum).clone()
    }
}
