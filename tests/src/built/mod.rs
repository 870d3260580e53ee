//! Built monitors give the JIT's verdicts, to the bit, through their typed C interface.
//!
//! Each test links all its monitors into one program for each back end.

mod driver;
mod expected;
#[cfg(target_arch = "x86_64")]
mod strided;
mod trace;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use wai_gate::Detail;
use wai_program::Program;
use wai_standalone::{Name, Standalone, Target};

use crate::compiled::Input;

const STRICT: [&str; 5] = ["-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BackEnd {
    C,
    /// The C under AddressSanitizer and UndefinedBehaviorSanitizer.
    Sanitized,
    Object,
    /// With the instructions of this processor.
    ObjectFor(&'static str),
    Aarch64Object,
}

pub const BACK_ENDS: [BackEnd; 4] =
    [BackEnd::C, BackEnd::Sanitized, BackEnd::Object, BackEnd::Aarch64Object];

/// Where a back end parts from the JIT.
#[derive(Debug)]
pub struct Difference {
    pub back_end: BackEnd,
    /// Among those of its case.
    trace: usize,
    message: String,
}

pub struct Case {
    name: String,
    program: Arc<Program>,
    detail: Detail,
    built: Standalone,
    traces: Vec<Vec<Input>>,
}

impl Case {
    pub fn new(name: &str, program: Arc<Program>, detail: Detail, traces: Vec<Vec<Input>>) -> Case {
        let name = Name::like(name);
        let built = Standalone::new(&program, name.clone(), detail).unwrap();
        Case { name: name.to_string(), program, detail, built, traces }
    }

    /// With the traces of its `test` blocks, and a random one.
    fn of_file(name: &str, program: Arc<Program>, seed: u64) -> Case {
        let tests = program.tests.iter().map(|test| {
            test.lines.iter().map(|line| (line.time, line.event.clone())).collect::<Vec<_>>()
        });
        let traces = tests.chain([trace::random(&program.schema, seed)]).collect();
        Case::new(name, program, Detail::Costs, traces)
    }
}

#[test]
fn fixtures() {
    let folder = compare(&cases_in("src/built/fixtures"), &BACK_ENDS).unwrap();
    let sources = files(folder.path(), "c");
    let cortex_m4 = ["-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"];
    let mut compile = command(folder.path(), "arm-none-eabi-gcc", &["-std=c99", "-Os", "-c"]);
    run(compile
        .args(STRICT)
        .args(cortex_m4)
        .args(sources.iter().filter(|it| !it.ends_with("main.c"))));
    let mut compile = command(folder.path(), "g++", &["-std=c++11", "-fsyntax-only", "-xc++"]);
    run(compile.args(STRICT).args(files(folder.path(), "h")));
}

#[test]
fn examples() {
    compare_by_size(cases_in("../examples"));
}

#[test]
fn frames_clouds_and_maps() {
    compare_by_size(cases_in("stdlib/space"));
}

/// A C compiler takes most of a minute over the largest monitors, so those are tried as objects.
fn compare_by_size(cases: Vec<Case>) {
    let (small, large): (Vec<_>, _) =
        cases.into_iter().partition(|it| it.built.c().len() < 2 << 20);
    compare(&small, &BACK_ENDS).unwrap();
    if !large.is_empty() {
        compare(&large, &[BackEnd::Object]).unwrap();
    }
}

fn cases_in(folder: &str) -> Vec<Case> {
    let paths = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), "wai");
    let cases = (0..).zip(&paths).map(|(seed, path)| {
        let name = format!("{}{seed}", path.file_stem().unwrap().display());
        Case::of_file(&name, wai::load(path, &[]).unwrap().program, seed)
    });
    cases.collect()
}

fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    let found = paths.into_iter().flat_map(|path| match path.is_dir() {
        true => files(&path, extension),
        false => Vec::from_iter(path.extension().is_some_and(|it| it == extension).then_some(path)),
    });
    found.collect()
}

/// The first trace on which one program's back end parts from the JIT, and how.
pub fn difference(
    program: &Arc<Program>,
    detail: Detail,
    traces: &[Vec<Input>],
    back_end: BackEnd,
) -> Option<(usize, String)> {
    let case = Case::new("rules", program.clone(), detail, traces.to_vec());
    compare(&[case], &[back_end]).err().map(|it| (it.trace, it.message))
}

/// Returns the folder that holds what was built.
pub fn compare(cases: &[Case], back_ends: &[BackEnd]) -> Result<tempfile::TempDir, Difference> {
    assert!(!cases.is_empty());
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path();
    for case in cases {
        fs::write(at.join(&case.name).with_extension("h"), case.built.header()).unwrap();
        fs::write(at.join(&case.name).with_extension("c"), case.built.c()).unwrap();
    }
    fs::write(at.join("main.c"), driver::source(cases)).unwrap();
    let expected: String = cases.iter().map(expected::lines).collect();
    for &back_end in back_ends {
        let output = build(at, cases, back_end).output().unwrap();
        let [found, complaints] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        // Another processor's libm rounds some results otherwise.
        let rounds = |case: &Case| case.built.c().contains("= hypot(");
        let slack = u64::from(back_end == BackEnd::Aarch64Object && cases.iter().any(rounds));
        let lines = || expected.lines().zip(found.lines().chain(std::iter::repeat("")));
        let first = lines().position(|(jit, built)| !are_alike(jit, built, slack));
        let count = expected.lines().count();
        if first.is_some() || count != found.lines().count() || !output.status.success() {
            let end = first.map_or(count, |first| first + 1);
            let title = lines().take(end).filter(|(it, _)| it.starts_with('#')).last();
            let title = title.unwrap_or_default().0;
            let before: Vec<_> = lines().take(end).skip(end.saturating_sub(4)).collect();
            return Err(Difference {
                back_end,
                trace: title.rsplit(' ').next().and_then(|it| it.parse().ok()).unwrap_or(0),
                message: format!("{title}, at the last of {before:#?}\n{complaints:.2000}"),
            });
        }
    }
    Ok(folder)
}

/// Links the driver with the cases, and gives the command that runs it.
fn build(at: &Path, cases: &[Case], back_end: BackEnd) -> Command {
    let named = |extension: &str| -> Vec<_> {
        cases.iter().map(|case| format!("{}.{extension}", case.name)).collect()
    };
    let write_objects = |triple, cpu| {
        let target = Target::new(triple, cpu).unwrap();
        for (case, object) in cases.iter().zip(named("o")) {
            fs::write(at.join(object), case.built.object(&target).unwrap()).unwrap();
        }
    };
    let compile =
        |flags: &[&str]| run(command(at, "gcc", flags).arg("-c").args(STRICT).args(named("c")));
    let mut link = command(at, "gcc", &["main.o"]);
    match back_end {
        // In GNU mode, for a processor that can, GCC fuses every multiply-add that it is allowed to.
        BackEnd::C => _ = compile(&["-std=gnu99", "-O2", "-march=native"]),
        BackEnd::Sanitized => {
            let flags =
                ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"];
            compile(&flags);
            // The header's inline code is compiled with the driver.
            link = command(at, "gcc", &flags);
            link.arg("main.c");
        }
        BackEnd::Object => write_objects(None, None),
        BackEnd::ObjectFor(cpu) => write_objects(None, Some(cpu)),
        BackEnd::Aarch64Object => {
            write_objects(Some("aarch64-unknown-linux-gnu"), None);
            link = command(at, "aarch64-linux-gnu-gcc", &["-static", "main.c"]);
        }
    }
    let shares_driver = matches!(back_end, BackEnd::C | BackEnd::Object | BackEnd::ObjectFor(_));
    if shares_driver && !at.join("main.o").exists() {
        run(command(at, "gcc", &["-std=c99", "-c", "main.c"]).args(STRICT));
    }
    run(link.args(named("o")).args(["-lm", "-o", "player"]));
    let mut player = match back_end {
        BackEnd::Aarch64Object => command(at, "qemu-aarch64", &["player"]),
        _ => Command::new(at.join("player")),
    };
    // Nothing allocates, and the search for leaks needs `ptrace`, which containers may forbid.
    player.env("ASAN_OPTIONS", "detect_leaks=0");
    player
}

/// Whether two lines are equal, but for `slack` in the last place of their floats.
fn are_alike(a: &str, b: &str, slack: u64) -> bool {
    let bits = |word: &str| u64::from_str_radix(word, 16).ok().filter(|_| word.len() == 16);
    let is_near =
        |(a, b)| a == b || bits(a).zip(bits(b)).is_some_and(|(a, b)| a.abs_diff(b) <= slack);
    a.len() == b.len() && a.split(' ').zip(b.split(' ')).all(is_near)
}

fn command(folder: &Path, program: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).args(arguments);
    command
}

/// Returns its standard output.
fn run(command: &mut Command) -> String {
    let output = (command.output())
        .unwrap_or_else(|error| panic!("{command:?}: {error}; scripts/test installs the tools"));
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?}: {}\n{complaints:.4000}", output.status);
    String::from_utf8(output.stdout).unwrap()
}
