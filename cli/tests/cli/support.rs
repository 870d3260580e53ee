use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

pub const RULES: &str = "\
event range { distance: f64<m> } stale 1 s
action cmd { v: f64<m/s>, w: f64<rad/s> } stale never fallback zero

const TOP = 1 m/s

/// Near a wall, only reversing is safe.
hard rule stop: if range.distance < 50 cm then cmd.v <= 0 m/s
hard rule top_speed: cmd.v <= TOP
soft rule gentle weight 2: cmd.v <= 0.75 m/s
hard rule no_contact reports: range.distance > 10 cm
";

pub const TRACE: &str = "\
time,event,distance,v,w
0.0,range,2,,
0.1,cmd,,0.5,0
0.2,cmd,,1,0
0.3,cmd,,1.5,0.25
0.4,cmd,,0.5,0
0.5,range,0.25,,
0.6,cmd,,0.25,0
0.7,cmd,,0.25,0
0.8,range,0.05,,
0.9,cmd,,-0.25,nan
";

pub const CLEAN_TRACE: &str = "time,event,distance,v,w\n0,range,2,,\n0.1,cmd,,1,0\n";

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A folder to run the command in.
pub struct Folder(TempDir);

impl Folder {
    /// With `rules.wai` and `trace` in it.
    pub fn new(rules: &str, trace: &str) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("rules.wai", rules);
        folder.write("trace", trace);
        folder
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.0.path().join(name)).unwrap()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wai"));
        command.args(arguments).current_dir(self.0.path()).env_remove("CLICOLOR_FORCE");
        command
    }

    pub fn wai(&self, arguments: &[&str]) -> Ran {
        let output = self.command(arguments).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(!stderr.contains("panicked"), "{stderr}");
        Ran { code: output.status.code().expect("killed by a signal"), stdout, stderr }
    }

    /// `wai run rules.wai trace`
    pub fn run(&self, options: &[&str]) -> Ran {
        self.wai(&[&["run", "rules.wai", "trace"], options].concat())
    }
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, code, "\n{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn complains(self, words: &[&str]) -> Ran {
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{words:?} in {}",
            self.stderr
        );
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
    }

    pub fn of_kind(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|line| line["kind"] == kind).collect()
    }
}
