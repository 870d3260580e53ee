//! The `wai` binary as a user runs it.
#![cfg(test)]

#[cfg(feature = "verify")]
mod agents;
mod bad_input;
mod build;
mod causes;
mod completions;
mod documents;
mod draft;
mod editor;
mod empty_list;
mod explore;
mod findings;
mod fleet;
mod fmt;
mod gate;
#[cfg(feature = "verify")]
mod guides;
mod json;
mod junit;
mod large;
mod library;
mod merged;
mod models;
mod patterns;
#[cfg(feature = "verify")]
mod proofs;
mod queries;
mod recorded;
mod recordings;
mod report;
mod robots;
mod scene;
mod simulate;
#[cfg(feature = "verify")]
mod solve;
mod space;
mod streams;
mod stress;
mod support;
mod text;
mod urdf;
