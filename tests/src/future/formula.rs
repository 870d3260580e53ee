//! Random temporal formulas, and their meaning on a prefix of a trace.

use fastrand::Rng;

use crate::model::Bound;

pub const FIELDS: [&str; 3] = ["p", "q", "r"];

#[derive(Clone, Debug)]
pub enum Formula {
    True,
    Field(usize),
    Not(Box<Formula>),
    And(Box<[Formula; 2]>),
    Or(Box<[Formula; 2]>),
    Implies(Box<[Formula; 2]>),
    Prev(Box<Formula>),
    Since(Bound, Box<[Formula; 2]>),
    Next(Box<Formula>),
    Until(Bound, Box<[Formula; 2]>),
}

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub time: i64,
    /// Its index among all that were fed.
    pub index: u64,
    pub key: i64,
    pub fields: [Option<bool>; 3],
}

/// What has come so far.
#[derive(Clone, Copy)]
pub struct Prefix<'a> {
    pub steps: &'a [Step],
    /// The earliest time at which another step can come.
    pub next_time: i64,
    /// Whether what is unknown at the last step counts against the formula in either reading.
    pub fears_last: bool,
}

/// Which bounds a random formula has.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub steps: bool,
    pub time: bool,
    pub endless: bool,
}

impl Formula {
    /// With just so many future operators.
    pub fn random(rng: &mut Rng, bounds: Bounds, futures: u32) -> Formula {
        let one = |rng: &mut Rng, futures| Box::new(Formula::random(rng, bounds, futures));
        let two = |rng: &mut Rng, futures| {
            let left = rng.u32(0..=futures);
            Box::new([left, futures - left].map(|share| Formula::random(rng, bounds, share)))
        };
        let from = if rng.bool() { 0 } else { rng.i64(1..=4) };
        let is_time = !bounds.steps || bounds.time && rng.bool();
        let bound = match bounds.endless && rng.u8(..3) > 0 {
            true => Bound { is_time, from: if rng.u8(..3) == 0 { from } else { 0 }, to: None },
            false => Bound { is_time, from, to: Some(from + rng.i64(0..=5)) },
        };
        let sometime = |operand: Formula| Formula::Until(bound, Box::new([Formula::True, operand]));
        match (futures, rng.u8(..12)) {
            (0, 0) => Formula::Prev(one(rng, 0)),
            (0, 1) => Formula::Since(bound, two(rng, 0)),
            (_, 2) => Formula::Not(one(rng, futures)),
            (_, 3) => Formula::And(two(rng, futures)),
            (_, 4) => Formula::Or(two(rng, futures)),
            (0, _) => Formula::Field(rng.usize(..FIELDS.len())),
            (_, 0 | 1) => Formula::Implies(two(rng, futures)),
            (_, 5) => Formula::Next(one(rng, futures - 1)),
            (_, 6 | 7) => sometime(*one(rng, futures - 1)),
            (_, 8 | 9) => Formula::Not(Box::new(sometime(Formula::Not(one(rng, futures - 1))))),
            _ => Formula::Until(bound, two(rng, futures - 1)),
        }
    }

    fn has(&self, wanted: fn(&Formula) -> bool) -> bool {
        use Formula::*;
        wanted(self)
            || match self {
                True | Field(_) => false,
                Not(a) | Prev(a) | Next(a) => a.has(wanted),
                And(all) | Or(all) | Implies(all) | Since(_, all) | Until(_, all) => {
                    all.iter().any(|it| it.has(wanted))
                }
            }
    }

    pub fn is_endless(&self) -> bool {
        self.has(|it| matches!(it, Formula::Until(Bound { to: None, .. }, _)))
    }

    /// Its truth at step `at`, or `None` while that is open. With `hopes` an unknown field counts
    /// for it, and otherwise against it.
    pub fn truth(
        &self,
        prefix: Prefix<'_>,
        at: usize,
        hopes: bool,
        is_negated: bool,
    ) -> Option<bool> {
        let steps = prefix.steps;
        if prefix.fears_last && !self.has(|it| matches!(it, Formula::Next(_) | Formula::Until(..)))
        {
            let hopes = if at + 1 == steps.len() { is_negated } else { hopes };
            return self.truth(Prefix { fears_last: false, ..prefix }, at, hopes, is_negated);
        }
        let of = |operand: &Formula, at| operand.truth(prefix, at, hopes, is_negated);
        let not = |operand: &Formula| operand.truth(prefix, at, !hopes, !is_negated).map(|it| !it);
        let is_within = |bound: &Bound, early: usize, late: usize| {
            let far = if bound.is_time {
                steps[late].time - steps[early].time
            } else {
                (late - early) as i64
            };
            bound.from <= far && bound.to.is_none_or(|to| far <= to)
        };
        match self {
            Formula::True => Some(true),
            Formula::Field(field) => Some(steps[at].fields[*field].unwrap_or(hopes)),
            Formula::Not(a) => not(a),
            Formula::And(both) => all(both.iter().map(|it| of(it, at))),
            Formula::Or(both) => any(both.iter().map(|it| of(it, at))),
            Formula::Implies(both) => any([not(&both[0]), of(&both[1], at)]),
            Formula::Prev(a) => at.checked_sub(1).map_or(Some(false), |before| of(a, before)),
            Formula::Since(bound, both) => {
                any((0..=at).filter(|&j| is_within(bound, j, at)).map(|j| {
                    all([of(&both[1], j)].into_iter().chain((j + 1..=at).map(|k| of(&both[0], k))))
                }))
            }
            Formula::Next(a) => (at + 1 < steps.len()).then(|| of(a, at + 1)).flatten(),
            Formula::Until(bound, both) => {
                let (mut so_far, mut is_met) = (Some(true), Some(false));
                for j in at..steps.len() {
                    if is_within(bound, at, j) {
                        is_met = any([is_met, all([so_far, of(&both[1], j)])]);
                    }
                    let next = if bound.is_time {
                        steps.get(j + 1).map_or(prefix.next_time, |it| it.time) - steps[at].time
                    } else {
                        (j + 1 - at) as i64
                    };
                    if is_met == Some(true) || bound.to.is_some_and(|to| next > to) {
                        return is_met;
                    }
                    so_far = all([so_far, of(&both[0], j)]);
                    if so_far == Some(false) {
                        return is_met;
                    }
                }
                None
            }
        }
    }
}

fn all(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    any(truths.into_iter().map(|truth| truth.map(|it| !it))).map(|it| !it)
}

fn any(truths: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(false);
    for truth in truths {
        match truth {
            Some(true) => return truth,
            Some(false) => {}
            None => result = None,
        }
    }
    result
}

impl std::fmt::Display for Formula {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let show = |bound: &Bound| {
            let end = |end| format!("{end}{}", if bound.is_time { " ns" } else { "" });
            format!("[{}:{}]", end(bound.from), bound.to.map(end).unwrap_or_default())
        };
        match self {
            Formula::True => write!(f, "true"),
            // Unknown at zero, in an action that is valid all the same.
            Formula::Field(field) => write!(f, "(1 / e.{} > 0)", FIELDS[*field]),
            Formula::Not(a) => write!(f, "(not {a})"),
            Formula::And(it) => write!(f, "({} and {})", it[0], it[1]),
            Formula::Or(it) => write!(f, "({} or {})", it[0], it[1]),
            Formula::Implies(it) => write!(f, "({} -> {})", it[0], it[1]),
            Formula::Prev(a) => write!(f, "(prev {a})"),
            Formula::Since(bound, it) => write!(f, "({} since{} {})", it[0], show(bound), it[1]),
            Formula::Next(a) => write!(f, "(next {a})"),
            Formula::Until(bound, it) => write!(f, "({} until{} {})", it[0], show(bound), it[1]),
        }
    }
}
