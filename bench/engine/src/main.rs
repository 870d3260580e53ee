//! Times wai's compiled gate through its public API.
//!
//! - `engine check RULES` prints why the rules do not compile, if they do not.
//! - `engine batch|refill|start SINK RULES TABLE` feeds the table as one batch, refills a batch with
//!   one record at a time, or times the compiler together with the batch.
//! - `engine each|worst SINK RULES TABLE` makes one call an event, and times them all or each.
//! - `engine count records|columns RULES TABLE` sums up a run, as `wai run --summary` does.
//! - `engine lanes actions|violations RULES TABLE` feeds the table as columns.
//! - `engine clouds record|message RULES FOLDER` feeds a cloud again and again, and
//!   `engine commands RULES FOLDER EVENT...` a command after those events.

mod calls;
mod cloud;
mod count;
mod lanes;
mod records;
mod sinks;

use bench_common::{Result, Table, measure};
use wai::{Batch, Detail, Monitor};

use records::Records;
use sinks::{Actions, Obligations, Rows, Sink, Violations};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["check", rules] => {
            if let Err(error) = compile(&std::fs::read_to_string(rules)?) {
                println!("{error}");
            }
            Ok(())
        }
        ["lanes", sink, rules, table] => {
            let run =
                if sink == "actions" { lanes::run::<Actions> } else { lanes::run::<Violations> };
            run(&compile(&std::fs::read_to_string(rules)?)?, table)
        }
        ["clouds", way, rules, folder] => {
            cloud::clouds(&compile(&std::fs::read_to_string(rules)?)?, folder, way == "record")
        }
        ["commands", rules, folder, ref before @ ..] => {
            cloud::commands(&compile(&std::fs::read_to_string(rules)?)?, folder, before)
        }
        ["count", "records", rules, table] => count::records(rules, table),
        ["count", "columns", rules, table] => count::columns(rules, table),
        [feed, "actions", rules, table] => run::<Actions>(feed, rules, table),
        [feed, "violations", rules, table] => run::<Violations>(feed, rules, table),
        [feed, "obligations", rules, table] => run::<Obligations>(feed, rules, table),
        [feed, "rows", rules, table] => run::<Rows>(feed, rules, table),
        _ => Err(format!("cannot make sense of the arguments {arguments:?}").into()),
    }
}

fn compile(source: &str) -> Result<Monitor> {
    Ok(Monitor::compile(wai::compile(source)?, Detail::Holds)?)
}

fn run<S: Sink>(feed: &str, rules: &str, table: &str) -> Result<()> {
    let source = std::fs::read_to_string(rules)?;
    let monitor = compile(&source)?;
    let schema = &monitor.program().schema;
    let table = Table::load(table)?;
    if let "each" | "worst" = feed {
        return calls::run::<S>(&monitor, &table, feed == "worst");
    }
    let records = Records::new(schema, &table)?;
    let whole = records.batch();
    let start = || Ok(monitor.start()?);
    let feed_whole = |gate: &mut wai::Gate| {
        let mut sink = S::new(schema)?;
        gate.feed(&whole, |verdict| sink.take(verdict))?;
        Ok(sink.tally())
    };
    match feed {
        "batch" => measure(start, feed_whole),
        "start" => measure(|| Ok(None), |kept| feed_whole(kept.insert(compile(&source)?.start()?))),
        "refill" => measure(start, |gate| {
            let (mut sink, mut batch) = (S::new(schema)?, Batch::new());
            for row in records.rows() {
                batch.clear();
                records.push(row, &mut batch);
                gate.feed(&batch, |verdict| sink.take(verdict))?;
            }
            Ok(sink.tally())
        }),
        _ => Err(format!("there is no way to feed named `{feed}`").into()),
    }
}
