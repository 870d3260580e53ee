//! Bounded containers, as generated code over the rows of a table. Row 0 stands for none.

mod heap;
mod index;
mod pool;

pub(crate) use heap::Heap;
pub(crate) use index::Index;
pub(crate) use pool::Pool;
