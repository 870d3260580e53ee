//! The alpha algorithm, against its published results.

use std::sync::Arc;

use wai::Program;
use wai::model::Finite;
use wai::proof::SearchOptions;
use wai::proof::Standing::{self, Proved, Refuted};

use super::oracle::Oracle;
use super::{answers, named, unreduced};

const SCHEDULES: [&str; 4] = ["FairAsync", "AnyOrderTurns", "StrictTurns", "Synchronous"];

fn alpha(robots: u32, grid: u32, alpha: u32, range: u32, schedule: &str) -> Arc<Program> {
    let numbers = [("ROBOTS", robots), ("GRID", grid), ("ALPHA", alpha), ("RANGE", range)];
    let mut overrides = numbers.map(|(name, value)| (name.to_owned(), value.to_string())).to_vec();
    overrides.push(("SCHEDULE".into(), format!("Schedule.{schedule}")));
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/swarm/alpha.wai");
    wai::load(path, &overrides).unwrap().program
}

fn reconnects(program: &Arc<Program>, options: &SearchOptions) -> Standing {
    let answers = answers(program, options);
    let answer = named(&answers, "reconnects");
    if answer.status == Refuted {
        let finite = Finite::compile(program.clone()).unwrap();
        Oracle::new(&finite).confirm(finite.claims()[0].as_ref().unwrap(), answer);
    }
    answer.status
}

#[test]
fn two_robots_reconnect_only_in_synchrony() {
    for (grid, schedule) in (5..=8).flat_map(|grid| SCHEDULES.map(|it| (grid, it))) {
        let expected = if schedule == "Synchronous" { Proved } else { Refuted };
        let program = alpha(2, grid, 1, 1, schedule);
        assert_eq!(reconnects(&program, &SearchOptions::default()), expected, "{grid} {schedule}");
        if grid == 5 {
            assert_eq!(reconnects(&program, &unreduced()), expected, "{schedule}");
        }
    }
}

#[test]
fn three_robots_do_not() {
    for schedule in SCHEDULES {
        assert_eq!(reconnects(&alpha(3, 5, 1, 1, schedule), &SearchOptions::default()), Refuted);
    }
}

#[test]
fn a_higher_alpha_or_a_longer_range_changes_neither() {
    let rows =
        [(3, 5, 2, 1, Refuted), (2, 6, 1, 2, Proved), (2, 10, 1, 2, Proved), (3, 6, 1, 2, Refuted)];
    for (robots, grid, least, range, expected) in rows {
        let program = alpha(robots, grid, least, range, "Synchronous");
        assert_eq!(reconnects(&program, &SearchOptions::default()), expected, "{robots} {grid}");
    }
}

#[test]
fn the_torus_has_all_its_symmetries() {
    let answers = answers(&alpha(2, 6, 1, 1, "Synchronous"), &SearchOptions::default());
    let extent = named(&answers, "reconnects").extent.as_ref().unwrap();
    let all = ["orders of robots", "shifts of x", "shifts of y", "quarter turns", "mirrors of x"];
    assert_eq!(extent.symmetries, all);
}
