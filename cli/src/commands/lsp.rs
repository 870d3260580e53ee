//! `wai lsp`

use crate::output::{Exit, Failure, Problem};

#[derive(clap::Args)]
pub struct Arguments {
    /// Has no effect; some editors pass it to every server
    #[arg(long)]
    stdio: bool,
}

pub fn execute() -> Result<Exit, Failure> {
    wai_lsp::serve().map_err(|error| Problem::new("cannot-serve", error))?;
    Ok(Exit::Clean)
}
