//! One call an event, from values of the types that a host would have.

use bench_common::{Result, Table, measure, measure_each};
use wai::schema::{Event, Kind, Shape};
use wai::{Monitor, Scalars};

use crate::sinks::Sink;

/// Every event must have the same fields.
pub fn run<S: Sink>(monitor: &Monitor, table: &Table, times_each: bool) -> Result<()> {
    let leaves = monitor.program().schema.events[0].leaves();
    let letters = leaves.iter().map(|(_, slot)| match &slot.shape {
        Shape::Scalar(scalar) if scalar.kind == Kind::Bool => 'b',
        Shape::Scalar(scalar) if scalar.kind == Kind::F64 => 'f',
        _ => 'i',
    });
    let job = Job { monitor, table, names: leaves.iter().map(|it| &*it.0).collect(), times_each };
    match &*letters.collect::<String>() {
        "b" => job.run::<S, _>(bools::<1>),
        "bb" => job.run::<S, _>(bools::<2>),
        "bbb" => job.run::<S, _>(bools::<3>),
        "bbbb" => job.run::<S, _>(bools::<4>),
        "i" => job.run::<S, _>(|cells| cells[0] as i64),
        "if" => job.run::<S, _>(|cells| (cells[0] as i64, cells[1])),
        "ffffffffff" => job.run::<S, [f64; 10]>(|cells| std::array::from_fn(|at| cells[at])),
        "ffffffffffff" => job.run::<S, [f64; 12]>(|cells| std::array::from_fn(|at| cells[at])),
        other => Err(format!("no call is compiled for fields of the types `{other}`").into()),
    }
}

fn bools<const N: usize>(cells: &[f64]) -> [bool; N] {
    std::array::from_fn(|at| cells[at] != 0.0)
}

struct Job<'a> {
    monitor: &'a Monitor,
    table: &'a Table,
    names: Vec<&'a str>,
    times_each: bool,
}

struct Call<F> {
    time: i64,
    event: u32,
    fields: F,
}

impl Job<'_> {
    fn run<S: Sink, F: Scalars>(&self, convert: fn(&[f64]) -> F) -> Result<()> {
        let (program, calls) = (self.monitor.program(), self.calls(convert)?);
        let first = self.monitor.start()?;
        let declared = program.schema.events.iter().filter(|event| !event.is_emitted);
        let inlet = |event: &Event| Ok(first.inlet(&event.name, &self.names)?);
        let mut inlets = declared.map(inlet).collect::<Result<Vec<_>>>()?;
        let start = || Ok(self.monitor.start()?);
        if self.times_each {
            let start = || Ok((start()?, S::new(&program.schema)?));
            return measure_each(calls.len(), start, |(gate, sink), index| {
                let Call { time, event, fields } = &calls[index];
                Ok(gate.step(&mut inlets[*event as usize], *time, fields, |it| sink.take(it))?)
            });
        }
        measure(start, |gate| {
            let mut sink = S::new(&program.schema)?;
            if let [only] = &mut inlets[..] {
                for Call { time, fields, .. } in &calls {
                    gate.step(only, *time, fields, |it| sink.take(it))?;
                }
            } else {
                for Call { time, event, fields } in &calls {
                    gate.step(&mut inlets[*event as usize], *time, fields, |it| sink.take(it))?;
                }
            }
            Ok(sink.tally())
        })
    }

    fn calls<F>(&self, convert: fn(&[f64]) -> F) -> Result<Vec<Call<F>>> {
        let (times, events) = (self.table.column("time")?, self.table.column("event").ok());
        let columns = self.names.iter().map(|name| self.table.column(name));
        let columns = columns.collect::<Result<Vec<_>>>()?;
        let mut cells = Vec::new();
        let call = |row: usize| {
            cells.clear();
            cells.extend(columns.iter().map(|column| column[row]));
            let event = events.map_or(0, |events| events[row] as u32);
            Call { time: times[row] as i64, event, fields: convert(&cells) }
        };
        Ok((0..times.len()).map(call).collect())
    }
}
