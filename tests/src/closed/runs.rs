//! One path at a time.

use wai::model::{Failure, Law, ModelError};
use wai::{Batch, CheckId, Detail, Monitor, Report, Value, Verdict};

use super::{model, rng};

const CART: &str = r#"
    event step every 100 ms
    enum Gear { Low, High }
    action drive { v: f64<m/s> } fallback zero
    event beep { name: string }
    var x: f64<cm> = uniform(-1 m, 1 m)
    var crowd: [int; 2] = [choose(90..99), 50]
    var ticks: int = 0
    let gear = choose(Gear)
    let name = choose(["a", "a name that is too long to be its own symbol"])
    let wind = { x: normal(0 m/s, 3 m/s), gust: [bernoulli(0.5), bernoulli(crowd[0] / 200.0)] }
    let left = [binomial(n, 0.05) for n in crowd]
    let back = binomial(left[0], 0.5)
    let push = if gear == Gear.High then uniform(0 m/s, 4 m/s) else 0 m/s
    let lane = if wind.gust[0] then categorical([1, 0, crowd[1]]) else choose([7, 8])
    rule world on step: {
      set x = x + (wind.x + (drive.v ?? 0)) * 100 ms
      set crowd = [crowd[0] - left[0] + back, crowd[1] - left[1] + lane]
    }
    rule pilot on step: { emit drive { v: push }, emit beep { name: name } }
    rule clock every 250 ms: set ticks = ticks + 1
    hard rule slow: drive.v <= 3 m/s
    hard rule near: abs(x) < 1.5 m
    hard rule calm: not held(x > 0 m, 330 ms)"#;

#[test]
fn an_ordinary_gate_gives_the_same_verdicts_on_the_trace_of_a_run() {
    let model = model(CART, &[]);
    let (program, mut run) = (model.program().clone(), model.run().unwrap());
    let monitor = Monitor::compile(program.clone(), Detail::Holds).unwrap();
    let show = |verdict: &Verdict<'_>| format!("{:?}", Report::new(&program, verdict));
    let (mut failures, mut blocks) = (0, 0);
    for seed in 0..30 {
        let (mut rng, mut gate) = (rng(seed), monitor.start().unwrap());
        let (mut own, mut replayed) = (Vec::new(), Vec::new());
        run.reset().unwrap();
        for step in 0..25 {
            let stepped = run.step(|_, law| law.sample(&mut rng), |it| own.push(show(it))).unwrap();
            assert!(stepped.is_possible);
            failures += usize::from(stepped.failure.is_some());
            blocks += usize::from(stepped.is_blocked);
            let (event, fields) = model.event_of(step, run.drawn());
            let time = step as i64 * model.period();
            gate.feed_values(event, time, &fields, |it| replayed.push(show(it))).unwrap();
        }
        run.finish(|it| own.push(show(it))).unwrap();
        gate.finish(|it| replayed.push(show(it))).unwrap();
        assert_eq!(own, replayed, "seed {seed}");
    }
    assert!(failures > 20 && blocks > 20, "{failures} {blocks}");
}

#[test]
fn a_draw_has_one_value_a_step_and_its_law_sees_the_old_state_and_earlier_draws() {
    let source = "event step every 1 s
        var n: int = 10
        let second = binomial(n - first, 0.5)
        let first = binomial(n, now / 10 s)
        let twins = [normal(0, 1), normal(0, 1)]
        let same = twins[0] - twins[0]
        let other = twins[0] - twins[1]
        rule r on step: set n = n - first - second";
    let model = model(source, &["n", "same", "other"]);
    let names: Vec<_> = model.draws().iter().map(|draw| draw.name.as_str()).collect();
    assert_eq!(names, ["twins[0]", "twins[1]", "first", "second"]);
    let (mut run, mut laws) = (model.run().unwrap(), Vec::new());
    for _ in 0..3 {
        let draw = |at, law: &Law<'_>| {
            laws.extend(matches!(law, Law::Binomial { .. }).then(|| format!("{law:?}")));
            [5.0, 1.0, 2.0, 1.0][at]
        };
        run.step(draw, |_| {}).unwrap();
    }
    let expected = [(10, 0.1), (8, 0.5), (7, 0.2), (5, 0.5)];
    assert_eq!(laws, expected.map(|(n, p)| format!("{:?}", Law::Binomial { n, p })));
    assert_eq!(run.observe(), [4.0, 0.0, 4.0]);
}

#[test]
fn a_snapshot_takes_a_run_back_with_its_timers_and_windows() {
    let query = "query beeps: select count(*) as n from beep#time(450 ms)\nlet n = beeps.n";
    for source in [CART.to_owned(), format!("{CART}\n{query}")] {
        let model =
            model(&source, if source.contains("beeps") { &["x", "n"] } else { &["x", "ticks"] });
        let go = |run: &mut wai::model::Run, seed| {
            let mut rng = rng(seed);
            for _ in 0..7 {
                run.step(|_, law| law.sample(&mut rng), |_| {}).unwrap();
            }
            run.observe().to_vec()
        };
        let mut run = model.run().unwrap();
        let (first, saved, second) = (go(&mut run, 1), run.save(), go(&mut run, 2));
        assert_eq!(second[1], 5.0);
        run.restore(&saved).unwrap();
        assert_eq!(go(&mut run, 2), second);
        run.reset().unwrap();
        assert_eq!(go(&mut run, 1), first);
    }
}

#[test]
fn a_snapshot_of_another_model_is_refused() {
    let (cart, twin) = (model(CART, &["x"]), model(CART, &["x"]));
    let (mut run, small) = (cart.run().unwrap(), model("event step every 1 s", &[]));
    for other in [twin, small] {
        let mut saved = other.run().unwrap().save();
        assert!(matches!(run.restore(&saved), Err(wai::model::ModelError::ForeignSnapshot)));
        cart.clone().run().unwrap().save_into(&mut saved);
        run.restore(&saved).unwrap();
    }
}

#[test]
fn margins_and_proposals_are_judged_in_the_present_state() {
    let model = model(
        "event step every 1 s
         action go { v: int in 0..3 }
         var at: [f64<m>; 2] = [5 m, 3 m]
         rule r on step: set at = [x - 2 m for x in at]
         hard rule clear: all(x > 0 m for x in at)
         hard rule keeps_up: go.v * 1 m >= 3 m - at[1]
         hard rule stops: go.v * 1 m < at[0]",
        &[],
    );
    let (program, mut run) = (model.program().clone(), model.run().unwrap());
    let mut seen = Vec::new();
    for _ in 0..3 {
        let failure = run.step(|_, _| 0.0, |_| {}).unwrap().failure;
        let margin = run.take_margin(wai::CheckId(0)).unwrap();
        let permitted = (0..=3).filter(|&v| {
            let (mut batch, go) = (Batch::new(), program.schema.find("go").unwrap());
            batch.push_values(&program.schema, go, 0, &[("v".into(), Value::Int(v))]).unwrap();
            let judged = run.judge(&batch).unwrap();
            assert_eq!(
                [judged.margin > 0.0, !judged.is_violated, judged.broken.is_none()],
                [judged.is_permitted; 3]
            );
            judged.is_permitted
        });
        seen.push((failure, margin, permitted.collect::<Vec<_>>()));
    }
    let crash = Some(Failure::Violated(CheckId(0)));
    assert_eq!(seen, [(None, 3.0, vec![0, 1, 2, 3]), (None, 1.0, vec![2]), (crash, -1.0, vec![])]);
}

#[test]
fn a_law_that_has_gone_wrong_is_an_error_that_names_the_draw() {
    for (draw, message) in [
        (
            "bernoulli(n)",
            "`d` cannot be drawn: `bernoulli` takes a probability from 0 to 1, and here has 2",
        ),
        ("normal(0, int(1 / (n - 2)))", "and here has 0, unknown"),
        ("if n / 0 > 1 then choose(0..1) else 0", "a condition that it depends on is unknown"),
        ("choose(i for i in 0..1 if i / (n - 2) > 0)", "a condition that it depends on is unknown"),
        ("choose(0..1)", "it cannot give 7 here"),
    ] {
        let source = format!("event step every 1 s\nvar n: int = 2\nlet d = {draw}");
        let mut run = model(&source, &[]).run().unwrap();
        let mut step = || run.step(|_, _| 7.0, |_| {});
        step().unwrap();
        let error: ModelError = step().unwrap_err();
        assert!(error.to_string().ends_with(message), "{error}");
    }
}
