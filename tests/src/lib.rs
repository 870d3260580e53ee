//! Tests that hold the compiled gate to the language's definition.
#![cfg(test)]

mod agreement;
mod built;
mod closed;
mod compiled;
mod decimals;
mod examples;
mod formalisms;
mod future;
mod lanes;
mod layers;
mod line;
mod literal;
mod live;
mod model;
mod net;
mod packing;
mod proofs;
mod queries;
mod random;
mod reach;
mod signs;
mod silence;
