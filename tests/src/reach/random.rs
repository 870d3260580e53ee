//! Reduced search, unreduced search and the oracle, on random models that are nearly symmetric.

use std::collections::BTreeMap;

use fastrand::Rng;
use wai::model::Finite;
use wai::proof::{SearchOptions, Standing};

use super::oracle::Oracle;
use super::{answers, named, unreduced};

const MODELS: u64 = 80;
const CLAIMS: usize = 6;

fn pick(random: &mut Rng, options: &[&str]) -> String {
    options[random.usize(..options.len())].to_owned()
}

/// About agent `i`, which is `a`.
fn condition(random: &mut Rng) -> String {
    let alike = [
        "a.on",
        "any(b.on for j, b in agents if j != i)",
        "count(b.x == a.x for b in agents) > 1",
        "any(b.x == (a.x + 1) % SIDE for b in agents)",
        "all(b.on == a.on for b in agents)",
        "sum(if b.on then 1 else 0 for b in agents) == 1",
        "max(min(abs(a.x - b.x), SIDE - abs(a.x - b.x)) for b in agents if b.on or a.on == b.on) == 0",
        "a.x == 0",
    ];
    let unlike = [
        "(i == 0) == a.on",
        "agents[0].on",
        "agents[(i + 1) % N].on",
        "index_of([b.x for b in agents], a.x) == i",
    ];
    let mut one = || {
        let options: &[&str] = if random.u8(..12) == 0 { &unlike } else { &alike };
        format!("{}({})", pick(random, &["", "not "]), pick(random, options))
    };
    let (first, second) = (one(), one());
    pick(random, &[&first, &format!("({first} and {second})"), &format!("({first} or {second})")])
}

fn claim(random: &mut Rng) -> String {
    let (p, q) =
        (pick(random, &["p[i]", "not q[i]"]), pick(random, &["q[i]", "any(q)", "not p[i]"]));
    let premise = pick(random, &["", "", "start -> ", "p[i] -> "]);
    let shapes = [
        format!("always eventually {q}"),
        format!("eventually always {q}"),
        format!("eventually {q}"),
        format!("eventually {q}"),
        format!("always {q}"),
        format!("next {q}"),
        format!("({p}) until {q}"),
    ];
    match random.u8(..10) {
        0 => "count(p) < N or any(q)".to_owned(),
        1 => format!("{premise}{}", shapes[random.usize(..shapes.len())]).replace("[i]", "[0]"),
        _ => format!("all({premise}{} for i in 0..N - 1)", shapes[random.usize(..shapes.len())]),
    }
}

/// With at most 128 states.
fn model(random: &mut Rng) -> String {
    let (agents, side) = [(2, 2), (2, 3), (2, 4), (3, 2), (3, 2)][random.usize(..5)];
    let mut movers = vec![
        "-1",
        "choose(0..N - 1)",
        "choose_fairly(0..N - 1)",
        "choose_fairly(0..N - 1)",
        "choose_fairly(i for i in 0..N - 1 if r[i] or not any(r))",
        "choose_fairly(i for i in 0..N - 1 if r[i])",
    ];
    let has_turns = random.u8(..5) == 0 && side == 2 && agents == 2 || random.u8(..8) == 0;
    let side = if has_turns && agents == 3 { 1 } else { side };
    if has_turns {
        movers = vec!["turn"];
    }
    let [p, q, r, goes, flips, spared] = [(); 6].map(|()| condition(random));
    let mut source = format!(
        "const N = {agents}
        const SIDE = {side}
        event step every 1 s
        type Agent {{ x: int in 0..SIDE - 1, on: bool }}
        var agents: [Agent; N] = [{{ x: {x}, on: {on} }} for i in 0..N - 1]
        var turn: int in 0..N - 1 = 0
        rule pass on step: if {has_turns} then set turn = {turn}
        let p = [{p} for i, a in agents]
        let q = [{q} for i, a in agents]
        let r = [{r} for i, a in agents]
        let mover = {mover}
        let moves = [mover == i or mover < 0 for i in 0..N - 1]
        let coin = [if moves[i] and {spared} then {coin} else true for i, a in agents]
        rule move on step: set agents = [{{
          x: if moves[i] and {goes} then (a.x + {stride}) % SIDE else a.x,
          on: if moves[i] and coin[i] then {flips} else a.on
        }} for i, a in agents]
        {extra}\n",
        x = pick(random, &["0", "choose(0..SIDE - 1)", "choose(0..SIDE - 1)", "i % SIDE"]),
        on = pick(random, &["false", "choose([true, false])", "i == 0"]),
        turn = if has_turns { "(turn + 1) % N" } else { "turn" },
        mover = pick(random, &movers),
        coin = pick(
            random,
            &["true", "choose([false, true])", "choose_fairly([false, true])", "bernoulli(0.5)"]
        ),
        stride = pick(random, &["1", "1", "(if coin[i] then 1 else SIDE - 1)"]),
        extra = pick(
            random,
            &[
                "",
                "hard rule calm: any(a.on for a in agents) -> not all(q)",
                "hard rule first: not (p[0] and agents[1].on)",
                "assume begins: start -> any(p)",
                "assume begins: start -> p[0]",
                "assume waits on step: all(moves[i] -> r[i] or coin[i] for i in 0..N - 1)",
                "rule stop priority 1 on step: if all(q) then set agents = agents",
            ]
        ),
    );
    (0..CLAIMS).for_each(|number| source += &format!("prove c{number}: {}\n", claim(random)));
    source
}

#[test]
fn reduced_and_unreduced_search_agree_with_the_definitions() {
    let models = std::env::var("WAI_MODELS").map_or(MODELS, |count| count.parse().unwrap());
    let mut seen = BTreeMap::<String, u32>::new();
    for seed in 0..models {
        let source = model(&mut Rng::with_seed(seed));
        println!("seed {seed}\n{source}");
        let program = wai::compile(&source).unwrap();
        let finite = Finite::compile(program.clone()).unwrap();
        let mut oracle = Oracle::new(&finite);
        oracle.explore();
        if oracle.starts.is_empty() {
            continue;
        }
        let standing = |holds| if holds { Standing::Proved } else { Standing::Refuted };
        let goes_on = oracle.steps.values().all(|steps| !steps.is_empty());
        for answers in [SearchOptions::default(), unreduced()].map(|it| answers(&program, &it)) {
            for (claim, formula) in program.claims.iter().zip(finite.claims()) {
                let (answer, formula) =
                    (named(&answers, &claim.item.name), formula.as_ref().unwrap());
                let looks_ahead = program.exprs.facts(claim.formula.roots()[0]).has_future;
                match (oracle.holds(formula), answer.status) {
                    (true, Standing::Undecided) => assert!(looks_ahead && !goes_on, "{answer:#?}"),
                    (holds, status) => assert_eq!(status, standing(holds), "{answer:#?}"),
                }
                if answer.status == Standing::Refuted {
                    oracle.confirm(formula, answer);
                }
                for symmetry in &answer.extent.as_ref().unwrap().symmetries {
                    *seen.entry(format!("{} {symmetry}", answer.status.name())).or_default() += 1;
                }
            }
            let mut steps = oracle.steps.values().flatten().chain(&oracle.starts);
            let is_safe = steps.all(|step| step.failure.is_none());
            for answer in &answers {
                let holds = match answer.question.name() {
                    "safe" => is_safe,
                    "deadlock_free" => goes_on,
                    _ => continue,
                };
                assert_eq!(answer.status, standing(holds), "{answer:#?}");
                if let Some(last) = oracle.follow(answer).last() {
                    assert!(last.failure.is_some() || oracle.steps[&last.to].is_empty());
                }
            }
        }
    }
    for symmetry in ["orders of agents", "rotations of agents", "shifts of x"] {
        let is_used = |status| seen.contains_key(&format!("{status} {symmetry}"));
        assert!(is_used("proved") && is_used("refuted"), "{seen:?}");
    }
}
