//! Checks one item, and works out its expressions as it goes.
//!
//! Typing and inlining are one pass, since exactness and `f32` rounding follow values through
//! `let` and `fn`. A `fn` is checked once by itself, and its body is walked again at each call.

mod adapt;
mod aggregate;
mod as_of;
mod builtin;
mod call;
mod clause;
mod constant;
mod convert;
mod declare;
mod draw;
mod duration;
mod effect;
mod empty;
mod event;
mod explain;
mod expr;
mod fallback;
mod generate;
mod given;
mod grammar;
mod iterate;
mod letters;
mod model;
mod name;
mod number;
mod output;
mod pattern;
mod power;
mod query;
mod reduce;
mod rule;
mod slips;
mod stopping;
mod temporal;
mod test_block;
mod unpack;
mod unroll;
mod zone;

use std::cell::Ref;
use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smol_str::SmolStr;
use wai_program::{Constant, Expr, ExprId, Facts, Ty};
use wai_syntax::ast::{self, Item, ItemKind};
use wai_syntax::{Code, MAX_DEPTH, Problem, Span};

pub(crate) use self::builtin::is_builtin;
pub(crate) use self::model::{START, scripted_type};
pub(crate) use self::name::resolve_path;
pub(crate) use self::output::*;
pub(crate) use self::query::inserted_name;
pub(crate) use self::stopping::is_stopped_by_zero;
use crate::arena::PARAMETERS;
use crate::db::{Db, Def, Module, Part};
use crate::fold;
use crate::value::{Origin, Val};

/// How many operations inlining and unrolling may add to one item.
const MAX_EXPANSION: usize = 250_000;

/// The cause has been reported, here or in the item that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Failed;

type Res<T> = Result<T, Failed>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Local {
    /// Without a value for a parameter that has no type, while its `fn` is checked by itself.
    Named(SmolStr, Res<Val>),
    /// The fields of this event, inside its filter.
    Fields(Val),
    /// A name in a query that cannot be read, and why.
    Refused(SmolStr, &'static str),
}

/// The source that is being walked: the item's own, or something inlined into it.
struct Frame<'db> {
    module: Module,
    item: &'db Item,
    locals: Vec<Local>,
    /// For inlined source, where its problems go and how they are introduced.
    anchor: Option<(Span, String)>,
}

struct Checker<'db> {
    db: &'db dyn Db,
    def: Def,
    owner: u64,
    frame: Frame<'db>,
    /// The span that a problem is about unless it says otherwise.
    here: Span,
    depth: u32,
    /// How many reductions are open, which is the number of the next one's index.
    open_indices: u32,
    fuel: usize,
    is_const: bool,
    keys: Vec<Key>,
    query: query::Scope,
    /// Where the next expression lies in the item's value, if a draw may stand there.
    site: Option<model::Site>,
    draws: Vec<model::Made>,
    watches: Vec<(Span, Val)>,
    /// Shown after the watches that they explain.
    culprits: Vec<wai_program::Watch>,
    problems: Vec<Problem>,
    notes: Vec<Note>,
}

pub(crate) fn check_item(db: &dyn Db, def: Def) -> Checked {
    def.item(db).map(|item| check_source(db, def, item)).unwrap_or_default()
}

/// Checks `item` as if it were the source of `def`.
pub(crate) fn check_source(db: &dyn Db, def: Def, item: &Item) -> Checked {
    let mut checker = Checker {
        db,
        owner: FxBuildHasher.hash_one(&def),
        frame: Frame { module: def.module, item, locals: Vec::new(), anchor: None },
        def,
        here: item.name.span,
        depth: 0,
        open_indices: 0,
        fuel: MAX_EXPANSION + 8 * item.exprs.len(),
        is_const: matches!(item.kind, ItemKind::Const(_)),
        keys: Vec::new(),
        query: query::Scope::default(),
        site: None,
        draws: Vec::new(),
        watches: Vec::new(),
        culprits: Vec::new(),
        problems: Vec::new(),
        notes: Vec::with_capacity(item.exprs.len()),
    };
    let output = checker.item().and_then(|output| Ok((output, model::drawn(&mut checker)?)));
    let Checker { mut problems, notes, fuel, .. } = checker;
    if !item.problems.is_empty() {
        // A tree that was patched up after a syntax error says little that is true.
        return Checked { notes, ..Checked::default() };
    }
    problems.dedup();
    let is_sound = problems.iter().all(|problem| problem.code.is_warning());
    let (output, drawn) = output.ok().filter(|_| is_sound).unwrap_or_default();
    Checked { output, problems, notes, drawn, expansion: MAX_EXPANSION.saturating_sub(fuel) }
}

impl<'db> Checker<'db> {
    fn item(&mut self) -> Res<Output> {
        let item = self.frame.item;
        match &item.kind {
            ItemKind::Event { is_action, .. } if self.def.part == Part::Behaviour => {
                event::behaviour(self, *is_action)
            }
            ItemKind::Event { .. } if self.def.part == Part::Start => {
                event::event(self, false, None)
            }
            ItemKind::Event { is_action, ty } => event::event(self, *is_action, ty.as_ref()),
            ItemKind::Use { .. } => self.use_item(),
            ItemKind::Const(binding) => self.const_item(binding),
            ItemKind::Let(binding) => declare::let_item(self, binding),
            ItemKind::Var(binding) => declare::var_item(self, binding),
            ItemKind::Fn { parameters, result } => self.fn_item(parameters, result),
            ItemKind::Type(ty) => declare::type_item(self, ty),
            ItemKind::Enum(variants) => declare::enum_item(self, variants),
            &ItemKind::Check { role, is_property, body } => {
                rule::rule_item(self, role, is_property, body)
            }
            ItemKind::Query(role, select) => query::query_item(self, *role, select),
            ItemKind::Test(lines) => test_block::test_item(self, lines),
            ItemKind::Broken(_) => Err(Failed),
        }
    }

    fn problem(&self, code: Code, message: impl Into<String>) -> Problem {
        Problem::new(code, self.here, message)
    }

    fn report(&mut self, mut problem: Problem) -> Failed {
        if let Some((span, context)) = &self.frame.anchor {
            let message = format!("{context}: {}", problem.message);
            problem = Problem { span: *span, message, edit: None, ..problem };
        }
        self.problems.push(problem);
        Failed
    }

    /// Refuses what has a meaning, but not one that anybody wants.
    fn refuse_mistake(&mut self, problem: Problem) -> Res<()> {
        if self.db.is_recorded() { Ok(()) } else { Err(self.report(problem)) }
    }

    fn fail<T>(&mut self, code: Code, message: impl Into<String>) -> Res<T> {
        Err(self.report(self.problem(code, message)))
    }

    fn fail_with_help<T>(
        &mut self,
        code: Code,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Res<T> {
        Err(self.report(self.problem(code, message).help(help)))
    }

    fn mismatch<T>(&mut self, wanted: impl std::fmt::Display, found: &Val) -> Res<T> {
        self.fail(Code::TypeMismatch, format!("expected {wanted}, found `{found}`"))
    }

    /// Runs `work` with problems going to `span`.
    fn at<T>(&mut self, span: Span, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.here, span);
        let result = work(self);
        self.here = outer;
        result
    }

    /// Works out an expression and hands it to `then`, whose problems go to that expression.
    fn with<T>(&mut self, id: ast::ExprId, then: impl FnOnce(&mut Self, Val) -> Res<T>) -> Res<T> {
        let value = self.expr(id)?;
        self.at(self.span(id), |checker| then(checker, value))
    }

    /// Maps every part before it fails, so that each one's problems are reported.
    fn each<A, T>(
        &mut self,
        parts: impl IntoIterator<Item = A>,
        mut map: impl FnMut(&mut Self, A) -> Res<T>,
    ) -> Res<Vec<T>> {
        let (mut results, mut outcome) = (Vec::new(), Ok(()));
        for part in parts {
            match map(self, part) {
                Ok(result) => results.push(result),
                Err(failed) => outcome = Err(failed),
            }
        }
        outcome.map(|()| results)
    }

    /// Walks other source than the item's own.
    fn inside<T>(&mut self, mut frame: Frame<'db>, work: impl FnOnce(&mut Self) -> T) -> T {
        if self.frame.anchor.is_some() {
            frame.anchor.clone_from(&self.frame.anchor);
        }
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = work(self);
        self.frame = outer;
        result
    }

    fn span(&self, id: ast::ExprId) -> Span {
        self.frame.item[id].span
    }

    fn text(&self, span: Span) -> &'db str {
        &self.frame.item.text[span.bytes(0)]
    }

    /// The source of `span`, on one line.
    fn label(&self, span: Span) -> String {
        self.text(span).split_whitespace().collect::<Vec<_>>().join(" ")
    }

    fn origin(&self, span: Span) -> Origin {
        if self.frame.anchor.is_some() {
            Origin::default()
        } else {
            Origin { span, owner: self.owner }
        }
    }

    fn own_span(&self, origin: Origin) -> Option<Span> {
        (origin.owner == self.owner).then_some(origin.span)
    }

    fn note(&mut self, span: Span, meaning: Meaning, definition: Option<(Def, Option<Span>)>) {
        if self.frame.anchor.is_none() {
            self.notes.push(Note { span, meaning, definition });
        }
    }

    fn spend(&mut self, amount: usize) -> Res<()> {
        let before = self.fuel;
        self.fuel = before.saturating_sub(amount);
        match (before, self.fuel) {
            (0, _) => Err(Failed),
            (_, 0) => self
                .fail(Code::Limit, format!("this expands to more than {MAX_EXPANSION} operations")),
            _ => Ok(()),
        }
    }

    fn too_deep<T>(&mut self) -> Res<T> {
        let message = format!("with `let` and `fn` inlined, this nests more than {MAX_DEPTH} deep");
        let failed = self.fail(Code::Limit, message);
        // Nothing more is walked, or every other branch would say the same.
        self.fuel = 0;
        failed
    }

    fn facts(&self, id: ExprId) -> Ref<'db, Facts> {
        Ref::map(self.db.arena().borrow(), |arena| arena.exprs.facts(id))
    }

    fn node(&self, id: ExprId) -> Expr {
        self.db.arena().borrow().exprs[id].clone()
    }

    fn ty(&self, id: ExprId) -> Ty {
        self.db.arena().borrow().exprs.ty(id)
    }

    fn constant(&self, id: ExprId) -> Option<Constant> {
        self.db.arena().borrow().constant(id)
    }

    fn literal(&self, constant: Constant, ty: Ty) -> ExprId {
        self.db.arena().borrow_mut().exprs.add(Expr::Const(constant), ty)
    }

    fn truth_literal(&self, value: bool) -> ExprId {
        self.literal(Constant::Bool(value), Ty::Bool)
    }

    fn int_literal(&self, value: i64) -> ExprId {
        self.literal(Constant::Int(value), Ty::Int)
    }

    fn float_literal(&self, value: f64) -> ExprId {
        self.literal(fold::float(value), Ty::Float)
    }

    /// The value of `id`, which `what` must have before the gate runs.
    fn require_constant(&mut self, id: ExprId, what: &str) -> Res<Constant> {
        match self.constant(id) {
            Some(constant) => Ok(constant),
            // Each call decides.
            None if self.facts(id).names.contains(&PARAMETERS) => Err(Failed),
            None => self.fail(Code::NotConstant, format!("{what} must be a constant")),
        }
    }

    fn add(&mut self, expr: Expr, ty: Ty) -> Res<ExprId> {
        let (mut operands, mut are_finite) = (0, self.is_const);
        expr.for_each_operand(|operand| {
            operands += 1;
            are_finite = are_finite && self.is_finite(operand);
        });
        self.spend(1 + operands / 8)?;
        temporal::allow_temporal(self, &expr)?;
        let id = self.db.arena().borrow_mut().add(expr, ty);
        if self.facts(id).depth > MAX_DEPTH {
            return self.too_deep();
        }
        if are_finite && self.constant(id).is_some() && !self.is_finite(id) {
            let help = "it overflows, divides by zero or is out of a function's range";
            return self.fail_with_help(Code::BadValue, "this constant has no finite value", help);
        }
        Ok(id)
    }

    fn is_finite(&self, id: ExprId) -> bool {
        match self.constant(id) {
            Some(Constant::Float(bits)) => f64::from_bits(bits).is_finite(),
            Some(Constant::Unknown) | None => false,
            Some(_) => true,
        }
    }

    /// `id` while `condition` holds, and otherwise unknown.
    fn only_if(&mut self, condition: ExprId, id: ExprId) -> Res<ExprId> {
        // An unknown constant in an `if` would keep the result from waiting.
        let (inside, outside) = (self.int_literal(0), self.int_literal(1));
        let index = self.add(Expr::If(condition, inside, outside), Ty::Int)?;
        self.add(Expr::Pick { index, options: [id].into() }, self.ty(id))
    }
}
