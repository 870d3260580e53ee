//! Formulas of linear arithmetic on exact numbers, each stored once.

use num_rational::BigRational;
use num_traits::{One, Signed, Zero};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) type Number = BigRational;

/// A formula, or a number that a [`Sum`] cannot take apart. Operands come before what uses them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Id(u32);

impl Id {
    pub const TRUE: Id = Id(0);
    pub const FALSE: Id = Id(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Bool,
    Int,
    Real,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    Var(Sort),
    Not(Id),
    And(Vec<Id>),
    /// That the sum is zero or less.
    AtMostZero(Sum),
    Choice(Id, Sum, Sum),
    Floor(Sum),
    Product(Sum, Sum),
}

/// Multiples of numbers, sorted and none of them zero, plus a constant.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Sum {
    pub parts: Vec<(Id, Number)>,
    pub constant: Number,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Value {
    Truth(Id),
    Number(Sum),
}

/// What to put in place of variables.
pub(super) type Binding = FxHashMap<Id, Value>;

pub(super) fn number(int: i64) -> Number {
    Number::from_integer(int.into())
}

impl From<Id> for Sum {
    fn from(id: Id) -> Sum {
        Sum { parts: vec![(id, Number::one())], constant: Number::zero() }
    }
}

impl From<Number> for Sum {
    fn from(constant: Number) -> Sum {
        Sum { parts: Vec::new(), constant }
    }
}

impl From<i64> for Sum {
    fn from(int: i64) -> Sum {
        number(int).into()
    }
}

impl Sum {
    pub fn as_constant(&self) -> Option<&Number> {
        self.parts.is_empty().then_some(&self.constant)
    }

    pub fn factor_of(&self, id: Id) -> Option<&Number> {
        self.parts.iter().find(|part| part.0 == id).map(|part| &part.1)
    }

    pub fn times(&self, factor: &Number) -> Sum {
        match factor {
            _ if factor.is_zero() => Sum::default(),
            _ if factor.is_one() => self.clone(),
            _ => Sum {
                parts: self.parts.iter().map(|(id, own)| (*id, own * factor)).collect(),
                constant: &self.constant * factor,
            },
        }
    }

    pub fn negated(&self) -> Sum {
        let parts = self.parts.iter().map(|(id, factor)| (*id, -factor));
        Sum { parts: parts.collect(), constant: -&self.constant }
    }

    pub fn plus(&self, other: &Sum) -> Sum {
        let mut parts = self.parts.clone();
        for (id, factor) in &other.parts {
            match parts.binary_search_by_key(id, |part| part.0) {
                Ok(at) => parts[at].1 += factor,
                Err(at) => parts.insert(at, (*id, factor.clone())),
            }
        }
        parts.retain(|part| !part.1.is_zero());
        Sum { parts, constant: &self.constant + &other.constant }
    }

    pub fn minus(&self, other: &Sum) -> Sum {
        self.plus(&other.negated())
    }
}

impl Value {
    pub fn truth(&self) -> Id {
        if let Value::Truth(id) = self { *id } else { unreachable!("formulas are well typed") }
    }

    pub fn number(&self) -> &Sum {
        if let Value::Number(sum) = self { sum } else { unreachable!("formulas are well typed") }
    }
}

pub(super) struct Logic {
    nodes: Vec<(Node, Sort)>,
    shared: FxHashMap<Node, Id>,
    /// The comparisons of each sum, which differ only in their constant.
    bounds: FxHashMap<Vec<(Id, Number)>, Vec<Id>>,
}

impl std::ops::Index<Id> for Logic {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.0 as usize].0
    }
}

impl Logic {
    pub fn new() -> Logic {
        let mut logic =
            Logic { nodes: Vec::new(), shared: FxHashMap::default(), bounds: FxHashMap::default() };
        logic.share(Node::And(Vec::new()), Sort::Bool);
        logic.share(Node::Not(Id::TRUE), Sort::Bool);
        logic
    }

    pub fn sort(&self, id: Id) -> Sort {
        self.nodes[id.0 as usize].1
    }

    pub fn is_whole(&self, sum: &Sum) -> bool {
        sum.constant.is_integer()
            && sum
                .parts
                .iter()
                .all(|(id, factor)| self.sort(*id) == Sort::Int && factor.is_integer())
    }

    pub fn var(&mut self, sort: Sort) -> Id {
        self.nodes.push((Node::Var(sort), sort));
        Id(self.nodes.len() as u32 - 1)
    }

    pub fn is_var(&self, id: Id) -> bool {
        matches!(self[id], Node::Var(_))
    }

    pub fn value_of(&self, var: Id) -> Value {
        if self.sort(var) == Sort::Bool { Value::Truth(var) } else { Value::Number(var.into()) }
    }

    fn share(&mut self, node: Node, sort: Sort) -> Id {
        *self.shared.entry(node).or_insert_with_key(|node| {
            let id = Id(self.nodes.len() as u32);
            self.nodes.push((node.clone(), sort));
            if let Node::AtMostZero(sum) = node {
                self.bounds.entry(sum.parts.clone()).or_default().push(id);
            }
            id
        })
    }

    /// The sum that a literal compares with zero, and whether it says that the sum is greater.
    pub fn comparison(&self, literal: Id) -> Option<(&Sum, bool)> {
        match &self[literal] {
            Node::AtMostZero(sum) => Some((sum, false)),
            Node::Not(inner) if let Node::AtMostZero(sum) = &self[*inner] => Some((sum, true)),
            _ => None,
        }
    }

    /// The comparisons met so far that follow from this one, the weakest last.
    pub fn weaker_than(&mut self, literal: Id) -> Vec<Id> {
        let as_upper_bound = |(sum, is_greater): (&Sum, bool)| {
            (if is_greater { sum.negated() } else { sum.clone() }, is_greater)
        };
        let Some((own, is_strict)) = self.comparison(literal).map(as_upper_bound) else {
            return Vec::new();
        };
        let known = |sum: &Sum| self.bounds.get(&sum.parts).cloned().unwrap_or_default();
        let (mut all, opposites) = (known(&own), known(&own.negated()));
        all.extend(opposites.into_iter().map(|it| self.not(it)));
        let strength =
            |it: Id| self.comparison(it).map(as_upper_bound).map(|it| (it.0.constant, it.1));
        all.retain(|&it| strength(it) < Some((own.constant.clone(), is_strict)));
        all.sort_by_cached_key(|&it| std::cmp::Reverse(strength(it)));
        all
    }

    pub fn not(&mut self, a: Id) -> Id {
        if let Node::Not(inner) = self[a] { inner } else { self.share(Node::Not(a), Sort::Bool) }
    }

    pub fn all(&mut self, parts: impl IntoIterator<Item = Id>) -> Id {
        let mut parts: Vec<_> = parts.into_iter().filter(|&part| part != Id::TRUE).collect();
        parts.sort_unstable();
        parts.dedup();
        let denies_another = |&part: &Id| matches!(self[part], Node::Not(it) if it == Id::TRUE || parts.binary_search(&it).is_ok());
        match parts[..] {
            _ if parts.iter().any(denies_another) => Id::FALSE,
            [only] => only,
            _ => self.share(Node::And(parts), Sort::Bool),
        }
    }

    pub fn any(&mut self, parts: impl IntoIterator<Item = Id>) -> Id {
        let denials: Vec<_> = parts.into_iter().map(|part| self.not(part)).collect();
        let none = self.all(denials);
        self.not(none)
    }

    pub fn and_not(&mut self, a: Id, b: Id) -> Id {
        let not_b = self.not(b);
        self.all([a, not_b])
    }

    pub fn implies(&mut self, a: Id, b: Id) -> Id {
        let not_a = self.not(a);
        self.any([not_a, b])
    }

    pub fn either(&mut self, condition: Id, a: Id, b: Id) -> Id {
        if a == b {
            return a;
        }
        let arms = [self.all([condition, a]), self.and_not(b, condition)];
        self.any(arms)
    }

    pub fn at_most(&mut self, a: &Sum, b: &Sum) -> Id {
        self.at_most_zero(&a.minus(b))
    }

    pub fn less(&mut self, a: &Sum, b: &Sum) -> Id {
        let opposite = self.at_most(b, a);
        self.not(opposite)
    }

    pub fn same(&mut self, a: &Value, b: &Value) -> Id {
        let halves = match (a, b) {
            (&Value::Truth(a), &Value::Truth(b)) => [self.implies(a, b), self.implies(b, a)],
            _ => [(a, b), (b, a)].map(|(a, b)| self.at_most(a.number(), b.number())),
        };
        self.all(halves)
    }

    /// Comparisons that say the same, or of integers the opposite, share a node.
    pub fn at_most_zero(&mut self, sum: &Sum) -> Id {
        let Some((_, first)) = sum.parts.first() else {
            return if sum.constant.is_positive() { Id::FALSE } else { Id::TRUE };
        };
        let mut sum = sum.times(&first.abs().recip());
        if sum.parts.iter().all(|part| self.sort(part.0) == Sort::Int) {
            for at in 0..sum.parts.len() {
                sum = sum.times(&sum.parts[at].1.denom().clone().into());
            }
            sum.constant = sum.constant.ceil();
            if sum.parts[0].1.is_negative() {
                let opposite = self.share(Node::AtMostZero(Sum::from(1).minus(&sum)), Sort::Bool);
                return self.not(opposite);
            }
        }
        self.share(Node::AtMostZero(sum), Sort::Bool)
    }

    pub fn choice(&mut self, condition: Id, a: &Sum, b: &Sum) -> Sum {
        match self[condition] {
            _ if a == b || condition == Id::TRUE => a.clone(),
            Node::Not(inner) => self.choice(inner, b, a),
            _ => self.opaque(Node::Choice(condition, a.clone(), b.clone()), [a, b]),
        }
    }

    pub fn pick(&mut self, condition: Id, a: &Value, b: &Value) -> Value {
        match (a, b) {
            (&Value::Truth(a), &Value::Truth(b)) => Value::Truth(self.either(condition, a, b)),
            _ => Value::Number(self.choice(condition, a.number(), b.number())),
        }
    }

    pub fn floor(&mut self, sum: &Sum) -> Sum {
        let is_whole =
            |(id, factor): &(Id, Number)| self.sort(*id) == Sort::Int && factor.is_integer();
        let (whole, rest): (Vec<_>, Vec<_>) = sum.parts.iter().cloned().partition(is_whole);
        let whole = Sum { parts: whole, constant: sum.constant.floor() };
        if rest.is_empty() {
            return whole;
        }
        let rest = Sum { parts: rest, constant: &sum.constant - &whole.constant };
        whole.plus(&self.share(Node::Floor(rest), Sort::Int).into())
    }

    pub fn product(&mut self, a: &Sum, b: &Sum) -> Sum {
        match (a.as_constant(), b.as_constant()) {
            (Some(factor), _) => b.times(factor),
            (_, Some(factor)) => a.times(factor),
            _ => self.opaque(Node::Product(a.clone(), b.clone()), [a, b]),
        }
    }

    fn opaque(&mut self, node: Node, operands: [&Sum; 2]) -> Sum {
        let is_whole = operands.iter().all(|sum| self.is_whole(sum));
        self.share(node, if is_whole { Sort::Int } else { Sort::Real }).into()
    }

    /// The roots and all that they are made of.
    pub fn cone(&self, roots: impl IntoIterator<Item = Id>) -> FxHashSet<Id> {
        let (mut pending, mut found) = (Vec::from_iter(roots), FxHashSet::default());
        while let Some(id) = pending.pop() {
            let (formulas, sums): (&[Id], &[&Sum]) = match &self[id] {
                _ if !found.insert(id) => continue,
                Node::Var(_) => continue,
                Node::Not(a) => (std::slice::from_ref(a), &[]),
                Node::And(parts) => (parts, &[]),
                Node::AtMostZero(sum) | Node::Floor(sum) => (&[], &[sum]),
                Node::Choice(condition, a, b) => (std::slice::from_ref(condition), &[a, b]),
                Node::Product(a, b) => (&[], &[a, b]),
            };
            pending.extend(formulas);
            pending.extend(sums.iter().flat_map(|sum| &sum.parts).map(|part| part.0));
        }
        found
    }
}

impl Value {
    pub fn roots(&self) -> Vec<Id> {
        match self {
            Value::Truth(id) => vec![*id],
            Value::Number(sum) => sum.parts.iter().map(|part| part.0).collect(),
        }
    }
}

/// Puts values for variables, all at once, and remembers what it has worked out.
#[derive(Clone, Default)]
pub(super) struct Substitution(Binding);

impl From<Binding> for Substitution {
    fn from(binding: Binding) -> Substitution {
        Substitution(binding)
    }
}

impl Substitution {
    pub fn truth(&mut self, logic: &mut Logic, id: Id) -> Id {
        self.node(logic, id).truth()
    }

    pub fn sum(&mut self, logic: &mut Logic, sum: &Sum) -> Sum {
        sum.parts.iter().fold(sum.constant.clone().into(), |total: Sum, (id, factor)| {
            total.plus(&self.node(logic, *id).number().times(factor))
        })
    }

    pub fn value(&mut self, logic: &mut Logic, value: &Value) -> Value {
        match value {
            Value::Truth(id) => self.node(logic, *id),
            Value::Number(sum) => Value::Number(self.sum(logic, sum)),
        }
    }

    pub fn node(&mut self, logic: &mut Logic, id: Id) -> Value {
        if let Some(known) = self.0.get(&id) {
            return known.clone();
        }
        let value = match logic[id].clone() {
            Node::Var(_) => logic.value_of(id),
            Node::Not(a) => {
                let a = self.truth(logic, a);
                Value::Truth(logic.not(a))
            }
            Node::And(parts) => {
                let mut done = Vec::with_capacity(parts.len());
                for part in parts {
                    done.push(self.truth(logic, part));
                    if done.last() == Some(&Id::FALSE) {
                        break;
                    }
                }
                Value::Truth(logic.all(done))
            }
            Node::AtMostZero(sum) => {
                let new = self.sum(logic, &sum);
                Value::Truth(if new == sum { id } else { logic.at_most_zero(&new) })
            }
            Node::Choice(condition, a, b) => {
                let condition = self.truth(logic, condition);
                let [a, b] = [a, b].map(|sum| self.sum(logic, &sum));
                Value::Number(logic.choice(condition, &a, &b))
            }
            Node::Floor(sum) => {
                let sum = self.sum(logic, &sum);
                Value::Number(logic.floor(&sum))
            }
            Node::Product(a, b) => {
                let [a, b] = [a, b].map(|sum| self.sum(logic, &sum));
                Value::Number(logic.product(&a, &b))
            }
        };
        self.0.insert(id, value.clone());
        value
    }
}
