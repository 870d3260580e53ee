//! The lexer, parser and syntax tree of wai.

mod problem;

pub use problem::{Code, Edit, Problem, Span};
