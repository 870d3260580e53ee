//! `for each`: parametric trace slicing.
//!
//! A slice is a row of its slicing's table, and binds some of the keys: its *domain*, a bit for each.
//! An event makes the slices that join its own binding with each slice that agrees with it, as
//! copies of the most informed slice that they extend, and then reaches every slice that extends
//! its binding. Only slices that bind every key report. An action is also judged in those that no
//! other extends, where what has not been heard of is unknown, and a watchdog acts from them.

mod gather;
mod judge;
mod lifetime;
mod outbox;
mod reach;
mod step;
mod vars;

use std::cell::OnceCell;
use std::collections::BTreeMap;

use wai_emit::{Emitter, Heap, Home, Index, Pool, Rows, Val};
use wai_ir::report::Part;
use wai_ir::{Binary, CellId, FunctionId, RegionId, Ty, Value};
use wai_program::{Location, SlicingId};

pub(crate) use self::outbox::Outbox;
use crate::expr::Env;
use crate::record::type_of;
use crate::{Lowering, Refusal, report};

/// Slices that may live at once, unless the item says `capacity`.
const DEFAULT_CAPACITY: u32 = 1 << 21;
/// The most combinations of keys that events may bind.
const MAX_DOMAINS: usize = 32;

/// A bit for each key.
type Domain = u32;

#[derive(Debug)]
pub(crate) struct Slices {
    pub id: SlicingId,
    pool: Pool,
    keys: Vec<CellId>,
    /// Those that events can make, the largest first.
    domains: Vec<Domain>,
    domain: CellId,
    /// For a domain and some of its keys, the slices of that domain by those keys.
    indices: BTreeMap<(Domain, Domain), Index>,
    /// Whether only the action that is being judged has made it.
    is_provisional: CellId,
    /// Whether an event has ever found no room, and whether the slice may have missed one.
    has_overflowed: CellId,
    /// A byte for each hash of a whole key that found no room, and whether part of a key did.
    missed: RegionId,
    has_missed_part: CellId,
    is_late: CellId,
    /// Whether an event has ever come with an unknown key, and so may belong to any slice.
    has_strays: CellId,
    /// The table's cells from this one on, but for the schedule's, are the items' state.
    first_cell: u32,
    /// If slices have timers. That is known only once all constructs are laid out.
    schedule: OnceCell<Schedule>,
    /// Fills in a new slice from another, or from row 0 for a fresh one.
    inherit: FunctionId,
}

#[derive(Debug)]
struct Schedule {
    /// The slices by their next timer.
    heap: Heap,
    /// Fires for the first of them.
    timer: CellId,
    first_cell: u32,
}

impl Slices {
    pub fn rows(&self) -> Rows {
        self.pool.rows
    }

    fn whole(&self) -> Domain {
        (1 << self.keys.len()) - 1
    }
}

/// The values at the domain's bits.
fn within<T: Copy>(domain: Domain, values: &[T]) -> Vec<T> {
    values
        .iter()
        .enumerate()
        .filter(|(index, _)| domain >> index & 1 == 1)
        .map(|(_, value)| *value)
        .collect()
}

#[derive(Default)]
pub(crate) struct Slicings {
    all: Vec<Slices>,
}

impl Slicings {
    pub fn rows(&self, id: SlicingId) -> Rows {
        self.all[id.0 as usize].rows()
    }

    pub fn new(cx: &mut Lowering<'_>) -> Self {
        let mut slicings = Slicings::default();
        for id in cx.analysis.slicing_ids() {
            let (slicing, first) = (&cx.program[id], cx.analysis.items_of(id).next());
            let name = first.map_or("slices", |(item, _)| &item.name);
            let location = first.map(|(item, _)| item.location.clone()).unwrap_or_default();
            let owner = Home::new(name);
            let asked = cx.analysis.asked_with(id);
            // The slice with no key takes no room from those that have one.
            let rows = slicing.capacity.unwrap_or(DEFAULT_CAPACITY);
            let pool = Pool::new(cx, &owner, rows.saturating_add(asked.contains(&0).into()));
            let keys: Vec<_> =
                slicing.keys.iter().map(|_| cx.int_cell(&pool.home, "key", 0)).collect();
            let mut bound: Vec<_> =
                slicing.bindings.iter().map(|binding| cx.program.key_mask(id, binding.0)).collect();
            bound.extend(&asked);
            let domains = domains(cx, (name, &location), &bound, keys.len());
            let mut indices = BTreeMap::new();
            for &domain in &domains {
                let parts = domains.iter().copied().filter(|&part| {
                    part & domain == part && asked.iter().any(|&keys| keys & !part == 0)
                });
                for by in bound.iter().map(|&bound| bound & domain).chain([domain]).chain(parts) {
                    indices
                        .entry((domain, by))
                        .or_insert_with(|| Index::new(cx, &pool, within(by, &keys), by == domain));
                }
                // An action that the items do not name, a tick or the end reaches every slice.
                indices
                    .entry((domain, 0))
                    .or_insert_with(|| Index::new(cx, &pool, Vec::new(), false));
            }
            let slices = Slices {
                id,
                keys,
                domains,
                indices,
                domain: cx.int_cell(&pool.home, "domain", 0),
                is_provisional: cx.bool_cell(&pool.home, "provisional", false),
                is_late: cx.bool_cell(&pool.home, "late", false),
                has_overflowed: cx.bool_cell(&owner, "overflowed", false),
                missed: cx.b.region(
                    &owner.owner,
                    "missed",
                    u64::from(
                        slicing
                            .capacity
                            .unwrap_or(DEFAULT_CAPACITY)
                            .next_power_of_two()
                            .clamp(1024, 1 << 16),
                    ),
                ),
                has_missed_part: cx.bool_cell(&owner, "missed_part", false),
                has_strays: cx.bool_cell(&owner, "strays", false),
                first_cell: cx.b.module().cells.len() as u32,
                schedule: OnceCell::new(),
                inherit: cx.b.declare(format!("inherit_{name}"), &[Ty::Int, Ty::Int], None),
                pool,
            };
            slicings.all.push(slices);
        }
        slicings
    }

    /// The slices that one is being worked on, if any.
    pub fn present(&self, e: &Emitter<impl Sized>) -> Option<&Slices> {
        let all = if e.is_in_a_row() { &self.all[..] } else { &[] };
        all.iter().find(|slices| e.present_row(Some(slices.rows().table)).is_some())
    }

    /// These keys of the present slice as integers, and whether it binds them all.
    pub fn key_words(
        &self,
        e: &mut Emitter<impl Sized>,
        id: SlicingId,
        positions: &[usize],
    ) -> (Vec<Value>, Value) {
        let slices = &self.all[id.0 as usize];
        let binds =
            |domain: &&Domain| positions.iter().all(|position| *domain >> position & 1 == 1);
        let each: Vec<_> =
            slices.domains.iter().filter(binds).map(|&it| slices.has_domain(e, it)).collect();
        (positions.iter().map(|&position| e.get(slices.keys[position])).collect(), e.b.any(each))
    }

    /// A key of the present slice. Until the slice binds it, it waits.
    pub fn key(&self, cx: &mut Lowering<'_>, env: &Env, index: u32) -> Val {
        let Some(id) = env.slicing else { return cx.unknown(Ty::Int) };
        let slices = &self.all[id.0 as usize];
        let binding: Vec<_> =
            slices.domains.iter().filter(|&domain| domain >> index & 1 == 1).collect();
        let binds: Vec<_> =
            binding.into_iter().map(|&domain| slices.has_domain(cx, domain)).collect();
        let (is_bound, word) = (cx.b.any(binds), cx.get(slices.keys[index as usize]));
        let val = if type_of(&cx.program[id].keys[index as usize].1) == Ty::Bool {
            let is_true = cx.b.with(Binary::NotEqual, word, 0);
            cx.certain(is_true).val()
        } else {
            Val::number(word)
        };
        Val { waits: cx.b.not(is_bound), ..cx.only_if(val, is_bound) }
    }
}

/// Every union of what events bind.
fn domains(
    cx: &mut Lowering<'_>,
    (name, location): (&str, &Location),
    bound: &[Domain],
    keys: usize,
) -> Vec<Domain> {
    let mut domains = Vec::new();
    for &new in bound {
        domains.extend(domains.clone().into_iter().chain([0]).map(|old: Domain| old | new));
        domains.sort_unstable_by_key(|domain| std::cmp::Reverse((domain.count_ones(), *domain)));
        domains.dedup();
        if domains.len() > MAX_DOMAINS || keys >= Domain::BITS as usize {
            let refusal = Refusal::TooManyKeyCombinations { item: name.into(), most: MAX_DOMAINS };
            cx.refuse(refusal, location);
            domains.truncate(MAX_DOMAINS);
        }
    }
    domains
}

/// Whether the present slice binds every key; true outside slices.
pub fn is_whole_slice(cx: &mut Lowering<'_>) -> Value {
    cx.parts.slices.present(cx).map_or(Value::TRUE, |slices| slices.has_domain(cx, slices.whole()))
}

/// False in a slice that may have missed an event for lack of room.
pub fn has_seen_everything(cx: &mut Lowering<'_>) -> Value {
    let is_late = cx.parts.slices.present(cx).map_or(Value::FALSE, |slices| cx.get(slices.is_late));
    cx.b.not(is_late)
}

fn present_key(cx: &mut Lowering<'_>, id: SlicingId) -> Vec<Val> {
    let env = Env::at_rest(cx, Some(id));
    (0..cx.program[id].keys.len() as u32)
        .map(|index| cx.parts.slices.key(cx, &env, index))
        .collect()
}

/// Inside a slice, adds its key to the next verdict.
pub fn report_present_key(cx: &mut Lowering<'_>) {
    if let Some(slices) = cx.parts.slices.present(cx) {
        let key = present_key(cx, slices.id);
        report::vals(cx, Part::Key(slices.id), &key);
    }
}

impl Slices {
    fn has_domain(&self, e: &mut Emitter<impl Sized>, domain: Domain) -> Value {
        if let [only] = self.domains[..] {
            return e.b.bool(only == domain);
        }
        let own = e.get(self.domain);
        e.b.with(Binary::Equal, own, domain.into())
    }
}
