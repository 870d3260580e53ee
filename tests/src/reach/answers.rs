//! Each kind of answer, on a model made for it.

use std::time::Duration;

use wai::proof::Standing::{self, Proved, Refuted, Undecided};
use wai::proof::{Answer, Options, SearchOptions};

use super::{answers, named};

fn verify(source: &str, options: &SearchOptions) -> Vec<Answer> {
    answers(&wai::compile(&format!("event step every 1 s\n{source}")).unwrap(), options)
}

#[track_caller]
fn expect(source: &str, rows: &[(&str, Standing, &str)]) -> Vec<Answer> {
    let answers = verify(source, &SearchOptions::default());
    for (name, status, words) in rows {
        let answer = named(&answers, name);
        assert!(answer.status == *status && answer.message.contains(words), "{answer:#?}");
    }
    answers
}

const COUNTER: &str = "var n: int in 0..5 = 0\n";

#[test]
fn a_claim_is_asked_at_every_step_unless_it_begins_with_start() {
    let source = "rule count on step: set n = min(n + 1, 5)
        prove again: eventually n == 2
        prove ever: start -> eventually n == 2
        prove settles: eventually always n == 5
        prove in_order: n == 1 -> (n < 4 until n == 4)
        prove hasty: n == 1 -> (n < 3 until n == 4)
        prove small: n < 4";
    let rows = [
        ("again", Refuted, "repeats step 6 for ever"),
        ("ever", Proved, ""),
        ("settles", Proved, ""),
        ("in_order", Proved, ""),
        ("hasty", Refuted, "at step 3"),
        ("small", Refuted, "at step 4"),
        ("deadlock_free", Proved, ""),
    ];
    expect(&format!("{COUNTER}{source}"), &rows);
}

#[test]
fn only_a_fair_choice_must_be_taken() {
    let source = "var is_open: bool = false
        var is_done: bool = false
        let goes = CHOOSE(it for it in [false, true] if is_open or not it)
        rule door on step: { set is_open = not is_open, set is_done = is_done or goes }
        prove ends: eventually is_done
        prove granted: (always eventually is_done) -> (eventually always is_done)";
    expect(&source.replace("CHOOSE", "choose"), &[("ends", Refuted, ""), ("granted", Proved, "")]);
    expect(&source.replace("CHOOSE", "choose_fairly"), &[("ends", Proved, "")]);
}

#[test]
fn a_fair_option_that_is_never_possible_proves_nothing() {
    let source = "let up = choose_fairly([false, true])
        assume never_up on step: not up
        rule count on step: if up then set n = 1
        prove rises: eventually n == 1";
    expect(&format!("{COUNTER}{source}"), &[("rises", Refuted, "for ever")]);
}

#[test]
fn hard_checks_dead_ends_and_lost_values_are_found() {
    let counting = format!("{COUNTER}rule count on step: set n = n + 1\n");
    let rows =
        [("safe", Refuted, "`n` turns unknown at step 6"), ("any", Undecided, "can turn unknown")];
    expect(&format!("{counting}prove any: n >= 0"), &rows);
    let rows = [
        ("safe", Refuted, "`low` is violated at step 3"),
        ("deadlock_free", Refuted, "after step 4"),
    ];
    expect(
        &format!("{counting}hard rule low: n < 3\nassume ends: n < 5\nprove any: n >= 0"),
        &rows,
    );
    let rows = [("satisfiable", Refuted, "every start"), ("any", Undecided, "cannot start")];
    expect(&format!("{counting}assume odd: start -> n == 1\nprove any: n >= 0"), &rows);
    let rows = [("ratio", Undecided, "unknown at step 0")];
    expect(&format!("{counting}assume ends: n < 5\nprove ratio: 6 / n > 0"), &rows);
}

#[test]
fn a_claim_that_looks_ahead_is_not_proved_by_runs_that_end() {
    let source = "rule count on step: set n = min(n + 1, 5)
        assume ends: n < 4
        prove absurd: eventually false
        prove small: n < 4";
    let rows = [("absurd", Undecided, "some run ends"), ("small", Proved, "")];
    expect(&format!("{COUNTER}{source}"), &rows);
}

#[test]
fn hard_checks_are_settled_where_no_search_is_made() {
    let source = "rule count on step: set n = min(n + 1, 5)
        hard rule low: n < 3
        soft rule early on step: now < 10 s";
    expect(&format!("{COUNTER}{source}"), &[("safe", Refuted, "`low` does not hold")]);
    expect(&format!("{COUNTER}{}", source.replace("n < 3", "n < 6")), &[("safe", Proved, "")]);
}

#[test]
fn a_dilemma_counts_only_if_it_can_be_reached() {
    let source = "rule count on step: set n = (n + STRIDE) % 6
        action go { is_fast: bool }
        hard rule slow: if n >= 3 then not go.is_fast
        hard rule fast: if n % 2 == 1 then go.is_fast";
    let with = |stride| format!("{COUNTER}{}", source.replace("STRIDE", stride));
    expect(
        &with("1"),
        &[("dilemma_free", Refuted, "no `go` satisfies `slow` and `fast` after step 3")],
    );
    expect(&with("2"), &[("dilemma_free", Proved, "")]);
}

#[test]
fn a_model_that_is_not_finite_says_why() {
    let rows = [
        (
            "let gust = normal(0, 1)\nrule r on step: if gust > 0 then set n = 1",
            "`gust` is drawn from infinitely",
        ),
        ("rule r on step: if now > 5 s then set n = 1", "`r` reads the time"),
        (
            "event poke { }\nrule r on poke: set n = 1",
            "`r` depends on `poke`, which comes from outside",
        ),
    ];
    for (source, why) in rows {
        let source = format!("{COUNTER}{source}\nprove stays: always eventually n == 0");
        expect(&source, &[("stays", Undecided, why)]);
    }
    let source =
        format!("{COUNTER}rule r on step: set n = 1\nprove soon: eventually[:1.5 s] n == 1");
    expect(&source, &[("soon", Undecided, "no multiple of the step")]);
}

#[test]
fn a_claim_may_have_a_bound_of_whole_steps() {
    let source = "rule count on step: set n = (n + 1) % 6
        prove soon: n == 1 -> eventually[:3 s] n == 4
        prove sooner: n == 1 -> eventually[:2 s] n == 4
        prove then_only: n == 1 -> (n < 4 until[3:3] n == 4)
        prove too_late: n == 1 -> eventually[4 s:8 s] n == 4
        prove stays: n == 1 -> always[1 s:4 s] n > 1
        prove longer: n == 1 -> always[1 s:5 s] n > 1
        prove some_day: n == 1 -> (n < 4 until[4 s:] n == 4)";
    let rows = [
        ("soon", Proved, ""),
        ("sooner", Refuted, ""),
        ("then_only", Proved, ""),
        ("too_late", Refuted, ""),
        ("stays", Proved, ""),
        ("longer", Refuted, ""),
        ("some_day", Refuted, ""),
    ];
    expect(&format!("{COUNTER}{source}"), &rows);
}

/// The cart moves for as long as its last reading is fresh, so one more step takes it too far.
#[test]
fn a_search_takes_durations_of_whole_steps() {
    let source = "event range { gap: int in 0..9 } stale LIFE
        action go { v: int in 0..1 } fallback zero
        hard rule room: go.v > 0 -> range.gap > 3 and held(range.gap > 0, 2 s)
        var gap: int in 0..9 = 9
        let is_heard = choose([false, true])
        let next_gap = max(gap - (go.v ?? 0), 0)
        rule world on step: { set gap = next_gap, emit go { v: 1 } }
        rule sensor on step: if is_heard then emit range { gap: next_gap }
        prove clear: gap > 0";
    let answers = expect(&source.replace("LIFE", "3 s"), &[("clear", Proved, "")]);
    assert!(named(&answers, "clear").extent.is_some());
    expect(&source.replace("LIFE", "4 s"), &[("clear", Refuted, "at step 12")]);
}

#[test]
fn a_limit_leaves_it_undecided_with_the_count_of_states() {
    let source =
        "var n: int = 0\nrule count on step: set n = n + 1\nprove up: always eventually n >= 0";
    let (options, search) = (Options::default(), SearchOptions::default());
    let limits = [
        (options.clone(), SearchOptions { memory: 1 << 16, ..search }, "memory limit"),
        (Options { timeout: Duration::ZERO, ..options }, search, "end of its time"),
    ];
    let program = wai::compile(&format!("event step every 1 s\n{source}")).unwrap();
    for (options, search, limit) in limits {
        let answers = wai::proof::verify_with(&program, &options, search).unwrap();
        let answer @ Answer { extent, .. } = named(&answers, "up");
        assert_eq!(answer.status, Undecided);
        for words in
            [limit, &format!("after {}", extent.as_ref().unwrap()), "`n` has no small domain"]
        {
            assert!(answer.message.contains(words), "{answer:?}");
        }
    }
}

#[test]
fn the_prover_takes_over_where_the_states_have_no_end() {
    // The limit holds for Z3 too, so it is large, and wide states fill it soon.
    let source = "var n: int = 0
        var ballast: [int; 200] = [0 for i in 0..199]
        rule count on step: set n = n + 2
        prove positive: n >= 0";
    let answers = verify(source, &SearchOptions { memory: 128 << 20, ..SearchOptions::default() });
    assert_eq!(named(&answers, "positive").status, Proved, "{answers:#?}");
}

#[test]
fn starts_that_are_bound_to_fail_are_not_tried() {
    let source = "var at: [int in 0..11; 12] = [choose(0..11) for i in 0..11]
        assume apart: start -> all([count(b == a for b in at) == 1 for a in at])
        prove has_all: any(a == 11 for a in at)";
    let answers = expect(source, &[("has_all", Proved, "")]);
    assert_eq!(named(&answers, "has_all").extent.as_ref().unwrap().states, 1);
}

/// No sample meets the one state that breaks each symmetry, so only the proof can reject it.
#[test]
fn a_symmetry_that_one_state_breaks_is_not_used() {
    let source = "var at: [int in 0..19; 3] = [0, 0, 0]
        var is_hit: bool = false
        let who = choose(0..2)
        let is_there = at[0] == 17 and at[1] == 5 and at[2] == 11
        rule go on step: set at = [if who == i then (it + 1) % 20 else it for i, it in at]\n";
    let in_a_rule = "rule hit on step: if is_there and who == 1 then set is_hit = true\nprove spared: not is_hit";
    expect(&format!("{source}{in_a_rule}"), &[("spared", Refuted, "at step 34")]);
    expect(&format!("{source}prove spared: not is_there"), &[("spared", Refuted, "at step 33")]);
    expect(&format!("{source}hard rule spared: not is_there"), &[("safe", Refuted, "at step 33")]);
    let answers = expect(&format!("{source}prove any: sum(at) < 58"), &[("any", Proved, "")]);
    // Three cells of twenty with repeats, in any order and shifted by any amount.
    assert_eq!(named(&answers, "any").extent.as_ref().unwrap().states, 22 * 21 * 20 / 6 / 20);
}
