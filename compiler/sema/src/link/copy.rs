//! Copies what the program needs out of the arena, renumbering events and `var`s.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use wai_program::{
    Constant, Data, Effect, Expr, ExprId, Exprs, Formula, Path, PathStep, Pattern, VarId,
};
use wai_schema::{EventId, Symbols};

use crate::arena::Arena;
use crate::db::Def;

pub(super) struct Copier<'a> {
    arena: &'a Arena,
    pub exprs: Exprs,
    symbols: Symbols,
    copies: Vec<Option<ExprId>>,
    events: Vec<EventId>,
    /// Whether anything that was copied names each event.
    is_named: Vec<Cell<bool>>,
    vars: Vec<VarId>,
    /// For each of a model's events, the path to each of its draws, by the numbers of the arena.
    draws: FxHashMap<EventId, FxHashMap<u32, Path>>,
}

impl<'a> Copier<'a> {
    pub fn new(arena: &'a Arena) -> Copier<'a> {
        Copier {
            arena,
            exprs: Exprs::with_capacity(arena.exprs.len()),
            symbols: Symbols::default(),
            copies: vec![None; arena.exprs.len()],
            events: vec![EventId(0); arena.events.len()],
            is_named: vec![Cell::new(false); arena.events.len()],
            vars: vec![VarId(0); arena.vars.len()],
            draws: FxHashMap::default(),
        }
    }

    pub fn take(&mut self) -> (Exprs, Symbols) {
        (std::mem::take(&mut self.exprs), std::mem::take(&mut self.symbols))
    }

    pub fn number_event(&mut self, event: EventId, number: usize) {
        self.events[event.0 as usize] = EventId(number as u32);
    }

    pub fn number_var(&mut self, def: &Def, leaf: usize, number: usize) {
        if let Some(var) = self.arena.vars.get_index_of(&(def.clone(), leaf)) {
            self.vars[var] = VarId(number as u32);
        }
    }

    /// Takes the draw as it was checked, and the path to it in the program.
    pub fn place_draw(&mut self, field: ExprId, path: Path) {
        if let Expr::Field(event, own) = &self.arena.exprs[field]
            && let [PathStep::Member(number)] = **own
        {
            self.draws.entry(*event).or_default().insert(number, path);
        }
    }

    pub fn event(&self, event: EventId) -> EventId {
        self.is_named[event.0 as usize].set(true);
        self.events[event.0 as usize]
    }

    pub fn is_named(&self, event: EventId) -> bool {
        self.is_named[event.0 as usize].get()
    }

    pub fn event_of(&self, def: &Def) -> Option<EventId> {
        self.arena.events.get_index_of(def).map(|event| self.events[event])
    }

    /// Those that the expressions copied so far ask about.
    pub fn zones(&self) -> Vec<wai_program::Zone> {
        let asked = self.arena.zones.iter().filter(|(id, _)| self.copied(**id).is_some());
        let event = |event: EventId| self.events.get(event.0 as usize).copied();
        asked
            .filter_map(|(_, it)| Some(wai_program::Zone { event: event(it.event)?, ..it.clone() }))
            .collect()
    }

    pub fn copied(&self, id: ExprId) -> Option<ExprId> {
        self.copies[id.0 as usize]
    }

    pub fn expr(&mut self, id: ExprId) -> ExprId {
        if let Some(copy) = self.copied(id) {
            return copy;
        }
        let mut expr = self.arena.exprs[id].clone();
        expr.map_operands(|operand| self.expr(operand));
        if let Expr::Field(event, path) = &mut expr
            && let [PathStep::Member(number)] = **path
            && let Some(placed) = self.draws.get(event).and_then(|draws| draws.get(&number))
        {
            path.clone_from(placed);
        }
        match &mut expr {
            Expr::Field(event, _)
            | Expr::Len(event, _)
            | Expr::Previous(event, _)
            | Expr::AsOf(event, _) => {
                *event = self.event(*event);
            }
            Expr::Occurs(event) | Expr::Age(event) | Expr::Dt(event) => *event = self.event(*event),
            Expr::Var(var) => *var = self.vars[var.0 as usize],
            Expr::Const(Constant::Text(symbol)) => {
                self.symbols.intern(&self.arena.symbols.text(*symbol).unwrap_or_default());
            }
            _ => {}
        }
        *self.copies[id.0 as usize].insert(self.exprs.add(expr, self.arena.exprs.ty(id)))
    }

    pub fn formula(&mut self, formula: &Formula) -> Formula {
        match formula {
            Formula::Expr(expr) => Formula::Expr(self.expr(*expr)),
            Formula::Query(query) => Formula::Query(*query),
            Formula::Pattern(pattern) => Formula::Pattern(Pattern {
                letters: pattern.letters.iter().map(|&letter| self.expr(letter)).collect(),
                events: pattern.events.iter().map(|&event| self.event(event)).collect(),
                automaton: pattern.automaton.clone(),
            }),
        }
    }

    pub fn data(&mut self, data: &Data) -> Data {
        match data {
            Data::Scalar(id) => Data::Scalar(self.expr(*id)),
            Data::Record(parts) => Data::Record(parts.iter().map(|part| self.data(part)).collect()),
            Data::List(parts) => Data::List(parts.iter().map(|part| self.data(part)).collect()),
            Data::Array { index, len, element } => Data::Array {
                index: *index,
                len: self.expr(*len),
                element: self.data(element).into(),
            },
        }
    }

    pub fn effect(&mut self, effect: &Effect) -> Effect {
        match *effect {
            Effect::SetVar(var, value) => {
                Effect::SetVar(self.vars[var.0 as usize], self.expr(value))
            }
            Effect::SetField(action, ref path, value) => {
                Effect::SetField(self.event(action), self.path(path), self.expr(value))
            }
            Effect::Scale(action, factor) => Effect::Scale(self.event(action), self.expr(factor)),
            Effect::Limit { action, ref path, low, high } => Effect::Limit {
                action: self.event(action),
                path: self.path(path),
                low: self.expr(low),
                high: self.expr(high),
            },
            Effect::Emit(event, ref data) => Effect::Emit(self.event(event), self.data(data)),
            Effect::Halt | Effect::Resume => effect.clone(),
        }
    }

    fn path(&mut self, path: &Path) -> Path {
        let step = |step: &PathStep| match *step {
            PathStep::Element(index) => PathStep::Element(self.expr(index)),
            member => member,
        };
        path.iter().map(step).collect()
    }
}
