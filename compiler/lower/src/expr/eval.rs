//! Works out an expression in an [`Env`].

use wai_ir::{Binary, Ty, Unary, Value};
use wai_program::{Comparison, Constant, Expr, ExprId};

use super::env::Env;
use super::logic::{Truth, Val};
use crate::Lowering;
use crate::temporal::Timeline;

impl Lowering<'_> {
    pub fn truth(&mut self, env: &mut Env, expr: ExprId) -> Truth {
        self.eval(env, expr).truth()
    }

    fn memo_key(&self, env: &Env, expr: ExprId) -> (ExprId, Timeline, u32) {
        let facts = self.exprs.facts(expr);
        let timeline = if facts.has_past { env.timeline } else { Timeline::default() };
        (expr, timeline, if facts.free_indices != 0 || env.back > 0 { env.frame } else { 0 })
    }

    /// Takes `val` as the expression's value in the present block.
    pub fn assume(&mut self, env: &mut Env, expr: ExprId, val: Val) {
        env.memo.insert(self.memo_key(env, expr), (val, self.b.scope()));
    }

    pub fn eval(&mut self, env: &mut Env, expr: ExprId) -> Val {
        if !self.may_evaluate() {
            return self.unknown(self.ty(expr));
        }
        let key = self.memo_key(env, expr);
        if let Some(&(val, _)) = env.memo.get(&key).filter(|(_, scope)| self.b.is_open(*scope)) {
            return val;
        }
        let val = self.kept_reduction(env, expr).unwrap_or_else(|| self.work_out(env, expr));
        let val = if env.minds_silence { self.veiled(env, expr, val) } else { val };
        self.assume(env, expr, val);
        val
    }

    fn work_out(&mut self, env: &mut Env, expr: ExprId) -> Val {
        let (node, ty) = (&self.exprs[expr], self.ty(expr));
        match *node {
            Expr::Const(constant) => return self.constant(constant, ty),
            Expr::Field(event, ref path) | Expr::Len(event, ref path) => {
                let val = self.field(env, event, path);
                return self.as_drawn(env, expr, event, val);
            }
            Expr::Var(var) => return self.read_var(var),
            Expr::Index(number) => {
                let bound = env.indices.iter().rfind(|(other, ..)| *other == number);
                return bound.map_or_else(|| self.unknown(ty), |&(_, index, _)| Val::number(index));
            }
            Expr::Occurs(event) => {
                let truth = env
                    .arrival_of(event)
                    .map(|arrival| Truth::new(arrival.is_certain, Value::FALSE));
                return truth.unwrap_or(Truth::FALSE).val();
            }
            Expr::Now => return Val::number(self.seconds(env.clock)),
            Expr::Age(event) => return self.age(env, event),
            Expr::Dt(event) => return self.interval(env, event),
            Expr::Previous(_, operand) if self.exprs.facts(operand).free_indices != 0 => {
                return env.one_further_back(|env| self.eval(env, operand));
            }
            Expr::Previous(event, operand) => {
                return self.column(env, event, operand, env.back + 1);
            }
            Expr::Reduce { .. } => return self.reduce(env, expr),
            Expr::Prev(_) | Expr::Since(..) | Expr::Held(..) => return self.past(env, expr).val(),
            Expr::Key(index) => return self.key(env, index),
            // One that is bound is in the memo.
            Expr::Column(_) => return self.unknown(ty),
            Expr::Next(_) | Expr::Until(..) => {
                self.refuse("a future operator stands outside a property".into());
                return self.unknown(ty);
            }
            _ => {}
        }
        let mut args = Vec::new();
        node.for_each_operand(|operand| args.push(self.eval(env, operand)));
        let result = self.set_lookup(env, node).unwrap_or_else(|| self.apply(node, &args, ty));
        self.derived(result, &args)
    }

    pub fn constant(&mut self, constant: Constant, ty: Ty) -> Val {
        match constant {
            Constant::Unknown => self.unknown(ty),
            Constant::Bool(bool) => if bool { Truth::TRUE } else { Truth::FALSE }.val(),
            Constant::Int(int) => Val::number(self.b.int(int)),
            Constant::Float(bits) => Val::number(self.b.literal(Ty::Float, bits)),
            Constant::Text(symbol) => Val::number(self.b.int(symbol.0 as i64)),
        }
    }

    /// An operator that needs nothing but its operands' values.
    fn apply(&mut self, node: &Expr, args: &[Val], ty: Ty) -> Val {
        let truths = args.iter().map(|arg| arg.truth());
        match *node {
            Expr::Not(_) => args[0].truth().not().val(),
            Expr::And(_) => truths.fold(Truth::TRUE, |all, next| self.both(all, next)).val(),
            Expr::Or(_) => {
                truths.fold(Truth::TRUE, |none, next| self.both(none, next.not())).not().val()
            }
            Expr::Implies(..) => self.both(args[0].truth(), args[1].truth().not()).not().val(),
            Expr::If(..) => self.conditional(args[0].truth(), args[1], args[2]),
            Expr::Known(_) => {
                let known = self.is_known(args[0]);
                self.certain(known).val()
            }
            Expr::OrElse(..) => {
                let known = self.is_known(args[0]);
                self.choose(known, args[0], args[1])
            }
            Expr::Compare(op, ..) => self.compare(op, args[0], args[1]).val(),
            Expr::Arithmetic(op, ..) => self.arithmetic(op, args[0], args[1]),
            Expr::Negate(_) => self.negate(args[0]),
            Expr::Abs(_) => self.abs(args[0]),
            Expr::Clamp(..) => self.clamp(args[0], args[1], args[2]),
            Expr::Math(function, _) => self.math(function, args),
            Expr::ToFloat(_) => self.map(Unary::IntToFloat, args[0]),
            Expr::ToInt(_) => self.truncate(args[0]),
            Expr::RoundToF32(_) => self.map(Unary::RoundToF32, args[0]),
            Expr::Pick { .. } => {
                let nothing = self.unknown(ty);
                let picked = (0..).zip(&args[1..]).fold(nothing, |picked, (index, &option)| {
                    let is_it = self.b.with(Binary::Equal, args[0].value, index);
                    self.choose(is_it, option, picked)
                });
                self.only_if(picked, args[0].flag)
            }
            _ => self.unknown(ty),
        }
    }

    /// `x == a or x == b or ...` on nearby integers, as one test of a bit.
    fn set_lookup(&mut self, env: &mut Env, node: &Expr) -> Option<Val> {
        let Expr::Or(options) = node else { return None };
        let tests = options.iter().map(|&option| match self.exprs[option] {
            Expr::Compare(Comparison::Equal, x, constant, _) => match self.exprs[constant] {
                Expr::Const(Constant::Int(member)) => Some((x, member)),
                _ => None,
            },
            _ => None,
        });
        let tests: Vec<_> =
            tests.collect::<Option<_>>().filter(|tests: &Vec<_>| tests.len() > 2)?;
        let (x, low) = (tests[0].0, tests.iter().map(|test| test.1).min()?);
        let members = tests.iter().try_fold(0u64, |members, &(other, member)| {
            let bit = 1u64.checked_shl(member.checked_sub(low)?.try_into().ok()?)?;
            (other == x).then_some(members | bit)
        })?;
        let x = self.eval(env, x);
        Some(self.is_member(x, low, members).val())
    }
}
