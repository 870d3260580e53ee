//! A model whose states can be listed: what a state is, and how it is packed.

use std::collections::HashSet;
use std::sync::Arc;
use wai_program::Looks;

use wai_gate::{CellRole, Detail, Interests, StateCell};
use wai_program::{Bound, DrawKind, Expr, ExprId, Program, VarId};
use wai_schema::{Kind, Value};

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
    /// When an event last came, of which a state keeps only whether it has.
    Stamp(usize),
}

#[derive(Debug)]
pub(super) struct StateLayout {
    slots: Vec<Slot>,
    pub storages: Vec<Storage>,
    /// For each slot: its word, its first bit there, and a mask as wide as it is.
    bits: Vec<(usize, u32, u64)>,
    words: usize,
    claims: Vec<Result<Ltl, String>>,
    atoms: Vec<ExprId>,
}

/// A model for exhaustive search. Its states hold no time. Clones share the code.
#[derive(Clone, Debug)]
pub struct Finite {
    model: Model,
    shape: Arc<StateLayout>,
}

impl Finite {
    /// Refuses, with the reason, a model with a continuous draw or with state that depends on time.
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
        refuse_endless(&program, source, observed).map_err(ModelError::NotFinite)?;
        let claims = program.claims.iter().filter(|_| options.is_none());
        let claims = claims.map(|it| ltl::of_claim(&program, it, &mut atoms)).collect();
        let interests = Interests { values: atoms.clone(), owns_vars: true };
        let detail = options.map_or(Detail::Holds, |options| options.detail);
        let model = Model::with(program.clone(), detail, &interests)?;

        let map = &model.monitor.map;
        let is_recalled = (0..program.exprs.len() as u32).any(
            |id| matches!(program.exprs[ExprId(id)], Expr::Previous(event, _) if event == source.step),
        );
        let is_kept = |owner: &str, role: CellRole| match role {
            CellRole::Transient => false,
            // Only what reads the time depends on these, and that is refused.
            CellRole::Timekeeping | CellRole::Instant => false,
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
        let vars = program.vars.iter().zip(&map.vars).map(|(var, cell)| {
            let range = if var.scalar.kind == Kind::Bool { (0, 1) } else { int_range(&var.scalar) };
            (Slot { name: var.name.clone(), low: range.0, high: range.1 }, storage_of(cell))
        });
        let hidden = map.others.iter().filter(|cell| is_kept(&cell.owner, cell.role)).map(|cell| {
            let storage = storage_of(cell);
            let (low, high) =
                if matches!(storage, Storage::Word(_)) { (i64::MIN, i64::MAX) } else { (0, 1) };
            (Slot { name: format!("{} ({})", cell.owner, cell.name), low, high }, storage)
        });
        let (slots, storages): (Vec<_>, _) = vars.chain(hidden).unzip();
        let (bits, words) = packing(&slots);
        Ok(Finite {
            shape: Arc::new(StateLayout { slots, storages, bits, words, claims, atoms }),
            model,
        })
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

fn storage_of(cell: &StateCell) -> Storage {
    match cell.role {
        _ if cell.is_bool => Storage::Byte(cell.offset),
        CellRole::Arrival => Storage::Stamp(cell.offset),
        _ => Storage::Word(cell.offset),
    }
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
) -> Result<(), String> {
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
    let mut events = program.schema.events.iter().zip(&program.behaviours);
    refuse(events.find(|it| it.1.stale.is_some()).map(|it| &it.0.name), "goes stale with time")?;

    let items =
        program.checks.iter().map(|it| &it.item).chain(program.rules.iter().map(|it| &it.item));
    for item in items {
        refuse(item.slicing.map(|_| &item.name), "has `for each`; keep agents in an array")?;
        let why = format!("has `every`; write `on {}`", program.schema[model.step].name);
        refuse(item.steps.periods.first().map(|_| &item.name), &why)?;
    }
    for check in &program.checks {
        roots.extend(check.formula.roots().iter().map(|&root| (&check.item.name, root)));
    }
    program
        .rules
        .iter()
        .for_each(|rule| rule.for_each_expr(|root| roots.push((&rule.item.name, root))));
    for (event, behaviour) in program.schema.events.iter().zip(&program.behaviours) {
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
            Expr::Now | Expr::Age(_) | Expr::Dt(_) | Expr::Past(_) => {
                refuse(Some(name), "reads the time or has a bound; count steps in a `var`")?;
            }
            _ => {}
        }
        program.exprs[id].for_each_operand(|operand| roots.push((name, operand)));
    }
    Ok(())
}
