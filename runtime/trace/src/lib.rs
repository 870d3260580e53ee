//! Streams recordings into batches of records.
