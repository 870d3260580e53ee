//! Several files as one recording.

mod files;
mod reader;

pub(crate) use files::{contents, open, ulog_export};
