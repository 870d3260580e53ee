//! How a cell passes from row to row, in a form that needs no loop over the rows.

use rustc_hash::FxHashMap;
use wai_columns::simd::Running;
use wai_ir::{Binary, Ty};

use crate::graph::{FALSE, Graph, Id, Node, TRUE};

/// The cell's next value, from values that do not depend on the cell.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Carry {
    /// For a bool: what it becomes if it is false, and if it is true.
    Flag([Id; 2]),
    /// A row that `keeps` it combines it with `next`, and any other replaces it by that.
    Number { op: Running, keeps: Id, next: Id },
}

impl Carry {
    /// `None` if `after` depends on `before` in any other way, such as through a comparison.
    pub fn new(graph: &mut Graph, before: Id, after: Id) -> Option<Carry> {
        let dependents = dependents(graph, before, after);
        if graph.ty(before) == Ty::Bool {
            return Some(Carry::Flag([FALSE, TRUE].map(|given| {
                let mut known = FxHashMap::from_iter([(before, given)]);
                for &id in &dependents {
                    let new = graph.rebuild(id, |id| known.get(&id).copied().unwrap_or(id));
                    known.insert(id, new);
                }
                known.get(&after).copied().unwrap_or(after)
            })));
        }
        // No `next` stands for one that changes nothing.
        let mut forms = FxHashMap::from_iter([(before, (TRUE, None))]);
        let mut running = Running::Hold;
        let used = dependents.iter().find_map(|&id| match graph.node(id) {
            Node::Binary(op, ..) => Some(op),
            _ => None,
        });
        let neutral = match used {
            None => None,
            Some(_) if graph.ty(before) != Ty::Int => return None,
            Some(op) => {
                let neutral;
                (running, neutral) = match op {
                    Binary::Min => (Running::Min, i64::MAX),
                    Binary::Max => (Running::Max, i64::MIN),
                    Binary::Add => (Running::Add, 0),
                    _ => return None,
                };
                Some(graph.int(neutral))
            }
        };
        for id in dependents {
            let form = |id| forms.get(&id).copied().unwrap_or((FALSE, Some(id)));
            let new = match graph.node(id) {
                Node::Select(condition, set, clear) => {
                    let (set, clear) = (form(set), form(clear));
                    let next = match (set.1.or(neutral), clear.1.or(neutral)) {
                        (Some(set), Some(clear)) => Some(graph.select(condition, set, clear)),
                        (set, clear) => set.or(clear),
                    };
                    (!forms.contains_key(&condition)).then_some(())?;
                    (graph.select(condition, set.0, clear.0), next)
                }
                Node::Binary(op, a, b) if Some(op) == used => {
                    let (own, other) = if forms.contains_key(&a) { (a, b) } else { (b, a) };
                    let (keeps, next) = (!forms.contains_key(&other)).then(|| form(own))?;
                    (keeps, Some(next.map_or(other, |next| graph.binary(op, next, other))))
                }
                _ => return None,
            };
            forms.insert(id, new);
        }
        let (keeps, next) = forms.get(&after).copied().unwrap_or((FALSE, Some(after)));
        Some(Carry::Number { op: running, keeps, next: next.unwrap_or_else(|| graph.int(0)) })
    }

    pub fn operands(self) -> [Id; 2] {
        match self {
            Carry::Flag(both) => both,
            Carry::Number { keeps, next, .. } => [keeps, next],
        }
    }
}

/// The nodes on the way from `before` to `after`, in order and without `before` itself.
fn dependents(graph: &Graph, before: Id, after: Id) -> Vec<Id> {
    let (mut seen, mut open) = (FxHashMap::default(), vec![after]);
    while let Some(id) = open.pop() {
        if id >= before && seen.insert(id, id == before).is_none() {
            open.extend(graph.node(id).operands());
        }
    }
    let mut ids = Vec::from_iter(seen.keys().copied());
    ids.sort_unstable();
    ids.retain(|&id| {
        let depends = graph.node(id).operands().any(|id| seen.get(&id) == Some(&true));
        depends && seen.insert(id, true).is_some()
    });
    ids
}
