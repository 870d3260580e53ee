//! `wai fmt`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use wai::SourceFile;
use wai::json::Object;

use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Arguments {
    /// Files, folders to search for .wai files, or - to filter standard input
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// Change nothing, and fail if a file is not formatted
    #[arg(long)]
    check: bool,
}

pub fn execute(arguments: &Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let mut exits = Vec::new();
    for path in &arguments.paths {
        let found: Vec<_> = if path.is_dir() {
            wai_lsp::rule_files(path).collect()
        } else {
            vec![Ok(path.clone())]
        };
        for file in found {
            let done = file.map_err(|error| error.to_string()).and_then(|file| {
                format(&file, arguments.check, out)
                    .map_err(|it| format!("{}: {it}", file.display()))
            });
            exits.push(done.unwrap_or_else(|message| {
                out.error(&Problem::new("unreadable", message));
                Exit::Unusable
            }));
        }
    }
    Ok(exits.into_iter().max_by_key(|&exit| exit as u8).unwrap_or(Exit::Clean))
}

fn format(file: &Path, only_checks: bool, out: &mut Output) -> io::Result<Exit> {
    let path = file.to_string_lossy().into_owned();
    let is_piped = path == "-";
    let text = if is_piped { io::read_to_string(io::stdin()) } else { wai::read_source(&path) }?;
    let formatted = match wai::format(&text) {
        Ok(formatted) => formatted,
        Err(diagnostic) => {
            out.diagnostics(&[*diagnostic], &[SourceFile { path, text }]);
            return Ok(Exit::Unusable);
        }
    };
    if only_checks && formatted != text {
        let lines = text.split_inclusive('\n').zip(formatted.split_inclusive('\n'));
        let line = lines.take_while(|(old, new)| old == new).count() as u64 + 1;
        match out.format {
            Format::Text => out.line(format!("{}:{line}: not formatted", printable(&path))),
            Format::Json => {
                Object::line(&mut out.buffer, "unformatted").put("file", &*path).put("line", line);
            }
        }
        return Ok(Exit::Findings);
    }
    if is_piped && !only_checks {
        out.buffer.extend_from_slice(formatted.as_bytes());
    } else if formatted != text {
        replace(&file.canonicalize()?, &formatted)?;
    }
    Ok(Exit::Clean)
}

/// In one step, since a rule file that is cut short may still compile, with fewer rules.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let mut new = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    new.write_all(text.as_bytes())?;
    new.as_file().set_permissions(file.metadata()?.permissions())?;
    new.persist(file)?;
    Ok(())
}
