//! One file of a recording, whichever storage it uses.

use std::fs::File;

use std::path::{Path, PathBuf};

use super::db3::{self, Db3};
use super::definition::Definition;
use super::mcap::Mcap;
use super::mcap_records;
use super::ros1::{self, Ros1Bag};
use super::salvage::Pages;
use super::ulog::{self, Ulog};
use super::unpack::{Room, Unpacked};
use crate::error::Problem;
use crate::open::Content;
use crate::text::Meter;
use crate::trace::Note;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Topic {
    pub name: String,
    /// Empty if the recording does not say.
    pub type_name: String,
    pub encoding: String,
    pub definition: Option<Definition>,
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
        let definition = topic.definition.as_ref().map_or(0, Definition::bytes);
        self.add(size_of::<Topic>() + texts.map(String::len).sum::<usize>() + definition)?;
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

    /// What the user should hear of a file that can be read.
    fn notes(&self) -> Vec<Note> {
        Vec::new()
    }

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

type IsWanted<'a> = &'a dyn Fn(&str) -> bool;
type Opener = fn(&Path, IsWanted) -> Result<Box<dyn Storage>, Problem>;

/// How to open a file that starts so.
fn opener(head: &[u8]) -> Option<Opener> {
    let storages: [(&[u8], Opener); 4] = [
        (&mcap_records::MAGIC[..5], |path, wanted| Ok(Box::new(Mcap::open(path, wanted)?))),
        (db3::MAGIC, |path, wanted| Ok(Box::new(Db3::open(path, wanted)?))),
        (ros1::MAGIC, |path, wanted| Ok(Box::new(Ros1Bag::open(path, wanted)?))),
        (ulog::MAGIC, |path, wanted| Ok(Box::new(Ulog::open(path, wanted)?))),
    ];
    storages.into_iter().find(|(magic, _)| head.starts_with(magic)).map(|(_, open)| open)
}

pub(crate) fn is_storage(head: &[u8]) -> bool {
    opener(head).is_some()
}

/// A file that has not been opened yet.
pub(crate) struct PartFile {
    pub path: PathBuf,
    pub size: u64,
    /// With any compression undone, and what counts the bytes taken from the pipe.
    piped: Option<(Content, Meter)>,
}

pub(crate) struct OpenFile {
    pub storage: Box<dyn Storage>,
    pub flaw: Option<Problem>,
    /// Where the storage lies, and how to open it again.
    source: (PathBuf, Opener),
    /// Dropped after the storage.
    _unpacked: Option<Unpacked>,
}

impl OpenFile {
    /// The first stamp above 0 on any topic.
    pub fn first_real_stamp(&self) -> Option<i64> {
        let mut storage = (self.source.1)(&self.source.0, &|_| true).ok()?;
        std::iter::from_fn(|| storage.advance().ok()?).map(|head| head.time).find(|&time| time > 0)
    }
}

impl PartFile {
    pub fn on_disk(path: &Path) -> PartFile {
        let size = path.metadata().map_or(0, |metadata| metadata.len());
        PartFile { path: path.to_owned(), size, piped: None }
    }

    pub fn piped(name: &Path, content: Content, meter: Meter) -> PartFile {
        PartFile { path: name.to_owned(), size: 0, piped: Some((content, meter)) }
    }

    pub fn open(&mut self, is_wanted: IsWanted, room: &Room) -> Result<OpenFile, Problem> {
        let is_piped = self.piped.is_some();
        let (content, meter) = match self.piped.take() {
            Some(piped) => piped,
            None if self.path.exists() => {
                let meter = Meter::new(self.size);
                (Content::sniff(meter.watch(File::open(&self.path)?))?, meter)
            }
            None => {
                return Err(Problem::cut_short(
                    "`metadata.yaml` lists this file, but it is missing",
                ));
            }
        };
        let open = opener(&content.head).ok_or_else(|| match content.head.len() {
            ..8 => Problem::cut_short("the file holds nothing"),
            _ => Problem::new("this is not an MCAP file, a rosbag2 database or a ROS 1 bag"),
        })?;
        let (mut path, mut flaw, mut unpacked) = (self.path.clone(), None, None);
        if is_piped || content.is_compressed {
            let copy = unpacked.insert(Unpacked::new(content.stream, || meter.done(), room)?);
            (path, flaw) = (copy.path(), copy.flaw.take());
            // To salvage a database takes another copy, and a table of what is found in that.
            if content.head.starts_with(db3::MAGIC)
                && Pages::open(&path).is_ok_and(|it| it.is_truncated)
            {
                copy.reserve(2 * copy.bytes())?;
            }
        }
        let storage = open(&path, is_wanted).map_err(|problem| flaw.clone().unwrap_or(problem))?;
        let flaw = flaw.or(storage.flaw());
        Ok(OpenFile { storage, flaw, source: (path, open), _unpacked: unpacked })
    }
}
