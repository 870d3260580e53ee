//! The options that a command runs with, for the pages that it writes.

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};

/// They say only where an answer goes.
const OUTPUTS: [&str; 4] = ["format", "html", "export", "traces"];

/// Those of the subcommand that were given or have a default, each as it is typed.
pub fn in_force(command: &Command, matches: &ArgMatches) -> Vec<String> {
    let Some((name, matches)) = matches.subcommand() else { return Vec::new() };
    let Some(command) = command.find_subcommand(name) else { return Vec::new() };
    let is_given =
        |it: &Arg| matches.value_source(it.get_id().as_str()) == Some(ValueSource::CommandLine);
    let rules_out = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
    let are_at_odds = |a: &Arg, b: &Arg| rules_out(a, b) || rules_out(b, a);
    let mut options = Vec::new();
    for argument in command.get_arguments() {
        let Some(long) = argument.get_long().filter(|it| !OUTPUTS.contains(it)) else { continue };
        if !argument.get_action().takes_values() {
            options.extend(is_given(argument).then(|| format!("--{long}")));
        } else if !command.get_arguments().any(|it| is_given(it) && are_at_odds(it, argument)) {
            let values = matches.get_raw(argument.get_id().as_str()).into_iter().flatten();
            options.extend(values.map(|value| {
                let value = value.to_string_lossy();
                let quote = if value.contains(' ') { "'" } else { "" };
                format!("--{long} {quote}{value}{quote}")
            }));
        }
    }
    options
}
