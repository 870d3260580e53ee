//! Input past a limit is refused, and large input within the limits is not.

use crate::{codes, compile, sound};

const EVENT: &str = "event a { x: f64, p: bool }\n";

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (1..=count).map(|at| line(at) + "\n").collect()
}

#[test]
fn input_past_a_limit_is_one_error() {
    let deep = |open: &str, close: &str| {
        format!("hard rule r: {}a.p{}", open.repeat(5000), close.repeat(5000))
    };
    let cases = [
        deep("(", ")"),
        deep("not ", ""),
        deep("a.p -> ", ""),
        deep("if a.p then ", " else a.p"),
        deep("", ".p"),
        format!("hard rule r: a.x{} > 0", " + a.x".repeat(5000)),
        lines(5000, |at| format!("let v{at} = v{} + 1", at - 1)) + "let v0 = a.x",
        lines(1500, |at| format!("let v{} = v{at}", at - 1)) + "let v1500 = a.x",
        lines(40, |at| format!("fn f{at}(x) = f{0}(x) + f{0}(x + 1)", at - 1))
            + "fn f0(x) = x hard rule r: f40(a.x) > 0",
        lines(40, |at| format!("type T{at} {{ l: T{0}, r: T{0} }}", at - 1)) + "type T0 { x: int }",
        lines(40, |at| format!("let v{at} = [v{0}, v{0}]", at - 1)) + "let v0 = 1",
        lines(20, |at| {
            format!("event e{at} rule r{at} on e{}: {{ emit e{at} emit e{at} }}", at - 1)
        }) + "event e0",
        "const C = 1e999999999".into(),
        "hard rule r: all(a.p for i in 0..99999999)".into(),
        " ".repeat(17 << 20),
    ];
    for text in cases {
        assert_eq!(
            codes(&compile(&format!("{EVENT}{text}"))),
            ["limit"],
            "{}",
            &text[..text.len().min(60)]
        );
    }
}

#[test]
fn long_chains_are_flat_and_shared_values_are_stored_once() {
    let chain = format!("hard rule r: a.p{}", " and not a.x > -1".repeat(20_000));
    let doubling = lines(900, |at| format!("let v{at} = v{0} + v{0}", at - 1));
    let nested = format!("hard rule n: {}a.p{}", "(".repeat(900), ")".repeat(900));
    let program = sound(compile(&format!(
        "{EVENT}{chain}\n{doubling}let v0 = a.x hard rule s: v900 > 0 {nested}"
    )));
    assert!(program.exprs.len() < 1000);
}

#[test]
fn a_flood_of_errors_ends_in_their_count() {
    let compiled = compile(&lines(600, |at| format!("hard rule r{at}: nothing")));
    assert_eq!(compiled.diagnostics.len(), 501);
    assert_eq!(compiled.diagnostics[500].message, "100 more problems follow from here on");
}
