//! Divides the state into pieces that are carried whole, or not at all, into other rules.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use wai_ir::{CellId, Module, Port, RegionId, TableId, Width};
use wai_schema::EventId;

use super::fingerprint::{Fingerprints, hash};
use crate::Lowering;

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
pub(crate) struct Claim {
    pub key: u64,
    pub cells: Vec<CellId>,
    pub regions: Vec<RegionId>,
    pub loss: Loss,
    pub unknown: Vec<(CellId, u64)>,
    /// Whether it goes with what exists `for each` key, and is lost where that is.
    pub needs_slices: bool,
    pub is_timeless: bool,
}

impl Claim {
    pub fn new(key: u64, cells: impl IntoIterator<Item = CellId>) -> Claim {
        Claim { key, cells: cells.into_iter().collect(), ..Claim::default() }
    }
}

pub(crate) struct Claims<'p> {
    pub prints: Fingerprints<'p>,
    pub all: Vec<Claim>,
    /// What holds nothing between steps, or is worked out anew.
    pub scratch: Claim,
}

/// The owner of whatever state is not one unsliced item's own.
const SHARED: &str = "for each";

impl<'p> Lowering<'p> {
    pub fn claims(&self) -> Claims<'p> {
        let unkept =
            [Port::Time.cell(), Port::Position.cell(), self.between_events, self.unsettled];
        let prints = Fingerprints::new(self.program);
        let mut claims = Claims { prints, all: Vec::new(), scratch: Claim::new(0, unkept) };
        let timeless = |claim| Claim { is_timeless: true, ..claim };
        claims.all.extend([
            Claim::new(hash("clock"), [Port::Clock.cell(), Port::Wake.cell()]),
            timeless(Claim::new(hash("events"), [Port::Events.cell()])),
            timeless(Claim::new(hash("halted"), [self.halted])),
        ]);
        claims.scratch.cells.push(self.doubt);
        claims.scratch.cells.extend(self.lane_agreements());
        claims.scratch.regions.extend(&self.work_areas);
        for (var, &cells) in self.program.vars.iter().zip(&self.vars) {
            if var.slicing.is_none() {
                let existed = hash(("var", &var.name));
                claims.all.push(Claim::new(existed, []));
                claims.all.push(timeless(Claim {
                    loss: Loss::UnknownAfter(existed),
                    unknown: cells.map(|cell| (cell, 0)).into(),
                    ..Claim::new(claims.prints.of((&var.name, &var.scalar)), cells)
                }));
            }
        }
        let Some(live) = &self.live else { return claims };
        claims.scratch.cells.push(live.handling);
        claims.all.push(timeless(Claim::new(hash("locked"), [live.locked])));
        for (event, &has_come) in self.program.schema.ids().zip(&live.has_come) {
            claims.all.push(timeless(Claim::new(self.arrival_key(event), [has_come])));
            self.claim_history(&mut claims, event);
        }
        for (&monitor, spot) in &live.blind_spots {
            let mut claim = self.claim_monitor(&claims, monitor);
            claim.cells.push(spot.end);
            claims.scratch.cells.push(spot.is_new);
            claims.all.push(Claim { loss: Loss::Blind, unknown: vec![(spot.is_new, 1)], ..claim });
        }
        self.emitted.values().for_each(|(store, _)| store.claim_as_scratch(&mut claims));
        self.claim_judged(&mut claims);
        self.claim_counters(&mut claims);
        self.claim_actions(&mut claims);
        self.claim_timers(&mut claims);
        claims
    }

    /// Checks that are judged together share a cell that says that they have been.
    fn claim_judged(&self, claims: &mut Claims<'_>) {
        let mut sharers = BTreeMap::<CellId, Vec<_>>::new();
        for (check, cells) in self.program.checks.iter().zip(&self.judged) {
            for (index, &cell) in cells.iter().enumerate() {
                sharers.entry(cell).or_default().push((&check.item.name, index));
            }
        }
        let each = sharers.into_iter().map(|(cell, names)| Claim::new(hash(names), [cell]));
        claims.all.extend(each.map(|claim| Claim {
            is_timeless: true,
            loss: Loss::Unimportant,
            ..claim
        }));
    }

    /// The key of the piece that says whether the event has come.
    pub fn arrival_key(&self, event: EventId) -> u64 {
        hash(("has come", &self.program.schema[event].name))
    }
}

impl Claims<'_> {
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
        let claimed = std::mem::take(&mut self.all);
        let rest = self.unclaimed(module, &claimed);
        let slices = rest.get(SHARED).map(|(claim, _)| claim.key);
        let claimed = claimed.into_iter().map(|mut claim| {
            if claim.needs_slices {
                claim.key = hash((claim.key, slices));
            }
            let cell = claim.cells.first().map(|cell| &module.cells[cell.0 as usize].owner);
            (cell.cloned().unwrap_or_default(), (claim, Vec::new()))
        });
        let piece = |(owner, (claim, tables)): (Arc<str>, (Claim, Vec<TableId>))| Piece {
            holds_slices: Some(claim.key) == slices,
            owner,
            key: claim.key,
            spans: (claim.cells.iter().map(cell_span))
                .chain(claim.regions.iter().map(region_span))
                .chain(tables.iter().map(table_span))
                .collect(),
            loss: claim.loss,
            unknown: (claim.unknown.iter())
                .filter_map(|(cell, bits)| Some((cell_span(cell)?, *bits)))
                .collect(),
            is_timeless: claim.is_timeless,
        };
        claimed.chain(rest).map(piece).collect()
    }

    /// All other state stays with its item. Slices share rows, so they stay or go together.
    fn unclaimed(
        &self,
        module: &Module,
        claimed: &[Claim],
    ) -> BTreeMap<Arc<str>, (Claim, Vec<TableId>)> {
        let mut cells: Vec<_> = module.cells.iter().map(|cell| cell.is_live).collect();
        let mut regions: Vec<_> = module.regions.iter().map(|region| region.is_live).collect();
        for claim in claimed.iter().chain([&self.scratch]) {
            claim.cells.iter().for_each(|cell| cells[cell.0 as usize] = false);
            claim.regions.iter().for_each(|region| regions[region.0 as usize] = false);
        }
        let (mut rest, mut items) = (BTreeMap::new(), BTreeMap::new());
        let mut add = |owner: &Arc<str>, shape: u64, put: &dyn Fn(&mut Claim, &mut Vec<_>)| {
            let item = *items.entry(owner.clone()).or_insert_with(|| self.prints.item(owner));
            let is_own = item.is_some_and(|(item, _)| item.slicing.is_none());
            let (claim, tables) = rest
                .entry(if is_own { owner.clone() } else { SHARED.into() })
                .or_insert_with(|| (Claim { loss: Loss::Afresh, ..Claim::default() }, Vec::new()));
            let print = item.map_or_else(|| self.prints.owner(owner), |(_, print)| print);
            claim.key = hash((claim.key, owner, print, shape));
            put(claim, tables);
        };
        for (id, cell) in (0..).zip(&module.cells).filter(|(id, _)| cells[*id as usize]) {
            add(&cell.owner, hash((cell.name, cell.ty)), &|claim, tables| match cell.table {
                Some(table) if !tables.contains(&table) => tables.push(table),
                Some(_) => {}
                None => claim.cells.push(CellId(id)),
            });
        }
        for (id, region) in (0..).zip(&module.regions).filter(|(id, _)| regions[*id as usize]) {
            add(&region.owner, hash(region.name), &|claim, _| claim.regions.push(RegionId(id)));
        }
        rest
    }
}
