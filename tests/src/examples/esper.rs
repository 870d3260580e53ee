//! The worked examples of Esper's reference, and its spellings.

use wai_schema::Seconds;

use super::verdicts;

const MARKET: &str = "event Tick { symbol: string, price: f64 }";
const TICKS: &str = r#"0.2 Tick symbol = "IBM", price = 25.0
    0.8 Tick symbol = "MSFT", price = 9.0
    1.5 Tick symbol = "IBM", price = 24.0
    1.5 Tick symbol = "YAH", price = 1.0
    2.1 Tick symbol = "IBM", price = 26.0
    3.5 Tick symbol = "YAH", price = 2.0
    4.3 Tick symbol = "IBM", price = 22.0
    4.9 Tick symbol = "YAH", price = 3.0
    5.9 Tick symbol = "YAH", price = 1.0
    7.2"#;

/// Each row's values and its time.
fn rows(declarations: &str, statement: &str, script: &str) -> String {
    let row = |line: &crate::line::Line| {
        let fields = line.text.trim_start_matches("q {").trim_end_matches('}').split(", ");
        let values: Vec<_> =
            fields.map(|field| field.rsplit(": ").next().unwrap().replace('\'', "")).collect();
        format!("{}@{}", values.join(" "), Seconds(line.time))
    };
    let lines = verdicts(&format!("{declarations}\nquery q: {statement}"), script);
    lines.iter().map(row).collect::<Vec<_>>().join(", ")
}

#[track_caller]
fn market(statement: &str, expected: &str) {
    assert_eq!(rows(MARKET, statement, TICKS), expected, "{statement}");
}

#[test]
fn a_sum_has_a_row_at_each_arrival_and_expiry() {
    market(
        "select sum(price) from Tick#time(5.5 sec)",
        "25@0.2, 34@0.8, 58@1.5, 59@1.5, 85@2.1, 87@3.5, 109@4.3, 112@4.9, 87@5.7, 88@5.9, 79@6.3, 54@7.0",
    );
    market(
        "SELECT SUM(price) FROM Tick.win:time(5500 MSEC) HAVING sum(price) > 100;",
        "109@4.3, 112@4.9",
    );
}

#[test]
fn a_group_that_empties_has_a_null_sum() {
    market(
        "select symbol, sum(price) from Tick#time(5.5 seconds) group by symbol",
        "IBM 25@0.2, MSFT 9@0.8, IBM 49@1.5, YAH 1@1.5, IBM 75@2.1, YAH 3@3.5, IBM 97@4.3, YAH 6@4.9, \
         IBM 72@5.7, YAH 7@5.9, MSFT _@6.3, IBM 48@7.0, YAH 6@7.0",
    );
    market(
        "select symbol, count(*) from Tick#time(5.5) group by symbol having count(*) = 0",
        "MSFT 0@6.3",
    );
}

#[test]
fn a_plain_field_gives_rows_on_arrival_only() {
    market(
        "select price, sum(price) from Tick#time(5.5 sec) having sum(price) > 86",
        "2 87@3.5, 22 109@4.3, 3 112@4.9, 1 88@5.9",
    );
}

#[test]
fn output_is_paced_from_the_first_event() {
    let sum = "select sum(price) from Tick#time(5.5 sec) output";
    market(
        &format!("{sum} last every 1 seconds"),
        "34@1.2, 85@2.2, 85@3.2, 87@4.2, 112@5.2, 88@6.2, 54@7.2",
    );
    market(
        &format!("{sum} first every 1 seconds"),
        "25@0.2, 58@1.5, 87@3.5, 109@4.3, 87@5.7, 79@6.3",
    );
    market(
        &format!("{sum} all every 2 seconds"),
        "25@2.2, 34@2.2, 58@2.2, 59@2.2, 85@2.2, 87@4.2, 109@6.2, 112@6.2, 87@6.2, 88@6.2",
    );
    market("select price from Tick output last every 4 events", "1@1.5, 3@4.9");
    market("select price from Tick output first every 4 events", "25@0.2, 26@2.1, 1@5.9");
}

#[test]
fn output_goes_group_by_group() {
    let sums = "select symbol, sum(price) as total from Tick#time(5.5 sec) group by symbol output";
    market(
        &format!("{sums} last every 3 sec"),
        "IBM 75@3.2, MSFT 9@3.2, YAH 1@3.2, YAH 7@6.2, IBM 72@6.2",
    );
    market(
        &format!("{sums} all every 3 sec order by total desc limit 2"),
        "IBM 75@3.2, MSFT 9@3.2, IBM 72@6.2, MSFT 9@6.2",
    );
    market(
        &format!("{sums} first every 3 sec"),
        "IBM 25@0.2, MSFT 9@0.8, YAH 1@1.5, IBM 97@4.3, YAH 6@4.9, MSFT _@6.3",
    );
}

#[test]
fn batches_are_anchored_at_the_first_event() {
    market(
        "select sum(price) from Tick#time_batch(1 sec)",
        "34@1.2, 51@2.2, _@3.2, 2@4.2, 25@5.2, 1@6.2, _@7.2",
    );
    market("select sum(price), count(*) from Tick#length_batch(4)", "59 4@1.5, 53 4@4.9");
    market(
        "select distinct symbol from Tick#length_batch(4)",
        "IBM@1.5, MSFT@1.5, YAH@1.5, IBM@4.9, YAH@4.9",
    );
    market(
        "select price from Tick#length_batch(9) order by price limit 3 offset 1",
        "1@5.9, 2@5.9, 3@5.9",
    );
}

#[test]
fn a_filter_acts_before_the_window_and_where_after_it() {
    let last_two = "IBM 25@0.2, IBM 49@1.5, IBM 50@2.1, IBM 48@4.3";
    market("select symbol, sum(price) from Tick(symbol = 'IBM')#length(2)", last_two);
    market(
        "select symbol, sum(price) from Tick#length(2) where symbol = 'IBM'",
        "IBM 25@0.2, IBM 24@1.5, IBM 26@2.1, IBM 22@4.3",
    );
    market(
        "select sum(price) from Tick(price > 8)#unique(symbol)",
        "25@0.2, 34@0.8, 33@1.5, 35@2.1, 31@4.3",
    );
    market("select max(price) from Tick(price < 3).std:lastevent()", "1@1.5, 2@3.5, 1@5.9");
}

#[test]
fn expressions_have_epl_spellings() {
    for (expression, value) in [
        ("n between 9 and 7", "true"),
        ("n NOT BETWEEN 1 AND 7", "false"),
        ("n in (1, 7)", "true"),
        ("n not in [1:7)", "true"),
        ("n <> 7 Or s = 'it\\'s'", "true"),
        ("x is null and n is not null", "true"),
        ("case n when 1 then 10 when 7 then 70 end", "70"),
        ("CASE WHEN n > 7 THEN 1 END", "_"),
        ("n / 2", "3.5"),
        ("coalesce(x, null, 2.5)", "2.5"),
        ("Math.abs(-n) + MAX(1, 2)", "9"),
        ("count(x)", "0"),
        ("count(*, n > 7) + sum(n, filter: n = 7)", "7"),
        ("1 min 30 sec", "90"),
        ("max(v * 2 for v in vs) + min(vs)", "7"),
    ] {
        let declared = "event e { n: int, x: f64, s: string, vs: [f64] }";
        let found = rows(
            declared,
            &format!("select {expression} as v from e"),
            r#"0 e n = 7, s = "it's", vs = [1.0, 3.0]"#,
        );
        assert_eq!(found, format!("{value}@0.0"), "{expression}");
    }
}

const LETTERS: &str = "event A { n: int } event B { n: int } event C { n: int }
    event D { n: int } event E { n: int } event F { n: int }";

/// The events are a second apart, from 0 s on.
#[track_caller]
fn matches(columns: &str, pattern: &str, expected: &str) {
    let events = "A1 B1 C1 B2 A2 D1 A3 B3 E1 A4 F1 B4".split(' ').enumerate();
    let script: Vec<_> =
        events.map(|(at, it)| format!("{at} {} n = {}", &it[..1], &it[1..])).collect();
    let found =
        rows(LETTERS, &format!("select {columns} from pattern [{pattern}]"), &script.join("\n"));
    assert_eq!(found.replace(".0", ""), expected, "{pattern}");
}

#[test]
fn every_restarts_its_operand() {
    matches("a.n, b.n", "every (a=A -> b=B)", "1 1@1, 2 3@7, 4 4@11");
    matches("a.n, b.n", "every a=A -> b=B", "1 1@1, 2 3@7, 3 3@7, 4 4@11");
    matches("a.n, b.n", "a=A -> every b=B", "1 1@1, 1 2@3, 1 3@7, 1 4@11");
    matches(
        "a.n, b.n",
        "every a=A -> every b=B",
        "1 1@1, 1 2@3, 1 3@7, 2 3@7, 3 3@7, 1 4@11, 2 4@11, 3 4@11, 4 4@11",
    );
}

#[test]
fn within_is_exclusive() {
    matches("a.n", "every a=A -> B where timer:within(2 sec)", "1@1, 3@7");
    matches("a.n", "every a=A -> B where timer:within(2001 msec)", "1@1, 3@7, 4@11");
    matches("a.n", "(every a=A) where timer:within(6 sec)", "1@0, 2@4");
    matches("a.n", "every a=A -> (timer:interval(2 sec) and not B)", "2@6, 4@11");
}

#[test]
fn the_other_operators_of_patterns() {
    matches("a.n, b.n", "every a=A -> b=B(n = a.n)", "1 1@1, 3 3@7, 4 4@11");
    matches("a.n, d.n", "every a=A and d=D", "1 1@5, 2 1@5, 3 1@6, 4 1@9");
    matches("c.n, d.n", "every (c=C or d=D)", "1 _@2, _ 1@5");
    matches("c.n, d.n", "every c=C or every d=D", "1 _@2, _ 1@5");
    matches("b[0].n, b[1].n", "every [2] b=B", "1 2@3, 3 4@11");
    matches("a[0].n, a[2].n", "[2:3] a=A until E", "1 3@8");
    matches("a[0].n", "[2:3] a=A until C", "");
    matches("d.n", "B until d=D", "1@5");
    matches("a.n", "(every a=A) while (a.n <> 3)", "1@0, 2@4");
    matches("count(*)", "every timer:interval(5 sec)", "1@5, 2@10");
}
