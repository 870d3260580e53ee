//! Twenty forbidden conditions on twelve fields, without a branch.

use bench_common::{Result, Table, Tally, measure};

const FIELDS: [&str; 12] =
    ["vx", "vy", "wz", "dist", "batt", "temp", "tilt", "load", "x", "y", "human", "current"];

pub fn run(table: &Table) -> Result<()> {
    let commands = table.map(FIELDS, |fields| fields)?;
    measure(
        || Ok(Tally::default()),
        |&mut mut tally| {
            commands.iter().map(failed).for_each(|mask| tally.action(mask != 0, mask));
            Ok(tally)
        },
    )
}

#[inline]
fn failed(&[vx, vy, wz, dist, batt, temp, tilt, load, x, y, human, current]: &[f64; 12]) -> u64 {
    let forbidden = [
        vx > 1.9,
        vx < -0.45,
        vy.abs() > 0.48,
        wz.abs() > 1.45,
        (dist < 0.3) & (vx > 0.0),
        (dist < 1.0) & (vx > 1.5),
        vx * vx > 4.0 * dist,
        vx * vx + vy * vy > 3.8,
        (batt < 10.0) & (vx > 0.5),
        batt < 3.0,
        temp > 88.0,
        (temp > 80.0) & (current > 25.0),
        tilt > 0.29,
        (load > 45.0) & (vx > 1.2),
        load * vx > 80.0,
        (x.abs() > 9.8) | (y.abs() > 9.8),
        (human < 0.5) & (vx > 0.25),
        human < 0.2 + 0.6 * vx,
        (vx * wz).abs() > 2.2,
        (x > 2.0) & (x < 4.0) & (y > 1.0) & (y < 3.0),
    ];
    forbidden.iter().enumerate().fold(0, |mask, (bit, &is)| mask | u64::from(is) << bit)
}
