//! Tells from the first draws of a start that an assumption will fail, whatever the others are.

use wai_program::Constant;

use super::circuit::{Circuit, Table};
use super::encode::Start;

/// Reading this many rows takes about as long as trying one start.
const ROWS_PER_START: usize = 16;

#[derive(Clone, Default)]
pub struct StartFilter {
    /// The nodes that the assumptions read, in rising order.
    cone: Vec<(usize, Table)>,
    /// For each node, how many classes it has, and those that it can still have.
    classes: Vec<usize>,
    possible: Vec<Vec<u16>>,
    /// For each assumption, its node and whether each class violates it.
    assumptions: Vec<(usize, Vec<bool>)>,
    /// As [`Start::draws`].
    draws: Vec<(usize, Vec<u16>)>,
    /// How many of the draws have enough starts behind them to be worth a look.
    early_draws: usize,
}

impl StartFilter {
    pub fn new(circuit: &Circuit, start: &Start) -> StartFilter {
        let (mut is_read, mut cone) = (vec![false; circuit.nodes.len()], Vec::new());
        start.assumptions.iter().for_each(|wire| is_read[wire.node] = true);
        for node in (circuit.places..circuit.nodes.len()).rev() {
            if is_read[node] {
                let table = Table::clone(&circuit.nodes[node].table);
                table.operands.iter().for_each(|&operand| is_read[operand] = true);
                cone.push((node, table));
            }
        }
        cone.reverse();
        let cost = cone.iter().map(|(_, table)| table.rows.len()).sum::<usize>() / ROWS_PER_START;
        let starts_after = |last: usize| {
            let later = start.draws[last + 1..].iter();
            later.fold(1usize, |starts, draw| starts.saturating_mul(draw.1.len()))
        };
        let assumptions = start.assumptions.iter().map(|wire| {
            (wire.node, wire.values.iter().map(|&it| it == Constant::Bool(false)).collect())
        });
        let mut possible = start.first.clone();
        possible.resize(circuit.nodes.len(), Vec::new());
        StartFilter {
            cone,
            classes: circuit.nodes.iter().map(|node| node.classes).collect(),
            possible,
            assumptions: assumptions.collect(),
            draws: start.draws.clone(),
            early_draws: (0..start.draws.len()).filter(|&last| starts_after(last) > cost).count(),
        }
    }

    /// Whether every start that has these draws up to `last` violates an assumption.
    pub fn rules_out(&mut self, last: usize, drawn: &[f64]) -> bool {
        if last >= self.early_draws {
            return false;
        }
        for (at, (var, options)) in self.draws.iter().enumerate() {
            let left = if at <= last { &options[drawn[at] as usize..][..1] } else { options };
            left.clone_into(&mut self.possible[*var]);
        }
        let (mut rows, mut longer) = (Vec::new(), Vec::new());
        for (node, table) in &self.cone {
            rows.clear();
            rows.push(0);
            for &operand in table.operands.iter().rev() {
                let (size, classes) = (self.classes[operand], &self.possible[operand]);
                for row in rows.drain(..) {
                    longer.extend(classes.iter().map(|&class| row * size + class as usize));
                }
                std::mem::swap(&mut rows, &mut longer);
            }
            let classes = &mut self.possible[*node];
            classes.clear();
            classes.extend(rows.iter().map(|&row| table.rows[row]));
            classes.sort_unstable();
            classes.dedup();
        }
        self.assumptions.iter().any(|(node, violates)| {
            self.possible[*node].iter().all(|&class| violates[class as usize])
        })
    }
}
