//! `wai init`

use std::path::PathBuf;

use wai::json::Object;
use wai_draft::{Settings, draft};

use super::run::warning;
use super::sources::Sources;
use crate::output::{Exit, Failure, Format, Output};

#[derive(clap::Args)]
pub struct Arguments {
    /// Recordings of the robot at work, folders of them, or - for standard input
    #[arg(value_name = "TRACE", required_unless_present = "ros2", conflicts_with = "ros2")]
    traces: Vec<PathBuf>,
    /// Declare only this topic; may be repeated
    #[arg(long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,
    /// How far the limits lie beyond what was seen
    #[arg(long, value_name = "PERCENT", default_value = "25%", value_parser = margin)]
    margin: f64,
    #[command(flatten)]
    sources: Sources,
}

fn margin(text: &str) -> Result<f64, &'static str> {
    let percent = text.strip_suffix('%').and_then(|number| number.trim().parse::<f64>().ok());
    let percent = percent.filter(|percent| (1.0..=1000.0).contains(percent));
    Ok(percent.ok_or("write a percentage from 1% to 1000%")? / 100.0)
}

pub fn execute(arguments: Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let Arguments { traces, topics, margin, sources } = arguments;
    let found = sources.open(&traces, &topics, out)?;
    let draft = draft(&found, &Settings { margin, topics, options: sources.options(&traces) })?;
    draft.notes.iter().for_each(|note| out.warning(&warning(note)));
    match out.format {
        Format::Text => out.buffer.extend_from_slice(draft.text.as_bytes()),
        Format::Json => _ = Object::line(&mut out.buffer, "draft").put("text", draft.text.as_str()),
    }
    let exit = if draft.flaws.is_empty() { Exit::Clean } else { Exit::Unusable };
    draft.flaws.into_iter().for_each(|flaw| out.error(&flaw.into()));
    Ok(exit)
}
