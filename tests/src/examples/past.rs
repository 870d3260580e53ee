//! Past operators.

use super::{play, truths};

/// The formula at steps a second apart, where `e.p` and `e.q` are as the strings say.
pub fn over(formula: &str, p: &str, q: &str) -> String {
    let line = |(time, (p, q)): (u32, (char, char))| {
        let known = [("p", p), ("q", q)].into_iter().filter(|(_, truth)| *truth != '?');
        let fields: Vec<_> =
            known.map(|(name, truth)| format!("{name} = {}", truth == 'T')).collect();
        format!("{time} e {}\n", fields.join(", "))
    };
    let script: String = (0..).zip(p.chars().zip(q.chars().cycle())).map(line).collect();
    truths("event e { p: bool, q: bool }", formula, &script)
}

#[test]
fn prev_and_edges_are_false_at_the_first_step() {
    assert_eq!(over("prev e.p", "TFT?T", "?"), "FTFT?");
    assert_eq!(over("rises(e.p)", "TFTT?T", "?"), "FFTFF?");
    assert_eq!(over("falls(e.p)", "FTFF", "?"), "FFTF");
}

#[test]
fn both_ends_of_a_bound_are_included() {
    for bound in ["[2:3]", "[2 s:3 s]"] {
        assert_eq!(over(&format!("once{bound} e.p"), "TFFFF", "?"), "FFTTF");
        assert_eq!(over(&format!("historically{bound} e.p"), "FTTTT", "?"), "TTFFT");
        assert_eq!(over(&format!("e.p since{bound} e.q"), "FTTTT", "TFFFF"), "FFTTF");
        assert_eq!(over(&format!("e.p since{bound} e.q"), "TTTFT", "TFFFF"), "FFTFF");
    }
}

#[test]
fn either_end_may_be_left_out() {
    assert_eq!(over("once[:1] e.p", "TFF", "?"), "TTF");
    assert_eq!(over("once[2:] e.p", "TFFF", "?"), "FFTT");
    assert_eq!(over("once e.p", "FTFF", "?"), "FTTT");
    assert_eq!(over("once[0:0] e.p", "TF", "?"), "TF");
}

#[test]
fn an_unknown_step_matters_only_while_it_could_decide() {
    assert_eq!(over("once[:1] e.p", "?FF?T", "?"), "??F?T");
    assert_eq!(over("historically[:1] e.p", "?TT?F", "?"), "??T?F");
}

#[test]
fn bare_numbers_count_steps_and_units_count_time() {
    let (declared, script) =
        ("event e { p: bool }", "0 e p = true\n0 e p = false\n1 e p = false\n9 e p = false");
    assert_eq!(truths(declared, "once[:1] e.p", script), "TTFF");
    assert_eq!(truths(declared, "once[:1 s] e.p", script), "TTTF");
}

#[test]
fn held_runs_out_between_events() {
    play(
        "event motor { hot: bool }
         hard rule cool: not held(motor.hot, 2 s)",
        "0 motor hot = true
         1.999999999 motor hot = false
         3 motor hot = true
         4 motor hot = true
         > 5 cool violated
         9 motor hot = false",
    );
}

#[test]
fn held_is_broken_by_a_value_going_stale() {
    let declared = "event e { }\nevent door { shut: bool } stale 1 s";
    let script = "0 door shut = true\n1.5 door shut = true\n2 e\n2.5 door shut = true\n3.5 e";
    assert_eq!(truths(declared, "held(door.shut, 2 s)", script), "?T");
}
