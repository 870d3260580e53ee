//! A model whose states can be listed: what a state is, and how it is packed.

use std::collections::HashSet;
use std::sync::Arc;

use wai_gate::{CellRole, Detail, Interests, StateCell};
use wai_program::{Bound, Constant, DrawKind, Expr, ExprId, Looks, Program, VarId};
use wai_schema::{Kind, Value};

use super::clocks::{Clock, Spans};
use super::{Ltl, Model, ModelError, Options, Stepper, ltl};

/// One number of a state. A bool is 0 or 1, and a float or a string its bits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slot {
    pub name: String,
    pub low: i64,
    pub high: i64,
}

/// Where a slot lies in the gate's state.
#[derive(Clone, Copy, Debug)]
pub(super) enum Storage {
    Byte(usize),
    Word(usize),
    Clock(Clock),
}

#[derive(Debug)]
pub(super) struct StateLayout {
    slots: Vec<Slot>,
    pub storages: Vec<Storage>,
    /// If the model has durations, the offsets of the gate's clock and of its next wake.
    pub time_ports: Option<[usize; 2]>,
    /// For each slot: its word, its first bit there, and a mask as wide as it is.
    bits: Vec<(usize, u32, u64)>,
    words: usize,
    claims: Vec<Result<Ltl, String>>,
    atoms: Vec<ExprId>,
}

/// A model for exhaustive search. Its states hold no time but steps from the present. Clones share the code.
#[derive(Clone, Debug)]
pub struct Finite {
    model: Model,
    shape: Arc<StateLayout>,
}

impl Finite {
    /// Refuses, with the reason, a model with a continuous draw or a duration that is not
    /// whole steps.
    pub fn compile(program: Arc<Program>) -> Result<Finite, ModelError> {
        Finite::with(program, None)
    }

    /// One with no claims, whose [`Stepper::values`] are those that the options observe.
    pub fn observing(program: Arc<Program>, options: &Options) -> Result<Finite, ModelError> {
        Finite::with(program, Some(options))
    }

    fn with(program: Arc<Program>, options: Option<&Options>) -> Result<Finite, ModelError> {
        let mut atoms = options.map_or(Ok(Vec::new()), |options| options.observed(&program))?;
        let labels = options.iter().flat_map(|options| &options.observe);
        let observed = labels.zip(atoms.iter().copied()).collect();
        let source = program.model.as_ref().ok_or(ModelError::NoModel)?;
        let spans = refuse_endless(&program, source, observed).map_err(ModelError::NotFinite)?;
        let claims = program.claims.iter().filter(|_| options.is_none());
        let claims = claims.map(|it| ltl::of_claim(&program, it, &mut atoms)).collect();
        let interests = Interests { values: atoms.clone(), owns_vars: true };
        let detail = options.map_or(Detail::Holds, |options| options.detail);
        let model = Model::with(program.clone(), detail, &interests)?;

        let map = &model.monitor.map;
        let is_recalled =
            (0..program.exprs.len() as u32).any(|id| match program.exprs[ExprId(id)] {
                Expr::Previous(event, _) | Expr::Age(event) => event == source.step,
                _ => false,
            });
        let is_kept = |owner: &str, role: CellRole| match role {
            CellRole::Transient | CellRole::Timekeeping => false,
            CellRole::Instant | CellRole::Edge => spans.is_timed(),
            // Each step brings its draws anew.
            CellRole::Field | CellRole::Column | CellRole::Arrival => {
                is_recalled || owner != program.schema[source.step].name
            }
            CellRole::Other | CellRole::Counter | CellRole::Timer | CellRole::Proposal => true,
        };
        if let Some((owner, _)) = map.regions.iter().find(|(owner, role)| is_kept(owner, *role)) {
            let reason =
                format!("`{owner}` keeps an array or a table; keep what it needs in a `var`");
            return Err(ModelError::NotFinite(reason));
        }
        let storage_of = |cell: &StateCell| match cell.role {
            _ if cell.is_bool => Storage::Byte(cell.offset),
            role if role.is_clock() => Storage::Clock(spans.clock(cell)),
            _ => Storage::Word(cell.offset),
        };
        let vars = program.vars.iter().zip(&map.vars).map(|(var, cell)| {
            let range = if var.scalar.kind == Kind::Bool { (0, 1) } else { int_range(&var.scalar) };
            (Slot { name: var.name.clone(), low: range.0, high: range.1 }, storage_of(cell))
        });
        let hidden = map.others.iter().filter(|cell| is_kept(&cell.owner, cell.role)).map(|cell| {
            let storage = storage_of(cell);
            let (low, high) = match storage {
                Storage::Byte(_) => (0, 1),
                Storage::Word(_) => (i64::MIN, i64::MAX),
                Storage::Clock(clock) => (clock.oldest, clock.marked),
            };
            (Slot { name: format!("{} ({})", cell.owner, cell.name), low, high }, storage)
        });
        let (slots, storages): (Vec<_>, _) = vars.chain(hidden).unzip();
        let (bits, words) = packing(&slots);
        let time_ports = spans.is_timed().then_some([map.clock, map.wake]);
        let shape = StateLayout { slots, storages, time_ports, bits, words, claims, atoms };
        Ok(Finite { shape: Arc::new(shape), model })
    }

    /// Whether it has a duration, so that what the gate permits may change between two steps.
    pub fn is_timed(&self) -> bool {
        self.shape.time_ports.is_some()
    }

    /// The underlying model, for its draws and its traces. A run of it assumes that every `var` is known.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The program's `var`s in order, then whatever else the gate keeps, such as released actions.
    pub fn slots(&self) -> &[Slot] {
        &self.shape.slots
    }

    /// The length of a packed state.
    pub fn words(&self) -> usize {
        self.shape.words
    }

    #[inline]
    pub fn pack(&self, state: &[i64], packed: &mut [u64]) {
        packed.fill(0);
        for ((slot, &(word, shift, mask)), value) in
            self.slots().iter().zip(&self.shape.bits).zip(state)
        {
            packed[word] |= (value.wrapping_sub(slot.low) as u64 & mask) << shift;
        }
    }

    #[inline]
    pub fn unpack(&self, packed: &[u64], state: &mut [i64]) {
        for ((slot, &(word, shift, mask)), value) in
            self.slots().iter().zip(&self.shape.bits).zip(state)
        {
            *value = ((packed[word] >> shift & mask) as i64).wrapping_add(slot.low);
        }
    }

    /// For each of the program's claims, its formula or why it has none over states. One with no
    /// future operator is about every state.
    pub fn claims(&self) -> &[Result<Ltl, String>] {
        &self.shape.claims
    }

    pub fn atoms(&self) -> &[ExprId] {
        &self.shape.atoms
    }

    /// One for each thread.
    pub fn stepper(&self) -> Result<Stepper, ModelError> {
        Stepper::new(&self.model, self.shape.clone())
    }
}

fn int_range(scalar: &wai_schema::Scalar) -> (i64, i64) {
    if scalar.kind.is_float() { (i64::MIN, i64::MAX) } else { scalar.int_range() }
}

/// Puts each slot in the first word that has room for it.
fn packing(slots: &[Slot]) -> (Vec<(usize, u32, u64)>, usize) {
    let mut used = vec![0];
    let bits = slots.iter().map(|slot| {
        let width = u64::BITS - slot.high.abs_diff(slot.low).leading_zeros();
        if width == 0 {
            return (0, 0, 0);
        }
        let word = used.iter().position(|used| used + width <= u64::BITS).unwrap_or_else(|| {
            used.push(0);
            used.len() - 1
        });
        used[word] += width;
        (word, used[word] - width, u64::MAX >> (u64::BITS - width))
    });
    (bits.collect(), used.len())
}

/// `roots` has what else is read, by name.
fn refuse_endless<'p>(
    program: &'p Program,
    model: &wai_program::Model,
    mut roots: Vec<(&'p String, ExprId)>,
) -> Result<Spans, String> {
    let mut spans = Spans::new(model.period);
    let refuse =
        |name: Option<&String>, why: &str| name.map_or(Ok(()), |it| Err(format!("`{it}` {why}")));
    let mut continuous =
        model.draws.iter().filter(|it| matches!(it.kind, DrawKind::Normal | DrawKind::Uniform));
    refuse(continuous.next().map(|draw| &draw.name), "is drawn from infinitely many values")?;
    refuse(program.queries.first().map(|query| &query.item.name), "is a query")?;
    let is_drawn = |var| model.first_values.iter().any(|first| first.0 == var);
    let mut vars = (0..).map(VarId).zip(&program.vars);
    let sliced = vars.clone().find(|(_, var)| var.slicing.is_some());
    refuse(sliced.map(|it| &it.1.name), "has `for each`; keep agents in an array")?;
    let unknown = vars.find(|(id, var)| var.initial == Value::Unknown && !is_drawn(*id));
    refuse(unknown.map(|it| &it.1.name), "starts unknown; give it a value, or choose one")?;

    let items =
        program.checks.iter().map(|it| &it.item).chain(program.rules.iter().map(|it| &it.item));
    for item in items {
        refuse(item.slicing.map(|_| &item.name), "has `for each`; keep agents in an array")?;
        item.steps.periods.iter().try_for_each(|&period| spans.add(&item.name, period, None))?;
    }
    for check in &program.checks {
        roots.extend(check.formula.roots().iter().map(|&root| (&check.item.name, root)));
    }
    program
        .rules
        .iter()
        .for_each(|rule| rule.for_each_expr(|root| roots.push((&rule.item.name, root))));
    for (event, behaviour) in program.schema.events.iter().zip(&program.behaviours) {
        if let Some(stale) = behaviour.stale {
            spans.add(&event.name, stale, Some(&event.name))?;
        }
        behaviour
            .fallback
            .iter()
            .for_each(|it| it.for_each_expr(&mut |root| roots.push((&event.name, root))));
    }
    let mut seen = HashSet::new();
    while let Some((name, id)) = roots.pop() {
        match program.exprs[id] {
            _ if !seen.insert(id) => continue,
            Expr::Next(_) | Expr::Until(..) => {
                refuse(Some(name), "looks ahead; state it with `prove`")?
            }
            Expr::Past(past) if past.looks() == Looks::AtOneStep => {}
            Expr::Past(past) if matches!(past.bound(), Bound { from: 0, to: None, .. }) => {}
            Expr::Past(past) if past.bound().clock == wai_program::Clock::Nanoseconds => {
                let Bound { from, to, .. } = past.bound();
                [from].into_iter().chain(to).try_for_each(|end| spans.add(name, end, None))?;
            }
            Expr::Compare(_, a, b, _)
                if let Some((event, limit)) =
                    age_limit(program, a, b).or(age_limit(program, b, a)) =>
            {
                spans.add(name, limit, Some(event))?;
                continue;
            }
            Expr::Now | Expr::Age(_) | Expr::Dt(_) | Expr::Past(_) => {
                refuse(
                    Some(name),
                    "reads the time or has a bound in steps; count steps in a `var`",
                )?;
            }
            _ => {}
        }
        program.exprs[id].for_each_operand(|operand| roots.push((name, operand)));
    }
    Ok(spans)
}

/// The event's name and the limit, if these are its `age` and a whole number of nanoseconds.
fn age_limit(program: &Program, age: ExprId, limit: ExprId) -> Option<(&str, i64)> {
    let (&Expr::Age(event), &Expr::Const(Constant::Float(bits))) =
        (&program.exprs[age], &program.exprs[limit])
    else {
        return None;
    };
    let limit = f64::from_bits(bits) * 1e9;
    let is_whole = (0.0..1e13).contains(&limit) && (limit - limit.round()).abs() < 0.01;
    is_whole.then(|| (&*program.schema[event].name, limit.round() as i64))
}
