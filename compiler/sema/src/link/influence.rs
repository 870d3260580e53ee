//! The events whose fields or `dt` gating depends on, by any path.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_program::{Effect, Expr, ExprId, Formula, Item, Program, QueryId, Rule, Severity, VarId};
use wai_schema::EventId;

/// Something that rules or queries make.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Made {
    Var(VarId),
    Event(EventId),
}

#[derive(Clone, Copy)]
enum Maker<'p> {
    Effect(&'p Rule, &'p (ExprId, Effect)),
    Query(QueryId),
}

struct Walk<'p> {
    program: &'p Program,
    /// The check, rule or action at which the present path started.
    dependent: &'p str,
    seen: FxHashSet<Made>,
    searched: FxHashSet<ExprId>,
    pending: Vec<Made>,
    dependents: FxHashMap<EventId, &'p str>,
}

/// Each such event, with the name of one check, rule or action that depends on it.
pub(super) fn fields_that_gate(program: &Program) -> FxHashMap<EventId, &str> {
    let (mut makers, mut steering) = (FxHashMap::<_, Vec<_>>::default(), Vec::new());
    for rule in &program.rules {
        for effect in &rule.effects {
            let maker = Maker::Effect(rule, effect);
            match effect.1 {
                Effect::SetVar(var, _) => makers.entry(Made::Var(var)).or_default().push(maker),
                Effect::Emit(event, _) if !program.schema[event].is_action => {
                    makers.entry(Made::Event(event)).or_default().push(maker)
                }
                _ => steering.push((&rule.item.name, maker)),
            }
        }
    }
    for (id, query) in (0..).map(QueryId).zip(&program.queries) {
        for &(event, _) in &query.rows {
            makers.entry(Made::Event(event)).or_default().push(Maker::Query(id));
        }
    }
    let (seen, searched, pending, dependents) = Default::default();
    let mut walk = Walk { program, dependent: "", seen, searched, pending, dependents };
    let mut start = |dependent, first: &dyn Fn(&mut Walk<'_>)| {
        walk.dependent = dependent;
        first(&mut walk);
        while let Some(made) = walk.pending.pop() {
            makers.get(&made).into_iter().flatten().for_each(|&maker| walk.maker(maker));
        }
    };
    let blocking = program.checks.iter().filter(|it| !matches!(it.severity, Severity::Soft { .. }));
    for check in blocking.filter(|check| !check.gates.is_empty()) {
        start(&check.item.name, &|walk| match &check.formula {
            &Formula::Query(query) => walk.maker(Maker::Query(query)),
            formula => walk.item(&check.item, formula.roots()),
        });
    }
    for (name, maker) in steering {
        start(name, &|walk| walk.maker(maker));
    }
    for (action, behaviour) in program.schema.events.iter().zip(&program.behaviours) {
        if let Some(fallback) = &behaviour.fallback {
            start(&action.name, &|walk| fallback.for_each_expr(&mut |expr| walk.expr(expr)));
        }
    }
    walk.dependents
}

impl Walk<'_> {
    fn maker(&mut self, maker: Maker<'_>) {
        match maker {
            Maker::Query(id) => self.item(&self.program[id].item, &self.program[id].roots()),
            Maker::Effect(rule, (condition, effect)) => {
                self.item(&rule.item, &[*condition]);
                effect.for_each_expr(|expr| self.expr(expr));
            }
        }
    }

    fn item(&mut self, item: &Item, roots: &[ExprId]) {
        let program = self.program;
        let bindings = item.slicing.iter().flat_map(|&slicing| &program[slicing].bindings);
        let keys = bindings.flat_map(|(_, keys)| keys.iter().flatten());
        roots.iter().chain(keys).for_each(|&expr| self.expr(expr));
        item.steps.events.iter().for_each(|&event| self.follow(Made::Event(event)));
    }

    fn expr(&mut self, expr: ExprId) {
        let facts = self.program.exprs.facts(expr);
        for &event in facts.fields.iter() {
            self.dependents.entry(event).or_insert(self.dependent);
        }
        facts.names.iter().for_each(|&event| self.follow(Made::Event(event)));
        facts.vars.iter().for_each(|&var| self.follow(Made::Var(var)));
        self.look_inside(expr);
    }

    /// A `dt` outlives its event as a field does, and facts do not tell what an `as_of` reads.
    fn look_inside(&mut self, expr: ExprId) {
        let exprs = &self.program.exprs;
        if exprs.facts(expr).recalls.is_empty() && !exprs.facts(expr).has_as_of
            || !self.searched.insert(expr)
        {
            return;
        }
        match exprs[expr] {
            Expr::Dt(event) => _ = self.dependents.entry(event).or_insert(self.dependent),
            Expr::AsOf(_, operand) => return self.expr(operand),
            _ => {}
        }
        exprs[expr].for_each_operand(|operand| self.look_inside(operand));
    }

    fn follow(&mut self, made: Made) {
        if self.seen.insert(made) {
            self.pending.push(made);
        }
    }
}
