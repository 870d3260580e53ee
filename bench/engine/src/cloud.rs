//! Clouds and commands, from a folder that has one CDR message for each event.

use bench_common::{CLOUDS_IN_A_PASS, Result, Tally, measure};
use wai::trace::CdrDecoder;
use wai::{Batch, Datum, Gate, Monitor, Schema, Verdict, What};

use crate::sinks::{Actions, Sink};

/// As in `workloads/clouds.py`.
const COMMANDS_IN_A_PASS: i64 = 200_000;

struct Message<'s> {
    schema: &'s Schema,
    decoder: CdrDecoder,
    bytes: Vec<u8>,
    batch: Batch,
}

impl<'s> Message<'s> {
    fn load(schema: &'s Schema, folder: &str, event: &str) -> Result<Message<'s>> {
        let id = schema.find(event).ok_or_else(|| format!("there is no event `{event}`"))?;
        let decoder = CdrDecoder::new(schema, id, None).map_err(|it| it.to_string())?;
        let bytes = std::fs::read(format!("{folder}/{event}.cdr"))?;
        let mut message = Message { schema, decoder, bytes, batch: Batch::new() };
        message.decode()?;
        Ok(message)
    }

    fn decode(&mut self) -> Result<()> {
        self.batch.clear();
        Ok(self.decoder.decode(self.schema, 0, &self.bytes, &mut self.batch)?)
    }

    fn send(&mut self, gate: &mut Gate, time: i64, sink: impl FnMut(&Verdict<'_>)) -> Result<()> {
        self.batch.restamp_first(time);
        Ok(gate.feed(&self.batch, sink)?)
    }
}

/// Unless the cloud `is_decoded` already, that is timed too.
pub fn clouds(monitor: &Monitor, folder: &str, is_decoded: bool) -> Result<()> {
    let schema = &monitor.program().schema;
    let mut mount = Message::load(schema, folder, "tf_static")?;
    let mut cloud = Message::load(schema, folder, "depth")?;
    let start = || {
        let mut gate = monitor.start()?;
        mount.send(&mut gate, 0, |_| {})?;
        Ok(gate)
    };
    measure(start, |gate| {
        let mut tally = Tally::default();
        for time in 0..CLOUDS_IN_A_PASS {
            if !is_decoded {
                cloud.decode()?;
            }
            cloud.send(gate, time, |verdict| tally_counts(schema, verdict, &mut tally))?;
        }
        Ok(tally)
    })
}

fn tally_counts(schema: &Schema, verdict: &Verdict<'_>, tally: &mut Tally<u64>) {
    if let What::Emit { event, record, .. } = verdict.what
        && let [Datum::Int(a), Datum::Int(b), Datum::Int(c)] =
            [0, 1, 2].map(|at| record.get(&schema[event].fields[at]))
    {
        tally.zones([a, b, c].map(i64::cast_unsigned));
    }
}

/// One call for each command, after one message for each of the events `before`.
pub fn commands(monitor: &Monitor, folder: &str, before: &[&str]) -> Result<()> {
    let schema = &monitor.program().schema;
    let mut command = Message::load(schema, folder, "cmd")?;
    let start = || {
        let mut gate = monitor.start()?;
        for event in before {
            Message::load(schema, folder, event)?.send(&mut gate, 0, |_| {})?;
        }
        Ok(gate)
    };
    measure(start, |gate| {
        let mut sink = Actions::new(schema)?;
        for time in 0..COMMANDS_IN_A_PASS {
            command.send(gate, time, |verdict| sink.take(verdict))?;
        }
        Ok(sink.tally())
    })
}
