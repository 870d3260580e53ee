//! A gate that is reloaded is held against one that goes on with the first rules.

use fastrand::Rng;
use serde_json::Value as Json;

use super::{compile, is_blocked, line, releases, said, send, start};
use crate::agreement::seeds;
use crate::model::{Expr, Op, Program, Ty, Val};
use crate::random::{Feature, Generator};

/// An input that nothing reads, which is enough to keep the old rules running.
fn with_spare_input(program: &Program, number: usize) -> String {
    format!("event spare{number} {{ x: f64 }}\n{}", program.source())
}

#[test]
fn the_same_rules_side_by_side_release_what_one_gate_does() {
    for seed in seeds() {
        let (features, mut rng) = (Feature::mix(seed), Rng::with_seed(seed));
        let mut generator = Generator::new(seed, &features);
        let (trace, program) = (generator.trace(), generator.program());
        let source = with_spare_input(program, 0);
        let [mut alone, mut reloaded] = [(); 2].map(|()| start(&source, None));
        let reload_at = [rng.usize(..trace.len() / 2), rng.usize(..2 * trace.len())];
        let mut shown = String::new();
        for (index, stamped) in trace.iter().enumerate() {
            if reload_at.contains(&index) {
                // A reload judges standing actions again, so the lone gate needs one too.
                let spares =
                    (0..=index).map(|number| format!("event spare{} {{ x: f64 }}\n", number + 1));
                let next = compile(&(spares.collect::<String>() + &source)).unwrap();
                alone.reload(next.clone(), true).unwrap().unwrap();
                reloaded.reload(next, false).unwrap().unwrap();
                let (expected, found) = (said(&mut alone), said(&mut reloaded));
                assert!(found.iter().any(|it| it.to_string().contains("the old rules go on")));
                shown += "reload\n";
                if releases(&expected) != releases(&found) || !releases(&found).is_empty() {
                    break;
                }
            }
            let line = line(program, stamped);
            shown += &format!("{line}\n");
            let (expected, found) = (send(&mut alone, &line), send(&mut reloaded, &line));
            assert_eq!(releases(&found), releases(&expected), "WAI_SEED={seed}\n{source}\n{shown}");
        }
    }
}

fn edit_expr(expr: &mut Expr, rng: &mut Rng) {
    let parts = expr.args.len();
    match &mut expr.op {
        Op::Literal(Val::Float(value)) => *value += [-0.5, 0.5][rng.usize(..2)],
        Op::Literal(Val::Int(value)) => *value = value.saturating_add(1),
        Op::Nanoseconds(time) | Op::Held(time) => *time *= 2,
        _ if expr.ty == Ty::Bool && rng.u8(..4) == 0 => {
            *expr = Expr::literal(Ty::Bool, Val::Bool(rng.bool()))
        }
        _ if parts > 0 => edit_expr(&mut expr.args[rng.usize(..parts)], rng),
        _ => {}
    }
}

/// Most edits loosen, and many lose state.
fn edited(program: &Program, rng: &mut Rng) -> Program {
    let mut next = program.clone();
    for _ in 0..rng.usize(1..4) {
        let (item, event) = (rng.usize(..next.items.len()), rng.usize(..next.events.len()));
        match rng.u8(..7) {
            0 | 1 if next.items.len() > 1 => drop(next.items.remove(item)),
            2 => next.vars.iter_mut().for_each(|var| var.name += "x"),
            3 => next.events[event].stale = next.events[event].stale.map(|stale| 3 * stale),
            4 => {
                let args = next.items[item].effects.iter_mut().flat_map(|effect| &mut effect.args);
                args.for_each(|arg| edit_expr(arg, rng));
            }
            _ => edit_expr(&mut next.items[item].formula, rng),
        }
    }
    next
}

fn blocks(lines: &[Json], action: &Json) -> bool {
    lines.iter().any(|line| line["action"] == *action && is_blocked(line))
}

/// Once the two have released different things, the old rules have another past to judge by.
#[test]
fn reloaded_rules_first_differ_only_by_holding_back() {
    let (mut reloads, mut kept_stops) = (0, 0);
    for seed in seeds() {
        let (features, mut rng) = (Feature::mix(seed), Rng::with_seed(seed));
        let mut generator = Generator::new(seed, &features);
        let (trace, program) = (generator.trace(), generator.program());
        let [mut alone, mut reloaded] = [(); 2].map(|()| start(&program.source(), None));
        let (mut current, mut shown) = (program.clone(), program.source());
        let reload_at = [rng.usize(..trace.len() / 2), rng.usize(..trace.len())];
        for (index, stamped) in trace.iter().enumerate() {
            let next = reload_at.contains(&index).then(|| edited(&current, &mut rng));
            if let Some((loaded, next)) = next.and_then(|it| Some((compile(&it.source())?, it)))
                && matches!(reloaded.reload(loaded, false), Ok(Ok(())))
            {
                shown += &format!("\nreload:\n{}", next.source());
                (current, reloads) = (next, reloads + 1);
                if !releases(&said(&mut reloaded)).is_empty() {
                    break;
                }
            }
            if rng.u8(..20) == 0 {
                shown += "\nreset";
                [&mut alone, &mut reloaded].into_iter().for_each(|gate| gate.reset().unwrap());
            }
            let line = line(program, stamped);
            shown += &format!("\n{line}");
            let (expected, found) = (send(&mut alone, &line), send(&mut reloaded, &line));
            kept_stops +=
                found.iter().filter(|it| it["old_rules"] == true && is_blocked(it)).count();
            if releases(&expected) != releases(&found) {
                // An action that only the new rules emit may come first, and change what follows.
                let has_emitted = found.iter().any(|line| line["emitted"] == true);
                for stop in expected.iter().filter(|line| is_blocked(line) && !has_emitted) {
                    assert!(
                        blocks(&found, &stop["action"]),
                        "WAI_SEED={seed}\n{shown}\n{stop}\n{found:#?}"
                    );
                }
                break;
            }
        }
    }
    println!("{reloads} reloads, {kept_stops} stops that only the old rules made");
    assert!(seeds().count() < 20 || kept_stops > 0, "no edit of {reloads} has loosened anything");
}
