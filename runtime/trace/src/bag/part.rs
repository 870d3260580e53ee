//! One file of a recording, whichever storage it uses.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::db3::{self, Db3};
use super::mcap::Mcap;
use super::mcap_records;
use crate::error::Problem;
use crate::open::Content;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Topic {
    pub name: String,
    /// Empty if the recording does not say.
    pub type_name: String,
    pub encoding: String,
    /// In the `ros2msg` form.
    pub definition: Option<String>,
}

/// Counts what a file says of its topics, since a short one can repeat or compress a lot of it.
#[derive(Default)]
pub(crate) struct Catalogue(usize);

impl Catalogue {
    const MAX_BYTES: usize = 256 << 20;

    /// Once it fails, it always does.
    pub fn add(&mut self, bytes: usize) -> Result<(), Problem> {
        self.0 += bytes;
        if self.0 > Catalogue::MAX_BYTES {
            let most = Catalogue::MAX_BYTES >> 20;
            return Err(Problem::new(format!("the topics and schemas take more than {most} MiB")));
        }
        Ok(())
    }

    pub fn admit(&mut self, topic: Topic) -> Result<Topic, Problem> {
        let texts = [&topic.name, &topic.type_name, &topic.encoding].into_iter();
        self.add(
            size_of::<Topic>() + texts.chain(&topic.definition).map(String::len).sum::<usize>(),
        )?;
        Ok(topic)
    }
}

/// The next message of a storage.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Head {
    pub time: i64,
    /// An index into [`Storage::topics`], or `None` if only the time is of use.
    pub topic: Option<usize>,
}

/// Gives the messages of the wanted topics in time order, and the first and last stamp of all.
pub(crate) trait Storage {
    fn topics(&self) -> &[Topic];
    fn advance(&mut self) -> Result<Option<Head>, Problem>;
    /// The message that `advance` last gave.
    fn message(&self) -> &[u8];
    fn fraction_done(&self) -> f64;
    /// What keeps the file from being whole, though its messages so far can be read.
    fn flaw(&self) -> Option<Problem>;

    /// Instead of `advance`: gives each message's topic and time, from an index if there is one.
    fn stamps(&mut self, visit: &mut dyn FnMut(usize, i64)) -> Result<(), Problem> {
        read_stamps(self, visit)
    }
}

/// [`Storage::stamps`] with no index.
pub(crate) fn read_stamps(
    storage: &mut (impl Storage + ?Sized),
    visit: &mut dyn FnMut(usize, i64),
) -> Result<(), Problem> {
    while let Some(Head { time, topic }) = storage.advance()? {
        topic.into_iter().for_each(|topic| visit(topic, time));
    }
    Ok(())
}

pub(crate) fn is_storage(head: &[u8]) -> bool {
    head.starts_with(&mcap_records::MAGIC[..5]) || head.starts_with(db3::MAGIC)
}

/// A file that has not been opened yet.
pub(crate) struct PartFile {
    pub path: PathBuf,
    pub size: u64,
    piped: Option<Box<dyn Read>>,
}

pub(crate) struct OpenFile {
    pub storage: Box<dyn Storage>,
    pub flaw: Option<Problem>,
    /// Holds the file, if it had to be unpacked. Dropped after the storage.
    _unpacked: Option<TempDir>,
}

impl PartFile {
    pub fn on_disk(path: &Path) -> PartFile {
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        PartFile { path: path.to_owned(), size, piped: None }
    }

    pub fn piped(name: &Path, stream: Box<dyn Read>) -> PartFile {
        PartFile { path: name.to_owned(), size: 0, piped: Some(stream) }
    }

    pub fn open(&mut self, is_wanted: &dyn Fn(&str) -> bool) -> Result<OpenFile, Problem> {
        let is_piped = self.piped.is_some();
        let mut content = Content::sniff(match self.piped.take() {
            Some(stream) => stream,
            None if self.path.exists() => Box::new(File::open(&self.path)?),
            None => {
                return Err(Problem::cut_short(
                    "`metadata.yaml` lists this file, but it is missing",
                ));
            }
        })?;
        if !is_storage(&content.head) {
            return Err(match content.head.len() {
                ..8 => Problem::cut_short("the file holds nothing"),
                _ => Problem::new("this is neither an MCAP file nor a rosbag2 database"),
            });
        }
        // Both storages need to seek.
        let (mut path, mut flaw, mut unpacked) = (self.path.clone(), None, None);
        if is_piped || content.is_compressed {
            path = unpacked.insert(tempfile::tempdir().map_err(no_room)?).path().join("recording");
            match io::copy(&mut content.stream, &mut File::create(&path).map_err(no_room)?) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                    flaw = Some(error.into())
                }
                Err(error) if error.kind() == io::ErrorKind::StorageFull => {
                    return Err(no_room(error));
                }
                copied => _ = copied?,
            }
        }
        let storage: Result<Box<dyn Storage>, _> = if content.head.starts_with(db3::MAGIC) {
            Db3::open(&path, is_wanted).map(|db3| Box::new(db3) as _)
        } else {
            Mcap::open(&path, is_wanted).map(|mcap| Box::new(mcap) as _)
        };
        let storage = storage.map_err(|problem| flaw.clone().unwrap_or(problem))?;
        Ok(OpenFile { flaw: flaw.or(storage.flaw()), storage, _unpacked: unpacked })
    }
}

pub(crate) fn no_room(error: io::Error) -> Problem {
    Problem::new(format!("cannot make a temporary copy: {error}"))
        .hint("set TMPDIR to a folder with room for it")
}
