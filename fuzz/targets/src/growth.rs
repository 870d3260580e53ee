//! Short sources that multiply, which a fuzzer rarely finds. Each must be refused.

use wai_ir::report::Detail;

use crate::source::{ROOT, compile};

#[track_caller]
fn assert_refused(items: &str, words: &str) {
    let compiled = compile(&[(ROOT, &format!("event e {{ x: f64 }}\n{items}"))]);
    let refusal = match compiled.program {
        Some(program) => wai_lower::lower(&program, Detail::Holds).err().unwrap().to_string(),
        None => compiled.diagnostics[0].message.clone(),
    };
    assert!(refusal.contains(words), "{refusal}");
}

/// Each line with its number for `$` and the next for `@`.
fn lines(count: usize, line: &str) -> String {
    let each = |n: usize| line.replace('$', &n.to_string()).replace('@', &(n + 1).to_string());
    (0..count).map(|n| each(n) + "\n").collect()
}

/// Each level with the one within for `_`, and its number for `$`.
fn nested(depth: usize, level: &str, core: &str) -> String {
    (0..depth).fold(core.into(), |inner, n| level.replace('$', &n.to_string()).replace('_', &inner))
}

#[test]
fn one_item_does_not_double_without_end() {
    let functions = lines(60, "fn f@(x) = f$(f$(x))");
    assert_refused(&format!("fn f0(x) = x\n{functions}hard rule r: f60(e.x) > 0"), "250000");
    assert_refused(&format!("let z = {}", nested(6, "[_ for i$ in 0..4000]", "e.x")), "250000");
    let zeros = "var a: [int; 4096] = [0 for i in 0..4095]";
    assert_refused(&format!("{zeros} rule r on e: set a = [a[a[i]] for i in 0..4095]"), "250000");
    let types = lines(60, "type T@ { a: T$, b: T$ }");
    assert_refused(&format!("type T0 = f64\n{types}"), "65536 parts");
}

#[test]
fn many_large_items_do_not_add_up() {
    let (types, events) = (lines(14, "type T@ { a: T$, b: T$ }"), lines(1000, "action a$: T14"));
    assert_refused(&format!("type T0 = f64\n{types}{events}"), "4000000 operations and fields");
}

#[test]
fn nested_reductions_stay_within_code_and_time() {
    let sums = nested(2, "sum(_ for i$ in 0..16000000)", "e.x * i0 * i1");
    assert_refused(&format!("hard rule r: {sums} > 0"), "more than 4294967296 elements");
    let tests = nested(30, "all(_ for i$ in 0..1)", "e.x > i0 + i7 + i29");
    let compiled = compile(&[(ROOT, &format!("event e {{ x: f64 }} hard rule r: {tests}"))]);
    let lowered = wai_lower::lower(&compiled.program.unwrap(), Detail::Holds).unwrap();
    assert!(lowered.to_string().lines().count() < 2000);
}

#[test]
fn a_large_rule_is_not_written_out_for_each_of_many_events() {
    let (events, steps) = (lines(400, "event s$ { id: int }"), lines(399, "s@,"));
    let (functions, parts) =
        (lines(6, "fn f@(x) = f$(f$(x))"), lines(60, "f6(now / 1 s * @) > 0 and"));
    let rule = format!("hard rule r for each id on {steps} s0: {parts} e.x > 0");
    let items = format!("{events}fn f0(x) = x * x + 1\n{functions}{rule}");
    assert_refused(&items, "operations of machine code");
}
