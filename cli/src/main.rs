//! The `wai` command: arguments and rendering only.

mod commands;
mod files;
mod junit;
mod options;
mod output;
mod progress;
mod report;
mod rules;
mod text;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::commands::{build, check, fmt, gate, lsp, run, test};
use crate::output::{Format, Output};

/// Typed rules that keep a robot's controller within bounds.
#[derive(Parser)]
#[command(
    name = "wai",
    version,
    after_help = "Exit status: 0 nothing found, 1 findings or a failed test, 2 unusable input, 3 undecided."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Text for people, or one JSON object a line
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
}

#[derive(Subcommand)]
enum Command {
    /// List the topics of a recording or a live robot, or the ranges of one topic's fields
    Inspect(commands::inspect::Arguments),
    /// Draft a rule file from what a robot did
    Init(commands::init::Arguments),
    /// Check a rule file, and show each check's class and the memory bound
    Check(check::Arguments),
    /// Replay recordings through the compiled gate
    Run(run::Arguments),
    /// Run a rule file's `test` blocks
    Test(test::Arguments),
    /// Write a standalone monitor and its C header
    Build(build::Arguments),
    /// Prove a rule file consistent, and its `prove` claims
    #[cfg(feature = "verify")]
    Verify(commands::verify::Arguments),
    /// Does the new rule file allow more, less or the same?
    #[cfg(feature = "verify")]
    Diff(commands::diff::Arguments),
    /// Find the permissible action of least cost, after a recording
    #[cfg(feature = "verify")]
    Solve(commands::solve::Arguments),
    /// Map where a black-box controller breaks the rules
    Explore(commands::explore::Arguments),
    /// Search a model or a simulator for the likeliest path to a violation or a dilemma
    Stress(commands::stress::Arguments),
    /// Estimate the probabilities and expected values of a model
    Simulate(commands::simulate::Arguments),
    /// Format rule files in place
    Fmt(fmt::Arguments),
    /// Serve an editor over the Language Server Protocol, on standard input and output
    Lsp(lsp::Arguments),
    /// Gate a live system, as a ROS 2 node or on standard input and output
    Gate(gate::Arguments),
    #[command(name = wai_live::TRIAL_COMMAND, hide = true)]
    TryRules,
    #[command(name = wai_node::STAGE_COMMAND, hide = true)]
    StageNode,
    /// Print the script that completes wai's commands and options in a shell
    Completions(commands::completions::Arguments),
}

fn main() -> ExitCode {
    let mut command = Arguments::command();
    let matches = command.get_matches_mut();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut out = Output::new(arguments.format);
    out.circumstances.options = options::in_force(&command, &matches);
    let result = match arguments.command {
        Command::Inspect(arguments) => commands::inspect::execute(arguments, &mut out),
        Command::Init(arguments) => commands::init::execute(arguments, &mut out),
        Command::Build(arguments) => build::execute(&arguments, &mut out),
        Command::Check(arguments) => check::execute(&arguments, &mut out),
        Command::Run(arguments) => run::execute(&arguments, &mut out),
        Command::Gate(arguments) => gate::execute(arguments, &mut out),
        Command::Test(arguments) => test::execute(&arguments, &mut out),
        #[cfg(feature = "verify")]
        Command::Verify(arguments) => commands::verify::execute(&arguments, &mut out),
        #[cfg(feature = "verify")]
        Command::Diff(arguments) => commands::diff::execute(&arguments, &mut out),
        #[cfg(feature = "verify")]
        Command::Solve(arguments) => commands::solve::execute(&arguments, &mut out),
        Command::Explore(arguments) => commands::explore::execute(&arguments, &mut out),
        Command::Stress(arguments) => commands::stress::execute(&arguments, &mut out),
        Command::Simulate(arguments) => commands::simulate::execute(&arguments, &mut out),
        Command::Fmt(arguments) => fmt::execute(&arguments, &mut out),
        Command::Completions(arguments) => {
            commands::completions::execute(&arguments, Arguments::command(), &mut out)
        }
        Command::TryRules => gate::try_rules(),
        Command::StageNode => commands::explore::stage_node(),
        Command::Lsp(_) => lsp::execute(),
    };
    ExitCode::from(out.finish(result) as u8)
}
