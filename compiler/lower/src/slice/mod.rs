//! `for each`: parametric trace slicing.
//!
//! A slice is a row of its unit's table, and binds some of the keys: its *domain*, a bit for each.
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
mod unprompted;
mod vars;

use std::collections::BTreeMap;

use std::rc::Rc;

use wai_ir::report::Part;
use wai_ir::{Binary, CellId, FunctionId, RegionId, Ty, Value};
use wai_program::{Effect, ExprId, Facts, Item, Severity, SlicingId};
use wai_schema::EventId;

pub(crate) use self::lifetime::Fading;
pub(crate) use self::outbox::Outbox;
use crate::container::{Heap, Index, Pool};
use crate::expr::{Env, Val};
use crate::record::type_of;
use crate::state::{Home, Rows};
use crate::{Lowering, Unit};

/// Slices that may live at once, unless the item says `capacity`.
const DEFAULT_CAPACITY: u32 = 1 << 21;
/// The most combinations of keys that events may bind.
const MAX_DOMAINS: usize = 32;

/// A bit for each key.
type Domain = u32;

#[derive(Clone, Debug)]
pub(crate) struct Slices {
    id: SlicingId,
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
    /// The table's cells from the first up to the last are the items' state.
    first_cell: u32,
    last_cell: u32,
    /// If slices have timers: the slices by their next one, and a timer for the first of them.
    schedule: Option<(Heap, CellId)>,
    /// Fills in a new slice from another, or from row 0 for a fresh one.
    inherit: FunctionId,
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

impl<'p> Lowering<'p> {
    pub fn slicing_ids(&self) -> impl Iterator<Item = SlicingId> + use<> {
        (0..self.program.slicings.len() as u32).map(SlicingId)
    }

    fn items_of(&self, id: SlicingId) -> impl Iterator<Item = (&'p Item, &Facts)> {
        let (program, plan) = (self.program, &self.plan);
        plan.sliced[id.0 as usize].iter().map(move |&at| {
            match at.checked_sub(program.checks.len()) {
                None => (&program.checks[at].item, &plan.check_facts[at]),
                Some(at) => (&program.rules[at].item, &plan.rule_facts[at]),
            }
        })
    }

    pub fn depends_on_slice(&self, expr: ExprId, unit: Unit) -> bool {
        let facts = self.exprs.facts(expr);
        facts.has_key
            || facts.vars.iter().any(|&var| self.program[var].slicing.is_some())
            || facts.names.iter().any(|&event| self.keeper(event, unit).is_some())
    }

    pub fn allocate_slices(&mut self) {
        for id in self.slicing_ids() {
            let (slicing, name) = (
                &self.program[id],
                self.items_of(id).next().map_or("slices", |(item, _)| &item.name),
            );
            let owner = Home::new(name, None);
            let asked = self.asked_with(id);
            // The slice with no key takes no room from those that have one.
            let rows = slicing.capacity.unwrap_or(DEFAULT_CAPACITY);
            let pool = self.pool(&owner, rows.saturating_add(asked.contains(&0).into()));
            let keys: Vec<_> =
                slicing.keys.iter().map(|_| self.int_cell(&pool.home, "key", 0)).collect();
            let mut bound: Vec<_> = slicing
                .bindings
                .iter()
                .map(|binding| self.program.key_mask(id, binding.0))
                .collect();
            bound.extend(&asked);
            let domains = self.domains(name, &bound, keys.len());
            let mut indices = BTreeMap::new();
            for &domain in &domains {
                let parts = domains.iter().copied().filter(|&part| {
                    part & domain == part && asked.iter().any(|&keys| keys & !part == 0)
                });
                for by in bound.iter().map(|&bound| bound & domain).chain([domain]).chain(parts) {
                    indices
                        .entry((domain, by))
                        .or_insert_with(|| self.index(&pool, within(by, &keys), by == domain));
                }
                // An action that the items do not name, a tick or the end reaches every slice.
                indices.entry((domain, 0)).or_insert_with(|| self.index(&pool, Vec::new(), false));
            }
            let slices = Slices {
                id,
                keys,
                domains,
                indices,
                domain: self.int_cell(&pool.home, "domain", 0),
                is_provisional: self.bool_cell(&pool.home, "provisional", false),
                is_late: self.bool_cell(&pool.home, "late", false),
                has_overflowed: self.bool_cell(&owner, "overflowed", false),
                missed: self.b.region(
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
                has_missed_part: self.bool_cell(&owner, "missed_part", false),
                has_strays: self.bool_cell(&owner, "strays", false),
                first_cell: self.b.module().cells.len() as u32,
                last_cell: u32::MAX,
                schedule: None,
                inherit: self.b.declare(format!("inherit_{name}"), &[Ty::Int, Ty::Int], None),
                pool,
            };
            self.slices.push(Rc::new(slices));
        }
    }

    /// The keys of each action that the slices gate, rewrite or halt, and none if they act unprompted.
    fn asked_with(&self, id: SlicingId) -> Vec<Domain> {
        let program = self.program;
        let is_asked = |&action: &EventId| {
            let mut checks = program.checks.iter().filter(|it| it.item.slicing == Some(id));
            let rules = program.rules.iter().filter(|rule| rule.item.slicing == Some(id));
            let mut effects = rules.flat_map(|rule| &rule.effects).map(|pair| &pair.1);
            program.schema[action].is_action
                && (checks.any(|it| it.severity != Severity::Claim && it.gates.contains(&action))
                    || effects.any(|it| *it == Effect::Halt || it.rewritten() == Some(action)))
        };
        let actions =
            program.schema.ids().filter(is_asked).map(|action| self.program.key_mask(id, action));
        actions.chain(self.acts_unprompted(id).then_some(0)).collect()
    }

    /// Every union of what events bind.
    fn domains(&mut self, name: &str, bound: &[Domain], keys: usize) -> Vec<Domain> {
        let mut domains = Vec::new();
        for &new in bound {
            domains.extend(domains.clone().into_iter().chain([0]).map(|old: Domain| old | new));
            domains
                .sort_unstable_by_key(|domain| std::cmp::Reverse((domain.count_ones(), *domain)));
            domains.dedup();
            if domains.len() > MAX_DOMAINS || keys >= Domain::BITS as usize {
                self.refuse(format!(
                    "the events of `{name}` bind its keys in more than {MAX_DOMAINS} combinations"
                ));
                domains.truncate(MAX_DOMAINS);
            }
        }
        domains
    }

    /// The slices that one is being worked on, if any.
    pub fn present_slices(&self) -> Option<Rc<Slices>> {
        self.rows.first()?;
        self.slices
            .iter()
            .find(|slices| self.present_row(Some(slices.rows().table)).is_some())
            .cloned()
    }

    /// Whether the present slice binds every key; true outside slices.
    pub fn is_whole_slice(&mut self) -> Value {
        self.present_slices().map_or(Value::TRUE, |slices| self.has_domain(&slices, slices.whole()))
    }

    /// False in a slice that may have missed an event for lack of room.
    pub fn has_seen_everything(&mut self) -> Value {
        let is_late = self.present_slices().map_or(Value::FALSE, |slices| self.get(slices.is_late));
        self.b.not(is_late)
    }

    fn has_domain(&mut self, slices: &Slices, domain: Domain) -> Value {
        if let [only] = slices.domains[..] {
            return self.b.bool(only == domain);
        }
        let own = self.get(slices.domain);
        self.b.with(Binary::Equal, own, domain.into())
    }

    /// A key of the present slice. Until the slice binds it, it waits.
    pub fn key(&mut self, env: &Env, index: u32) -> Val {
        let Some(id) = env.unit else { return self.unknown(Ty::Int) };
        let slices = self.slices[id.0 as usize].clone();
        let binding: Vec<_> =
            slices.domains.iter().filter(|&domain| domain >> index & 1 == 1).collect();
        let binds: Vec<_> =
            binding.into_iter().map(|&domain| self.has_domain(&slices, domain)).collect();
        let (is_bound, word) = (self.b.any(binds), self.get(slices.keys[index as usize]));
        let val = if type_of(&self.program[id].keys[index as usize].1) == Ty::Bool {
            let is_true = self.b.with(Binary::NotEqual, word, 0);
            self.certain(is_true).val()
        } else {
            Val::number(word)
        };
        Val { waits: self.b.not(is_bound), ..self.only_if(val, is_bound) }
    }

    fn present_key(&mut self, id: SlicingId) -> Vec<Val> {
        let env = self.at_rest(Some(id));
        (0..self.program[id].keys.len() as u32).map(|index| self.key(&env, index)).collect()
    }

    /// Inside a slice, adds its key to the next verdict.
    pub fn report_present_key(&mut self) {
        if let Some(slices) = self.present_slices() {
            let key = self.present_key(slices.id);
            self.report_vals(Part::Key(slices.id), &key);
        }
    }
}
