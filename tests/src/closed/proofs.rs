//! What Z3 says of a model.

use wai::proof::{self, Options, Question};

/// Each claim's status, with the times of its witness.
fn claims(source: &str) -> Vec<(&'static str, Vec<i64>)> {
    let answers = wai_verify::prove(&wai::compile(source).unwrap(), &Options::default()).unwrap();
    let claims = answers.iter().filter(|answer| answer.question == Question::Claim);
    let seconds = |record: &proof::Record| record.time / 1_000_000_000;
    claims.map(|it| (it.status.name(), it.witness.iter().map(seconds).collect())).collect()
}

#[test]
fn a_draw_is_a_free_input_among_the_values_that_it_can_give() {
    let found = claims(
        "event step every 2 s
         var x: int = 2
         var y: f64 = uniform(0, 1)
         let d = choose(i for i in [-1, 1] if x + i in 0..5)
         let next_y = uniform(0, y)
         rule r: { set x = x + d, set y = next_y }
         assume not_at_the_top on step: x < 4
         prove inside: x in 0..4 and y <= 1
         prove low: x < 4
         prove back: always eventually x == 0",
    );
    assert_eq!(found, [("proved", vec![]), ("refuted", vec![0, 2, 4]), ("undecided", vec![])]);
}

#[test]
fn a_trace_that_the_model_cannot_make_refutes_nothing() {
    let found = claims(
        "event step every 1 s
         event outside
         var n: int = 0
         var late: bool = false
         rule r on outside: set n = 1
         rule s on step: set late = (dt(step) ?? 0) > 1 s
         prove untouched: n == 0
         prove punctual: not late",
    );
    assert_eq!(found, [("undecided", vec![]), ("undecided", vec![])]);
}

/// The one refutation: whether it owns to being no path, and its witness's events and seconds.
fn refutation(rules: &str) -> (bool, Vec<String>) {
    let source = format!("event step every 2 s\nvar x: f64 = 0\n{rules}");
    let answers = wai_verify::prove(&wai::compile(&source).unwrap(), &Options::default()).unwrap();
    let answer = answers.iter().find(|it| it.status.name() == "refuted").unwrap();
    let show =
        |it: &proof::Record| format!("{} {}", it.event.as_ref().unwrap(), it.time / 1_000_000_000);
    (answer.message.contains("no path of the model"), answer.witness.iter().map(show).collect())
}

#[test]
fn a_fault_of_the_rules_comes_with_a_path_or_says_that_it_has_none() {
    for (fault, ending) in [
        ("action go { v: f64 } hard rule a: go.v >= x hard rule b: go.v <= 1.5", "go 4"),
        ("action go { v: f64 } fallback zero hard rule a: go.v >= x - 1.5", "go 4"),
        (
            "var y: int = 0 rule a on step: if x > 1.5 then set y = 1 rule b on step: set y = 2",
            "step 6",
        ),
    ] {
        let (is_no_path, witness) = refutation(&format!("rule r on step: set x = x + 1 {fault}"));
        assert_eq!(witness, ["start 0", "step 2", "step 4", ending], "{fault}");
        assert!(!is_no_path, "{fault}");
        for cause in [
            "event outside rule r on outside: set x = 2",
            "rule r on step: if (dt(step) ?? 0) > 2 s then set x = 2",
        ] {
            assert!(refutation(&format!("{cause} {fault}")).0, "{cause} {fault}");
        }
    }
}
