//! `repair nearest`.

use std::fmt::Write;

use wai_gate::{Detail, Monitor, Outcome, What};
use wai_schema::{EventId, Value};

use super::play;

/// What a stateless gate releases for each proposal of floats named `x0`, `x1` and so on.
fn repaired(source: &str, proposals: &[Vec<f64>]) -> Vec<Option<Vec<f64>>> {
    let program = wai::compile(source).unwrap();
    let mut gate = Monitor::compile(program.clone(), Detail::Holds).unwrap().start().unwrap();
    let mut releases = Vec::new();
    for proposal in proposals {
        let fields: Vec<_> = proposal
            .iter()
            .enumerate()
            .map(|(at, x)| (format!("x{at}"), Value::Float(*x)))
            .collect();
        let fed = gate.feed_values(EventId(0), 0, &fields, |verdict| {
            let What::Action(action) = verdict.what else { return };
            let released = action.released().filter(|_| action.outcome() != Outcome::Blocked);
            let float = |(_, value)| if let Value::Float(x) = value { x } else { f64::NAN };
            releases.push(released.map(|record| {
                record.to_values(&program.schema.events[0]).into_iter().map(float).collect()
            }));
        });
        fed.unwrap();
    }
    releases
}

#[track_caller]
fn assert_moves(fields: &str, formula: &str, from: &[f64], to: &[f64]) {
    let source = format!("action c {{ {fields} }} repair nearest\nhard rule it: {formula}");
    let found = repaired(&source, &[from.to_vec()]).remove(0).expect("blocked");
    assert!(found.iter().zip(to).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
}

#[test]
fn a_plain_bound_is_met_exactly_while_it_is_in_force() {
    play(
        "event scan { d: f64 }
         action cmd { v: f64, w: f64 in -1..1 } repair nearest fallback zero
         hard rule top: abs(cmd.v) <= 0.35
         hard rule near: if scan.d < 1 then cmd.v <= 0",
        "0 cmd v = 0.9, w = 0.1
         1 scan d = 5
         2 cmd v = -7.3, w = 3
         3 cmd v = 0.9, w = 0.1
         4 scan d = 0.5
         5 cmd v = nan, w = 0
         6 cmd v = inf, w = 0
         > 0 cmd unpermissible modified [top, near?] {v: 0, w: 0.1}
         > 2 cmd unpermissible modified [top] {v: -0.35, w: 1}
         > 3 cmd unpermissible modified [top] {v: 0.35, w: 0.1}
         > 4 cmd tightened {v: 0, w: 0.1}
         > 5 cmd unpermissible blocked [top?, near?] {v: 0, w: 0}
         > 6 cmd unpermissible blocked [top, near] {v: 0, w: 0}",
    );
}

#[test]
fn fields_are_scaled_by_their_domains() {
    assert_moves("x0: f64, x1: f64", "c.x0 + c.x1 <= 1", &[1.0, 1.0], &[0.5, 0.5]);
    assert_moves("x0: f32, x1: f32", "c.x0 + c.x1 < 1", &[1.0, 1.0], &[0.5, 0.5]);
    assert_moves(
        "x0: f64 in -1..1, x1: f64 in -2..2",
        "c.x0 + c.x1 <= 1",
        &[1.0, 1.0],
        &[0.8, 0.2],
    );
}

#[test]
fn the_nearest_alternative_is_taken() {
    let (fields, turn) = ("x0: f64, x1: f64", "if c.x0 > 0.5 then abs(c.x1) <= 0.3");
    assert_moves(fields, turn, &[0.6, -1.0], &[0.5, -1.0]);
    assert_moves(fields, turn, &[2.0, -0.4], &[2.0, -0.3]);
    assert_moves(fields, "abs(c.x0) >= 1", &[-0.1, 5.0], &[-1.0, 5.0]);
    assert_moves(fields, "abs(c.x0) + abs(c.x1) <= 1", &[3.0, -0.5], &[1.0, 0.0]);
}

#[test]
fn what_cannot_be_repaired_is_blocked() {
    for formula in ["c.x0 >= 1 and c.x0 <= 0", "c.x0 * c.x0 <= 1", "c.x0 <= 2 and c.x0 * c.x0 <= 1"]
    {
        let source = format!("action c {{ x0: f64 }} repair nearest\nhard rule it: {formula}");
        assert_eq!(repaired(&source, &[vec![3.0]]), [None]);
    }
}

/// Dykstra's alternating projections, which are slow and share nothing with the gate's method.
fn nearest(half_spaces: &[Vec<f64>], start: &[f64]) -> Vec<f64> {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let (mut point, mut pushes) = (start.to_vec(), vec![0.0; half_spaces.len()]);
    for _ in 0..3000 {
        for (normal, push) in half_spaces.iter().zip(&mut pushes) {
            let more = ((dot(normal, &point) - 1.0) / dot(normal, normal)).max(-*push);
            *push += more;
            point.iter_mut().zip(normal).for_each(|(x, a)| *x -= more * a);
        }
    }
    point
}

#[test]
fn random_polytopes_agree_with_alternating_projections() {
    let mut seed = 7u64;
    let mut random = move || {
        seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((seed >> 40) % 2001) as f64 / 1000.0 - 1.0
    };
    for axes in [2, 3, 6] {
        let half_spaces: Vec<Vec<f64>> =
            (0..20).map(|_| (0..axes).map(|_| random()).collect()).collect();
        let fields: Vec<_> = (0..axes).map(|at| format!("x{at}: f64")).collect();
        let mut source = format!("action c {{ {} }} repair nearest\n", fields.join(", "));
        for (index, normal) in half_spaces.iter().enumerate() {
            let terms: Vec<_> =
                normal.iter().enumerate().map(|(at, a)| format!("({a:.3}) * c.x{at}")).collect();
            writeln!(source, "hard rule r{index}: {} <= 1", terms.join(" + ")).unwrap();
        }
        let proposals: Vec<Vec<f64>> =
            (0..25).map(|_| (0..axes).map(|_| 5.0 * random()).collect()).collect();
        for (proposal, found) in proposals.iter().zip(repaired(&source, &proposals)) {
            let (found, expected) = (found.expect("blocked"), nearest(&half_spaces, proposal));
            assert!(
                found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4),
                "{found:?} {expected:?}"
            );
        }
    }
}
