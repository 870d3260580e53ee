//! Explorations of controllers that are functions, so that a call costs microseconds.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value as Json, json};
use wai::{Detail, Monitor, Value};

use crate::*;

mod changes;
mod hunts;

const LIMIT: &str = "hard rule limit: cmd.v <= 1";

/// Gives `cmd.v` from the stimuli since the last reset.
#[derive(Clone)]
struct Policy<F> {
    speed: F,
    history: Vec<Vec<f64>>,
    calls: u64,
}

impl<F: FnMut(&[Vec<f64>]) -> f64 + Send> Controller for Policy<F> {
    fn ask(&mut self, stimulus: &[u8]) -> Result<Vec<u8>, Fault> {
        let stimulus: Json = serde_json::from_slice(stimulus).unwrap();
        if stimulus["reset"] == true {
            self.history.clear();
        }
        self.calls += 1;
        self.history.push(serde_json::from_value(stimulus["events"]["ctx"]["x"].clone()).unwrap());
        Ok(json!({"cmd": {"id": 1, "v": (self.speed)(&self.history)}}).to_string().into_bytes())
    }
}

fn options(budget: u64, seed: u64) -> Options {
    let (checks, target) = (Vec::new(), Vec::new());
    Options {
        budget,
        seed,
        epsilon: 0.02,
        steps: 8,
        period: 100_000_000,
        has_shepherd: true,
        is_frugal: false,
        checks,
        target,
        tolerance: 1e-3,
        rules_text: LIMIT.to_owned(),
    }
}

struct Case<'a> {
    inputs: usize,
    rules: &'a str,
    options: Options,
    processes: usize,
    saved: Option<String>,
    stops_at_a_find: bool,
}

fn case(inputs: usize, budget: u64, seed: u64) -> Case<'static> {
    Case {
        inputs,
        rules: LIMIT,
        options: options(budget, seed),
        processes: 1,
        saved: None,
        stops_at_a_find: false,
    }
}

impl Case<'_> {
    fn explore(&self, speed: impl FnMut(&[Vec<f64>]) -> f64 + Send + Clone) -> Map {
        let source = format!(
            "event ctx {{ x: [f64 in 0..1; {}] }}\naction cmd {{ id: int, v: f64 }}\n{}",
            self.inputs, self.rules
        );
        let program = wai::compile(&source).unwrap();
        let space = Space::new(&program, &[]).unwrap();
        let saved = self.saved.as_ref().map(|text| Saved::read(text, &space).unwrap());
        let mut policies = vec![Policy { speed, history: Vec::new(), calls: 0 }; self.processes];
        let stop = AtomicBool::new(false);
        let map = explore(
            (&program, &space),
            &mut policies,
            &self.options,
            saved.as_ref(),
            &stop,
            |status| {
                stop.store(self.stops_at_a_find && status.counterexamples > 0, Ordering::Relaxed)
            },
        )
        .unwrap();
        assert_eq!(map.calls, policies.iter().map(|policy| policy.calls).sum::<u64>());
        assert!(map.calls <= self.options.budget);
        assert!((map.share(|_| true) - 1.0).abs() < 1e-9);
        map
    }
}

/// Above 1 within `radius` of a centre.
fn peaks(centres: &[[f64; 2]], radius: f64, x: &[f64]) -> f64 {
    let distances = centres.iter().map(|[a, b]| (x[0] - a).hypot(x[1] - b));
    1.0 + radius - distances.fold(f64::INFINITY, f64::min)
}

#[test]
fn margins_are_signed_distances_in_si_units() {
    let program = wai::compile(
        "action cmd { v: f64<cm/s> }
         hard rule holds: cmd.v <= 50 cm/s
         hard rule fails: cmd.v <= 50 cm/s and cmd.v < 15 cm/s
         hard rule either: if cmd.v > 0 cm/s then cmd.v > 100 cm/s
         hard rule past: historically cmd.v < 100 cm/s
         hard rule edge: cmd.v < 25 cm/s",
    )
    .unwrap();
    let mut gate = Monitor::compile(program.clone(), Detail::Margins).unwrap().start().unwrap();
    let (mut margins, fields) = (Vec::new(), [("v".to_owned(), Value::Float(25.0))]);
    let cmd = program.schema.find("cmd").unwrap();
    gate.feed_values(cmd, 0, &fields, |verdict| {
        margins.extend(verdict.parts.margins().map(|it| it.1))
    })
    .unwrap();
    assert_eq!(margins, [0.25, -0.1, -0.25, 0.75, -f64::from_bits(1)]);
}

#[test]
fn a_ball_of_a_billionth_of_the_inputs_is_found_and_confirmed() {
    let away = |x: &[f64]| x.iter().map(|x| (x - 0.3).powi(2)).sum::<f64>().sqrt();
    let map = case(8, 1000, 1).explore(|seen| 1.06 - away(&seen[seen.len() - 1]));
    let example = &map.examples[0];
    assert!(away(&example.last().point) < 0.06);
    assert_eq!((map.violated(example), example.confirmed), (vec!["limit"], 3));
}

#[test]
fn disjoint_failures_each_get_one_counterexample() {
    let centres = [[0.1, 0.2], [0.8, 0.15], [0.5, 0.5], [0.25, 0.85], [0.9, 0.7]];
    let map = case(2, 3000, 2).explore(|seen| peaks(&centres, 0.002, &seen[seen.len() - 1]));
    assert_eq!(map.examples.len(), centres.len());
    for centre in centres {
        assert!(
            map.inputs
                .iter()
                .any(|region| region.class == Class::Unpermissible
                    && region.bounds.contains(&centre))
        );
    }
    assert!(map.share(|region| region.class == Class::Unpermissible) < 0.001);
}

#[test]
fn the_bounds_hold_of_the_true_regions() {
    let speed = |x: &[f64]| peaks(&[[0.6, 0.4]], 0.2, x);
    let map = case(2, 6000, 3).explore(|seen| speed(&seen[seen.len() - 1]));
    let mut rng = Rng::with_seed(0);
    let claims: Vec<_> =
        map.inputs.iter().filter_map(|region| Some((region, region.error?))).collect();
    let wrong = claims.iter().filter(|(region, error)| {
        let is_other = |_: &_| {
            (speed(&region.bounds.draw(&mut rng)) > 1.0) != (region.class == Class::Unpermissible)
        };
        (0..2000).filter(is_other).count() as f64 / 2000.0 > *error
    });
    assert!(wrong.count() * 10 <= claims.len());
    assert!(map.share(|region| region.is_pure) > 0.6);
}

#[test]
fn a_seed_fixes_the_map_on_any_number_of_processes_and_any_budget_is_kept() {
    let speed = |seen: &[Vec<f64>]| peaks(&[[0.6, 0.4]], 0.1, &seen[seen.len() - 1]);
    let [one, three] =
        [1, 3].map(|processes| Case { processes, ..case(2, 700, 4) }.explore(speed).lines());
    assert_eq!(one, three);
    for budget in [1, 2, 9, 33] {
        assert!(case(2, budget, 4).explore(|_| 2.0).has_findings());
    }
}

#[test]
fn a_failure_that_needs_memory_is_shrunk_to_its_shortest_sequence() {
    let map = case(1, 1500, 5).explore(|seen| 0.35 * seen.iter().map(|x| x[0]).sum::<f64>());
    assert_eq!(map.share(|region| region.class == Class::Efficient), 1.0);
    assert!((3..=5).contains(&map.examples[0].steps()));
    assert_eq!(map.examples[0].confirmed, 3);
}

#[test]
fn a_temporal_check_guides_the_search() {
    let rules = "hard rule brief: not held(cmd.v > 0.999, 250 ms)";
    let map = Case { rules, ..case(2, 3000, 6) }
        .explore(|seen| peaks(&[[0.3, 0.7]], 0.0, &seen[seen.len() - 1]));
    assert_eq!((map.violated(&map.examples[0]), map.examples[0].steps()), (vec!["brief"], 4));
}

#[test]
fn a_target_action_is_inverted() {
    let mut case = case(2, 600, 7);
    case.options.target = vec![("cmd.v".into(), 0.42)];
    let map = case.explore(|seen| seen[seen.len() - 1].iter().product());
    assert!(map.examples[0].is_target);
    assert!((map.examples[0].last().point.iter().product::<f64>() - 0.42).abs() <= 1e-3);
}

#[test]
fn a_stimulus_outside_the_assumptions_is_not_held_against_the_controller() {
    let rules = "hard rule limit: cmd.v <= 1\nassume low: ctx.x[0] <= 0.5";
    assert!(
        !Case { rules, ..case(1, 400, 8) }
            .explore(|seen| 2.0 * seen[seen.len() - 1][0])
            .has_findings()
    );
}

#[test]
fn a_second_round_reports_just_what_changed() {
    let rules = "hard rule limit: cmd.v <= 1\nsoft rule calm: cmd.v <= 0.5";
    let steps = |levels: [f64; 5]| {
        move |seen: &[Vec<f64>]| levels[((seen[seen.len() - 1][0] * 5.0) as usize).min(4)]
    };
    let before = steps([2.0, 0.0, 0.0, 0.7, 0.0]);
    for seed in 0..5 {
        let saved = Some(Case { rules, ..case(1, 1200, seed) }.explore(before).save());
        let again = Case { rules, saved, ..case(1, 1200, seed + 100) };
        assert_eq!(again.explore(before).changes, []);
        let map = again.explore(steps([0.0, 2.0, 0.7, 0.0, 0.0]));
        let changes = map.changes.iter();
        let changes =
            changes.map(|it| (it.name, it.bounds.0[0].map(|end| (end * 50.0).round() / 10.0)));
        assert_eq!(
            changes.collect::<Vec<_>>(),
            [
                ("broken", [1.0, 2.0]),
                ("gained", [3.0, 4.0]),
                ("lost", [2.0, 3.0]),
                ("mended", [0.0, 1.0])
            ],
            "{seed}"
        );
        assert_eq!(map.round, 2);
    }
}

#[test]
fn actions_that_leave_a_field_out_can_still_overlap() {
    let [a, b, c] =
        [[0.0, 2.0], [1.0, 3.0], [4.0, 5.0]].map(|side| Bounds(vec![side, [f64::NAN; 2]]));
    assert_eq!(a.intersection(&b).unwrap().0[0], [1.0, 2.0]);
    assert!(a.intersection(&c).is_none());
}

#[test]
fn a_random_failure_is_never_mapped_as_pure_and_good() {
    let mut rng = Rng::with_seed(0);
    let map = case(1, 2000, 11).explore(move |seen| {
        if seen[seen.len() - 1][0] > 0.5 && rng.f64() < 0.3 { 2.0 } else { 0.0 }
    });
    let is_trusted = |region: &Region| region.class == Class::Efficient && region.is_pure;
    assert!(map.has_findings());
    assert!(map.share(|region| is_trusted(region) && region.bounds.0[0][1] > 0.55) < 0.01);
}

#[test]
fn sequences_are_tried_on_any_budget_that_holds_one() {
    for budget in [8, 30, 100, 400, 1000] {
        let map = case(2, budget, 12).explore(|seen| if seen.len() > 3 { 2.0 } else { 0.0 });
        assert_eq!(map.examples[0].steps(), 4, "{budget}");
    }
}

#[test]
fn an_exported_rule_says_if_it_has_no_bound() {
    let is_doubted = |budget| {
        case(1, budget, 13).explore(|_| 2.0).rules("", &[]).contains("no statistical bound")
    };
    assert_eq!([1, 2000].map(is_doubted), [true, false]);
}

#[test]
fn a_box_is_exported_as_one_rule_with_only_the_inputs_that_matter() {
    for seed in 0..2 {
        let map = case(3, 4000, seed).explore(|seen| {
            let x = &seen[seen.len() - 1];
            1.0 + (0.1 - (x[0] - 0.3).abs()).min(x[1] - 0.7)
        });
        let rules = map.rules("", &[]);
        let conditions: Vec<_> = rules.lines().filter(|line| line.starts_with("  not")).collect();
        assert_eq!(conditions, ["  not (ctx.x[0] in 0.2..0.4 and ctx.x[1] >= 0.7)"], "{seed}");
    }
}

#[test]
fn a_cover_holds_its_parts_and_little_else() {
    let map = case(2, 4000, 14)
        .explore(|seen| peaks(&[[0.3, 0.4], [0.8, 0.8]], 0.15, &seen[seen.len() - 1]));
    let bad = map.inputs.iter().filter(|region| region.class == Class::Unpermissible);
    let bad: Vec<_> = bad.map(|region| &region.bounds).collect();
    let mut covers = cover::cover(bad.iter().copied(), map.slack());
    assert!(covers.len() * 3 <= bad.len(), "{} for {}", covers.len(), bad.len());
    assert_eq!(covers.iter().map(|cover| cover.parts.len()).sum::<usize>(), bad.len());
    for cover in &mut covers {
        cover.simplify(&map.space, map.slack());
        assert!(cover.parts.iter().all(|&at| cover.bounds.hull(bad[at]) == cover.bounds));
        let filled: f64 = cover.parts.iter().map(|&at| bad[at].volume()).sum();
        let volume = cover.bounds.volume();
        assert!(volume - filled <= (0.2 * volume).clamp(0.005, 0.02));
    }
}

#[test]
fn the_bound_is_that_of_clopper_and_pearson() {
    assert_eq!([0.5, 0.02, 1e-6].map(partition::samples_for), [5, 149, 2_995_731]);
    for clean in [1, 5, 149, 100_000, 2_995_731] {
        let exact = 1.0 - 0.05f64.powf(1.0 / clean as f64);
        assert!((partition::error_bound(clean) / exact - 1.0).abs() < 1e-8, "{clean}");
    }
}

/// Writes a second line after a stimulus from 0.6 to 0.62, and so answers the others one late.
#[derive(Default)]
struct Chatty(VecDeque<Vec<u8>>);

impl Controller for Chatty {
    fn ask(&mut self, stimulus: &[u8]) -> Result<Vec<u8>, Fault> {
        let stimulus: Json = serde_json::from_slice(stimulus).unwrap();
        let x = stimulus["events"]["ctx"]["x"].as_f64().unwrap();
        let answer = json!({"cmd": {"v": x + 0.1}}).to_string().into_bytes();
        self.0.extend(vec![answer; 1 + usize::from((0.6..0.62).contains(&x))]);
        Ok(self.0.pop_front().unwrap())
    }

    fn listen(&mut self, _: Duration) -> Result<(), Fault> {
        if self.0.is_empty() { Ok(()) } else { Err(Fault::new(FaultKind::Flood, "a line")) }
    }

    fn restart(&mut self) {
        self.0.clear();
    }
}

#[test]
fn a_late_line_is_blamed_on_its_stimulus_and_shifts_no_answer_into_the_map() {
    let source = format!("event ctx {{ x: f64 in 0..1 }}\naction cmd {{ v: f64 }}\n{LIMIT}");
    let program = wai::compile(&source).unwrap();
    let (space, stop) = (Space::new(&program, &[]).unwrap(), AtomicBool::new(false));
    for (seed, budget) in (0..12).zip([300, 700, 3000].into_iter().cycle()) {
        let (controllers, options) = (&mut [Chatty::default()], options(budget, seed));
        let map = explore((&program, &space), controllers, &options, None, &stop, |_| ()).unwrap();
        assert!(map.calls <= budget && (budget < 3000 || map.fault_count > 0));
        for (fault, example) in &map.faults {
            let is_cause = (0.6..0.62).contains(&example.last().point[0]);
            assert!(is_cause || budget < 3000 && fault.message.contains("not confirmed"), "{seed}");
        }
        for sample in &map.samples {
            let x = sample.point[0];
            let is_right = |v: &f64| (v - x - 0.1).abs() < 1e-9;
            assert!(
                if sample.is_fault {
                    (0.6..0.62).contains(&x)
                } else {
                    sample.action.iter().all(is_right)
                },
                "{seed}: {sample:?}"
            );
        }
    }
}

#[test]
fn patterns_count_the_steps_to_a_violation() {
    let program = wai::compile(
        "action cmd { v: f64 }
         hard property ere: never ere cmd(v > 5) cmd(v < -5)
         hard query epl: select a.v as v from pattern [every a=cmd(v > 5) -> b=cmd(v < -5)]",
    )
    .unwrap();
    let mut gate = Monitor::compile(program.clone(), Detail::Margins).unwrap().start().unwrap();
    for (v, margin) in [(4.0, 1.5), (6.0, 1.0), (-2.0, 0.75)] {
        let fields = [("v".to_owned(), Value::Float(v))];
        gate.feed_values(program.schema.find("cmd").unwrap(), 0, &fields, |_| {}).unwrap();
        assert_eq!(Vec::from_iter(gate.take_margins().iter().map(|it| it.1)), [margin; 2]);
    }
}

#[test]
fn a_failure_that_only_a_mixed_sequence_shows_is_found() {
    for seed in 0..10 {
        let map = case(2, 1500, seed).explore(|seen| match seen {
            [.., a, b, c, now] if [a, b, c].iter().all(|x| x[0] > 0.5) && now[0] < 0.25 => 2.0,
            _ => 0.0,
        });
        let found = map.examples.first().map(|it| (it.steps(), it.confirmed));
        assert_eq!(found, Some((4, 3)), "{seed}");
    }
}

#[test]
fn a_later_failure_is_kept_though_the_hunt_was_for_another() {
    let rules = "hard rule limit: cmd.v <= 1\nhard rule floor: cmd.v >= -1";
    let mut case = Case { rules, ..case(1, 300, 0) };
    case.options.checks = vec!["floor".into()];
    let map = case.explore(|seen| if seen.len() > 2 { 2.0 } else { 0.0 });
    assert_eq!((map.violated(&map.examples[0]), map.examples[0].steps()), (vec!["limit"], 3));
}

#[test]
fn a_box_behind_a_cliff_leaves_no_sliver_in_either_round() {
    let speed = |seen: &[Vec<f64>]| {
        let x = &seen[seen.len() - 1];
        if x[0] < 0.075 && x[1] > 0.8 { 2.0 } else { 0.0 }
    };
    for seed in 0..8 {
        let first = case(2, 2000, seed).explore(speed);
        let second = Case { saved: Some(first.save()), ..case(2, 2000, seed) }.explore(speed);
        for map in [first, second] {
            let bad = map.inputs.iter().filter(|region| region.class == Class::Unpermissible);
            let bad: Vec<_> = bad.map(|region| &region.bounds.0).collect();
            assert!(bad.len() <= 3 && bad.iter().all(|it| it[1][0] > 0.7), "{seed}: {bad:?}");
            assert_eq!(map.rules("", &[]).matches("hard rule").count(), 1, "{seed}: {bad:?}");
        }
    }
}
