//! What the state that rules write stands for, so that a reload can tell if it still does.

use std::collections::BTreeSet;

use wai_program::{Effect, ExprId, Program, Severity, VarId};

use super::fingerprint::{Fingerprints, hash};

/// Facts about each `var`, each emitted event that is read, and the halt, under their names. A
/// value may be carried into rules that have all the facts of its name.
pub fn latches(program: &Program) -> BTreeSet<(String, u64)> {
    let (prints, mut facts) = (Fingerprints::new(program), BTreeSet::new());
    let mut writers = Vec::new();
    let mut note_reads = |expr: ExprId, reader: &str| {
        let vars = program.exprs.facts(expr).vars.iter();
        facts.extend(vars.map(|&var| (program[var].name.clone(), hash(reader))));
    };
    for check in &program.checks {
        if check.severity == Severity::Hard && !check.gates.is_empty() {
            check.formula.roots().iter().for_each(|&root| note_reads(root, "a gate"));
        }
    }
    let exprs = (0..program.exprs.len() as u32).map(ExprId);
    let named = exprs.flat_map(|expr| program.exprs.facts(expr).names.iter());
    let queried = program.queries.iter().flat_map(|query| query.item.steps.events.iter());
    let read: BTreeSet<_> = named.chain(queried).collect();
    for rule in &program.rules {
        rule.for_each_expr(|expr| note_reads(expr, "a rule"));
        for (condition, effect) in &rule.effects {
            let print = || {
                prints.of((condition, effect, rule.priority, &rule.item.steps, rule.item.slicing))
            };
            writers.push(match effect {
                Effect::SetVar(var, _) => (program[*var].name.as_str(), print()),
                Effect::Emit(id, _) if read.contains(id) && !program.schema[*id].is_action => {
                    (program.schema[*id].name.as_str(), print())
                }
                Effect::Resume => ("halt", print()),
                // One more cause of a halt does not change what being halted means.
                Effect::Halt => ("halt", 0),
                _ => continue,
            });
        }
    }
    for (id, var) in (0..).map(VarId).zip(&program.vars) {
        writers.push((&var.name, prints.of((id, &var.initial, var.slicing))));
    }
    writers.sort_unstable();
    writers.dedup();
    let by_name = writers.chunk_by(|a, b| a.0 == b.0);
    facts.extend(by_name.map(|all| (all[0].0.to_owned(), hash(all))));
    facts
}
