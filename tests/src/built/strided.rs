//! Reductions over a cloud's bytes have a loop for each width of vector. All must give what the C
//! does, which takes one element at a time.

use fastrand::Rng;
use wai_gate::Detail;
use wai_schema::Value;
use wai_standalone::Target;

use super::{BackEnd, Case, compare};

/// Between them, these use each operation of the loop on `f32`s and on `f64`s.
const RULES: &str = "
event e { count: u32, step: u32, z: u32, bound: f64, is_on: bool, data: [u8] }
event r { a: int, b: int, c: int, d: int, any: bool, all: bool, w: f64, x: f64, y: f64, z: f64 }

let points = [
  { x: at(i, 0), y: at(i, 8), z: at(i, e.z) } for i in 0..e.count - 1 if known(at(i, 0))
]
fn at(i: int, offset: int) = unpack(e.data, i * e.step + offset, 7, false)

rule tell: if e then emit r {
  a: count(f32(f32(p.x * p.y) - p.z) in -0.1..0.7 for p in points),
  b: count(p.x != p.y and (e.is_on or -p.z <= e.bound) for p in points),
  c: count((sqrt(abs(p.x * 0.3 - p.y)) < 0.9) != (f32(p.x / 3) == p.z) for p in points),
  d: count(p.x / 7 + p.y != -(p.z * 0.1) or p.x * 0.1 == 0 for p in points),
  any: any(f32(p.x + p.y) > 3.9 for p in points),
  all: all(f32(p.y * 0.1) < 0.19 for p in points),
  w: min(p.x for p in points),
  x: max(if p.x * 0.1 < 0.05 then p.y else p.z for p in points),
  y: min(if p.z < 0 then p.x * 0.1 else e.bound for p in points),
  z: max(p.x * 0.1 + p.y for p in points if p.z > -1)
}";

fn cloud(rng: &mut Rng) -> Vec<(String, Value)> {
    // The last two layouts are not for the widest loop.
    let (step, z) = [(12, 4), (13, 4), (16, 12), (32, 4), (32, 16), (16, 2)][rng.usize(..6)];
    let count = rng.usize(..100);
    let mut data = vec![0; count * step];
    for point in data.chunks_mut(step) {
        for (at, number) in point.as_chunks_mut().0.iter_mut().enumerate() {
            *number = f32::to_le_bytes(match rng.u32(..2000) {
                0 => [f32::NAN, f32::INFINITY][rng.usize(..2)],
                1..200 if at == 0 => f32::NAN,
                200..800 => [0.0, -0.1, 0.7, 1.0][rng.usize(..4)],
                _ => rng.f32() * 4.0 - 2.0,
            });
        }
    }
    let fields = [
        ("count", Value::Int(count as i64)),
        ("step", Value::Int(step as i64)),
        ("z", Value::Int(z)),
        ("bound", Value::Float(rng.f64())),
        ("is_on", Value::Bool(rng.bool())),
        ("data", Value::List(data.into_iter().map(|byte| Value::Int(byte.into())).collect())),
    ];
    fields.map(|(name, value)| (name.into(), value)).into()
}

#[test]
fn every_width_of_vector_gives_the_same() {
    let (program, mut rng) = (wai::compile(RULES).unwrap(), Rng::with_seed(1));
    let event = program.schema.find("e").unwrap();
    let trace = (0..80).map(|time| (time, Some((event, cloud(&mut rng))))).collect();
    let case = Case::new("strided", program, Detail::Holds, vec![trace]);

    let mut back_ends = vec![BackEnd::C, BackEnd::Object];
    for (cpu, is_present) in [
        ("x86-64-v3", is_x86_feature_detected!("avx2")),
        ("x86-64-v4", is_x86_feature_detected!("avx512dq")),
    ] {
        let object = case.built.object(&Target::new(None, Some(cpu)).unwrap()).unwrap();
        let vzeroupper_ret = [0xc5, 0xf8, 0x77, 0xc3];
        assert!(object.windows(4).any(|it| it == vzeroupper_ret), "{cpu} has no wide loop");
        back_ends.extend(is_present.then_some(BackEnd::ObjectFor(cpu)));
    }
    compare(&[case], &back_ends).unwrap();
}
