//! A model's step, checks and atoms as one circuit. `None` means that it is too large or not plain.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wai_model::{Draw, DrawKind, Finite};
use wai_program::Constant::{Bool, Float, Int, Unknown};
use wai_program::{
    Arithmetic, Comparison, Constant, Effect, Expr, ExprId, Formula, Model, Program, Reduction,
    Severity, Ty, VarId,
};
use wai_schema::{EventId, Kind, Symbol, Value};

use super::circuit::{Circuit, Wire};
use super::places::Place;

const MAX_VALUES: u64 = 4096;
const MAX_DEPTH: u32 = 400;
/// A drawn first value is its draw, within a test of its domain.
const MAX_FIRST_DEPTH: u32 = 8;
const MAX_ELEMENTS: i64 = 256;
const MAX_WIRES: usize = 200_000;
/// Stands for "no candidate yet" among numbers, and among the indices of a `var`'s values.
const NOTHING: Constant = Bool(false);

pub struct Encoded {
    /// The `var`s, and then the draws of a step.
    pub places: Vec<Place>,
    pub circuit: Circuit,
    /// For each `var`, the index of its next value.
    pub next: Vec<Wire>,
    /// For each draw, whether it is made, and then the chance or the condition of each option.
    pub draws: Vec<Vec<Wire>>,
    pub assumptions: Vec<Wire>,
    /// The hard checks that report.
    pub checks: Option<Vec<Wire>>,
    pub start: Option<Start>,
    pub atoms: Vec<Option<Wire>>,
}

pub struct Start {
    /// For each draw of the start, its `var` and the index of each option among that one's values.
    pub draws: Vec<(usize, Vec<u16>)>,
    /// For each `var`, the indices of the values that it can start with.
    pub first: Vec<Vec<u16>>,
    pub assumptions: Vec<Wire>,
    pub checks: Option<Vec<Wire>>,
}

struct Encoder<'a> {
    program: &'a Program,
    model: &'a Model,
    places: &'a [Place],
    circuit: Circuit,
    /// The start or the step.
    event: EventId,
    /// The value of each index of a reduction.
    indices: [i64; 32],
    wires: FxHashMap<(EventId, ExprId, Vec<i64>), Wire>,
}

pub fn encode(finite: &Finite) -> Option<Encoded> {
    let program = &**finite.model().program();
    let model = program.model.as_ref()?;
    let is_plain = finite.slots().len() == program.vars.len()
        && program.rules.iter().all(|rule| {
            *rule.item.steps.events == [model.step]
                && rule.effects.iter().all(|(_, effect)| matches!(effect, Effect::SetVar(..)))
        });
    is_plain.then_some(())?;
    let vars = (0..program.vars.len() as u32).map(|var| var_place(finite, VarId(var)));
    let draws = model.draws.iter().filter(|draw| !draw.is_initial);
    let places: Vec<_> = vars.chain(draws.clone().map(draw_place)).collect::<Option<_>>()?;
    let mut this = Encoder {
        program,
        model,
        places: &places,
        circuit: Circuit::new(&places),
        event: model.step,
        indices: [0; 32],
        wires: FxHashMap::default(),
    };
    let next = (0..program.vars.len()).map(|var| this.next(var)).collect::<Option<_>>()?;
    let draws = draws.map(|draw| this.law(draw)).collect::<Option<_>>()?;
    let (assumptions, checks) = (this.checks(Severity::Assumption)?, this.checks(Severity::Hard));
    let atoms = finite.atoms().iter().map(|&atom| this.wire(atom)).collect();
    let start = this.start();
    Some(Encoded { circuit: this.circuit, places, next, draws, assumptions, checks, start, atoms })
}

fn constant(value: &Value) -> Constant {
    match *value {
        Value::Bool(value) => Bool(value),
        Value::Int(value) => Int(value),
        Value::Float(value) => Float(value.to_bits()),
        Value::Text(ref text) => Constant::Text(Symbol::of(text)),
        _ => Unknown,
    }
}

fn var_place(finite: &Finite, id: VarId) -> Option<Place> {
    let (program, slot) = (finite.model().program(), &finite.slots()[id.0 as usize]);
    let values = match program[id].scalar.kind {
        _ if crate::reach::is_fixed(program, id) => vec![constant(&program[id].initial)],
        Kind::Bool => vec![Bool(false), Bool(true)],
        _ if slot.high.abs_diff(slot.low) < MAX_VALUES => (slot.low..=slot.high).map(Int).collect(),
        _ => return None,
    };
    Some(Place::new(&slot.name, values, true))
}

fn draw_place(draw: &Draw) -> Option<Place> {
    let values = match &draw.kind {
        DrawKind::Choice(options) => options.iter().map(constant).collect(),
        DrawKind::Bernoulli => vec![Bool(false), Bool(true)],
        DrawKind::Categorical => (0..draw.parameters.len() as i64).map(Int).collect(),
        _ => return None,
    };
    Some(Place::new(&draw.name, values, false))
}

/// An operator whose operands are the positions of its `arguments`.
fn operate(operator: &Expr, arguments: &[Constant]) -> Option<Constant> {
    wai_program::fold::apply(operator, &|operand| arguments.get(operand.0 as usize).copied())
}

const A: ExprId = ExprId(0);
const B: ExprId = ExprId(1);
const C: ExprId = ExprId(2);

impl Encoder<'_> {
    fn gate(&mut self, operator: &Expr, wires: &[&Wire]) -> Option<Wire> {
        self.circuit.apply(wires, |arguments| operate(operator, arguments))
    }

    fn chain(&mut self, operator: &Expr, first: Constant, wires: &[Wire]) -> Option<Wire> {
        let first = self.circuit.constant(first);
        wires.iter().try_fold(first, |all, wire| self.gate(operator, &[&all, wire]))
    }

    fn input(&self, place: usize) -> Wire {
        Wire { node: place, values: self.places[place].values.as_slice().into() }
    }

    fn wire(&mut self, id: ExprId) -> Option<Wire> {
        let (exprs, indices) = (&self.program.exprs, self.indices);
        let facts = exprs.facts(id);
        let free = wai_replay::bits(facts.free_indices.into()).map(|index| indices[index]);
        let event = if facts.names.is_empty() { self.model.step } else { self.event };
        let key = (event, id, free.collect());
        if let Some(wire) = self.wires.get(&key) {
            return Some(wire.clone());
        }
        (facts.depth <= MAX_DEPTH && self.wires.len() < MAX_WIRES).then_some(())?;
        let wire = match exprs[id] {
            Expr::Const(value) => self.circuit.constant(value),
            Expr::Var(var) => self.input(var.0 as usize),
            Expr::Index(index) => self.circuit.constant(Int(indices[index as usize])),
            Expr::Occurs(event) => self.circuit.constant(Bool(event == self.event)),
            Expr::Field(event, _) if event == self.model.step => self.field(id)?,
            Expr::And(ref all) | Expr::Or(ref all) => {
                let is_and = matches!(exprs[id], Expr::And(_));
                let operator = if is_and { Expr::And } else { Expr::Or }([A, B].into());
                let wires: Vec<_> = all.iter().map(|&it| self.wire(it)).collect::<Option<_>>()?;
                self.chain(&operator, Bool(is_and), &wires)?
            }
            Expr::Pick { index, ref options } => self.pick(index, options)?,
            Expr::Reduce { .. } => self.reduce(id)?,
            ref expr => {
                let mut operands = Vec::new();
                expr.for_each_operand(|operand| operands.push(operand));
                let wires: Vec<_> =
                    operands.iter().map(|&it| self.wire(it)).collect::<Option<_>>()?;
                self.circuit.apply(&wires.iter().collect::<Vec<_>>(), |arguments| {
                    let at = |operand| operands.iter().position(|&it| it == operand);
                    wai_program::fold::apply(expr, &|operand| Some(arguments[at(operand)?]))
                })?
            }
        };
        self.wires.insert(key, wire.clone());
        Some(wire)
    }

    /// The draw that is made there, if any.
    fn field(&mut self, id: ExprId) -> Option<Wire> {
        let draws = self.model.draws.iter().filter(|draw| !draw.is_initial);
        let draws: Vec<_> =
            (self.program.vars.len()..).zip(draws).filter(|it| it.1.field == id).collect();
        draws.first()?;
        let mut field = self.circuit.constant(Unknown);
        for &(place, draw) in
            draws.iter().filter(|_| self.event == self.model.step).collect::<Vec<_>>()
        {
            let (is_made, drawn) = (self.wire(draw.condition)?, self.input(place));
            field = self.gate(&Expr::If(A, B, C), &[&is_made, &drawn, &field])?;
        }
        Some(field)
    }

    fn pick(&mut self, index: ExprId, options: &[ExprId]) -> Option<Wire> {
        let (index, exprs) = (self.wire(index)?, &self.program.exprs);
        let option = |at: Constant| match at {
            Int(at) => usize::try_from(at).ok().and_then(|at| options.get(at).copied()),
            _ => None,
        };
        let literal = |at| match option(at).map(|option| &exprs[option]) {
            Some(&Expr::Const(value)) => Some(value),
            Some(_) => None,
            None => Some(Unknown),
        };
        let mut picked = self.circuit.apply(&[&index], |it| literal(it[0]).or(Some(Unknown)))?;
        for &at in index.values.iter().filter(|&&at| literal(at).is_none()) {
            let option = self.wire(option(at)?)?;
            let is_it = self.circuit.apply(&[&index], |it| Some(Bool(it[0] == at)))?;
            picked = self.gate(&Expr::If(A, B, C), &[&is_it, &option, &picked])?;
        }
        Some(picked)
    }

    fn reduce(&mut self, id: ExprId) -> Option<Wire> {
        let exprs = &self.program.exprs;
        let Expr::Reduce { op, index, len, element, filter, body } = exprs[id] else { return None };
        let [Int(len @ 0..=MAX_ELEMENTS)] = *self.wire(len)?.values else { return None };
        let mut total = self.circuit.constant(match op {
            Reduction::All => Bool(true),
            Reduction::Any => Bool(false),
            Reduction::Sum if exprs.ty(body) == Ty::Float => Float(0),
            Reduction::Count | Reduction::Sum => Int(0),
            Reduction::Min | Reduction::Max | Reduction::IndexOf => NOTHING,
            Reduction::Average => return None,
        });
        let (outer, mut known) = (self.indices[index as usize], Vec::new());
        for at in 0..len {
            self.indices[index as usize] = at;
            let parts = [Some(filter), Some(body), element].map(|it| it.map(|it| self.wire(it)));
            self.indices[index as usize] = outer;
            let [Some(Some(filter)), Some(Some(body)), element] = parts else { return None };
            known.push(match element {
                Some(element) => self.gate(&Expr::Known(A), &[&element?])?,
                None => self.circuit.constant(Bool(true)),
            });
            total = self.include(op, at, &total, &filter, &body)?;
        }
        let has_known = self.chain(&Expr::Or([A, B].into()), Bool(false), &known)?;
        self.circuit.apply(&[&has_known, &total], |it| {
            let is_missing = it[1] == NOTHING && exprs.ty(id) != Ty::Bool;
            Some(if it[0] == Bool(true) && !is_missing { it[1] } else { Unknown })
        })
    }

    /// Takes one more element into a reduction.
    fn include(
        &mut self,
        op: Reduction,
        at: i64,
        total: &Wire,
        filter: &Wire,
        body: &Wire,
    ) -> Option<Wire> {
        let (and, add) = (Expr::And([A, B].into()), Expr::Arithmetic(Arithmetic::Add, A, B));
        let term = match op {
            Reduction::All => self.gate(&Expr::Implies(A, B), &[filter, body])?,
            Reduction::Any | Reduction::Count | Reduction::IndexOf => {
                self.gate(&and, &[filter, body])?
            }
            _ => self.circuit.apply(&[filter, body], |it| match it[0] {
                Bool(true) => Some(it[1]),
                Bool(false) => Some(NOTHING),
                _ => None,
            })?,
        };
        let zero = Expr::Compare(Comparison::Equal, A, B, None);
        self.circuit.apply(&[total, &term], |it| match (op, it[0], it[1]) {
            (Reduction::All, ..) => operate(&and, it),
            (Reduction::Any, ..) => operate(&Expr::Or([A, B].into()), it),
            (Reduction::IndexOf, NOTHING, Bool(true)) => Some(Int(at)),
            (Reduction::IndexOf, NOTHING, hit) => Some(hit),
            (Reduction::IndexOf, total, _) | (_, total, NOTHING) => Some(total),
            (Reduction::Count, total, Bool(true)) => operate(&add, &[total, Int(1)]),
            (Reduction::Count | Reduction::Sum, ..) => operate(&add, it),
            // The gate makes a least or greatest float of zero positive.
            (_, _, term @ Float(1..)) if operate(&zero, &[term, Float(0)])? == Bool(true) => None,
            (_, NOTHING, term) => Some(term),
            (Reduction::Min, ..) => operate(&Expr::Arithmetic(Arithmetic::Min, A, B), it),
            _ => operate(&Expr::Arithmetic(Arithmetic::Max, A, B), it),
        })
    }

    /// What all writers that may fire agree on, down to the priority at which one certainly does.
    fn next(&mut self, var: usize) -> Option<Wire> {
        let mut writers = Vec::new();
        for rule in &self.program.rules {
            for (condition, effect) in &rule.effects {
                if let Effect::SetVar(written, value) = *effect
                    && written.0 as usize == var
                {
                    writers.push((
                        Reverse(rule.priority),
                        self.wire(*condition)?,
                        self.wire(value)?,
                    ));
                }
            }
        }
        writers.sort_by_key(|writer| writer.0);
        let values = &self.places[var].values;
        let index =
            |value| values.iter().position(|&it| it == value).map_or(Unknown, |at| Int(at as i64));
        let admit = |it: &[Constant]| match (it[0], it[1], index(it[2])) {
            (Bool(false), agreed, _) => Some(agreed),
            (_, agreed, value) if agreed == NOTHING || agreed == value => Some(value),
            _ => Some(Unknown),
        };
        let [mut agreed, mut is_open] = [NOTHING, Bool(true)].map(|it| self.circuit.constant(it));
        for level in writers.chunk_by(|a, b| a.0 == b.0) {
            let was_open = is_open.clone();
            for (_, fires, value) in level {
                let may_fire = self.gate(&Expr::And([A, B].into()), &[&was_open, fires])?;
                agreed = self.circuit.apply(&[&may_fire, &agreed, value], admit)?;
                let stays_open =
                    |it: &[Constant]| Some(Bool(it[0] == Bool(true) && it[1] != Bool(true)));
                is_open = self.circuit.apply(&[&is_open, fires], stays_open)?;
            }
        }
        let old = self.input(var);
        self.circuit.apply(&[&is_open, &agreed, &old], admit)
    }

    fn law(&mut self, draw: &Draw) -> Option<Vec<Wire>> {
        let is_made = self.wire(draw.condition)?;
        let mut options: Vec<_> =
            draw.parameters.iter().map(|&it| self.wire(it)).collect::<Option<_>>()?;
        if draw.kind == DrawKind::Bernoulli {
            let one = self.circuit.constant(Float(1f64.to_bits()));
            let rest =
                self.gate(&Expr::Arithmetic(Arithmetic::Subtract, A, B), &[&one, &options[0]])?;
            options.insert(0, rest);
        }
        let skipped = self.circuit.constant(Unknown);
        let options =
            options.iter().map(|it| self.gate(&Expr::If(A, B, C), &[&is_made, it, &skipped]));
        [Some(is_made.clone())].into_iter().chain(options).collect()
    }

    fn checks(&mut self, severity: Severity) -> Option<Vec<Wire>> {
        let written = self.program.checks[..self.model.written_checks].iter();
        let judged = written.filter(|it| it.item.steps.events.contains(&self.event));
        let judged: Vec<_> = judged.filter(|check| check.severity == severity).collect();
        let wires = judged.into_iter().map(|check| match check.formula {
            // At the start, the draws of a step would wait, which no value here tells from unknown.
            Formula::Expr(formula)
                if self.event == self.model.step
                    || !self.program.exprs.facts(formula).names.contains(&self.model.step) =>
            {
                self.wire(formula)
            }
            _ => None,
        });
        wires.collect()
    }

    /// The value of an expression that reads nothing but that field.
    fn given(&self, id: ExprId, field: ExprId, value: Constant) -> Option<Constant> {
        match self.program.exprs[id] {
            _ if id == field => Some(value),
            Expr::Const(constant) => Some(constant),
            _ if self.program.exprs.facts(id).depth > MAX_FIRST_DEPTH => None,
            Expr::Pick { index, ref options } => {
                let Int(at) = self.given(index, field, value)? else { return None };
                self.given(*options.get(usize::try_from(at).ok()?)?, field, value)
            }
            ref expr => {
                wai_program::fold::apply(expr, &|operand| self.given(operand, field, value))
            }
        }
    }

    fn start(&mut self) -> Option<Start> {
        self.event = self.model.start;
        let (vars, places) = (&self.program.vars, self.places);
        let index = |var: usize, value: Constant| {
            places[var].values.iter().position(|&it| it == value).map(|at| at as u16)
        };
        let mut first: Vec<_> = (0..vars.len())
            .map(|var| Vec::from_iter(index(var, constant(&vars[var].initial))))
            .collect();
        let mut draws = Vec::new();
        for draw in self.model.draws.iter().filter(|draw| draw.is_initial) {
            let DrawKind::Choice(options) = &draw.kind else { return None };
            let (var, options) =
                self.model.first_values.iter().find_map(|&(VarId(var), value)| {
                    let of = |option| self.given(value, draw.field, constant(option));
                    let options = options.iter().map(|option| index(var as usize, of(option)?));
                    Some((var as usize, options.collect::<Option<Vec<_>>>()?))
                })?;
            first[var].clone_from(&options);
            draws.push((var, options));
            draw.parameters.is_empty().then_some(())?;
        }
        (draws.iter().map(|draw| draw.0).collect::<BTreeSet<_>>().len() == draws.len()
            && draws.len() == self.model.first_values.len())
        .then_some(())?;
        let assumptions = self.checks(Severity::Assumption)?;
        Some(Start { draws, first, assumptions, checks: self.checks(Severity::Hard) })
    }
}
