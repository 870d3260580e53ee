//! `unpack`: a number of any width and byte order in an array of bytes.

use wai_emit::{Emitter, Val};
use wai_ir::{Address, Binary, Ty, Unary, Value, Width};
use wai_program::datatype::{FLOAT32, FLOAT64};
use wai_program::{Expr, ExprId, PathStep};

use super::env::Env;
use crate::Lowering;
use crate::record::access::{self, Frame};
use crate::record::leaf::Elements;

/// The bytes of each datatype, as one hexadecimal digit for each from 0 on.
const SIZES: i64 = 0x8_4442_2110;

/// The offset at which an [`Expr::Unpack`] with this `byte` reads.
pub(super) fn offset_of(cx: &Lowering<'_>, byte: ExprId) -> Option<ExprId> {
    match &cx.exprs[byte] {
        Expr::Field(_, path) if let [.., PathStep::Element(offset)] = **path => Some(offset),
        _ => None,
    }
}

impl Env {
    /// The array in which `byte` lies.
    pub(super) fn bytes_around(&mut self, cx: &mut Lowering<'_>, byte: ExprId) -> Option<Elements> {
        let Expr::Field(event, path) = &cx.exprs[byte] else { return None };
        access::elements(cx, self, *event, path.split_last()?.1)
    }

    pub(super) fn unpack(&mut self, cx: &mut Lowering<'_>, expr: ExprId) -> Val {
        let Expr::Unpack { byte, datatype, is_big_endian } = cx.exprs[expr] else {
            return cx.unknown(Ty::Float);
        };
        let (Some(bytes), Some(offset)) = (self.bytes_around(cx, byte), offset_of(cx, byte)) else {
            return cx.unknown(Ty::Float);
        };
        let operands = [byte, datatype, is_big_endian].map(|operand| self.eval(cx, operand));
        let (offset, datatype, is_big) =
            (self.eval(cx, offset).value, operands[1].value, operands[2].value);
        let size = size_of(cx, datatype);
        let end = cx.b.add(offset, size);
        let mut needs = operands.map(|operand| cx.is_known(operand)).to_vec();
        needs.extend([cx.b.with(Binary::NotEqual, size, 0), cx.b.less_equal(end, bytes.len)]);

        let start = Address { base: cx.b.add(bytes.first.base, offset), ..bytes.first };
        let exists = cx.b.all(needs);
        let (at, nan) = (Frame { start, exists }.at(cx, 0), cx.b.float(f64::NAN));
        let number = cx.b.local(nan);
        let mut is_left = exists;
        for (native, width) in [(FLOAT32, Width::F32), (FLOAT64, Width::F64)] {
            let is_it = cx.b.with(Binary::Equal, datatype, native);
            let is_native = cx.b.and_not(is_it, is_big);
            let is_loaded = cx.b.and(exists, is_native);
            cx.when(is_loaded, |cx| {
                let loaded = cx.b.load(at, width);
                cx.b.write(number, loaded);
            });
            is_left = cx.b.and_not(is_left, is_native);
        }
        cx.when(is_left, |cx| {
            let bits = bits_at(cx, at, size, is_big);
            let is_float = cx.b.with(Binary::LessEqual, datatype, FLOAT32 - 1);
            let is_float = cx.b.not(is_float);
            let (float, integer) =
                (as_float(cx, bits, datatype), as_integer(cx, bits, datatype, size));
            cx.either(is_float, |cx| cx.b.write(number, float), |cx| cx.b.write(number, integer));
        });
        let number = Val::number(cx.b.read(number));
        cx.derived(number, &operands)
    }
}

/// 0 for what is no datatype.
fn size_of(e: &mut Emitter<impl Sized>, datatype: Value) -> Value {
    let (is_known, zero) = (e.b.with(Binary::Below, datatype, FLOAT64 + 1), e.b.int(0));
    let datatype = e.b.select(is_known, datatype, zero);
    let (sizes, shift) = (e.b.int(SIZES), e.b.with(Binary::Multiply, datatype, 4));
    let digits = e.b.binary(Binary::ShiftRight, sizes, shift);
    e.b.with(Binary::And, digits, 0xf)
}

/// The `size` bytes at `at` as an unsigned integer.
fn bits_at(e: &mut Emitter<impl Sized>, at: Address, size: Value, is_big: Value) -> Value {
    let (zero, last) = (e.b.int(0), e.b.with(Binary::Subtract, size, 1));
    let bits = e.b.local(zero);
    e.each_index(size, |e, index| {
        let backwards = e.b.subtract(last, index);
        let place = e.b.select(is_big, index, backwards);
        let base = e.b.add(at.base, place);
        let (byte, so_far) = (e.b.load(Address { base, ..at }, Width::U8), e.b.read(bits));
        let shifted = e.b.with(Binary::ShiftLeft, so_far, 8);
        let longer = e.b.or(shifted, byte);
        e.b.write(bits, longer);
    });
    e.b.read(bits)
}

/// The odd datatypes are signed.
fn as_integer(e: &mut Emitter<impl Sized>, bits: Value, datatype: Value, size: Value) -> Value {
    let unused = e.b.with(Binary::Multiply, size, -8);
    let unused = e.b.with(Binary::Add, unused, 64);
    let at_top = e.b.binary(Binary::ShiftLeft, bits, unused);
    let (signed, is_signed) =
        (e.b.binary(Binary::ShiftRightSigned, at_top, unused), e.has_bit(datatype, 0));
    let integer = e.b.select(is_signed, signed, bits);
    e.b.unary(Unary::IntToFloat, integer)
}

/// The IEEE number with these bits. The IR cannot reinterpret bits, but each step here is exact.
fn as_float(e: &mut Emitter<impl Sized>, bits: Value, datatype: Value) -> Value {
    let is_double = e.b.with(Binary::Equal, datatype, FLOAT64);
    let [fraction_bits, bias, sign_bit] = [[52, 23], [1023, 127], [63, 31]].map(|options| {
        let [double, single] = options.map(|number| e.b.int(number));
        e.b.select(is_double, double, single)
    });
    let (one, twice_bias) = (e.b.int(1), e.b.add(bias, bias));
    let (hidden_bit, highest) =
        (e.b.binary(Binary::ShiftLeft, one, fraction_bits), e.b.add(twice_bias, one));
    let (mask, upper) =
        (e.b.subtract(hidden_bit, one), e.b.binary(Binary::ShiftRight, bits, fraction_bits));
    let (fraction, exponent) = (e.b.and(bits, mask), e.b.and(upper, highest));

    let (is_subnormal, normal) =
        (e.b.with(Binary::Equal, exponent, 0), e.b.or(fraction, hidden_bit));
    let digits = e.b.select(is_subnormal, fraction, normal);
    let [digits, unit] = [digits, hidden_bit].map(|int| e.b.unary(Unary::IntToFloat, int));
    let (significand, at_least_one) = (e.b.divide(digits, unit), e.b.max(exponent, one));
    let power = e.b.subtract(at_least_one, bias);
    let finite = times_power_of_two(e, significand, power);

    let [infinity, nan] = [f64::INFINITY, f64::NAN].map(|float| e.b.float(float));
    let (is_special, is_infinite) =
        (e.b.equal(exponent, highest), e.b.with(Binary::Equal, fraction, 0));
    let special = e.b.select(is_infinite, infinity, nan);
    let (size, sign) =
        (e.b.select(is_special, special, finite), e.b.binary(Binary::ShiftRight, bits, sign_bit));
    let (is_negative, negated) = (e.has_bit(sign, 0), e.b.unary(Unary::Negate, size));
    e.b.select(is_negative, negated, size)
}

/// For a power whose size is below 1024.
fn times_power_of_two(e: &mut Emitter<impl Sized>, x: Value, power: Value) -> Value {
    let (is_negative, opposite) =
        (e.b.with(Binary::Less, power, 0), e.b.with(Binary::Multiply, power, -1));
    let (size, one) = (e.b.max(power, opposite), e.b.float(1.0));
    let factor = (0..10).fold(one, |product, bit| {
        let (is_set, factor) = (e.has_bit(size, bit), e.b.float(2f64.powi(1 << bit)));
        let factor = e.b.select(is_set, factor, one);
        e.b.multiply(product, factor)
    });
    let (smaller, larger) = (e.b.divide(x, factor), e.b.multiply(x, factor));
    e.b.select(is_negative, smaller, larger)
}
