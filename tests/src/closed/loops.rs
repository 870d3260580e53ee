//! Proofs about a plant with the gate in its loop.

use std::time::Duration;

use wai::Value;
use wai::proof::Standing::{self, Proved, Refuted, Undecided};
use wai::proof::{Answer, Options};

/// A cart whose brakes have this share of what its rule counts on.
fn cart(share: f64, claims: &str) -> String {
    format!(
        "event range {{ gap: f64<m> }} stale 300 ms
         action cmd {{ v: f64<m/s> in 0..1.5 }} fallback zero
         const B = 1 m/s^2
         const T = 0.1 s
         hard rule can_stop: if cmd.v > 0 then cmd.v * 2 * T + cmd.v^2 / (2 * B) + 0.2 m <= range.gap
         event step every 100 ms
         var gap: f64<m> = uniform(1 m, 20 m)
         var v: f64<m/s> = 0 m/s
         let wish = uniform(0 m/s, 1.5 m/s)
         let next_v = clamp(cmd.v ?? 0, v - {share:?} * B * T, v + B * T)
         let next_gap = gap - next_v * T
         rule world on step: {{ set v = next_v, set gap = next_gap, emit range {{ gap: next_gap }} }}
         rule pilot on step: emit cmd {{ v: wish }}
         {claims}"
    )
}

#[track_caller]
fn expect(source: &str, statuses: &[Standing]) -> Vec<Answer> {
    let options = Options { timeout: Duration::from_secs(3600), ..Options::default() };
    let answers = wai_verify::prove_loop(&wai::compile(source).unwrap(), &[], &options).unwrap();
    assert_eq!(Vec::from_iter(answers.iter().map(|it| it.status)), statuses, "{answers:#?}");
    answers
}

#[test]
fn a_stopping_distance_is_found_with_no_lemma() {
    let answers = expect(&cart(1.0, "prove clear: gap > 0 m"), &[Proved]);
    assert!(answers[0].message.contains("max(v, 0)^2"), "{answers:#?}");
}

#[test]
fn claims_are_lemmas_for_one_another() {
    let claims = "prove clear: gap > 0 m\nprove room: gap >= v^2 / (2 * B) + 0.1 m";
    assert!(expect(&cart(1.0, claims), &[Proved, Proved]).iter().all(|it| it.message.is_empty()));
}

#[test]
fn weak_brakes_are_refuted_by_a_run_that_ends_at_the_wall() {
    let answers = expect(&cart(0.3, "prove clear: gap > 0 m"), &[Refuted]);
    assert!(matches!(answers[0].situation[0].1, Value::Float(gap) if gap <= 0.0), "{answers:#?}");
}

#[test]
fn a_claim_that_is_not_inductive_shows_its_step_in_the_files_units() {
    let source = "event step every 1 s
        var x: f64<cm> = uniform(1 cm, 9 cm)
        var y: f64<cm> = 0 cm
        var z: f64<cm> = 0 cm
        let stride = uniform(0 cm, 1 cm)
        rule walk: { set y = min(y + stride, 90 cm), set z = min(z + stride, 90 cm), set x = x + (y - z) }
        prove small: x < 10 cm\n";
    let answers = expect(source, &[Undecided]);
    let lines = wai::proof::show_slip(&wai::compile(source).unwrap(), &answers[0]);
    assert!(lines[0].starts_with("from    x = ") && lines[0].contains(" cm, y = "), "{lines:?}");
    let slip = answers[0].slip.as_ref().unwrap();
    let size = |values: &[(_, Value)]| if let Value::Float(x) = values[0].1 { x } else { f64::NAN };
    assert!(size(&slip.before) <= 10.0 && size(&slip.after) >= 10.0, "{slip:?}");
    expect(&format!("{source}prove alike: y == z"), &[Proved, Proved]);
}

#[test]
fn a_lemma_that_is_false_carries_nothing() {
    let source = "event step every 1 s
        var n: int = 0
        var is_late: bool = false
        rule count on step: { set n = n + 1, set is_late = n > 1000000 }
        prove few: n < 100000
        prove early: not is_late";
    expect(source, &[Undecided, Undecided]);
}

#[test]
fn what_holds_only_in_exact_arithmetic_is_not_proved() {
    let source = "event step every 1 s
        var x: f64 = 0.1
        let d = uniform(0, 1)
        rule there_and_back: set x = (x + d) - d
        prove same: x <= 0.1";
    expect(source, &[Refuted]);
    expect(&source.replace("(x + d) - d", "x * d"), &[Proved]);
}

#[test]
fn a_timer_between_two_steps_counts() {
    let source = "event step every 1 s
        event ping { }
        var is_late: bool = false
        let level = uniform(0, 1)
        rule send on step: if level >= 0 then emit ping { }
        rule watch: if once ping and age(ping) > LIMIT then set is_late = true
        prove punctual: not is_late";
    expect(&source.replace("LIMIT", "1 s"), &[Proved]);
    expect(&source.replace("LIMIT", "999 ms"), &[Refuted]);
}

#[test]
fn a_var_that_leaves_its_domain_proves_nothing() {
    let source = "event step every 1 s
        var x: f64 in 0..5 = 0
        let d = uniform(0, 1)
        rule grow: set x = x + d
        prove small: x < 6";
    expect(source, &[Refuted, Undecided]);
    let aside = "var y: f64 = 0\nrule note: set y = d\nprove small: y <= 1";
    expect(&source.replace("prove small: x < 6", aside), &[Refuted, Proved]);
}

#[test]
fn a_count_of_steps_does_not_overflow_but_a_doubling_does() {
    let source = "event step every 1 s
        var n: int = 1
        rule count on step: set n = n + 3
        prove positive: n > 0";
    expect(source, &[Proved]);
    expect(&source.replace("n + 3", "n * 2"), &[Refuted, Undecided]);
    expect(&source.replace("n > 0", "n < 5000000"), &[Undecided]);
}

#[test]
fn a_fault_that_chance_misses_is_found_by_z3() {
    let source = "event step every 1 s
        var x: f64 = 0
        let d = uniform(0, 1)
        rule grow: set x = if d in 0.31415..0.31416 then x + 1 else 0
        prove small: x < 2";
    assert_eq!(expect(source, &[Refuted])[0].witness.len(), 3);
}
