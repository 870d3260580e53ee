//! A depth cloud, moved into the robot's frame and counted in three zones. The layout is known
//! beforehand and the loop has no branch, so the compiler runs it on vectors.

use std::hint::black_box;

use bench_common::{CLOUDS_IN_A_PASS, Result, Tally, measure};

type Point = [f32; 3];

/// `mount` has the rows of a rotation's matrix, each followed by its shift.
pub fn run(path: &str, zones: &str, mount: &str) -> Result<()> {
    let bytes = std::fs::read(path)?;
    let numbers = Vec::from_iter(bytes.as_chunks().0.iter().map(|it| f32::from_le_bytes(*it)));
    let mount = mount.split(',').map(str::parse).collect::<std::result::Result<Vec<f32>, _>>()?;
    let (cloud, mount) = (numbers.as_chunks().0, mount.as_chunks().0.try_into()?);
    measure(
        || Ok(Tally::default()),
        |&mut mut tally| {
            for _ in 0..CLOUDS_IN_A_PASS {
                let (valid, counts) = match zones {
                    "boxes" => count(black_box(cloud), mount, in_boxes),
                    _ => count(black_box(cloud), mount, in_shapes),
                };
                if valid as usize * 10 >= cloud.len() * 3 {
                    tally.zones(counts.map(u64::from));
                }
            }
            Ok(tally)
        },
    )
}

/// How many points are valid, and how many lie in each zone. A lost point is NaN, and so in none.
#[inline(never)]
fn count(
    cloud: &[[f32; 4]],
    mount: [[f32; 4]; 3],
    in_zones: impl Fn(Point) -> [bool; 3],
) -> (u32, [u32; 3]) {
    let (mut valid, mut counts) = (0, [0; 3]);
    for &[x, y, z, _] in cloud {
        valid += u32::from(z > 0.0);
        let moved = mount.map(|[a, b, c, shift]| a.mul_add(x, b.mul_add(y, c.mul_add(z, shift))));
        for (count, is_in) in counts.iter_mut().zip(in_zones(moved)) {
            *count += u32::from(is_in);
        }
    }
    (valid, counts)
}

#[inline(always)]
fn in_box([x, y, z]: Point, front: f32, side: f32) -> bool {
    (x >= 0.0) & (x < front) & (y.abs() < side) & is_at_body_height(z)
}

#[inline(always)]
fn is_at_body_height(z: f32) -> bool {
    (0.05..=1.8).contains(&z)
}

#[inline(always)]
fn in_boxes(p: Point) -> [bool; 3] {
    [in_box(p, 1.2, 0.4), in_box(p, 2.2, 0.6), in_box(p, 3.2, 0.8)]
}

#[inline(always)]
fn in_shapes(p @ [x, y, z]: Point) -> [bool; 3] {
    let in_circle = x.mul_add(x, y * y) < 1.2 * 1.2;
    let in_wedge = (0.0..3.2).contains(&x) & (y.abs() < x.mul_add(0.25, 0.4));
    [in_circle & is_at_body_height(z), in_box(p, 2.2, 0.6), in_wedge & is_at_body_height(z)]
}
