//! Running an audit log through the judge again.

use std::fs::File;
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};

use serde_json::Value;
use wai::trace::{LogReader, Note, Options, Problem};
use wai::{Loaded, Policy, SourceFile};

use super::{FORMAT, LIBRARY, ORDERS, VERDICTS};
use crate::console::{Console, Style};
use crate::intake::Encoding;
use crate::judge::{Judge, Mode, Order};
use crate::rules::{Rules, files_from_json, pairs};
use crate::{Ending, Error};

/// A file that `wai gate --record` wrote.
#[derive(Debug)]
pub struct AuditLog {
    /// How the gate found its topics.
    pub topics: Options,
    /// Whether it holds only inputs, so that it reads the same as an ordinary recording.
    pub is_plain: bool,
    path: PathBuf,
    start: Value,
    overrides: Vec<(String, String)>,
    /// Each version of the rules.
    versions: Vec<Vec<SourceFile>>,
}

fn reader(path: &Path) -> Option<LogReader<BufReader<File>>> {
    let file = path.is_file().then(|| File::open(path).ok())??;
    LogReader::open(BufReader::new(file), LIBRARY)
}

/// An order or a verdict, which the ROS 2 node wraps in a `std_msgs/String`.
fn json(data: &[u8]) -> &[u8] {
    match data {
        [0, 1, _, _, _, _, _, _, text @ .., 0] => text,
        _ => data,
    }
}

fn files(order: &Value) -> Vec<SourceFile> {
    files_from_json(&order["files"])
}

fn is_known_format(start: &Value) -> bool {
    start["format"].is_null() || start["format"] == FORMAT
}

impl AuditLog {
    /// `None` for any other file.
    pub fn open(path: &Path) -> Option<AuditLog> {
        let mut reader = reader(path)?;
        let start: Value = serde_json::from_slice(json(reader.message().ok()??.2)).ok()?;
        let (mut versions, mut is_plain) = (vec![files(&start)], is_known_format(&start));
        while let Ok(Some((topic, _, data))) = reader.message() {
            let data = json(data);
            if topic == ORDERS {
                let order: Value = serde_json::from_slice(data).unwrap_or_default();
                is_plain &= order["order"] == "tick" || order["order"] == "stop";
                versions.extend((order["order"] == "reload").then(|| files(&order)));
            } else if topic == VERDICTS {
                is_plain &= !data.starts_with(br#"{"kind":"diagnostic""#)
                    || serde_json::from_slice(data)
                        .is_ok_and(|line: Value| line["code"] != "malformed");
            }
        }
        let namespace = start["namespace"].as_str().map(str::to_owned);
        let (topics, overrides) = (
            Options { remaps: pairs(&start["remap"]), namespace, ..Options::default() },
            pairs(&start["set"]),
        );
        Some(AuditLog { topics, is_plain, path: path.to_owned(), start, overrides, versions })
    }

    /// What the user gave, and if the recording is a log, how the gate found its topics.
    pub fn options(
        log: Option<&AuditLog>,
        remaps: &[(String, String)],
        namespace: Option<&str>,
    ) -> Options {
        let logged = log.map(|log| log.topics.clone()).unwrap_or_default();
        Options {
            remaps: [remaps, &logged.remaps].concat(),
            namespace: namespace.map(str::to_owned).or(logged.namespace),
            keeps_zero_stamps: log.is_some(),
            ..Options::default()
        }
    }

    /// What to say when it is read as an ordinary recording.
    pub fn only_inputs(&self) -> Option<Note> {
        (!self.is_plain).then(|| Note {
            message: "only this audit log's inputs are read, and not its reloads or resets".into(),
            hint: Some(
                "to replay all of it, give it alone to `wai run`, without --report or --junit"
                    .into(),
            ),
        })
    }

    /// The `const`s that the gate was given.
    pub fn overrides(&self) -> &[(String, String)] {
        &self.overrides
    }

    /// Whether these rules were in force at some time.
    pub fn has_rules(&self, loaded: &Loaded) -> bool {
        let texts = || loaded.files.iter().map(|file| &file.text);
        self.versions.iter().any(|files| files.iter().map(|file| &file.text).eq(texts()))
    }

    /// The version of the rules that has these files of the user's, with the library as it was
    /// then. It compiles even if this wai refuses those files.
    pub fn rules_as_run(&self, files: &[SourceFile]) -> Option<Loaded> {
        fn own(files: &[SourceFile]) -> impl Iterator<Item = &String> {
            files.iter().filter(|file| !file.path.starts_with("<std>/")).map(|file| &file.text)
        }
        let version = self.versions.iter().find(|version| own(version).eq(own(files)))?;
        wai::compile_recorded(version, &self.overrides).ok()
    }

    /// Writes to standard output what the gate did, or only its summary. If the log is cut short,
    /// that is the error, and it comes after all that could be replayed.
    pub fn replay(&self, style: Style, policy: Policy, is_terse: bool) -> Result<Ending, Error> {
        if !is_known_format(&self.start) {
            let (format, version) = (&self.start["format"], &self.start["version"]);
            let cause =
                format!("the log has format {format}; replay it with wai {version} or later");
            return Err(Problem::new(cause).into());
        }
        let encoding = if self.start["encoding"] == "cdr" { Encoding::Cdr } else { Encoding::Json };
        let (is_dry_run, is_first_format) =
            (self.start["dry_run"] == true, self.start["format"].is_null());
        let mode = Mode { encoding, policy, is_dry_run, is_first_format };
        let mut judge = Judge::new(self.compile(&self.start)?, mode)?;
        let (out, err) = (Box::new(BufWriter::new(io::stdout())), Box::new(io::stderr()));
        let mut console = Console { style, out, err };
        let mut show = |judge: &mut Judge, is_wanted: bool| {
            let Judge { lines, health, .. } = judge;
            let shown = is_wanted.then(|| console.show(health.now, lines, &mut health.news));
            lines.clear();
            health.news.clear();
            shown.transpose().map_err(Error::Output)
        };
        let mut reader = reader(&self.path).ok_or_else(|| Problem::new("the log has gone"))?;
        // A message is recorded once for each event that reads its topic, in their order.
        let (mut is_trusted, mut turn) = (true, 0);
        let cut = loop {
            let (topic, time, data) = match reader.message() {
                Ok(Some(message)) => message,
                Ok(None) => break None,
                Err(problem) => break Some(problem),
            };
            if topic == ORDERS {
                let order: Value = serde_json::from_slice(json(data)).unwrap_or_default();
                match order["order"].as_str() {
                    Some("start") => {}
                    Some("distrust") => is_trusted = false,
                    _ => judge.obey(time, self.order(&order)?, &mut ())?,
                }
            } else if topic != VERDICTS {
                let reading = match encoding {
                    Encoding::Json => judge.intake.read_line(data),
                    Encoding::Cdr => {
                        let readers = judge.rules.readers(topic);
                        // What no event reads is what the gate released.
                        let Some(&event) = readers.get(turn) else { continue };
                        turn = (turn + 1) % readers.len();
                        judge.intake.read_cdr(event, data)
                    }
                };
                judge.take(
                    time,
                    (&reading, data),
                    std::mem::replace(&mut is_trusted, true),
                    &mut (),
                )?;
            }
            show(&mut judge, !is_terse)?;
        };
        let ending = judge.sum_up(cut.is_none());
        show(&mut judge, true)?;
        console.out.flush().map_err(Error::Output)?;
        cut.map_or(Ok(ending), |problem| Err(problem.into()))
    }

    fn order(&self, order: &Value) -> Result<Order, Error> {
        let read = Order::from_json(order, || self.compile(order))?;
        Ok(read.ok_or_else(|| Problem::new("the log holds an order that cannot be read"))?)
    }

    fn compile(&self, order: &Value) -> Result<Rules, Error> {
        let overrides = order.get("set").map_or_else(|| self.overrides.clone(), pairs);
        let loaded = wai::compile_recorded(&files(order), &overrides).map_err(|error| {
            Problem::new(format!("the recorded rules do not compile:\n{error}"))
        })?;
        Rules::new(loaded, &overrides, &self.topics)
    }
}
