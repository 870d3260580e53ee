//! `wai gate --stdio`, and the audit log. The ROS 2 node is tested in `tests/ros`.

mod arm;
mod fleet;
mod jumps;
mod old_rules;
mod reload;
mod safety;
mod state;
mod words;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Folder, RULES};

/// A running gate that records to `log.mcap`, unless told otherwise.
struct Live {
    folder: Folder,
    child: Child,
    lines: Receiver<Value>,
    seen: Vec<Value>,
}

impl Live {
    fn start(rules: &str, options: &[&str]) -> Live {
        Live::start_in(Folder::new(rules, ""), options)
    }

    fn start_in(folder: Folder, options: &[&str]) -> Live {
        let record =
            if options.contains(&"--record") { &[][..] } else { &["--record", "log.mcap"] };
        let command =
            folder.command(&[&["gate", "rules.wai", "--stdio"], record, options].concat());
        Live::spawn(folder, command)
    }

    fn spawn(folder: Folder, mut command: Command) -> Live {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut child, (sender, lines)) = (command.spawn().unwrap(), mpsc::channel());
        let output = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut values = output.map(|line| serde_json::from_str(&line.unwrap()).unwrap());
        std::thread::spawn(move || values.try_for_each(|value| sender.send(value)));
        Live { folder, child, lines, seen: Vec::new() }
    }

    fn send(&mut self, line: impl ToString) -> &mut Live {
        let line = line.to_string() + "\n";
        self.child.stdin.as_mut().unwrap().write_all(line.as_bytes()).unwrap();
        self
    }

    /// The next line with this kind or code.
    #[track_caller]
    fn next(&mut self, name: &str) -> Value {
        loop {
            let line = self.lines.recv_timeout(Duration::from_secs(60));
            let line = line.unwrap_or_else(|_| panic!("no {name} after {:#?}", self.seen));
            self.seen.push(line.clone());
            if line["kind"] == name || line["code"] == name {
                return line;
            }
        }
    }

    /// The verdict on a `cmd` with this speed.
    #[track_caller]
    fn propose(&mut self, time: f64, v: f64) -> Value {
        self.send(json!({"time": time, "event": "cmd", "v": v, "w": 0})).next("action")
    }

    fn range(&mut self, time: f64, distance: f64) -> &mut Live {
        self.send(json!({"time": time, "event": "range", "distance": distance}))
    }

    fn signal(&mut self, name: &str) -> &mut Live {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        self
    }

    /// Ends the input, and gives the exit status.
    fn end(&mut self) -> Option<i32> {
        drop(self.child.stdin.take());
        self.seen.extend(self.lines.iter());
        self.child.wait().unwrap().code()
    }

    /// Ends the input, and checks that the log gives the same verdicts again.
    #[track_caller]
    fn replays(&mut self) {
        self.end();
        let ran = self.folder.wai(&["run", "rules.wai", "log.mcap", "--format", "json"]);
        assert_eq!(verdicts(&ran.lines()), verdicts(&self.seen), "{}", ran.stderr);
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn verdicts(lines: &[Value]) -> Vec<&Value> {
    lines.iter().filter(|line| line["kind"] != "diagnostic").collect()
}

const DRIVE: &str = r#"{"time":0,"event":"range","distance":2}
{"time":0.1,"event":"cmd","v":0.5}
{"time":0.2,"event":"cmd","v":1.5}
{"time":0.3,"event":"cmd","v":0.9}
{"time":0.35,"event":"battery","volts":12}
{"time":0.4,"event":"range","distance":0.05}
{"time":0.5,"event":"cmd","v":-0.25}
{"time":0.6,"event":"cmd","v":null}"#;

#[test]
fn it_says_what_a_replay_of_the_same_lines_says() {
    let mut live = Live::start(RULES, &["--sim-time"]);
    live.folder.write("trace", DRIVE);
    assert!(live.send(DRIVE).next("missing-field")["message"].as_str().unwrap().contains("`w`"));
    assert_eq!(live.end(), Some(1));
    let ran = live.folder.run(&["--format", "json"]);
    assert_eq!(verdicts(&live.seen), verdicts(&ran.lines()));
    assert_eq!(ran.of_kind("action").len(), 5);
    live.replays();
}

#[test]
fn the_log_is_also_an_ordinary_recording() {
    let mut live = Live::start(RULES, &["--sim-time", "--namespace", "robot"]);
    live.send(DRIVE).end();
    let explained = live.folder.wai(&["run", "rules.wai", "log.mcap"]).exits(1);
    assert!(explained.stdout.contains("hard rule top_speed"), "{explained:?}");
    let other =
        live.folder.wai(&["run", "rules.wai", "log.mcap", "--set=TOP=2 m/s", "--format=json"]);
    assert_eq!(other.complains(&["not the rules"]).of_kind("action")[1]["outcome"], "passed");
}

#[test]
fn the_log_replays_after_a_kill_wherever_it_is_cut() {
    let mut live = Live::start(RULES, &["--sim-time"]);
    live.send(DRIVE);
    (0..5).for_each(|_| drop(live.next("action")));
    let replay = |live: &Live, log| live.folder.wai(&["run", "rules.wai", log, "--format=json"]);
    while replay(&live, "log.mcap").of_kind("action").len() < 5 {}
    assert_eq!(live.signal("KILL").end(), None);
    let ran = replay(&live, "log.mcap").exits(2).complains(&["not closed"]);
    assert_eq!(verdicts(&ran.lines()).split_last().unwrap().1, verdicts(&live.seen));

    let (log, all) = (live.folder.read("log.mcap"), ran.of_kind("action"));
    for lost in [1, 150, 400, 900] {
        live.folder.write("cut.mcap", &log[..log.len() - lost]);
        assert!(all.starts_with(&replay(&live, "cut.mcap").exits(2).of_kind("action")));
    }
}

#[test]
fn a_dry_run_releases_nothing() {
    let mut live = Live::start(RULES, &["--sim-time", "--dry-run"]);
    let verdict = live.range(0.0, 2.0).propose(0.1, 0.5);
    assert_eq!((&verdict["outcome"], &verdict["released"]), (&json!("passed"), &Value::Null));
    assert_eq!(verdict["would_release"]["v"], 0.5);
    live.replays();
    assert!(live.seen.iter().all(|line| line["released"].is_null()));
}

#[test]
fn bad_arguments_are_refused_before_anything_runs() {
    let folder = Folder::new(RULES, "old");
    let gate = |options: &[&str]| folder.wai(&[&["gate", "rules.wai"], options].concat()).exits(2);
    gate(&[]).complains(&["--ros2", "--stdio"]);
    gate(&["--stdio", "--record", "trace"]).complains(&["never overwritten"]);
    gate(&["--stdio", "--record", "no/log.mcap"]).complains(&["cannot record"]);
    gate(&["--stdio", "--ros-args", "-p", "speed:=1"]).complains(&["--ros-args"]);
    assert_eq!(folder.read("trace"), b"old");
}
