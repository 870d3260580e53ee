//! The job of Python's `Rules.run`, in Rust: judge each event and count the verdicts.

use bench_common::{Result, Table, Tally, measure};
use wai::schema::{Kind, Shape};
use wai::trace::Trace;
use wai::trace::table::{self, Column, Number, Numbers, Values};
use wai::{ActionClass, Detail, Monitor, Policy, Replay, Schema, Status, Summary};

use crate::records::Records;

fn compile(rules: &str) -> Result<Monitor> {
    Ok(Monitor::compile(wai::compile(&std::fs::read_to_string(rules)?)?, Detail::Causes)?)
}

fn totals(Summary { counts, .. }: Summary) -> Tally<u64> {
    Tally { count: counts.class(ActionClass::Unpermissible), sum: counts.status(Status::Violated) }
}

/// From records that are already laid out for the gate.
pub fn records(rules: &str, table: &str) -> Result<()> {
    let monitor = compile(rules)?;
    let program = monitor.program();
    let batch = Records::new(&program.schema, &Table::load(table)?)?.batch();
    measure(
        || Ok(monitor.start()?),
        |gate| {
            let mut tally = wai::Tally::new(program, Policy::default());
            gate.feed(&batch, |verdict| tally.record(verdict))?;
            Ok(totals(tally.summary()))
        },
    )
}

/// With the types that NumPy would hold them in.
pub fn as_columns(schema: &Schema, source: &Table) -> Result<table::Table> {
    let is_bool = |name: &str| {
        let mut slots = schema.events.iter().filter_map(|event| event.field(name));
        slots.any(|slot| matches!(&slot.shape, Shape::Scalar(it) if it.kind == Kind::Bool))
    };
    let mut table = table::Table::default();
    for name in source.names() {
        let cells = source.column(name)?.iter();
        let (name, kind, bytes): (_, _, Vec<u8>) = match name.as_str() {
            "time" => {
                ("time_ns", Number::I64, cells.flat_map(|&it| (it as i64).to_ne_bytes()).collect())
            }
            name if is_bool(name) => (name, Number::Bool, cells.map(|&it| it as u8).collect()),
            name => (name, Number::F64, cells.flat_map(|it| it.to_ne_bytes()).collect()),
        };
        let numbers =
            Numbers { kind, bytes: bytes.into(), first: 0, stride: kind.bytes() as isize };
        table.push(name, vec![Column::new(source.rows(), Values::Numbers(numbers))]);
    }
    Ok(table)
}

pub fn columns(rules: &str, path: &str) -> Result<()> {
    let monitor = compile(rules)?;
    let schema = &monitor.program().schema;
    let table = as_columns(schema, &Table::load(path)?)?;
    measure(
        || Ok(()),
        |()| {
            let trace = Trace::from_table(table.clone(), path, schema);
            let mut replay = Replay::of_trace(&monitor, trace, path.as_ref(), Policy::default())?;
            while replay.count_stretch() {}
            Ok(totals(replay.end().summary))
        },
    )
}
