//! `(open close)*` for each key. The map never frees a key, which is its best case.

use bench_common::{Result, Table, Tally, measure};
use rustc_hash::FxHashMap;

pub fn run(table: &Table) -> Result<()> {
    let events = table.map(["event", "id"], |[event, id]| (event == 0.0, id as i64))?;
    measure(
        || Ok(FxHashMap::<i64, bool>::default()),
        |keys| {
            let mut tally = Tally::default();
            for (step, &(opens, id)) in (0..).zip(&events) {
                let is_open = keys.entry(id).or_default();
                tally.step(step, opens == *is_open);
                *is_open = opens & !*is_open;
            }
            Ok(tally)
        },
    )
}
