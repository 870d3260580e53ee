//! Future operators.

use wai_gate::{Detail, Monitor};

use super::{play, refusal, verdicts};

const EVENTS: &str = "event ask { }\nevent answer { }\nevent e { p: bool, q: bool }\n";

#[track_caller]
fn watch(formula: &str, script: &str) {
    play(&format!("{EVENTS}hard property it: {formula}"), script);
}

/// One future operator, and the same with a second that changes nothing.
const RESPONSES: [&str; 2] =
    ["ask -> eventually[:1 s] answer", "ask -> eventually[:1 s] eventually[:0] answer"];

#[test]
fn an_answer_at_the_deadline_meets_it_and_a_nanosecond_later_does_not() {
    for formula in RESPONSES {
        watch(formula, "0 ask\n0.999999999 answer\n9");
        watch(formula, "0 ask\n1 answer\n9");
        watch(formula, "0 ask\n> 1 it violated from #0\n1.000000001 answer");
    }
}

#[test]
fn each_missed_deadline_is_reported_at_its_own_time() {
    for formula in RESPONSES {
        watch(formula, "0 ask\n0.5 ask\n> 1 it violated from #0\n> 1.5 it violated from #1\n9");
    }
}

#[test]
fn a_deadline_beyond_the_end_of_the_trace_is_pending() {
    watch("ask -> eventually[:50 s] answer", "0 ask\n20\n> 20 it pending from #0");
    watch("ask -> eventually[:50 s] answer", "0 ask\n50\n> 50 it violated from #0");
}

#[test]
fn an_unrelated_topic_is_not_the_next_step() {
    watch(
        "ask -> next answer",
        "0 ask\n1 e\n2 answer\n3 ask\n4 ask\n> 4 it violated from #3\n5 answer",
    );
}

#[test]
fn unknown_data_makes_an_obligation_unknown_only_if_it_matters() {
    let formula = "e.p -> eventually[:2] e.q";
    watch(formula, "0 e p = true\n1 e p = false\n2 e p = false, q = true");
    watch(formula, "0 e p = true\n1 e p = false\n2 e p = false, q = false\n> 2 it unknown from #0");
    watch("ask -> always e.p", "0 e p = true\n1 ask\n2 e\n> 2 it unknown from #1");
}

#[test]
fn an_obligation_is_quiet_only_while_it_may_not_have_been_demanded() {
    watch("ask -> eventually[:1 s] e.p", "0 ask\n> 1 it unknown from #0\n9");
    watch("ask and e.p -> eventually[:1 s] not e.p", "0 ask\n9\n> 9 it never checked");
}

#[test]
fn a_tick_opens_an_obligation() {
    play(
        "event e { p: bool }\nhard property it every 1 s: eventually[:1] e.p",
        "0 e p = false\n> 2 it violated from 1.0 s\n2.5 e p = true\n3",
    );
}

#[test]
fn endless_obligations_are_merged_into_the_oldest() {
    let script = "0 ask\n".repeat(5000);
    for formula in [
        "ask -> eventually answer",
        "ask -> eventually[3:] answer",
        "ask -> always (ask -> eventually answer)",
        "ask -> eventually (answer and eventually[:2] ask)",
    ] {
        let lines = verdicts(&format!("{EVENTS}hard property it capacity 8: {formula}"), &script);
        assert!(lines.len() <= 4 && lines[0].text == "it pending from #0", "{formula}: {lines:?}");
    }
}

#[test]
fn an_action_that_would_break_an_obligation_is_blocked_and_is_no_step() {
    for formula in ["fire -> next always[:1] not fire", "fire -> always[1:2] not fire"] {
        play(
            &format!(
                "action fire {{ }}\nevent cool {{ }}\nhard property it on fire, cool: {formula}"
            ),
            "0 fire
             > 0 fire efficient passed {}
             1 cool
             2 fire
             > 2 fire unpermissible blocked [it]
             3 fire
             > 3 fire unpermissible blocked [it]
             4 cool
             5 fire
             > 5 fire efficient passed {}
             6 cool
             7 cool",
        );
    }
}

#[test]
fn a_fallback_that_breaks_an_obligation_is_reported() {
    play(
        "action cmd { v: f64 } fallback zero\nhard property it: cmd.v > 1 -> next cmd.v > 0",
        "0 cmd v = 2
         > 0 cmd efficient passed {v: 2}
         > 1 it violated from #0
         1 cmd v = -1
         > 1 cmd unpermissible blocked [it] {v: 0}",
    );
}

#[test]
fn at_capacity_an_obligation_is_unknown_and_the_gate_closes() {
    let source = |formula| {
        format!("{EVENTS}action go {{ }}\nhard property it on ask, go capacity 2: {formula}")
    };
    let asks = "0 ask\n0 ask\n0 ask\n5 go";
    for (formula, lost) in RESPONSES.into_iter().zip(["it unknown from #2", "it unknown from #0"]) {
        let lines: Vec<_> =
            verdicts(&source(formula), asks).into_iter().map(|line| line.text).collect();
        for text in ["it at capacity", lost, "go unpermissible blocked [it?]"] {
            assert!(lines.iter().any(|line| line == text), "{formula}: {lines:?}");
        }
    }
}

#[test]
fn what_cannot_be_monitored_is_refused() {
    for formula in [
        "once next ask",
        "held(eventually ask, 1 s)",
        "eventually[:5 s] always ask",
        "next eventually[2:] ask",
        "next next next next next next next eventually ask",
    ] {
        let source = format!("{EVENTS}hard property it: {formula}");
        assert_eq!(refusal(&source), "bad-temporal", "{formula}");
    }
}

#[test]
fn of_obligations_that_fail_together_the_oldest_is_reported_first() {
    let source = format!("{EVENTS}hard property it: ask -> not answer until[:9] (e and next e)");
    let program = wai::compile(&source).unwrap();
    let mut gate = Monitor::compile(program.clone(), Detail::Holds).unwrap().start().unwrap();
    let mut opened = Vec::new();
    for name in ["ask", "ask", "ask", "answer"] {
        let event = program.schema.find(name).unwrap();
        gate.feed_values(event, 0, &[], |verdict| opened.extend(verdict.parts.opened())).unwrap();
    }
    assert_eq!((opened.len(), opened[0]), (3, (0, Some(0))));
}

#[test]
fn fewer_slices_have_room_for_more_obligations() {
    let at_capacity = |clause| {
        let source = format!(
            "event ask {{ id: int }}\nevent answer {{ id: int }}
             hard property it for each id {clause}: ask -> eventually[:1 s] answer"
        );
        let lines = verdicts(&source, &"0 ask id = 7\n".repeat(1000));
        lines.iter().filter(|line| line.text.contains("at capacity")).count()
    };
    assert_eq!([at_capacity(""), at_capacity("capacity 1000")], [1000 - 64, 0]);
}
