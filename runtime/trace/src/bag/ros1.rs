//! A ROS 1 bag: its connections, and the chunks that hold its messages.
//!
//! It is read here rather than by a library so that a bag with no index, as a recorder that
//! crashed leaves it, still gives its messages, and so that unwanted chunks stay packed.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::definition::Definition;
use super::mcap_records::Fields;
use super::ordered::{BlockFile, Entry, Ordered};
use super::part::{Catalogue, Topic};
use super::queue::{Records, Stretch};
use super::ros1_records::{Header, Record, damaged, next_record, op};
use crate::error::Problem;

pub(crate) const MAGIC: &[u8] = b"#ROSBAG ";
/// The length of the first line, `#ROSBAG V2.0`.
const VERSION_BYTES: u64 = 13;

#[derive(Clone, Copy)]
pub(crate) struct Chunk {
    offset: u64,
    /// About the memory that it takes unpacked, if it is compressed.
    heavy_bytes: Option<usize>,
    first_time: i64,
    last_time: i64,
    has_wanted: bool,
    is_cut: bool,
}

#[derive(Default)]
pub(crate) struct Ros1Bag {
    topics: Vec<Topic>,
    /// Each connection's topic, if that is wanted. A topic has a connection for each publisher.
    connections: FxHashMap<u32, Option<u32>>,

    flaw: Option<Problem>,
}

/// The first pass over a bag.
struct Survey<'a> {
    file: &'a File,
    bag: Ros1Bag,
    chunks: Vec<Chunk>,
    catalogue: Catalogue,
    is_wanted: &'a dyn Fn(&str) -> bool,
}

impl Ros1Bag {
    pub fn open(
        path: &Path,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Ordered<Ros1Bag>, Problem> {
        let file = File::open(path)?;
        let first = Record::at(&file, VERSION_BYTES).ok_or_else(|| match file.metadata() {
            Ok(metadata) if metadata.len() < 4096 => Problem::cut_short("the bag has no header"),
            _ => old_format(),
        })?;
        let header = first.header();
        if header.op() != Some(op::BAG_HEADER) {
            return Err(old_format());
        } else if header.get("encryptor").is_some_and(|name| name != b"rosbag/NoEncryptor") {
            return Err(Problem::new("the bag is encrypted").hint("run `rosbag decrypt` on it"));
        }
        let (bag, chunks, catalogue) = Default::default();
        let mut survey = Survey { file: &file, bag, chunks, catalogue, is_wanted };
        if !survey.read_index(header)? {
            survey.bag.flaw = Some(Problem::cut_short("the bag has no index"));
            survey.chunks.clear();
            survey.open_chunks(first.end())?;
        }
        let Survey { bag, mut chunks, .. } = survey;
        for chunk in chunks.iter_mut().filter(|chunk| chunk.has_wanted) {
            let record = Record::at(&file, chunk.offset);
            let packed = record.filter(|it| it.header().get("compression") != Some(b"none"));
            let bytes = |it: Record| it.data_len + it.header().number::<4>("size").unwrap_or(0);
            chunk.heavy_bytes = packed.map(|record| bytes(record) as usize);
        }
        Ok(Ordered::new(bag, Arc::new(file), chunks, ()))
    }
}

fn old_format() -> Problem {
    Problem::new("this is not a ROS 1 bag of format 2.0").hint("`rosbag fix` converts older ones")
}

impl Survey<'_> {
    /// Reads the connections and the chunks' summaries at the end, and says if all are there.
    fn read_index(&mut self, header: Header) -> Result<bool, Problem> {
        let (size, mut data) = (self.file.metadata()?.len(), Records::default());
        let mut offset = header.number::<8>("index_pos").unwrap_or(0);
        if offset == 0 || offset > size {
            return Ok(false);
        }
        let count = |name| header.number::<4>(name).unwrap_or(0);
        for index in 0..count("conn_count") + count("chunk_count") {
            let record = Record::at(self.file, offset).filter(|record| record.end() <= size);
            let Some(record) = record else { return Ok(false) };
            record.read(self.file, &mut data)?;
            let is_sound = match record.header().op() {
                Some(op::CONNECTION) if index < count("conn_count") => {
                    self.connect(record.header(), data.bytes())?
                }
                Some(op::CHUNK_INFO) => self.summarise(record.header(), data.bytes()).is_some(),
                _ => false,
            };
            if !is_sound {
                return Ok(false);
            }
            offset = record.end();
        }
        self.chunks.sort_by_key(|chunk| chunk.offset);
        let is_repeated = self.chunks.windows(2).any(|pair| pair[0].offset == pair[1].offset);
        // Anything after the index shows that the header counts too little.
        Ok(!is_repeated && Record::at(self.file, offset).is_none())
    }

    fn summarise(&mut self, header: Header, counts: &[u8]) -> Option<()> {
        let mut has_wanted = false;
        for pair in counts.chunks_exact(8) {
            has_wanted |=
                self.bag.connections.get(&(Fields(pair).number::<4>()? as u32))?.is_some();
        }
        let (first_time, last_time) = (header.time("start_time")?, header.time("end_time")?);
        let offset = header.number::<8>("chunk_pos")?;
        let chunk =
            Chunk { offset, first_time, last_time, has_wanted, is_cut: false, heavy_bytes: None };
        self.chunks.extend((!counts.is_empty()).then_some(chunk));
        Some(())
    }

    /// Takes in a connection, and says whether it is well formed.
    fn connect(&mut self, header: Header, data: &[u8]) -> Result<bool, Problem> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let parsed = (|| {
            let topic = Topic {
                name: text(header.get("topic")?),
                type_name: text(Header(data).get("type")?),
                encoding: "ros1".to_owned(),
                definition: Definition::new("ros1msg", Header(data).get("message_definition")?),
            };
            Some((header.number::<4>("conn")? as u32, topic))
        })();
        let Some((id, topic)) = parsed else { return Ok(false) };
        if !self.bag.connections.contains_key(&id) {
            let index = (self.is_wanted)(&topic.name).then_some(self.bag.topics.len() as u32);
            self.bag.connections.insert(id, index);
            self.bag.topics.push(self.catalogue.admit(topic)?);
        }
        Ok(true)
    }

    /// Learns the connections and the times from the chunks, and keeps those up to a bad one.
    fn open_chunks(&mut self, mut offset: u64) -> Result<(), Problem> {
        let (size, mut records) = (self.file.metadata()?.len(), Records::default());
        while let Some(record) = Record::at(self.file, offset) {
            if record.header().op() == Some(op::CHUNK) {
                let is_cut = record.data_len == 0 || record.end() > size;
                let mut chunk = Chunk {
                    offset,
                    first_time: i64::MAX,
                    last_time: 0,
                    has_wanted: true,
                    is_cut,
                    heavy_bytes: None,
                };
                if let Err(problem) = chunk.read(self.file, (), &mut records) {
                    self.bag.flaw = Some(problem);
                    break;
                }
                let mut rest = records.bytes();
                while let Some((header, data)) = next_record(&mut rest) {
                    if let Some((_, time)) = header.message() {
                        chunk.first_time = chunk.first_time.min(time);
                        chunk.last_time = chunk.last_time.max(time);
                    } else if header.op() != Some(op::CONNECTION) || !self.connect(header, data)? {
                        break;
                    }
                }
                self.chunks.push(chunk);
                if is_cut {
                    break;
                }
            }
            offset = record.end();
        }
        Ok(())
    }
}

impl Stretch for Chunk {
    type Filter = ();

    fn start(&self) -> (i64, u64) {
        (self.first_time, self.offset)
    }

    fn is_sought(&self, (): ()) -> bool {
        self.has_wanted
    }

    fn heavy_bytes(&self) -> Option<usize> {
        self.heavy_bytes
    }

    fn read(&self, file: &File, (): (), records: &mut Records) -> Result<(), Problem> {
        let record = Record::at(file, self.offset);
        record.ok_or_else(|| damaged("a chunk is not where the index says"))?.unpack(
            file,
            self.is_cut,
            records,
        )
    }
}

impl BlockFile for Ros1Bag {
    type Block = Chunk;

    fn list(
        &self,
        chunk: &Chunk,
        records: Option<&[u8]>,
        entries: &mut Vec<Entry>,
    ) -> Result<(), Problem> {
        if let Some(records) = records {
            let mut rest = records;
            let mut is_whole = true;
            while is_whole && let Some((header, data)) = next_record(&mut rest) {
                let Some((connection, time)) = header.message() else {
                    is_whole = header.op() == Some(op::CONNECTION);
                    continue;
                };
                let &topic = (self.connections.get(&connection))
                    .ok_or_else(|| damaged("a message is on a connection that is not defined"))?;
                if topic.is_some() {
                    let end = (records.len() - rest.len()) as u32;
                    entries.push(Entry { time, start: end - data.len() as u32, end, topic });
                }
            }
            if !(is_whole && rest.is_empty() || chunk.is_cut) {
                return Err(damaged("a chunk holds something other than records"));
            }
        }
        entries.extend(Entry::clocks(chunk.first_time, chunk.last_time));
        Ok(())
    }

    fn topics(&self) -> &[Topic] {
        &self.topics
    }

    fn flaw(&self) -> Option<Problem> {
        self.flaw.clone()
    }
}
