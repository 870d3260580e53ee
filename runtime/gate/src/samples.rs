//! What checks read at a step.

use wai_ir::report::offset;
use wai_schema::{Scalar, Value};

use crate::parts::{Parts, read};

/// The values of some of the signals that [`crate::Monitor::compile_sampled`] was given.
#[derive(Clone, Copy, Debug)]
pub struct Samples<'a> {
    pub time: i64,
    pub signals: &'a [u32],
    /// Has the key, within a slice.
    pub parts: Parts<'a>,
    values: &'a [u8],
}

impl<'a> Samples<'a> {
    #[inline]
    pub(crate) fn new(signals: &'a [u32], report: &'a [u8], parts: Parts<'a>) -> Samples<'a> {
        let time = i64::from_le_bytes(read(report, offset::TIME));
        Samples { time, signals, parts, values: &report[offset::SAMPLES as usize..] }
    }

    /// That of `signals[index]`, with enums by name.
    pub fn value(&self, index: usize, scalar: &Scalar) -> Value {
        self.parts.scalar(self.values, 2 * index, scalar)
    }

    /// The time after which that value is void, unless the sensors that it reads come again.
    #[inline]
    pub fn expiry(&self, index: usize) -> i64 {
        let clock = read(self.values, (2 * index as u32 + 1) * offset::VALUE_BYTES);
        i64::from_le_bytes(clock) >> 1
    }
}
