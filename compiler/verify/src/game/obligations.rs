//! What a property with future operators still demands, as a few variables.
//!
//! The gate keeps each open obligation in a queue, so that it can name the step that opened it. A
//! game only needs to know what is left of them: a flag for each remainder that a step can leave,
//! and the earliest deadline of each operator that counts time.

use std::collections::{BTreeMap, BTreeSet};

use wai_program::{Bound, Clock, Expr, ExprId, Exprs, Literal, Outlook};

use super::Stop;
use super::logic::{Binding, Id, Logic, Sort, Substitution, Sum, Value};

const MAX_REMAINDERS: usize = 2048;
const MAX_ALTERNATIVES: usize = 256;
const TOO_MANY: Stop = Stop::Outside("they look too many steps ahead");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Demand {
    /// Of the next step, by an operator that has already seen this many.
    Later(Literal, i64),
    /// From this step on, by an operator that counts time.
    Timed(Literal),
}

/// Alternatives, each of which is met if all its demands are.
type Remainder = BTreeSet<BTreeSet<Demand>>;

/// The remainders that a step can leave, each with the condition on which it does.
type Outcomes = BTreeMap<Remainder, Id>;

pub(super) struct Obligations {
    /// For each operand, variables that say whether it is certainly true, and certainly false.
    operands: Vec<[Id; 2]>,
    time: Id,
    /// The state, which starts as all zero, and what a step makes of it.
    pub next: Binding,
    fails: Id,
    /// Whether something is awaited, and until when.
    pub deadlines: Vec<(Id, Sum)>,
}

struct Builder<'a> {
    logic: &'a mut Logic,
    exprs: &'a Exprs,
    operands: BTreeMap<ExprId, [Id; 2]>,
}

impl Obligations {
    pub fn of(logic: &mut Logic, exprs: &Exprs, formula: ExprId) -> Result<Obligations, Stop> {
        let outlook = Outlook::of(exprs, formula).map_err(|_| TOO_MANY)?;
        let operands: Vec<_> =
            outlook.operands.iter().map(|_| [(); 2].map(|()| logic.var(Sort::Bool))).collect();
        let time = logic.var(Sort::Int);
        let by_expr = outlook.operands.iter().copied().zip(operands.iter().copied()).collect();
        let mut builder = Builder { logic, exprs, operands: by_expr };

        // Every step opens the whole formula.
        let mut pending = vec![(only(Demand::Later((formula, true), 0)), Id::TRUE)];
        let (mut flags, mut timed) = (BTreeMap::new(), BTreeMap::<Literal, Vec<Id>>::new());
        let mut failures = Vec::new();
        while let Some((remainder, is_open)) = pending.pop() {
            for (left, condition) in builder.step(&remainder)? {
                let is_left = builder.logic.all([is_open, condition]);
                failures.extend(left.is_empty().then_some(is_left));
                for part in independent_parts(left)? {
                    if let Some(&Demand::Timed(operator)) = part.iter().flatten().next() {
                        timed.entry(operator).or_default().push(is_left);
                        continue;
                    }
                    let (_, causes) = flags.entry(part).or_insert_with_key(|part| {
                        let flag = builder.logic.var(Sort::Bool);
                        pending.push((part.clone(), flag));
                        (flag, Vec::new())
                    });
                    causes.push(is_left);
                }
            }
            if flags.len() > MAX_REMAINDERS {
                return Err(TOO_MANY);
            }
        }
        let next = flags
            .into_values()
            .map(|(flag, causes)| (flag, Value::Truth(builder.logic.any(causes))));
        let next = next.collect();
        let fails = builder.logic.any(failures);
        let mut obligations = Obligations { operands, time, next, fails, deadlines: Vec::new() };
        for (operator, causes) in timed {
            let opens = builder.logic.any(causes);
            obligations.add_timer(&mut builder, operator, opens);
        }
        Ok(obligations)
    }

    /// For `p until[:span] q` the oldest obligation decides, and for its negation the newest.
    fn add_timer(&mut self, builder: &mut Builder<'_>, operator: Literal, opens: Id) {
        let Expr::Until(Bound { to: Some(span), .. }, p, q) = builder.exprs[operator.0] else {
            unreachable!("only such an operator is timed")
        };
        let [p, q] = [p, q].map(|operand| builder.may((operand, operator.1)));
        let logic = &mut *builder.logic;
        let (is_open, end) = (logic.var(Sort::Bool), logic.var(Sort::Int));
        let (now, old) = (Sum::from(self.time), Sum::from(end));
        let fresh = now.plus(&span.into());
        let (stays, new, fails) = if operator.1 {
            let binds = logic.any([is_open, opens]);
            let stays = logic.and_not(binds, q);
            self.deadlines.push((is_open, old.clone()));
            (stays, logic.choice(is_open, &old, &fresh), logic.and_not(stays, p))
        } else {
            let is_in_time = logic.at_most(&now, &old);
            let lasts = logic.all([is_open, is_in_time]);
            let binds = logic.any([lasts, opens]);
            (logic.and_not(binds, p), logic.choice(opens, &fresh, &old), logic.and_not(binds, q))
        };
        self.next.extend([(is_open, Value::Truth(stays)), (end, Value::Number(new))]);
        self.fails = logic.any([self.fails, fails]);
    }

    /// Where `happens`, moves `state` on by a step with these operands. Gives whether that
    /// violates an obligation.
    pub fn advance(
        &self,
        logic: &mut Logic,
        state: &mut Binding,
        (happens, time): (Id, &Sum),
        operands: &[Id],
    ) -> Id {
        let mut given = state.clone();
        let operands = operands.iter().map(|&truth| Value::Truth(truth));
        given.extend(self.operands.iter().flatten().copied().zip(operands));
        given.insert(self.time, Value::Number(time.clone()));
        let mut put = Substitution::from(given);
        for (&var, next) in &self.next {
            let (new, old) = (put.value(logic, next), put.node(logic, var));
            state.insert(var, logic.pick(happens, &new, &old));
        }
        let fails = put.truth(logic, self.fails);
        logic.all([happens, fails])
    }
}

fn only(demand: Demand) -> Remainder {
    Remainder::from([BTreeSet::from([demand])])
}

fn settled(is_met: bool) -> Remainder {
    is_met.then(BTreeSet::new).into_iter().collect()
}

fn independent_parts(remainder: Remainder) -> Result<Vec<Remainder>, Stop> {
    let demands = remainder.iter().flatten();
    match remainder.len() {
        0 | 1 => Ok(demands.copied().map(only).collect()),
        _ if demands.clone().any(|it| matches!(it, Demand::Timed(_))) => {
            Err(Stop::Outside("they offer a choice between obligations, of which one counts time"))
        }
        _ => Ok(vec![remainder]),
    }
}

impl Builder<'_> {
    /// An unknown operand violates nothing.
    fn may(&mut self, (operand, is_positive): Literal) -> Id {
        self.logic.not(self.operands[&operand][usize::from(is_positive)])
    }

    fn step(&mut self, remainder: &Remainder) -> Result<Outcomes, Stop> {
        let alternatives = remainder.iter().map(|demands| {
            let each = demands.iter().map(|demand| match *demand {
                Demand::Later(literal, seen) => self.progress(literal, seen),
                Demand::Timed(_) => unreachable!("a timer takes it over"),
            });
            let each = each.collect::<Result<_, _>>()?;
            self.join(true, each)
        });
        let alternatives = alternatives.collect::<Result<_, _>>()?;
        self.join(false, alternatives)
    }

    fn progress(&mut self, literal: Literal, seen: i64) -> Result<Outcomes, Stop> {
        let (exprs, certain) = (self.exprs, |left| Outcomes::from([(left, Id::TRUE)]));
        let (operands, is_positive) = (exprs.literals_in(literal), literal.1);
        let looks_ahead = |literal: &Literal| exprs.facts(literal.0).has_future;
        match exprs[literal.0] {
            _ if !looks_ahead(&literal) => {
                let holds = self.may(literal);
                Ok(Outcomes::from([
                    (settled(true), holds),
                    (settled(false), self.logic.not(holds)),
                ]))
            }
            Expr::Next(_) => Ok(certain(only(Demand::Later(operands[0], 0)))),
            Expr::Until(Bound { clock: Clock::Nanoseconds, from, to }, ..)
                if from > 0 || to.is_some() =>
            {
                if from > 0 || operands.iter().any(looks_ahead) {
                    return Err(Stop::Outside(
                        "a bound in time starts after 0, or has a future operator inside it",
                    ));
                }
                Ok(certain(only(Demand::Timed(literal))))
            }
            Expr::Until(Bound { from, to, .. }, ..) => {
                let rest = match to {
                    Some(last) if seen == last => settled(!is_positive),
                    _ => only(Demand::Later(literal, (seen + 1).min(to.unwrap_or(from)))),
                };
                let goes_on = vec![self.progress(operands[0], 0)?, certain(rest)];
                let mut ways = vec![self.join(is_positive, goes_on)?];
                if seen >= from {
                    ways.push(self.progress(operands[1], 0)?);
                }
                self.join(!is_positive, ways)
            }
            _ => {
                let each = operands.into_iter().map(|operand| self.progress(operand, 0));
                let each = each.collect::<Result<_, _>>()?;
                self.join(exprs.is_conjunction(literal), each)
            }
        }
    }

    /// The `and` of the parts, or their `or`.
    fn join(&mut self, needs_all: bool, parts: Vec<Outcomes>) -> Result<Outcomes, Stop> {
        let mut joined = Outcomes::from([(settled(needs_all), Id::TRUE)]);
        for part in parts {
            for (a, if_a) in std::mem::take(&mut joined) {
                for (b, &if_b) in &part {
                    let all: Remainder = match needs_all {
                        true => a.iter().flat_map(|x| b.iter().map(move |y| x | y)).collect(),
                        false => &a | b,
                    };
                    let is_easiest = |it: &&BTreeSet<_>| {
                        !all.iter().any(|other| other != *it && other.is_subset(it))
                    };
                    let condition = self.logic.all([if_a, if_b]);
                    if all.len().max(joined.len()) > MAX_ALTERNATIVES {
                        return Err(TOO_MANY);
                    } else if condition != Id::FALSE {
                        let known = joined.entry(all.iter().filter(is_easiest).cloned().collect());
                        let known = known.or_insert(Id::FALSE);
                        *known = self.logic.any([*known, condition]);
                    }
                }
            }
        }
        Ok(joined)
    }
}
