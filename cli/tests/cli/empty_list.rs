//! A list with nobody in it.

use crate::support::Folder;

#[test]
fn an_empty_list_blocks_and_says_what_to_write() {
    let trace = "{\"time\":0,\"event\":\"people\",\"list\":[]}\n\
        {\"time\":1,\"event\":\"cmd\",\"v\":1}\n";
    let run = |rule: &str| {
        let rules = format!(
            "event people {{ list: [{{ gap: f64<m> }}] }} stale 5 s\n\
             action cmd {{ v: f64<m/s> }} fallback zero\n{rule}"
        );
        Folder::new(&rules, trace).run(&[])
    };
    for (reduction, guard, rule) in [
        (
            "any(p.gap < 1 m for p in people.list)",
            "len(people.list) > 0 and ",
            "hard rule r: if x then cmd.v == 0",
        ),
        (
            "all(p.gap > 1 m for p in people.list)",
            "len(people.list) == 0 or ",
            "hard rule r on cmd: x",
        ),
        (
            "min(p.gap for p in people.list)",
            "if len(people.list) == 0 then inf else ",
            "rule r: if x < 1 m then scale cmd by 0.5",
        ),
        (
            "count(p.gap < 1 m for p in people.list)",
            "if len(people.list) == 0 then 0 else ",
            "hard rule r on cmd: x == 0",
        ),
    ] {
        let text = run(&format!("let x = {reduction}\n{rule}")).exits(1).stdout;
        assert!(text.contains("because   len(people.list) is 0") && text.contains(guard), "{text}");
        run(&format!("let x = {guard}{reduction}\n{rule}")).exits(0);
    }
    let guarded = "len(people.list) == 0 or all(p.gap > 1 m for p in people.list)";
    let text = run(&format!("hard rule r: ({guarded}) and cmd.v / 0 < 1 m/s")).exits(1).stdout;
    assert!(!text.contains("empty list"), "{text}");
}
