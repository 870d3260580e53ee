//! New rules are first compiled and compared in a child process, which may run out of time or
//! memory, or crash, at no cost to the gate.
//!
//! The child reads one request and writes two answers, each a line of JSON: whether the rules
//! compile, and then whether a solver finds them looser.

use std::io::{self, BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use wai::trace::Options;
use wai::{Program, SourceFile};

use super::policy;
use crate::rules::{Overrides, Rules, files_from_json, files_to_json, pairs};

/// The argument with which this program calls [`serve_trial`].
pub const TRIAL_COMMAND: &str = "try-rules";
/// For each of the two answers.
const TIME_LIMIT: Duration = Duration::from_secs(60);
const COMPILING_BYTES: u64 = 1 << 30;
/// A [`Comparison`] that starts a process of its own must hold that to this too.
pub const COMPARING_BYTES: u64 = 512 << 20;
/// How long one look at the child waits for its answer.
pub(super) const PATIENCE: Duration = Duration::from_millis(5);

/// Says what the second program does that makes it looser, such as "allow more", if that can be shown.
pub type Comparison = fn(&Program, &Program) -> Option<String>;

pub(super) struct Request<'a> {
    pub current: &'a Rules,
    /// Whether to read the files again, or only to give the rules in force other constants.
    pub rereads: bool,
    pub overrides: &'a Overrides,
    pub is_forced: bool,
}

/// Rules that have compiled within the limits.
pub(super) struct Compiled {
    pub files: Vec<SourceFile>,
    /// See [`policy::demands_all`].
    pub demands_all: bool,
}

/// The child ends when this is dropped, or when the gate dies and so closes its input.
pub(super) struct Trial {
    child: Child,
    answers: Receiver<Value>,
    deadline: Instant,
}

impl Trial {
    pub fn start(request: &Request<'_>) -> io::Result<Trial> {
        // This one is the running program even after an upgrade has replaced its file.
        let own = Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists());
        let mut command = Command::new(own.map_or_else(std::env::current_exe, Ok)?);
        command
            .arg(TRIAL_COMMAND)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        // Signals to the gate's group, such as a reload, are not meant for it.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let (child, (sender, answers)) = (command.spawn()?, mpsc::channel());
        let mut trial = Trial { child, answers, deadline: Instant::now() + TIME_LIMIT };
        let pipes = trial.child.stdout.take().zip(trial.child.stdin.as_mut());
        let (output, input) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        thread::Builder::new().spawn(move || {
            let lines = BufReader::new(output).lines().map_while(Result::ok);
            lines
                .map_while(|line| serde_json::from_str(&line).ok())
                .try_for_each(|it| sender.send(it))
        })?;
        let Request { current, rereads, overrides, is_forced } = request;
        let line = json!({
            "files": files_to_json(&current.files),
            "had": current.overrides,
            "set": overrides,
            "rereads": rereads,
            "forced": is_forced,
        });
        input.write_all(format!("{line}\n").as_bytes())?;
        Ok(trial)
    }

    /// The first answer, if it has come.
    pub fn compiled(&mut self) -> Option<Result<Compiled, String>> {
        let answer = match self.answer(COMPILING_BYTES)? {
            Ok(answer) => answer,
            Err(cause) => return Some(Err(format!("compiling them {cause}"))),
        };
        self.deadline = Instant::now() + TIME_LIMIT;
        let files = files_from_json(&answer["files"]);
        Some(match answer["refused"].as_str() {
            Some(cause) => Err(cause.to_owned()),
            None => Ok(Compiled { files, demands_all: answer["demands_all"] == true }),
        })
    }

    /// The second answer, once the comparison is over: how they are looser, if it has shown that.
    pub fn looseness(&mut self) -> Option<Option<String>> {
        let answer = self.answer(COMPARING_BYTES)?.unwrap_or_default();
        Some(answer["looser"].as_str().map(str::to_owned))
    }

    fn answer(&mut self, most_bytes: u64) -> Option<Result<Value, String>> {
        match self.answers.recv_timeout(PATIENCE) {
            Ok(answer) => Some(Ok(answer)),
            Err(RecvTimeoutError::Disconnected) => Some(Err("crashed".into())),
            Err(RecvTimeoutError::Timeout) if Instant::now() > self.deadline => {
                Some(Err(format!("takes more than {} s", TIME_LIMIT.as_secs())))
            }
            Err(RecvTimeoutError::Timeout) => (self.resident_bytes()? > most_bytes)
                .then(|| Err(format!("takes more than {} MiB", most_bytes >> 20))),
        }
    }

    /// A limit on address space would not do, since a gate reserves far more than it uses.
    fn resident_bytes(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:"))?;
        Some(line.split_whitespace().next()?.parse::<u64>().ok()? << 10)
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The child's side.
pub fn serve_trial(compare: Comparison) -> io::Result<()> {
    // If memory runs out, the system should end this process and not the gate. Only Linux can be told.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let request: Value = serde_json::from_str(&line)?;
    thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        std::process::exit(0);
    });
    let say = |answer: Value| writeln!(io::stdout(), "{answer}");
    let files = files_from_json(&request["files"]);
    let new = match compile(&files, &request) {
        Ok(rules) => rules,
        Err(cause) => return say(json!({"refused": cause})),
    };
    let old =
        (request["forced"] != true).then(|| wai::compile_files(&files, &pairs(&request["had"])));
    let old = old.and_then(Result::ok).map(|loaded| loaded.program);
    let demands_all = old.as_ref().is_some_and(|old| policy::demands_all(old, &new.program));
    say(json!({"files": files_to_json(&new.files), "demands_all": demands_all}))?;
    // Nothing waits for the comparison, so it gets only the time that is left over.
    let _ = rustix::process::nice(19);
    say(json!({"looser": old.filter(|_| !demands_all).and_then(|old| compare(&old, &new.program))}))
}

fn compile(files: &[SourceFile], request: &Value) -> Result<Rules, String> {
    let overrides = pairs(&request["set"]);
    let loaded = match files.first().filter(|_| request["rereads"] == true) {
        Some(root) => wai::load(&root.path, &overrides),
        None => wai::compile_files(files, &overrides),
    };
    let loaded =
        loaded.map_err(|error| format!("they do not compile\n{}", error.to_string().trim_end()))?;
    Rules::new(loaded, &overrides, &Options::default()).map_err(|error| error.to_string())
}
