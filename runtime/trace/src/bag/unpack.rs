//! A copy in `TMPDIR` of a recording that is compressed whole or piped in, so that it can seek.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::rc::Rc;

use tempfile::TempDir;

use crate::error::Problem;

const GIB: u64 = 1 << 30;
const LIMIT_VARIABLE: &str = "WAI_TMP_GIB";
/// By default, copies may be this many times as large as their sources, within these bounds.
const MAX_RATIO: u64 = 100;
const LEAST_LIMIT: u64 = GIB;
const MOST_LIMIT: u64 = 16 * GIB;

/// The bytes that the copies of one recording's files now take.
#[derive(Clone, Default)]
pub(crate) struct Room(Rc<Cell<u64>>);

pub(crate) struct Unpacked {
    folder: TempDir,
    room: Room,
    bytes: u64,
    /// The bytes that have been taken from its source.
    source_bytes: u64,
    /// Says so if the stream ended early.
    pub flaw: Option<Problem>,
}

pub(crate) fn no_room(error: io::Error) -> Problem {
    Problem::new(format!("cannot make a temporary copy: {error}"))
        .hint("set TMPDIR to a folder with room for it")
}

impl Unpacked {
    /// `source_bytes` says how much the stream has taken from its source so far.
    pub fn new(
        mut stream: impl Read,
        source_bytes: impl Fn() -> u64,
        room: &Room,
    ) -> Result<Unpacked, Problem> {
        let folder = tempfile::tempdir().map_err(no_room)?;
        let mut copy =
            Unpacked { folder, room: room.clone(), bytes: 0, source_bytes: 0, flaw: None };
        let (mut file, mut buffer) =
            (File::create(copy.path()).map_err(no_room)?, vec![0; 1 << 18]);
        loop {
            match stream.read(&mut buffer).map_err(|error| (error.kind(), Problem::from(error))) {
                Ok(0) => return Ok(copy),
                Ok(len) => {
                    copy.source_bytes = source_bytes();
                    copy.reserve(len as u64)?;
                    file.write_all(&buffer[..len]).map_err(no_room)?;
                }
                Err((io::ErrorKind::Interrupted, _)) => {}
                Err((_, problem)) if problem.is_cut_short => {
                    copy.flaw = Some(problem);
                    return Ok(copy);
                }
                Err((_, problem)) => return Err(problem),
            }
        }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.path().join("recording")
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    /// Counts so many more bytes as this copy's, or refuses them.
    pub fn reserve(&mut self, bytes: u64) -> Result<(), Problem> {
        let limit = match std::env::var(LIMIT_VARIABLE) {
            Ok(text) => match text.trim().parse::<f64>() {
                Ok(gib) if gib >= 0.0 => (gib * GIB as f64) as u64,
                _ => return Err(Problem::new(format!("{LIMIT_VARIABLE} is not a number of GiB"))),
            },
            Err(_) => self.source_bytes.saturating_mul(MAX_RATIO).clamp(LEAST_LIMIT, MOST_LIMIT),
        };
        if self.room.0.get() + bytes > limit {
            let gib = (limit as f64 / GIB as f64 * 1e3).round() / 1e3;
            return Err(Problem::new(format!(
                "its copy in TMPDIR would pass the limit of {gib} GiB"
            ))
            .hint(format!("unpack it yourself, or set {LIMIT_VARIABLE} to a higher limit")));
        }
        self.bytes += bytes;
        self.room.0.update(|used| used + bytes);
        Ok(())
    }
}

impl Drop for Unpacked {
    fn drop(&mut self) {
        self.room.0.update(|used| used - self.bytes);
    }
}
