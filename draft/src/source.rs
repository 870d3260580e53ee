//! Recordings that can be read more than once.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use wai::trace::{Contents, Note, Options, Problem, TraceError, find_recordings};

/// The most that is kept of a pipe or of a live robot.
pub(crate) const MAX_COPY_BYTES: u64 = 2 << 30;

/// One recording.
#[derive(Debug)]
pub struct Source {
    /// What to call it.
    pub name: PathBuf,
    /// Holds it, if it came from a pipe or a live robot.
    copy: Option<NamedTempFile>,
}

/// The recordings that the paths stand for, as for a replay. `-` is standard input.
pub fn find_sources(paths: &[PathBuf]) -> Result<(Vec<Source>, Vec<Note>), TraceError> {
    let (mut sources, mut notes) = (Vec::new(), Vec::new());
    for found in paths.iter().map(|path| find_recordings(path)) {
        notes.extend(found.notes);
        for path in found.recordings {
            sources.push(Source::open(&path).map_err(|problem| problem.in_file(&path))?);
        }
    }
    Ok((sources, notes))
}

impl Source {
    fn open(path: &Path) -> Result<Source, Problem> {
        let (name, stream): (&Path, Box<dyn Read>) = match path.metadata() {
            _ if path == "-" => ("standard input".as_ref(), Box::new(io::stdin())),
            Ok(it) if !it.is_file() && !it.is_dir() => (path, Box::new(File::open(path)?)),
            _ => return Ok(Source { name: path.to_owned(), copy: None }),
        };
        let mut copy = NamedTempFile::new()?;
        if io::copy(&mut stream.take(MAX_COPY_BYTES + 1), &mut copy)? > MAX_COPY_BYTES {
            let most = MAX_COPY_BYTES >> 30;
            let cause = format!("a pipe may bring {most} GiB, so save this one to a file");
            return Err(Problem::new(cause));
        }
        Ok(Source::copied(name, copy))
    }

    /// Stands for the files of [`Options::merged`].
    pub fn merged(paths: &[PathBuf]) -> Result<Source, crate::Error> {
        let is_pipe = |path: &&PathBuf| {
            *path == "-" || path.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir())
        };
        match paths.iter().find(is_pipe) {
            Some(pipe) => Err(crate::Error::Trace(
                Problem::new("merged files are read more than once, so save this pipe to a file")
                    .in_file(pipe),
            )),
            None => Ok(Source { name: paths.first().cloned().unwrap_or_default(), copy: None }),
        }
    }

    pub(crate) fn copied(name: &Path, copy: NamedTempFile) -> Source {
        Source { name: name.to_owned(), copy: Some(copy) }
    }

    /// Its topics. One that a text trace does not name is called after the file.
    pub fn contents(&self, options: &Options) -> Result<Contents, TraceError> {
        let contents = Contents::read(self.path(), options).map_err(|error| self.blame(error))?;
        Ok(Contents { cut: contents.cut.map(|cut| self.blame(cut)), ..contents })
    }

    /// What to call the records that name no event.
    pub fn stem(&self) -> String {
        let stem = self.name.file_prefix().filter(|_| self.copy.is_none());
        stem.map_or("data".into(), |stem| stem.to_string_lossy().into_owned())
    }

    pub(crate) fn path(&self) -> &Path {
        self.copy.as_ref().map_or(&self.name, NamedTempFile::path)
    }

    /// Names the recording in an error, and not its copy.
    pub(crate) fn blame(&self, error: TraceError) -> TraceError {
        if self.copy.is_some() { TraceError { file: self.name.clone(), ..error } } else { error }
    }
}
