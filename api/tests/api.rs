//! The Rust API as a host program uses it.
#![cfg(test)]

use wai::{
    Batch, Detail, FailOn, Finding, Folder, Frame, Monitor, Outcome, Policy, Program, Status,
    Summary, Tally, Topic, json,
};

const RULES: &str = "
    event range { distance: f64<m> } stale 1 s
    action cmd { v: f64<m/s> } fallback zero
    hard rule clear: if range.distance < 1 m then cmd.v <= 0 m/s
    hard rule slow: cmd.v <= 2 m/s
    soft rule gentle: cmd.v <= 1 m/s
    hard rule sane: range.distance >= 0.2 m";

/// Fills `batch` with pairs of a range and a command, 1 ms apart.
fn fill(
    batch: &mut Batch,
    program: &Program,
    times: std::ops::Range<i64>,
    random: &mut fastrand::Rng,
) {
    batch.clear();
    for time in times {
        for event in program.schema.ids() {
            let value = if random.u8(..20) == 0 { f64::NAN } else { random.f64() * 3.0 };
            let offset = program.schema[event].fields[0].offset;
            batch.push(&program.schema, event, time * 1_000_000).set_f64(
                Frame::RECORD,
                offset,
                value,
            );
        }
    }
}

#[test]
fn feeding_and_tallying_allocate_nothing() {
    let program = wai::compile(RULES).unwrap();
    let mut gate = Monitor::compile(program.clone(), Detail::Values).unwrap().start().unwrap();
    let mut tally = Tally::new(&program, Policy::default());
    let (mut batch, mut random) = (Batch::new(), fastrand::Rng::with_seed(1));
    let mut feed = |times| {
        fill(&mut batch, &program, times, &mut random);
        gate.feed(&batch, |verdict| tally.record(verdict)).unwrap();
    };
    feed(0..1000);
    let allocations = allocation_counter::measure(|| {
        (1..10).for_each(|batch| feed(batch * 1000..batch * 1000 + 1000));
        (10_000..11_000).for_each(|time| feed(time..time + 1));
    });
    assert_eq!(allocations.count_total, 0);
    assert!(tally.summary().counts.outcome(Outcome::Blocked) > 3000);
}

/// More checks than one word of a mask holds.
fn many_limits() -> String {
    let limits = (0..150).map(|n| format!("hard rule limit{n}: cmd.v <= {} cm/s\n", 2 * n));
    format!("action cmd {{ v: f64<m/s> }}\n{}", limits.collect::<String>())
}

#[test]
fn the_tally_and_the_episodes_agree_with_the_json_lines() {
    for source in [RULES.to_owned(), many_limits()] {
        let program = wai::compile(&source).unwrap();
        let mut gate = Monitor::compile(program.clone(), Detail::Values).unwrap().start().unwrap();
        let (mut tally, mut folder) =
            (Tally::new(&program, Policy::default()), Folder::new(&program, 3));
        let (mut batch, mut lines) = (Batch::new(), Vec::new());
        fill(&mut batch, &program, 0..500, &mut fastrand::Rng::with_seed(2));
        let writer = json::Verdicts::new(&program);
        let mut follower = folder.follow(&batch);
        gate.feed(&batch, |verdict| {
            tally.record(verdict);
            follower.record(verdict);
            writer.write(&mut lines, verdict, |_| wai::trace::Unrecorded::NONE);
        })
        .unwrap();
        drop(follower);
        let summary = tally.summary();
        let mut told: Vec<_> = folder.left_out(&summary).collect();
        folder.take(true, |episode| told.push((episode.topic, episode.count)));

        let lines = serde_json::Deserializer::from_slice(&lines).into_iter::<serde_json::Value>();
        let lines: Vec<_> = lines.map(Result::unwrap).collect();
        for (id, (check, counts)) in (0..).zip(program.checks.iter().zip(&summary.counts.checks)) {
            let name = serde_json::Value::from(check.item.name.as_str());
            for (status, list, kind) in [
                (Status::Violated, "violated", "violation"),
                (Status::Unknown, "unknown", "unknown"),
            ] {
                let names_it = |line: &&serde_json::Value| match line["kind"].as_str().unwrap() {
                    "action" => line[list].as_array().unwrap().contains(&name),
                    other => other == kind && line["check"] == name,
                };
                let expected = lines.iter().filter(names_it).count() as u64;
                assert_eq!(counts.status(status), expected, "{name} {list}");
                let of_check = told
                    .iter()
                    .filter(|(topic, _)| *topic == Topic::Check(wai::CheckId(id), status));
                assert_eq!(
                    of_check.map(|(_, count)| count).sum::<u64>(),
                    expected,
                    "{name} {list}"
                );
            }
        }
        assert!(summary.counts.status(Status::Violated) > 100);
    }
}

/// Proposes 3 m/s at 0 s and at 2 s, and 1.5 m/s at 3 s.
fn judge(policy: Policy) -> Summary {
    let source = "action cmd { v: f64 } event never { x: f64 }
        hard rule slow: cmd.v <= 2
        soft rule gentle: cmd.v <= 1
        hard rule unheard: never.x > 0";
    let program = wai::compile(source).unwrap();
    let mut gate = Monitor::compile(program.clone(), Detail::Causes).unwrap().start().unwrap();
    let (mut tally, cmd) = (Tally::new(&program, policy), program.schema.find("cmd").unwrap());
    for (second, v) in [(0, 3.0), (2, 3.0), (3, 1.5)] {
        let fields = [("v".to_owned(), wai::Value::Float(v))];
        gate.feed_values(cmd, second * 1_000_000_000, &fields, |verdict| tally.record(verdict))
            .unwrap();
    }
    gate.finish(|verdict| tally.record(verdict)).unwrap();
    tally.summary()
}

#[test]
fn the_policy_changes_the_findings_and_not_the_counts() {
    use Finding::*;
    let plain = judge(Policy::default());
    assert_eq!(plain.findings, [(Violated, 2), (NeverChecked, 1), (Blocked, 2)]);

    let warm = judge(Policy { warmup: 2_000_000_000, ..Policy::default() });
    assert_eq!(warm.findings, [(Violated, 1), (NeverChecked, 1), (Blocked, 1)]);
    assert_eq!(warm.excused, [(Violated, 1), (Blocked, 1)]);
    assert_eq!(warm.counts, plain.counts);
    assert_eq!(
        judge(Policy { warmup: i64::MAX, ..Policy::default() }).findings,
        [(NeverChecked, 1)]
    );

    let failing_on =
        |list: &str| judge(Policy { fail_on: list.parse().unwrap(), warmup: 0 }).findings;
    assert_eq!(failing_on("soft"), [(Soft, 3)]);
    assert_eq!(failing_on("no-never-checked"), [(Violated, 2), (Blocked, 2)]);
    assert_eq!(failing_on("any,no-default"), [(Soft, 3)]);
    assert_eq!(failing_on("none"), []);
    assert!("blokced".parse::<FailOn>().unwrap_err().contains("blocked"));
    assert!("".parse::<FailOn>().is_err());
}

#[test]
fn a_compile_error_shows_its_source() {
    let error = wai::compile("event a { x: f64<m> }\nhard rule r: a.x < 1 s").unwrap_err();
    let shown = error.to_string();
    assert!(shown.contains("unit-mismatch") && shown.contains("a.x < 1 s"), "{shown}");
}

#[test]
fn durations_are_exact() {
    for (text, nanos) in
        [("2s", 2_000_000_000), ("0.3", 300_000_000), ("1.5 min", 90_000_000_000), ("7ns", 7)]
    {
        assert_eq!(wai::parse_duration(text), Ok(nanos));
    }
    for text in ["", "2m", "-1s", "fast", "1e400", "NaN"] {
        assert!(wai::parse_duration(text).is_err(), "{text}");
    }
}

const MIXED: &str = "
    enum Mode { Idle, Drive }
    event state { gap: f32<m>, is_clear: bool, mode: Mode, count: int, unread: f64 } stale 5 ms
    action cmd { linear: { x: f64<m/s> }, turn: f64 } stale 3 ms fallback zero
    event scan { ranges: [f64] } stale never
    hard rule clear: if state.gap < 1 m or not state.is_clear then cmd.linear.x <= 0 m/s
    hard rule driving: state.mode == Mode.Drive or cmd.turn == 0
    hard rule few: state.count < 8
    soft rule near: len(scan.ranges) < 3";

#[test]
fn a_step_gives_the_verdicts_of_a_batch_and_allocates_nothing() {
    use wai::Value::{Bool, Float, Int, Record, Text, Unknown};
    let program = wai::compile(MIXED).unwrap();
    let (schema, writer) = (&program.schema, json::Verdicts::new(&program));
    let monitor = Monitor::compile(program.clone(), Detail::Values).unwrap();
    let (mut gate, mut batch) = (monitor.start().unwrap(), Batch::new());
    let mut state = gate.inlet("state", &["unread", "gap", "is_clear", "mode", "count"]).unwrap();
    let mut cmd = gate.inlet("cmd", &["linear.x", "turn"]).unwrap();
    let (mut random, mut time) = (fastrand::Rng::with_seed(3), 0);
    let (mut stepped, mut batched) = (Vec::with_capacity(1 << 24), Vec::new());
    let write = |lines: &mut Vec<u8>, verdict: &wai::Verdict<'_>| {
        writer.write(lines, verdict, |_| wai::trace::Unrecorded::NONE);
    };
    for _ in 0..3000 {
        time += random.i64(0..3) * 1_000_000;
        let (event, values) = if random.bool() {
            let gap = (random.u8(..9) > 0).then(|| random.f32() * 4.0);
            let count = (random.u8(..9) > 0).then(|| random.i64(0..10));
            let (is_clear, mode) = (random.u8(..9) > 0, random.usize(..2));
            let fields = (7.0, gap, is_clear, mode as i64, count);
            gate.step(&mut state, time, &fields, |it| write(&mut stepped, it)).unwrap();
            let values = vec![
                ("gap", gap.map_or(Unknown, |it| Float(it.into()))),
                ("is_clear", Bool(is_clear)),
                ("mode", Text(["Idle", "Drive"][mode].into())),
                ("count", count.map_or(Unknown, Int)),
            ];
            ("state", values)
        } else {
            let fields = [random.f64() - 0.3, f64::from(random.u8(..2))];
            gate.step(&mut cmd, time, &fields, |it| write(&mut stepped, it)).unwrap();
            let linear = Record(vec![("x".into(), Float(fields[0]))]);
            ("cmd", vec![("linear", linear), ("turn", Float(fields[1]))])
        };
        let values: Vec<_> = values.into_iter().map(|(name, it)| (name.to_owned(), it)).collect();
        batch.push_values(schema, schema.find(event).unwrap(), time, &values).unwrap();
    }
    monitor.start().unwrap().feed(&batch, |it| write(&mut batched, it)).unwrap();
    let text = String::from_utf8(stepped).unwrap();
    assert!(text == String::from_utf8(batched).unwrap());
    assert!(["passed", "blocked", "revoke"].iter().all(|word| text.contains(word)));

    let allocations = allocation_counter::measure(|| {
        (time..time + 100).for_each(|time| gate.step(&mut cmd, time, &[0.0; 2], |_| {}).unwrap());
    });
    assert_eq!(allocations.count_total, 0);
    let backwards = gate.step(&mut cmd, 0, &[0.0; 2], |_| unreachable!());
    assert!(matches!(backwards, Err(wai::FeedError::TimeRanBackwards { time: 0, .. })));
}

#[test]
fn an_inlet_names_what_does_not_fit() {
    let start = |source| {
        Monitor::compile(wai::compile(source).unwrap(), Detail::Holds).unwrap().start().unwrap()
    };
    let gate = start(MIXED);
    let refusal = |event, fields| gate.inlet::<[f64; 2]>(event, fields).unwrap_err().to_string();
    assert_eq!(refusal("go", &[]), "there is no event or action `go`");
    assert_eq!(refusal("cmd", &["turn"]), "1 fields are named, for 2 values");
    assert_eq!(refusal("cmd", &["turn", "turn"]), "`turn` is named twice");
    assert_eq!(refusal("cmd", &["turn", "x"]), "`cmd` has no field `x`");
    assert_eq!(refusal("state", &["unread", "gap"]), "`gap` is not an f64");
    assert!(refusal("scan", &[]).contains("has arrays"));

    let mut inlet = gate.inlet("cmd", &["turn"]).unwrap();
    let foreign = start(RULES).step(&mut inlet, 0, &0.0, |_| unreachable!());
    assert_eq!(foreign, Err(wai::FeedError::MalformedRecord { offset: 0 }));
}

#[test]
fn an_inlet_takes_floats_in_any_order() {
    let source = "action cmd { a: f64, b: f64, c: f64 } fallback none
        hard rule a: cmd.a < 1.5\nhard rule b: cmd.b < 1.5\nhard rule c: cmd.c < 1.5";
    let monitor = Monitor::compile(wai::compile(source).unwrap(), Detail::Holds).unwrap();
    let mut gate = monitor.start().unwrap();
    for (names, mask) in [(["a", "b", "c"], 0b100), (["a", "c", "b"], 0b010), (["c", "b", "a"], 1)]
    {
        let (mut inlet, mut failed) = (gate.inlet("cmd", &names).unwrap(), Vec::new());
        let stepped = gate.step(&mut inlet, 0, &([0.0, 1.0], 2.0), |verdict| {
            if let wai::What::Action(action) = verdict.what {
                failed.push(action.failed().word(0));
            }
        });
        assert_eq!((stepped, failed), (Ok(()), vec![mask]), "{names:?}");
    }
}
