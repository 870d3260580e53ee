//! Expressions, with unknown carried beside each value.

mod amount;
mod budget;
pub(crate) mod env;
pub(crate) mod eval;
mod iterate;
mod lasting;
pub(crate) mod margin;
pub(crate) mod number;
mod one_of;
mod reduce;
mod strided;
mod unpack;

pub(crate) use env::{Arrival, Env, Remembered};
pub(crate) use margin::Margins;
pub(crate) use one_of::OneOf;
