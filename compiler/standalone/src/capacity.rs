//! Capacities for what the file leaves unstated.
//!
//! The JIT's defaults are huge, since it only reserves address space. A built monitor takes small
//! ones, and says so. They go into the program as if the file had stated them.

use rustc_hash::FxHashMap;
use wai_ir::report::Detail;
use wai_program::query::{Query, Window};
use wai_program::{Item, Location, Program, SlicingId};
use wai_schema::{Event, EventId};

/// Slices, obligations, stack entries and the like.
const ENTRIES: u32 = 256;
/// Of a query's windows and groups, unless a window is longer by its own length.
const QUERY_ENTRIES: u32 = 1024;
/// Obligations of one slice: the least that the JIT gives it.
const ENTRIES_PER_SLICE: u32 = 64;
/// Of an array: enough for one sweep of a planar lidar.
const ELEMENTS: u32 = 4096;
/// Of a packed array: enough for a depth camera's cloud, or a map of 4096 by 4096 cells.
const PACKED_BYTES: u32 = 1 << 24;

const PER_SLICE: &str = "obligations in each slice";

/// A capacity that the file does not state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assumed {
    /// The event or the item that `capacity` goes on.
    pub name: String,
    pub location: Location,
    pub capacity: u32,
    /// What it counts, in the plural.
    pub counts: &'static str,
    /// Whether [`Program::entries_per_slice`] states it, since an item's `capacity` counts its slices.
    pub is_per_slice: bool,
}

/// The largest record of the event that the monitor takes in or hands out.
pub(crate) fn record_bytes(program: &Program, event: EventId) -> u64 {
    let elements =
        program.behaviour(event).capacity.unwrap_or(elements_of(&program.schema[event]).0);
    wai_lower::record_bytes(&program.schema[event], elements)
}

/// An event's capacity if it states none, and what that counts.
fn elements_of(event: &Event) -> (u32, &'static str) {
    match event.has_packed_array() {
        true => (PACKED_BYTES, "bytes of data"),
        false => (ELEMENTS, "elements of each array"),
    }
}

pub(crate) fn fill_in(
    stated: &Program,
    detail: Detail,
) -> Result<(Program, Vec<Assumed>), wai_lower::Error> {
    let memory = |program: &Program| {
        wai_lower::lower(program, detail).map(|module| FxHashMap::from_iter(module.memory()))
    };
    let (mut program, mut assumed) = (stated.clone(), Vec::new());
    let mut assume = |name: &str, location: &Location, capacity, counts| {
        let (name, location, is_per_slice) = (name.into(), location.clone(), counts == PER_SLICE);
        assumed.push(Assumed { name, location, capacity, counts, is_per_slice });
    };
    for (id, slicing) in (0..).map(SlicingId).zip(&mut program.slicings) {
        if slicing.capacity.is_none() {
            slicing.capacity = Some(ENTRIES);
            let items = items(stated).map(|it| (it.slicing, &it.name, &it.location));
            let vars = stated.vars.iter().map(|it| (it.slicing, &it.name, &it.location));
            if let Some((_, name, location)) = items.chain(vars).find(|it| it.0 == Some(id)) {
                assume(name, location, ENTRIES, "slices");
            }
        }
    }

    let before = memory(&program)?;
    let checks = program.checks.iter_mut().map(|check| &mut check.item);
    for item in checks.chain(program.rules.iter_mut().map(|rule| &mut rule.item)) {
        if item.slicing.is_none() {
            item.capacity.get_or_insert(ENTRIES);
        }
    }
    for query in &mut program.queries {
        query.item.capacity = query.item.capacity.or(Some(query_entries(query)));
    }
    program.entries_per_slice.get_or_insert(ENTRIES_PER_SLICE);
    for (event, behaviour) in stated.schema.events.iter().zip(&mut program.behaviours) {
        behaviour.capacity.get_or_insert(elements_of(event).0);
    }
    let after = memory(&program)?;

    let has_shrunk = |item: &&Item| after.get(&item.name) < before.get(&item.name);
    for item in items(stated).filter(has_shrunk) {
        let query = stated.queries.iter().find(|query| query.item.name == item.name);
        match (item.slicing, query) {
            (Some(_), _) => assume(&item.name, &item.location, ENTRIES_PER_SLICE, PER_SLICE),
            _ if item.capacity.is_some() => {}
            (None, Some(query)) => {
                assume(&item.name, &item.location, query_entries(query), "entries")
            }
            (None, None) => assume(&item.name, &item.location, ENTRIES, "entries"),
        }
    }
    let events = stated.schema.events.iter().zip(&stated.behaviours).zip(&mut program.behaviours);
    for ((event, behaviour), filled) in events.filter(|((_, it), _)| it.capacity.is_none()) {
        if wai_lower::record_bytes(event, ELEMENTS) > wai_lower::record_bytes(event, 0) {
            let (capacity, counts) = elements_of(event);
            assume(&event.name, &behaviour.location, capacity, counts);
        }
        // What only slices keep has a smaller default already.
        if after.get(&event.name) > before.get(&event.name) {
            filled.capacity = None;
        }
    }
    assumed.sort_by_key(|it| (it.location.file, it.location.bytes.start));
    Ok((program, assumed))
}

fn items(program: &Program) -> impl Iterator<Item = &Item> {
    let checks = program.checks.iter().map(|check| &check.item);
    // A query that is a check is among those already.
    let queries = program.queries.iter().filter(|query| query.check.is_none());
    checks.chain(program.rules.iter().map(|rule| &rule.item)).chain(queries.map(|it| &it.item))
}

fn query_entries(query: &Query) -> u32 {
    let lengths = query.streams().iter().map(|stream| match stream.window {
        Window::Length(length) | Window::LengthBatch(length) => length as u32,
        _ => 0,
    });
    lengths.fold(QUERY_ENTRIES, u32::max)
}
