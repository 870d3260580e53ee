//! `wai check`

use wai::json::{self, Members, Object};
use wai::program::{Check, Steps};
use wai::{Detail, EventId, Named, Program, Seconds};

use crate::output::{Exit, Failure, Format, Output};
use crate::rules::RuleFile;
use crate::text::{Table, counted};

/// How many of the largest owners of state the text names.
const MAX_OWNERS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// Print the intermediate representation instead
    #[arg(long)]
    ir: bool,
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let loaded = arguments.rules.load(out)?;
    out.diagnostics(&loaded.omissions(), &loaded.files);
    let wai::Loaded { program, files, .. } = loaded;
    out.diagnostics(&wai::repair_warnings(&program), &files);
    let module = wai_lower::lower(&program, Detail::Causes)?;
    let (bytes, mut owners) = (module.state_bytes() as u64, module.memory());
    owners.sort_by_key(|&(_, bytes)| std::cmp::Reverse(bytes));
    match (out.format, arguments.ir) {
        (Format::Text, true) => out.line(module.to_string()),
        (Format::Json, true) => {
            Object::line(&mut out.buffer, "ir").put("text", module.to_string().as_str());
        }
        (Format::Text, false) => {
            describe(out, &program);
            out.line(format!("memory: at most {} of state", size(bytes)));
            for (owner, bytes) in owners.iter().take(MAX_OWNERS) {
                out.line(format!("  {:>10}  {owner}", size(*bytes)));
            }
            if !program.omissions.is_empty() {
                out.line("`wai gate` and `wai build` refuse this file, since for a robot:");
                program.omissions.iter().for_each(|it| out.line(format!("  {}", it.message)));
            }
        }
        (Format::Json, false) => {
            program.checks.iter().for_each(|check| json::check(&mut out.buffer, &program, check));
            Object::line(&mut out.buffer, "memory")
                .put("bytes", bytes)
                .put("owners", Members(owners));
        }
    }
    Ok(Exit::Clean)
}

fn describe(out: &mut Output, program: &Program) {
    let mut checks = Table::new(&["check", "kind", "class", "role", "judged at"]);
    for check @ Check { item, severity, class, .. } in &program.checks {
        let role = match names(program, check.gates.iter().copied()).as_slice() {
            [] => "reports only".to_owned(),
            actions => format!("gates {}", actions.join(", ")),
        };
        let (kind, class) = (severity.name().to_owned(), class.name().to_owned());
        checks.push(vec![item.name.clone(), kind, class, role, steps(program, &item.steps)]);
    }
    checks.print(out);

    let mut rules = Table::new(&["rule", "priority", "judged at"]);
    for rule in &program.rules {
        let steps = steps(program, &rule.item.steps);
        rules.push(vec![rule.item.name.clone(), rule.priority.to_string(), steps]);
    }
    rules.print(out);

    let mut queries = Table::new(&["query", "selects from"]);
    for query in &program.queries {
        queries.push(vec![query.item.name.clone(), steps(program, &query.item.steps)]);
    }
    queries.print(out);
    let counts = [
        (program.checks.len(), "check"),
        (program.rules.len(), "production rule"),
        (program.tests.len(), "test"),
    ];
    out.line(counts.map(|(count, noun)| counted(count as u64, noun)).join(", "));
    if !program.claims.is_empty() {
        out.line(format!(
            "{} for `wai verify` to prove",
            counted(program.claims.len() as u64, "claim")
        ));
    }
}

fn names(program: &Program, events: impl Iterator<Item = EventId>) -> Vec<String> {
    events.map(|event| program.schema[event].name.clone()).collect()
}

fn steps(program: &Program, steps: &Steps) -> String {
    let mut parts = names(program, wai_replay::step_events(steps));
    parts.extend(steps.periods.iter().map(|&period| format!("every {} s", Seconds(period))));
    parts.join(", ")
}

fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}
