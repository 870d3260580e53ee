//! Traces of every format, read through the public API.
#![allow(clippy::unwrap_used, clippy::panic)]

mod ahead;
mod bags;
mod columns;
mod contents;
mod csv;
mod damage;
mod declare;
mod fixtures;
mod foreign;
mod foreign_fixtures;
mod growth;
mod json;
mod recordings;
mod replay;
mod tools;
