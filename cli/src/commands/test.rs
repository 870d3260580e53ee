//! `wai test`

use wai::json::{self, List, Name, Object};
use wai::program::{Location, Test};
use wai::{Detail, Loaded, Monitor};

use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::RuleFile;
use crate::text::{Sources, counted, printable};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// Run only the tests whose name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let loaded = arguments.rules.load(out)?;
    let filter = arguments.filter.as_deref().unwrap_or_default();
    let tests: Vec<_> =
        loaded.program.tests.iter().filter(|test| test.name.contains(filter)).collect();
    if tests.is_empty() && arguments.filter.is_some() {
        return Err(Problem::new("no-tests", format!("no test has {filter:?} in its name")).into());
    }
    let monitor = Monitor::compile(loaded.program.clone(), Detail::Causes)?;
    let (sources, mut failed) = (Sources::new(&loaded.files), 0);
    for test in &tests {
        let failures = wai::run_test(&monitor, test)?;
        failed += u64::from(!failures.is_empty());
        let failures: Vec<_> =
            failures.iter().map(|failure| failure.explain(&loaded.program)).collect();
        match out.format {
            Format::Text => print_text(out, &sources, test, &failures),
            Format::Json => print_json(out, &loaded, test, &failures),
        }
    }
    let passed = tests.len() as u64 - failed;
    match out.format {
        Format::Text if tests.is_empty() => out.line("the file has no `test` blocks"),
        Format::Text => out.line(format!(
            "\n{}: {passed} passed, {failed} failed",
            counted(passed + failed, "test")
        )),
        Format::Json => {
            Object::line(&mut out.buffer, "summary").put("passed", passed).put("failed", failed);
        }
    }
    Ok(if failed == 0 { Exit::Clean } else { Exit::Findings })
}

/// The source that was expected, and what happened instead.
type Explanation<'a> = (&'a [Location], Vec<String>);

fn print_text(out: &mut Output, sources: &Sources<'_>, test: &Test, failures: &[Explanation<'_>]) {
    let status =
        if failures.is_empty() { out.palette.good("ok    ") } else { out.palette.bad("FAILED") };
    out.line(format!("{status}  {}", printable(&test.name)));
    for (locations, happened) in failures {
        for location in *locations {
            let expected = sources.lines(location).collect::<Vec<_>>().join(" ");
            out.line(format!("  {}: expected {expected}", sources.place(location)));
        }
        if happened.is_empty() {
            out.line("    but nothing happened");
        }
        happened.iter().for_each(|line| out.line(format!("    got {line}")));
    }
}

fn print_json(out: &mut Output, loaded: &Loaded, test: &Test, failures: &[Explanation<'_>]) {
    let each = failures.iter().flat_map(|(all, happened)| all.iter().map(move |it| (it, happened)));
    for (location, happened) in each {
        let mut line = Object::line(&mut out.buffer, "failure");
        line.put("test", test.name.as_str());
        json::place(&mut line, location, &loaded.files);
        line.put("expected", &loaded.files[location.file as usize].text[location.bytes.clone()])
            .put("happened", List(happened.iter().map(String::as_str)));
    }
    Object::line(&mut out.buffer, "test")
        .put("name", test.name.as_str())
        .put("status", Name(if failures.is_empty() { "passed" } else { "failed" }));
}
