//! `with-mstlo eager|delayed FORMULA TABLE` sums the steps at which the formula is violated. The
//! table has the signals `p`, `q` and `r`, a second apart.

use std::time::Duration;

use bench_common::{Result, Table, Tally, measure};
use mstlo::{DelayedQualitative, EagerQualitative, Step, StlMonitor};

const SIGNALS: [&str; 3] = ["p", "q", "r"];

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [way, formula, table] = &arguments[..] else { return Err("it takes three words".into()) };
    let rows = Table::load(table)?.map(SIGNALS, |values| values)?;
    let start = || {
        let builder = StlMonitor::builder().formula(mstlo::parse_stl(formula)?);
        let builder = builder.initialize_signals_to_zero();
        Ok(match way.as_str() {
            "eager" => builder.semantics(EagerQualitative).build()?,
            _ => builder.semantics(DelayedQualitative).build()?,
        })
    };
    measure(start, |monitor| {
        let mut tally = Tally::default();
        for (second, values) in (0..).zip(&rows) {
            for (signal, &value) in SIGNALS.into_iter().zip(values) {
                let output = monitor.update(&Step::new(signal, value, Duration::from_secs(second)));
                output.raw_outputs().for_each(|it| tally.step(it.timestamp.as_secs(), !it.value));
            }
        }
        Ok(tally)
    })
}
