//! A genetic search for values that make terms true, in the machine's own arithmetic.

use fastrand::Rng;
use wai_ir::{Binary, Ty, Unary};

use crate::term::{Node, Range, Tape, Terms};

const POPULATION: usize = 16;

/// Starts from the tape's values, and on success leaves the answer there.
pub(crate) fn search(terms: &Terms, tape: &mut Tape, rng: &mut Rng, trials: usize) -> bool {
    if tape.all_hold() || tape.vars.is_empty() {
        return tape.all_hold();
    }
    let ranges: Vec<_> = tape.vars.iter().map(|&at| terms.range(tape.terms[at])).collect();
    let [ints, floats] = [Ty::Int, Ty::Float].map(|ty| -> Vec<usize> {
        (0..tape.terms.len()).filter(|&at| terms.ty(tape.terms[at]) == ty).collect()
    });
    let mut distances = vec![[0.0; 2]; tape.terms.len()];
    let genes = |tape: &Tape| -> Vec<u64> { tape.vars.iter().map(|&at| tape.values[at]).collect() };
    let mut population = vec![(distance(tape, &mut distances), genes(tape))];
    for _ in 0..trials {
        let mut parent =
            || &population[rng.usize(..population.len()).min(rng.usize(..population.len()))].1;
        let (mut child, other) = (parent().clone(), parent());
        if rng.u8(..4) == 0 {
            child
                .iter_mut()
                .zip(other)
                .filter(|_| rng.bool())
                .for_each(|(gene, other)| *gene = *other);
        }
        for _ in 0..=rng.u8(..4).saturating_sub(1) {
            let at = rng.usize(..child.len());
            // Whatever the terms compare it with is among their values.
            let peers = if ranges[at].ty() == Ty::Int { &ints } else { &floats };
            let peer = rng.choice(peers).map_or(0, |&peer| tape.values[peer]);
            child[at] = mutate(rng, ranges[at], child[at], peer);
        }
        tape.vars.iter().zip(&child).for_each(|(&at, &gene)| tape.values[at] = gene);
        tape.run();
        if tape.all_hold() {
            return true;
        }
        let fitness = distance(tape, &mut distances);
        population.insert(population.partition_point(|other| other.0 < fitness), (fitness, child));
        population.truncate(POPULATION);
    }
    false
}

fn mutate(rng: &mut Rng, range: Range, gene: u64, peer: u64) -> u64 {
    let sign = if rng.bool() { 1 } else { -1 };
    match range {
        Range::Bool => gene ^ 1,
        Range::Int(low, high) => {
            let (from, step) = match rng.u8(..4) {
                0 => (gene, 1),
                1 => (gene, 1 << rng.u32(..63)),
                choice => (peer, i64::from(choice) - 2),
            };
            (from as i64).saturating_add(sign * step).clamp(low, high) as u64
        }
        Range::Float(floats) => {
            let (value, peer, sign) = (f64::from_bits(gene), f64::from_bits(peer), sign as f64);
            let new = match rng.u8(..16) {
                0..=1 => peer * sign,
                2..=5 => peer + sign * [0.001, 0.1, 1.0][rng.usize(..3)] * peer.abs().max(1.0),
                6 if floats.is_f32 => {
                    f32::from_bits((value as f32).to_bits().wrapping_add_signed(sign as i32)).into()
                }
                6 => f64::from_bits(gene.wrapping_add_signed(sign as i64)),
                7 => f64::from_bits(peer.to_bits().wrapping_add_signed(sign as i64)),
                8..=11 => {
                    value + sign * rng.f64() * 2f64.powi(rng.i32(-24..4)) * value.abs().max(1.0)
                }
                12..=13 => sign * f64::from(rng.u8(..100)) / 10.0,
                14 => sign * rng.f64() * 10f64.powi(rng.i32(-30..30)),
                _ => {
                    sign * [0.0, f64::INFINITY, f64::NAN, f64::MAX, f64::from_bits(1)]
                        [rng.usize(..5)]
                }
            };
            let new = if floats.is_f32 { (new as f32).into() } else { new };
            if floats.has(new) || new.is_nan() && floats.may_be_nan { new.to_bits() } else { gene }
        }
    }
}

/// How far the roots are from being true. Each bool gets its distance from false and from true.
pub(crate) fn distance(tape: &Tape, distances: &mut [[f64; 2]]) -> f64 {
    for at in 0..distances.len() {
        distances[at] = distances_at(tape, distances, at);
    }
    tape.roots.iter().map(|&root| distances[root][1]).sum()
}

/// How far a term is from false and from true, given that of its operands.
pub(crate) fn distances_at(tape: &Tape, distances: &[[f64; 2]], at: usize) -> [f64; 2] {
    let (node, ty) = &tape.code()[at];
    let of = |term: crate::term::Term| distances[term.0 as usize];
    match (node, ty) {
        (&Node::Unary(Unary::Not, a), _) => [of(a)[1], of(a)[0]],
        (&Node::Binary(Binary::And, a, b), Ty::Bool) => {
            [of(a)[0].min(of(b)[0]), of(a)[1] + of(b)[1]]
        }
        (&Node::Binary(Binary::Or, a, b), Ty::Bool) => {
            [of(a)[0] + of(b)[0], of(a)[1].min(of(b)[1])]
        }
        (&Node::Select(condition, a, b), Ty::Bool) => [0, 1]
            .map(|wanted| (of(condition)[1] + of(a)[wanted]).min(of(condition)[0] + of(b)[wanted])),
        _ => {
            let gap = match *node {
                Node::Binary(op, a, b) if op.is_test() && a != b => {
                    let [a, b] = [a, b].map(|side| tape.values[side.0 as usize]).map(|bits| {
                        if *ty == Ty::Float { f64::from_bits(bits) } else { bits as i64 as f64 }
                    });
                    let gap = (a - b).abs();
                    if gap.is_finite() { 0.1 + 0.9 * gap / (1.0 + gap) } else { 1.5 }
                }
                _ => 1.0,
            };
            if tape.values[at] != 0 { [gap, 0.0] } else { [0.0, gap] }
        }
    }
}
