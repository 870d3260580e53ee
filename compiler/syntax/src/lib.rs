//! The lexer, parser and syntax tree of wai.
//!
//! `lexer` cuts the text into words and signs. `keywords` finds where items start and which words
//! are keywords where they stand, so that almost none is reserved. The grammar then parses each
//! item by itself, so an error stays within its item.

pub mod ast;
mod explain;
mod format;
mod habits;
mod keywords;
mod lexer;
mod parser;
pub mod pattern;
mod pieces;
mod problem;
mod query;
mod reparse;
mod unit;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, clippy::panic, clippy::unwrap_used)]
    grammar
);

pub use format::format;
pub use habits::ROS_PACKAGES;
pub use lexer::with_line_feeds;
pub use parser::{File, parse};
pub use pieces::{Piece, PieceKind, pieces};
pub use problem::{Code, Edit, Problem, Span};
pub use reparse::reparse;
pub use unit::{Dimension, Unit};

/// The most bytes in one source file.
pub const MAX_FILE_BYTES: usize = 16 << 20;
/// How deep an expression may nest, with `let` and `fn` inlined.
pub const MAX_DEPTH: u32 = 1000;
