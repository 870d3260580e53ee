//! The library's patterns, each in every scope.

use super::{play, truths, verdicts};

/// Each line of `table` is a trace and, after a `:`, when the pattern fails or is `pending`.
///
/// Steps are a second apart. Each is `-` or the letters that hold: `p`, `q`, and `o` and `c` for a
/// scope's opening and closing.
#[track_caller]
fn check(call: &str, table: &str) {
    let name = call.split('(').next().unwrap();
    let lets = ["p", "q", "o", "c"].map(|letter| format!("let {letter} = e.{letter}\n")).concat();
    let source = format!(
        "use std.patterns.{name}\nevent e {{ p: bool, q: bool, o: bool, c: bool }}\n{lets}hard property it: {call}"
    );
    for (trace, expected) in table.lines().map(|line| line.split_once(':').unwrap()) {
        let step = |(time, letters): (u32, &str)| {
            let fields = ['p', 'q', 'o', 'c'].map(|it| format!("{it} = {}", letters.contains(it)));
            format!("{time} e {}\n", fields.join(", "))
        };
        let script: String = (0..).zip(trace.split_whitespace()).map(step).collect();
        let found =
            verdicts(&source, &script).into_iter().map(|line| match line.text.split(' ').nth(1) {
                Some("violated") => (line.time / 1_000_000_000).to_string(),
                word => word.unwrap().to_owned(),
            });
        assert_eq!(found.collect::<Vec<_>>().join(" "), expected.trim(), "{call} on {trace}");
    }
}

macro_rules! patterns {
    ($($name:ident($($arg:tt)*): $($row:literal)*;)*) => {$(
        #[test]
        fn $name() {
            check(concat!(stringify!($name), "(", stringify!($($arg)*), ")"), &[$($row),*].join("\n"));
        }
    )*};
}

patterns! {
    absence(p): "- -:" "- p - p: 1 3";
    absence_before(p, c): "p - c c: 2" "- pc p c:" "p -:";
    absence_after(p, o): "p o - p: 3" "op: 0";
    absence_between(p, o, c): "p o p - c c: 4" "op c: 1" "o pc p c:" "o p -:" "o p o c o c: 3";
    absence_after_until(p, o, c): "p o p pc p: 2" "op: 0" "opc p:";

    universality(p): "p p:" "p - p: 1";
    universality_before(p, c): "p - c c: 2" "p c - c:" "- -:";
    universality_after(p, o): "- op p -: 3" "o: 0";
    universality_between(p, o, c): "- op - p c: 4" "op p c - c:" "o -:";
    universality_after_until(p, o, c): "- op - c -: 2" "o: 0";

    existence(p, 2): "- - p - - -:" "- - - p: 2" "- -: pending";
    existence_before(p, c): "- pc c: 1" "p - c:" "- -:";
    existence_after(p, o, 2 s): "p o - - p: 3" "o - p o - - -:" "op:" "- o -: pending";
    existence_between(p, o, c): "p o - pc c: 3" "op c o p c:" "o p c o c: 4" "o -:";
    existence_after_until(p, o, c, inf): "o - pc: 2" "o p o c:" "o p c o -: pending" "oc -:";

    response(p, q, 2 s): "p - q pq:" "p p - - q: 2 3" "q p: pending";
    response_before(p, q, c): "p - qc: 2" "p q c p c:" "p -:";
    response_after(p, q, o, inf): "p o:" "o p p -: pending" "op - q:";
    response_between(p, q, o, c): "p o p qc: 3" "o p q c p c:" "o p c o c: 2" "o p:";
    response_after_until(p, q, o, c, 2): "p o p qc: 3" "op - - q: 2" "o p q c p:" "o p: pending";

    precedence(p, q): "q p q: 0" "pq:";
    precedence_before(p, q, c): "q p c c: 2" "p q c:" "qc:" "q:";
    precedence_after(p, q, o): "pq o q p q: 2" "op q:";
    precedence_between(p, q, o, c): "p o q p c: 4" "o p q c q c:" "op c o q c: 4" "o q:";
    precedence_after_until(p, q, o, c): "p o q p q c q: 2" "op c oq: 2";

    latch(p, q): "- p - q - pq -: 0 3 4";
}

#[test]
fn debounce_outlasts_a_flicker_and_the_start() {
    let script =
        "0 e p = false\n2 e p = false\n3 e p = true\n4 e p = false\n5 e p = false\n6 e p = false";
    assert_eq!(
        truths("use std.patterns.debounce\nevent e { p: bool }", "debounce(e.p, 2 s)", script),
        "TFTTTF"
    );
}

#[test]
fn hysteresis_watches_either_side() {
    let script: String = [2, 0, 2, 4, 2].map(|x| format!("0 e x = {x}\n")).concat();
    let declarations = "use std.patterns.hysteresis\nevent e { x: int }";
    assert_eq!(truths(declarations, "hysteresis(e.x, 1, 3)", &script), "FTTFF");
    assert_eq!(truths(declarations, "hysteresis(e.x, 3, 1)", &script), "FFFTT");
}

#[test]
fn a_missed_heartbeat_is_reported_in_silence() {
    play(
        "use std.patterns.heartbeat\nevent beat { }\nhard rule alive: heartbeat(beat, 1 s)",
        "0 beat\n1 beat\n> 2 alive violated\n5",
    );
}

#[test]
fn a_rate_limit_counts_only_what_was_released() {
    play(
        "use std.patterns.rate_limit\naction fire { }\nhard rule slow: rate_limit(fire, 1 s)",
        "0 fire
         > 0 fire efficient passed {}
         0.999999999 fire
         > 0.999999999 fire unpermissible blocked [slow]
         1 fire
         > 1 fire efficient passed {}",
    );
}

#[test]
fn a_slew_limit_allows_more_after_a_longer_gap() {
    let declarations = "use std.patterns.slew_limit\nevent e { x: f64<m> }";
    let script = "0 e x = 9.0\n1 e x = 8.0\n2 e x = 6.0\n4 e x = 8.0";
    assert_eq!(truths(declarations, "slew_limit(e.x, e, 1 m/s)", script), "TTFT");
}
