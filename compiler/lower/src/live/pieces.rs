//! Divides the state into pieces that are carried whole, or not at all, into other rules.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use wai_analysis::compare::{Fingerprints, hash};
use wai_ir::{CellId, Module, Port, RegionId, TableId, Width};
use wai_schema::EventId;

use crate::record::history;
use crate::{Lowering, temporal};

/// Bytes of state that mean the same in any module where they have the same key.
#[derive(Clone, Debug)]
pub struct Piece {
    pub owner: Arc<str>,
    pub key: u64,
    /// `None` for what this module does not keep.
    pub spans: Vec<Option<Range<usize>>>,
    pub loss: Loss,
    /// The writes that make it unknown.
    pub unknown: Vec<(Range<usize>, u64)>,
    /// Whether it means the same after the clock has jumped.
    pub is_timeless: bool,
    /// Whether it is all that exists `for each` key.
    pub holds_slices: bool,
}

/// What becomes of a piece that the earlier rules did not have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loss {
    #[default]
    Harmless,
    /// It never bears on what is released.
    Unimportant,
    /// It is unknown if they had the piece with this key, and that is empty or true.
    UnknownAfter(u64),
    /// A past operator is unknown until it has seen enough.
    Blind,
    /// Whatever of this action stands is forgotten.
    Standing,
    /// It can only start afresh.
    Afresh,
}

/// A piece whose place is not known yet.
#[derive(Debug, Default)]
pub(crate) struct StateGroup {
    pub key: u64,
    pub cells: Vec<CellId>,
    pub regions: Vec<RegionId>,
    pub loss: Loss,
    pub unknown: Vec<(CellId, u64)>,
    /// Whether it goes with what exists `for each` key, and is lost where that is.
    pub needs_slices: bool,
    pub is_timeless: bool,
}

impl StateGroup {
    pub fn new(key: u64, cells: impl IntoIterator<Item = CellId>) -> StateGroup {
        StateGroup { key, cells: cells.into_iter().collect(), ..StateGroup::default() }
    }
}

pub(crate) struct Inventory<'p> {
    pub prints: Fingerprints<'p>,
    pub all: Vec<StateGroup>,
    /// What holds nothing between steps, or is worked out anew.
    pub scratch: StateGroup,
}

/// The owner of whatever state is not one unsliced item's own.
const SHARED: &str = "for each";

pub fn inventory<'p>(cx: &Lowering<'p>) -> Inventory<'p> {
    let unkept = [Port::Time.cell(), Port::Position.cell(), cx.between_events];
    let prints = Fingerprints::new(cx.program);
    let mut inventory = Inventory { prints, all: Vec::new(), scratch: StateGroup::new(0, unkept) };
    let timeless = |group| StateGroup { is_timeless: true, ..group };
    inventory.all.extend([
        StateGroup::new(hash("clock"), [Port::Clock.cell(), Port::Wake.cell()]),
        timeless(StateGroup::new(hash("events"), [Port::Events.cell()])),
        timeless(StateGroup::new(hash("halted"), [cx.parts.halt.halted])),
    ]);
    inventory.scratch.cells.push(cx.parts.halt.doubt);
    inventory.scratch.cells.extend(cx.parts.past.lane_agreements(cx));
    inventory.scratch.regions.extend(&cx.work_areas);
    for (var, &cells) in cx.program.vars.iter().zip(cx.parts.vars.all_cells()) {
        if var.slicing.is_none() {
            let existed = hash(("var", &var.name));
            inventory.all.push(StateGroup::new(existed, []));
            inventory.all.push(timeless(StateGroup {
                loss: Loss::UnknownAfter(existed),
                unknown: cells.map(|cell| (cell, 0)).into(),
                ..StateGroup::new(inventory.prints.of((&var.name, &var.scalar)), cells)
            }));
        }
    }
    let Some(live) = &*cx.parts.live else { return inventory };
    inventory.scratch.cells.push(live.handling);
    inventory.all.push(timeless(StateGroup::new(hash("locked"), [live.locked])));
    for (event, &has_come) in cx.program.schema.ids().zip(&live.has_come) {
        inventory.all.push(timeless(StateGroup::new(arrival_key(cx, event), [has_come])));
        history::list(cx, &mut inventory, event);
    }
    for (&monitor, spot) in &live.blind_spots {
        let mut group = cx.parts.past.list_monitor(cx, &inventory, monitor);
        group.cells.push(spot.end);
        inventory.scratch.cells.push(spot.is_new);
        inventory.all.push(StateGroup {
            loss: Loss::Blind,
            unknown: vec![(spot.is_new, 1)],
            ..group
        });
    }
    cx.parts.emitted.list(&mut inventory);
    cx.parts.checks.list(cx, &mut inventory);
    temporal::list_counters(cx, &mut inventory);
    cx.parts.actions.list(cx, &mut inventory);
    cx.parts.timers.list(&mut inventory);
    inventory
}

/// The key of the piece that says whether the event has come.
pub fn arrival_key(cx: &Lowering<'_>, event: EventId) -> u64 {
    hash(("has come", &cx.program.schema[event].name))
}

impl Inventory<'_> {
    pub fn place(mut self, module: &Module) -> Vec<Piece> {
        let layout = module.layout();
        let cell_span = |id: &CellId| {
            let (cell, start) =
                (&module.cells[id.0 as usize], layout.cells[id.0 as usize] as usize);
            let span = start..start + Width::of(cell.ty).bytes() as usize;
            (cell.is_live && cell.table.is_none()).then_some(span)
        };
        let region_span = |id: &RegionId| {
            let (region, start) = (&module.regions[id.0 as usize], layout.regions[id.0 as usize]);
            region.is_live.then_some(start as usize..(start + region.bytes) as usize)
        };
        let table_span = |id: &TableId| {
            let (start, row) = layout.tables[id.0 as usize];
            Some(start as usize..(start + u64::from(row) * module.tables[id.0 as usize]) as usize)
        };
        let listed = std::mem::take(&mut self.all);
        let rest = self.unlisted(module, &listed);
        let slices = rest.get(SHARED).map(|(group, _)| group.key);
        let listed = listed.into_iter().map(|mut group| {
            if group.needs_slices {
                group.key = hash((group.key, slices));
            }
            let cell = group.cells.first().map(|cell| &module.cells[cell.0 as usize].owner);
            (cell.cloned().unwrap_or_default(), (group, Vec::new()))
        });
        let piece = |(owner, (group, tables)): (Arc<str>, (StateGroup, Vec<TableId>))| Piece {
            holds_slices: Some(group.key) == slices,
            owner,
            key: group.key,
            spans: (group.cells.iter().map(cell_span))
                .chain(group.regions.iter().map(region_span))
                .chain(tables.iter().map(table_span))
                .collect(),
            loss: group.loss,
            unknown: (group.unknown.iter())
                .filter_map(|(cell, bits)| Some((cell_span(cell)?, *bits)))
                .collect(),
            is_timeless: group.is_timeless,
        };
        listed.chain(rest).map(piece).collect()
    }

    /// All other state stays with its item. Slices share rows, so they stay or go together.
    fn unlisted(
        &self,
        module: &Module,
        listed: &[StateGroup],
    ) -> BTreeMap<Arc<str>, (StateGroup, Vec<TableId>)> {
        let mut cells: Vec<_> = module.cells.iter().map(|cell| cell.is_live).collect();
        let mut regions: Vec<_> = module.regions.iter().map(|region| region.is_live).collect();
        for group in listed.iter().chain([&self.scratch]) {
            group.cells.iter().for_each(|cell| cells[cell.0 as usize] = false);
            group.regions.iter().for_each(|region| regions[region.0 as usize] = false);
        }
        let (mut rest, mut items) = (BTreeMap::new(), BTreeMap::new());
        let mut add = |owner: &Arc<str>, shape: u64, put: &dyn Fn(&mut StateGroup, &mut Vec<_>)| {
            let item = *items.entry(owner.clone()).or_insert_with(|| self.prints.item(owner));
            let is_own = item.is_some_and(|(item, _)| item.slicing.is_none());
            let (group, tables) =
                rest.entry(if is_own { owner.clone() } else { SHARED.into() }).or_insert_with(
                    || (StateGroup { loss: Loss::Afresh, ..StateGroup::default() }, Vec::new()),
                );
            let print = item.map_or_else(|| self.prints.owner(owner), |(_, print)| print);
            group.key = hash((group.key, owner, print, shape));
            put(group, tables);
        };
        for (id, cell) in (0..).zip(&module.cells).filter(|(id, _)| cells[*id as usize]) {
            add(&cell.owner, hash((cell.name, cell.ty)), &|group, tables| match cell.table {
                Some(table) if !tables.contains(&table) => tables.push(table),
                Some(_) => {}
                None => group.cells.push(CellId(id)),
            });
        }
        for (id, region) in (0..).zip(&module.regions).filter(|(id, _)| regions[*id as usize]) {
            add(&region.owner, hash(region.name), &|group, _| group.regions.push(RegionId(id)));
        }
        rest
    }
}
