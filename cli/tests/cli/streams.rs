//! Pipes.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::support::{Folder, RULES};

#[test]
fn verdicts_come_while_standard_input_is_still_open() {
    for (format, expected) in [("json", r#""outcome":"blocked""#), ("text", "top_speed violated")] {
        let folder = Folder::new(RULES, "");
        let mut command = folder.command(&["run", "rules.wai", "-", "--format", format]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap());
        writeln!(input, r#"{{"time":0,"event":"range","distance":2}}"#).unwrap();
        writeln!(input, r#"{{"time":0.1,"event":"cmd","v":3,"w":0}}"#).unwrap();

        let mut line = String::new();
        output.read_line(&mut line).unwrap();
        assert!(line.contains(expected), "{line}");
        drop(input);
        assert_eq!(child.wait().unwrap().code(), Some(1));
    }
}

#[test]
fn a_closed_pipe_ends_the_run_quietly() {
    let rows: String = (0..20_000).map(|time| format!("{time},0\n")).collect();
    let folder =
        Folder::new("action go { v: f64 }\nhard rule slow: go.v < 1", &format!("time,v\n{rows}"));
    let mut command = folder.command(&["run", "rules.wai", "trace", "--format", "json"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr.as_slice()), (Some(141), &b""[..]));
}
