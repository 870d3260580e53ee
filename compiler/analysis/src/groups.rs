//! The writers of one `var` are judged together, and so are the rules that halt or resume.

use rustc_hash::FxHashMap;
use wai_program::{Effect, Program};

/// For each rule, the index of one rule that stands for its group.
pub fn rule_groups(program: &Program) -> Vec<usize> {
    fn root(parents: &mut [usize], mut rule: usize) -> usize {
        while parents[rule] != rule {
            parents[rule] = parents[parents[rule]];
            rule = parents[rule];
        }
        rule
    }
    let (mut parents, mut first_writers) =
        ((0..program.rules.len()).collect::<Vec<_>>(), FxHashMap::default());
    for (index, rule) in program.rules.iter().enumerate() {
        for (_, effect) in &rule.effects {
            let place = match effect {
                Effect::SetVar(var, _) => Some(var),
                Effect::Halt | Effect::Resume => None,
                _ => continue,
            };
            let [a, b] = [*first_writers.entry(place).or_insert(index), index]
                .map(|rule| root(&mut parents, rule));
            parents[b] = a;
        }
    }
    (0..parents.len()).map(|rule| root(&mut parents, rule)).collect()
}
