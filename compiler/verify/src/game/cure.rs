//! A hard rule that forbids the commands after which the world can force a loss.

use std::time::Instant;

use num_traits::{One, Signed, ToPrimitive};
use rustc_hash::FxHashMap;
use wai_program::{Arithmetic, Comparison, Constant, Expr, ExprId, Program, Ty};
use wai_schema::{EventId, Kind, Scalar};

use super::Stop;
use super::arena::{Arena, Deed, Move};
use super::logic::{Id, Logic, Node, Number, Substitution, Sum};
use super::losses::Losses;

const MAX_CLAUSES: usize = 6;

/// A formula of `program`, and its source text.
pub(crate) struct Spelt {
    pub expr: ExprId,
    pub text: String,
}

struct Speller<'a> {
    program: &'a mut Program,
    names: FxHashMap<Id, (Spelt, Scalar)>,
}

/// For each action that needs one, a condition to demand of it. It is only a guess, since what a
/// rule cannot name is left out.
pub(super) fn cures(
    losses: &mut Losses,
    program: &mut Program,
    deadline: Instant,
) -> Result<Vec<(EventId, Spelt)>, Stop> {
    let (oracle, mut speller) = (losses.oracle(deadline), Speller::new(&losses.arena, program));
    let Arena { logic, controller, turns, is_known, .. } = &mut losses.arena;
    let (lost, mut cures) = (logic.any(losses.regions.clone()), Vec::new());
    for Move { deed, is_allowed, next, .. } in controller.iter() {
        let Deed::Send(fields) = deed else { continue };
        let loses = Substitution::from(next.clone()).truth(logic, lost);
        let is_open =
            [*is_allowed, *is_known, logic.not(lost), logic.at_most_zero(&(*turns).into())];
        let (is_open, mut found, mut clauses) = (logic.all(is_open), Vec::new(), Vec::new());
        loop {
            let forbidden = logic.any(found.clone());
            let is_missed = logic.and_not(loses, forbidden);
            let Some(mut point) = oracle.find(logic, &[is_open, is_missed])? else { break };
            let (mut reasons, is_harmless) = (point.reasons(logic, loses), logic.not(loses));
            let mut named: Vec<_> =
                reasons.iter().copied().filter(|&it| speller.denial(logic, it).is_some()).collect();
            // What has no name is taken to be as it is here.
            reasons.retain(|it| !named.contains(it));
            reasons.extend([is_open, is_harmless]);
            named = oracle.rule_out(logic, &reasons, &named)?.unwrap_or(named);
            if named.is_empty() || clauses.len() == MAX_CLAUSES {
                return Ok(Vec::new());
            }
            let denials = named.iter().filter_map(|&it| speller.denial(logic, it)).collect();
            clauses.push(speller.join(denials, " or ", Expr::Or));
            found.push(logic.all(named));
        }
        // A later clause may cover an earlier one.
        for at in (0..found.len()).rev() {
            let others = logic.any([&found[..at], &found[at + 1..]].concat());
            let adds = logic.and_not(found[at], others);
            if oracle.find(logic, &[is_open, adds])?.is_none() {
                (_, _) = (found.remove(at), clauses.remove(at));
            }
        }
        if clauses.len() > 1 {
            clauses
                .iter_mut()
                .filter(|it| it.text.contains(" or "))
                .for_each(|it| it.text = format!("({})", it.text));
        }
        cures.extend(
            (!clauses.is_empty())
                .then(|| (fields.event, speller.join(clauses, " and ", Expr::And))),
        );
    }
    Ok(cures)
}

/// A program keeps neither the names of enums nor an order of strings.
fn is_spelt(scalar: &Scalar) -> bool {
    !matches!(scalar.kind, Kind::String | Kind::Enum(_))
}

fn type_of(scalar: &Scalar) -> Ty {
    match scalar.kind {
        Kind::Bool => Ty::Bool,
        Kind::F32 | Kind::F64 => Ty::Float,
        _ => Ty::Int,
    }
}

impl<'a> Speller<'a> {
    /// Names the fields of proposals, the cells that hold an event's fields, and the `var`s.
    fn new(arena: &Arena, program: &'a mut Program) -> Speller<'a> {
        let mut named = Vec::new();
        for Move { deed, next, .. } in arena.world.iter().chain(&arena.controller) {
            let Deed::Send(fields) = deed else { continue };
            let event = &program.schema[fields.event];
            for field in fields.all.iter().filter(|it| is_spelt(&it.scalar)) {
                let Some(path) = &field.path else { continue };
                let sent = arena.logic.value_of(field.var);
                let holders = next.iter().filter(|it| *it.1 == sent).map(|it| *it.0);
                let vars = if event.is_action { vec![field.var] } else { holders.collect() };
                let (expr, text) = (
                    Expr::Field(fields.event, path.clone()),
                    format!("{}.{}", event.name, field.name),
                );
                named.extend(
                    vars.into_iter()
                        .map(|var| (var, expr.clone(), text.clone(), field.scalar.clone())),
                );
            }
        }
        for &(id, var) in arena.vars.iter().filter(|it| is_spelt(&program[it.0].scalar)) {
            named.push((var, Expr::Var(id), program[id].name.clone(), program[id].scalar.clone()));
        }
        let names = named.into_iter().map(|(var, expr, text, scalar)| {
            (var, (Spelt { expr: program.exprs.add(expr, type_of(&scalar)), text }, scalar))
        });
        Speller { names: names.collect(), program }
    }

    fn join(
        &mut self,
        parts: Vec<Spelt>,
        word: &str,
        connective: fn(Box<[ExprId]>) -> Expr,
    ) -> Spelt {
        let (exprs, texts): (Vec<_>, Vec<_>) =
            parts.into_iter().map(|it| (it.expr, it.text)).unzip();
        Spelt {
            expr: self.program.exprs.add(connective(exprs.into()), Ty::Bool),
            text: texts.join(word),
        }
    }

    /// That the literal is false.
    fn denial(&mut self, logic: &Logic, literal: Id) -> Option<Spelt> {
        if let Some((sum, is_above)) = logic.comparison(literal) {
            return self.compare(sum, is_above);
        }
        let var = if let Node::Not(var) = logic[literal] { var } else { literal };
        let Spelt { expr, text } = &self.names.get(&var)?.0;
        Some(match var == literal {
            true => Spelt {
                expr: self.program.exprs.add(Expr::Not(*expr), Ty::Bool),
                text: format!("not {text}"),
            },
            false => Spelt { expr: *expr, text: text.clone() },
        })
    }

    /// `sum <= 0`, or `sum > 0`, with a field of the action alone on the left.
    fn compare(&mut self, sum: &Sum, is_at_most: bool) -> Option<Spelt> {
        let is_field = |id: &Id| self.names.get(id).is_some_and(|it| self.is_of_action(it.0.expr));
        let (first, factor) = sum.parts.iter().find(|it| is_field(&it.0)).or(sum.parts.first())?;
        let (left, scalar) = self.names.get(first)?;
        let (left, name, scalar) = (left.expr, left.text.clone(), scalar.clone());
        let right = Sum::from(*first).minus(&sum.times(&factor.recip()));
        let (relation, symbol) = match (is_at_most, factor.is_positive()) {
            (true, true) => (Comparison::LessEqual, "<="),
            (true, false) => (Comparison::GreaterEqual, ">="),
            (false, true) => (Comparison::Greater, ">"),
            (false, false) => (Comparison::Less, "<"),
        };
        let Spelt { expr, text } = self.sum(&right, &scalar)?;
        let expr = self.program.exprs.add(Expr::Compare(relation, left, expr, None), Ty::Bool);
        Some(Spelt { expr, text: format!("{name} {symbol} {text}") })
    }

    fn is_of_action(&self, expr: ExprId) -> bool {
        matches!(self.program.exprs[expr], Expr::Field(event, _) if self.program.schema[event].is_action)
    }

    /// A sum of values that all have the unit and the type of `like`.
    fn sum(&mut self, sum: &Sum, like: &Scalar) -> Option<Spelt> {
        let ty = type_of(like);
        let constant = |program: &mut Program, value: &Number, is_f32: bool| {
            let float = value.to_f64()?;
            let constant = match ty {
                Ty::Int => Constant::Int(value.to_i64().filter(|_| value.is_integer())?),
                _ => {
                    Constant::Float(if is_f32 { f64::from(float as f32) } else { float }.to_bits())
                }
            };
            Some(Spelt {
                expr: program.exprs.add(Expr::Const(constant), ty),
                text: float.to_string(),
            })
        };
        let mut total =
            constant(self.program, &sum.constant, like.kind == Kind::F32 && sum.parts.is_empty())?;
        total.text = format!("{} {}", total.text, like.unit).trim_end().to_owned();
        for (id, factor) in &sum.parts {
            let (part, scalar) = self.names.get(id)?;
            if type_of(scalar) != ty || scalar.unit != like.unit {
                return None;
            }
            let (mut expr, mut text) = (part.expr, part.text.clone());
            if !factor.abs().is_one() {
                let size = constant(self.program, &factor.abs(), false)?;
                expr = self
                    .program
                    .exprs
                    .add(Expr::Arithmetic(Arithmetic::Multiply, size.expr, expr), ty);
                text = format!("{} * {text}", size.text);
            }
            let (op, sign) = if factor.is_negative() {
                (Arithmetic::Subtract, '-')
            } else {
                (Arithmetic::Add, '+')
            };
            let expr = self.program.exprs.add(Expr::Arithmetic(op, total.expr, expr), ty);
            total = Spelt { expr, text: format!("{} {sign} {text}", total.text) };
        }
        Some(total)
    }
}
