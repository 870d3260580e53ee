//! `wai build`

use std::fs;
use std::path::{Path, PathBuf};

use wai::json::Object;
use wai::{Detail, Diagnostic, Program};
use wai_standalone::{Assumed, Name, Standalone, Target};

use crate::files::{cannot_write, replace};
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::rules::{RuleFile, refuse_model};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    rules: RuleFile,
    /// The folder to write to
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// What to write beside the header
    #[arg(long, value_enum, default_value_t)]
    emit: Emit,
    /// What the files are called and the identifiers start with [default: the file's stem]
    #[arg(long)]
    name: Option<Name>,
    /// Obligations that each slice of a future property has room for [default: 64]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    per_slice: Option<u32>,
    /// The system that an object is for, such as aarch64-unknown-linux-gnu [default: this one]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// The instructions that an object may use: native, or x86-64-v2 (the default) to x86-64-v4
    #[arg(long)]
    cpu: Option<String>,
    /// How much a verdict says; less is faster
    #[arg(long, value_enum, default_value_t)]
    detail: Level,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Emit {
    /// An object file for x86-64 or aarch64
    #[default]
    Obj,
    /// C99, for any little-endian processor
    C,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Level {
    /// Which checks hold, the outcome and what goes out
    Holds,
    /// Also whether a check is violated or unknown
    #[default]
    Causes,
    /// Also `violation` and `cost`
    Costs,
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let loaded =
        refuse_model(arguments.rules.load(out)?, "build")?.for_robot().map_err(Failure::Compile)?;
    let stem = Path::new(&loaded.files[0].path).file_stem().unwrap_or_default();
    let name = arguments.name.clone().unwrap_or_else(|| Name::like(&stem.to_string_lossy()));
    let detail = [Detail::Holds, Detail::Causes, Detail::Costs][arguments.detail as usize];
    let program =
        Program { entries_per_slice: arguments.per_slice, ..Program::clone(&loaded.program) };
    let built = Standalone::new(&program, name.clone(), detail).map_err(|error| match error {
        wai_standalone::Error::Lower(error) => Failure::from(error),
        _ => cannot_build(error).into(),
    })?;
    let code = match arguments.emit {
        Emit::Obj => {
            let target = Target::new(arguments.target.as_deref(), arguments.cpu.as_deref());
            ("o", built.object(&target.map_err(cannot_build)?).map_err(cannot_build)?)
        }
        Emit::C => ("c", built.c().into_bytes()),
    };
    out.diagnostics(&built.assumed().iter().map(warning).collect::<Vec<_>>(), &loaded.files);

    let [header, code] = [("h", built.header().into_bytes()), code].map(|(extension, content)| {
        let path = arguments.output.join(format!("{name}.{extension}"));
        fs::create_dir_all(&arguments.output).map_err(|error| cannot_write(&path, &error))?;
        replace(&path, content).map(|()| path.display().to_string())
    });
    let (header, code) = (header?, code?);
    match out.format {
        Format::Text => {
            let size = indicatif::BinaryBytes(built.bytes());
            out.line(printable(&format!("wrote {header} and {code}; a monitor takes {size}")));
        }
        Format::Json => {
            (Object::line(&mut out.buffer, "build").put("header", header.as_str()))
                .put("code", code.as_str())
                .put("bytes", built.bytes());
        }
    }
    Ok(Exit::Clean)
}

fn cannot_build(error: impl ToString) -> Problem {
    Problem::new("cannot-build", error)
}

fn warning(Assumed { name, location, capacity, counts, is_per_slice }: &Assumed) -> Diagnostic {
    let remedy = match is_per_slice {
        true => format!("pass `--per-slice {capacity}`"),
        false => {
            format!("write `capacity {capacity}` after an event's fields or before an item's colon")
        }
    };
    Diagnostic {
        severity: wai::Severity::Warning,
        code: "assumed-capacity",
        message: format!("this build gives `{name}` room for {capacity} {counts}"),
        location: location.clone(),
        help: Some(format!(
            "past that, the checks that need them are unknown; to choose the number, {remedy}"
        )),
        fixes: Vec::new(),
    }
}
