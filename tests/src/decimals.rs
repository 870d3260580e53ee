//! A column of numbers that is read in vectors has the floats that the standard library reads.

use fastrand::Rng;
use wai_columns::simd::{Level, with_level};
use wai_columns::text::{GROUP, Grid};

use crate::agreement::seeds;

/// Returns how many cells were read, and not left to the general parser.
fn read(cells: [String; GROUP]) -> usize {
    let lines = cells.iter().map(|cell| format!("{:24};{cell}\n", 0)).collect::<String>();
    let count = |level| {
        let (mut grid, mut out) = (Grid::default(), [[0; 8]; GROUP]);
        assert!(grid.split(lines.as_bytes(), b';', 2));
        let left = grid.decimals(lines.as_bytes(), (0..GROUP, 1), b'.', &mut out);
        for row in (0..GROUP).filter(|row| left >> row & 1 == 0) {
            let expected = cells[row].parse().map(f64::to_le_bytes);
            assert_eq!(Ok(out[row]), expected, "{} at {level:?}", cells[row]);
        }
        left.count_zeros() as usize
    };
    [Level::Portable, Level::Avx2, Level::Avx512].map(|it| with_level(it, || count(it)))[0]
}

fn each_group(cell: impl Fn(&mut Rng, usize) -> String, check: impl Fn(usize)) {
    for mut rng in seeds().map(Rng::with_seed) {
        for longest in 1..=26 {
            check(read(std::array::from_fn(|_| cell(&mut rng, longest))));
        }
    }
}

#[test]
fn floats_that_are_printed_in_full() {
    let cell = |rng: &mut Rng, _| {
        let magnitude = (1.0 + 9.0 * rng.f64()) * 10f64.powi(rng.i32(-4..9));
        (if rng.bool() { magnitude } else { -magnitude }).to_string()
    };
    each_group(cell, |read| assert_eq!(read, GROUP));
}

#[test]
fn any_text() {
    let cell = |rng: &mut Rng, longest| {
        let mut cell: Vec<_> = (0..rng.usize(1..=longest)).map(|_| rng.digit(10)).collect();
        for mark in ['.', '.', '-', 'e', ' ', 'é'].into_iter().take(rng.usize(..9) % 7) {
            let at = rng.usize(..cell.len());
            cell[at] = if rng.bool() { mark } else { cell[at] };
        }
        cell[0] = if rng.bool() { '-' } else { cell[0] };
        String::from_iter(cell)
    };
    each_group(cell, |_| {});
}

#[test]
fn numbers_next_to_halfway_between_two_floats() {
    let cell = |rng: &mut Rng, _| {
        let (odd, halvings) = (rng.u128(1 << 53..1 << 54) | 1, rng.u32(..6));
        let (exact, padding) = (odd * 5u128.pow(halvings), rng.u32(..6));
        let mut cell = (exact * 10u128.pow(padding) + rng.u128(..3) - 1).to_string();
        cell.insert(cell.len() - (halvings + padding) as usize, '.');
        cell
    };
    each_group(cell, |_| {});
}
