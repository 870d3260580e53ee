//! Each workload as a programmer would write it directly in Rust: no unknown values, no check on
//! time, and findings counted where they arise.

mod cloud;
mod gate;
mod sliced;
mod timescales;
mod window;

use bench_common::{Result, Table};
use timescales::Input;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["gate", table] => gate::run(&Table::load(table)?),
        ["timescales", table, name, a, b] => {
            timescales::run(Input::Table(&Table::load(table)?), name, a.parse()?, b.parse()?)
        }
        ["timescales-jsonl", path, name, a, b] => {
            timescales::run(Input::JsonLines(path), name, a.parse()?, b.parse()?)
        }
        ["sliced", table] => sliced::run(&Table::load(table)?),
        ["window", table, aggregate, nanos] => {
            window::aggregate(&Table::load(table)?, aggregate, nanos.parse()?)
        }
        ["cloud", points, zones, mount] => cloud::run(points, zones, mount),
        ["join", table] => window::join(&Table::load(table)?),
        ["pattern", table] => window::pattern(&Table::load(table)?),
        _ => Err(format!("no workload takes the arguments {arguments:?}").into()),
    }
}
