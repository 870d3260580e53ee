//! Second rounds of controllers whose truth is known.

use super::*;

type Speed = fn(&[f64]) -> f64;

/// Each has its number of inputs, and its speed before and after it learned.
const LEARNERS: [(&str, usize, Speed, Speed); 8] = [
    ("a new island", 2, |_| 0.0, |x| peaks(&[[0.3, 0.6]], 0.15, x)),
    ("a moved disc", 2, |x| peaks(&[[0.4, 0.4]], 0.2, x), |x| peaks(&[[0.6, 0.5]], 0.2, x)),
    ("a tilted border", 2, |x| 0.6 * (x[0] + x[1]), |x| 1.1 * x[0] + 0.3 * x[1]),
    ("a curved band", 2, |x| 0.5 + x[1] - x[0].sqrt(), |x| 0.7 + x[1] - x[0].sqrt()),
    ("a grown corner", 3, |x| 0.4 * (x[0] + x[1] + x[2]), |x| 0.5 * (x[0] + x[1] + x[2])),
    ("a thin strip", 2, |x| 0.6 * (x[0] + x[1]), |x| 0.62 * (x[0] + x[1])),
    ("a filled hole", 2, |x| 2.0 - peaks(&[[0.6, 0.4]], 0.12, x), |_| 2.0),
    ("a slope in six inputs", 6, |x| 0.25 * x.iter().sum::<f64>(), |x| 0.3 * x.iter().sum::<f64>()),
];

fn second_round(inputs: usize, seed: u64, before: Speed, after: Speed) -> Map {
    let first = case(inputs, 4000, seed).explore(|seen| before(&seen[seen.len() - 1]));
    let again = Case { saved: Some(first.save()), ..case(inputs, 4000, seed + 100) };
    again.explore(|seen| after(&seen[seen.len() - 1]))
}

fn broken(map: &Map) -> Vec<&Bounds> {
    let changes = map.changes.iter().filter(|it| it.name == "broken" && !it.is_of_actions);
    changes.map(|change| &change.bounds).collect()
}

#[test]
fn nearly_all_that_broke_is_listed_and_drawn() {
    for (seed, (name, inputs, before, after)) in (0..).zip(LEARNERS) {
        let (map, mut rng) = (second_round(inputs, seed, before, after), Rng::with_seed(0));
        let (boxes, [mut broke, mut listed, mut both]) = (broken(&map), [0.0; 3]);
        for _ in 0..20_000 {
            let x = Bounds::whole(inputs).draw(&mut rng);
            let has_broken = before(&x) <= 1.0 && after(&x) > 1.0;
            let is_listed = boxes.iter().any(|bounds| bounds.contains(&x));
            broke += f64::from(has_broken);
            listed += f64::from(is_listed);
            both += f64::from(has_broken && is_listed);
        }
        assert!(both >= 0.95 * broke && both >= 0.15 * listed, "{name}: {both} {broke} {listed}");
        let drawn = format!("[{},", json!(boxes[0].0));
        assert!(map.html("", &Default::default()).contains(&drawn), "{name}");
    }
}

#[test]
fn a_border_that_is_only_drawn_anew_is_no_change() {
    for (seed, (name, inputs, _, speed)) in (0..5).zip(LEARNERS) {
        let map = second_round(inputs, seed, speed, speed);
        let among_inputs = map.changes.iter().filter(|change| !change.is_of_actions);
        // The second round may find a speck of failures that the first missed.
        for change in among_inputs {
            let is_speck = change.name == "broken" && change.bounds.volume() < 1e-3;
            assert!(is_speck && change.remark().is_some(), "{name}: {change:?}");
        }
        assert!(map.redrawn > 0.0 && map.redrawn < 0.1, "{name}: {}", map.redrawn);
    }
}
