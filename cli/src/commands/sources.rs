//! Where `wai inspect` and `wai init` get their messages: recordings, or a live robot.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use wai::trace::{Options, parse_time_unit};
use wai_draft::{Error, Listener, Source, find_sources, listen};

use super::run::warning;
use crate::output::{Failure, Output, Problem};

#[derive(clap::Args)]
pub struct Sources {
    /// Read all the files as one recording, such as a CSV file for each topic
    #[arg(long, conflicts_with = "ros2")]
    merge: bool,
    /// The unit of a time column that names none: h, min, s, ms, us or ns
    #[arg(long, value_name = "UNIT", value_parser = parse_time_unit, conflicts_with = "ros2")]
    time_unit: Option<NonZeroU64>,
    /// Listen to the sourced ROS 2 instead of reading a recording
    #[arg(long)]
    pub ros2: bool,
    /// For how long [default: 5s]
    #[arg(long, value_name = "TIME", requires = "ros2", value_parser = listening_time)]
    listen: Option<Duration>,
    /// The rest as ROS spells it, such as --enclave PATH
    #[arg(long, num_args = 0.., allow_hyphen_values = true, value_name = "ARGUMENT", requires = "ros2")]
    ros_args: Vec<String>,
}

fn listening_time(text: &str) -> Result<Duration, String> {
    match wai::parse_duration(text).map_err(|error| error.to_string())? {
        time @ 100_000_000..=3_600_000_000_000 => Ok(Duration::from_nanos(time as u64)),
        _ => Err("it must be between 100ms and 1h".into()),
    }
}

impl Sources {
    /// Of a live robot, only these topics are heard, if there are any.
    pub fn open(
        &self,
        traces: &[PathBuf],
        topics: &[String],
        out: &mut Output,
    ) -> Result<Vec<Source>, Failure> {
        let (sources, notes) = if self.ros2 {
            let time = self.listen.unwrap_or(Duration::from_secs(5));
            let (source, notes) = listen(&Listener {
                time,
                topics: topics.to_vec(),
                arguments: self.ros_args.clone(),
            })?;
            (vec![source], notes)
        } else if self.merge {
            (vec![Source::merged(traces)?], Vec::new())
        } else {
            find_sources(traces).map_err(Problem::from)?
        };
        notes.iter().for_each(|note| out.warning(&warning(note)));
        Ok(sources)
    }

    pub fn options(&self, traces: &[PathBuf]) -> Options {
        let merged = if self.merge { traces.to_vec() } else { Vec::new() };
        Options { time_unit: self.time_unit, merged, ..Options::default() }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        Failure::Input(match error {
            Error::Trace(error) => error.into(),
            Error::Ros(error) => Problem::new("cannot-start", error),
            Error::Refused { cause, hint } => {
                Problem { help: hint, ..Problem::new("bad-trace", cause) }
            }
        })
    }
}
