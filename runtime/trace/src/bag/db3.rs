//! The messages of a rosbag2 SQLite database in time order.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rusqlite::fallible_streaming_iterator::FallibleStreamingIterator;
use rusqlite::{Connection, OpenFlags, Rows, Statement};
use rustc_hash::FxHashMap;
use self_cell::{MutBorrow, self_cell};
use tempfile::TempDir;

use super::definition::Definition;
use super::part::{Catalogue, Head, Storage, Topic, read_stamps};
use super::salvage::Pages;
use super::unpack::no_room;
use crate::error::Problem;

pub(crate) const MAGIC: &[u8] = b"SQLite f";

self_cell!(
    struct Query {
        owner: Connection,
        #[not_covariant]
        dependent: Cursor,
    }
);

self_cell!(
    struct Cursor<'c> {
        owner: MutBorrow<Statement<'c>>,
        #[not_covariant]
        dependent: Rows,
    }
);

pub(crate) struct Db3 {
    query: Query,
    topics: Vec<Topic>,
    indices: FxHashMap<i64, usize>,
    /// The first and last stamps of all topics.
    span: (i64, i64),
    stage: Stage,
    time: i64,
    message: Vec<u8>,
    flaw: Option<Problem>,
    /// Holds the database, if it had to be copied. Dropped after the query.
    _copy: Option<TempDir>,
}

enum Stage {
    FirstStamp,
    Messages,
    Done,
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Problem {
        Problem::new(format!("the database is damaged, or is not a rosbag2: {error}"))
    }
}

impl Db3 {
    pub fn open(path: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Result<Db3, Problem> {
        let copy = copy_if_unfinished(path).map_err(no_room)?;
        let pages = Pages::open(path)?;
        let (copy, flaw) = match (copy, pages.is_truncated.then(|| pages.bytes())) {
            (Some(copy), _) => (Some(copy), Some("the recorder did not close the database")),
            // SQLite would read the rest of half a page as zeros, and those would pass for values.
            (None, Some(len)) => {
                let folder = tempfile::tempdir().map_err(no_room)?;
                copy_start(path, len, &folder.path().join("copy")).map_err(no_room)?;
                (Some(folder), Some("the database lacks its last pages"))
            }
            (None, None) => (None, None),
        };
        let flaw = flaw.map(Problem::cut_short);
        Db3::query(path, copy, flaw.clone(), is_wanted).map_err(|problem| flaw.unwrap_or(problem))
    }

    fn query(
        path: &Path,
        copy: Option<TempDir>,
        flaw: Option<Problem>,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Db3, Problem> {
        let connection = match &copy {
            Some(folder) => Connection::open(folder.path().join("copy"))?,
            None => {
                let flags = OpenFlags::SQLITE_OPEN_READ_ONLY
                    | OpenFlags::SQLITE_OPEN_URI
                    | OpenFlags::SQLITE_OPEN_NO_MUTEX;
                Connection::open_with_flags(immutable_uri(path)?, flags)?
            }
        };
        // The first of these lets SQLite read a file that is shorter than its header says.
        // Each page is read once, so a cache that fits the processor's is the fastest.
        connection.execute_batch(
            "PRAGMA writable_schema = ON; PRAGMA trusted_schema = OFF; PRAGMA cache_size = -256",
        )?;
        let (ids, topics): (Vec<i64>, Vec<Topic>) = read_topics(&connection)?.into_iter().unzip();
        let indices: FxHashMap<i64, usize> =
            ids.into_iter().zip(0..).filter(|&(_, index)| is_wanted(&topics[index].name)).collect();
        let (source, span) = match &copy {
            Some(folder) => {
                survey_damaged(&connection, folder.path(), |topic| indices.contains_key(&topic))?
            }
            None => survey(&connection)?,
        };
        let wanted: Vec<String> = indices.keys().map(i64::to_string).collect();
        let sql = format!(
            "SELECT timestamp, topic_id, data FROM {source} WHERE +topic_id IN ({}) ORDER BY timestamp, id",
            wanted.join(",")
        );
        let query = Query::try_new(connection, |connection| {
            Cursor::try_new(MutBorrow::new(connection.prepare(&sql)?), |statement| {
                statement.borrow_mut().query([])
            })
        })?;
        let stage = if span.is_some() { Stage::FirstStamp } else { Stage::Done };
        let span = span.unwrap_or_default();
        Ok(Db3 {
            query,
            topics,
            indices,
            span,
            stage,
            time: span.0,
            message: Vec::new(),
            flaw,
            _copy: copy,
        })
    }

    fn next_message(&mut self) -> rusqlite::Result<Option<Head>> {
        self.query.with_dependent_mut(|_, cursor| {
            cursor.with_dependent_mut(|_, rows| {
                rows.advance()?;
                let Some(row) = rows.get() else { return Ok(None) };
                self.message.clear();
                self.message.extend_from_slice(row.get_ref(2)?.as_bytes().unwrap_or_default());
                Ok(Some(Head { time: row.get(0)?, topic: self.indices.get(&row.get(1)?).copied() }))
            })
        })
    }
}

impl Storage for Db3 {
    fn topics(&self) -> &[Topic] {
        &self.topics
    }

    fn advance(&mut self) -> Result<Option<Head>, Problem> {
        let head = match self.stage {
            Stage::FirstStamp => {
                self.stage = Stage::Messages;
                Head { time: self.span.0, topic: None }
            }
            Stage::Messages => self.next_message()?.unwrap_or_else(|| {
                self.stage = Stage::Done;
                Head { time: self.span.1, topic: None }
            }),
            Stage::Done => return Ok(None),
        };
        self.time = head.time;
        Ok(Some(head))
    }

    fn message(&self) -> &[u8] {
        &self.message
    }

    fn fraction_done(&self) -> f64 {
        self.time.abs_diff(self.span.0) as f64 / self.span.1.abs_diff(self.span.0).max(1) as f64
    }

    fn flaw(&self) -> Option<Problem> {
        self.flaw.clone()
    }

    fn stamps(&mut self, visit: &mut dyn FnMut(usize, i64)) -> Result<(), Problem> {
        if self.flaw.is_some() {
            return read_stamps(self, visit);
        }
        let sql = "SELECT topic_id, timestamp FROM messages ORDER BY timestamp";
        let mut statement = self.query.borrow_owner().prepare(sql)?;
        for row in statement.query_map([], |row| row.try_into())? {
            let (topic, time): (i64, i64) = row?;
            self.indices.get(&topic).into_iter().for_each(|&index| visit(index, time));
        }
        Ok(())
    }
}

/// An immutable database takes no locks, and SQLite makes no files beside it.
fn immutable_uri(path: &Path) -> io::Result<String> {
    let path = std::path::absolute(path)?;
    let escaped = path.as_os_str().as_encoded_bytes().iter().map(|&byte| match byte {
        b'/' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02x}"),
    });
    Ok(format!("file://{}?immutable=1", escaped.collect::<String>()))
}

/// A recorder that crashed leaves its last messages in a journal. Taking them in means writing, so
/// that is done on a copy.
fn copy_if_unfinished(path: &Path) -> io::Result<Option<TempDir>> {
    let beside =
        |suffix: &str| PathBuf::from([path.as_os_str(), suffix.as_ref()].join("".as_ref()));
    let is_live =
        |suffix: &&str| beside(suffix).metadata().is_ok_and(|metadata| metadata.len() > 0);
    let Some(journal) = ["-wal", "-journal"].into_iter().find(is_live) else { return Ok(None) };
    let folder = tempfile::tempdir()?;
    for suffix in ["", journal] {
        copy_start(&beside(suffix), u64::MAX, &folder.path().join(format!("copy{suffix}")))?;
    }
    Ok(Some(folder))
}

fn copy_start(from: &Path, len: u64, to: &Path) -> io::Result<u64> {
    io::copy(&mut File::open(from)?.take(len), &mut File::create(to)?)
}

/// Only real tables are read, since a view could run for ever.
fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    let sql = "SELECT 1 FROM sqlite_master WHERE name = ?1 AND type = 'table' AND rootpage > 0";
    connection.prepare(sql)?.exists([name])
}

fn read_topics(connection: &Connection) -> Result<Vec<(i64, Topic)>, Problem> {
    if !has_table(connection, "topics")? || !has_table(connection, "messages")? {
        return Err(Problem::new(
            "the database has no `topics` and `messages`, so it is not a rosbag2",
        ));
    }
    let mut definitions = FxHashMap::<String, Option<Definition>>::default();
    if has_table(connection, "message_definitions")? {
        let sql = "SELECT topic_type, encoding, encoded_message_definition FROM message_definitions \
            WHERE encoded_message_definition != ''";
        let mut statement = connection.prepare(sql)?;
        let rows = statement.query_map([], |row| {
            let (name, language, text): (String, String, String) = row.try_into()?;
            Ok((name, Definition::new(&language, text.as_bytes())))
        });
        definitions = rows?.collect::<Result<_, _>>()?;
    }
    let mut statement =
        connection.prepare("SELECT id, name, type, serialization_format FROM topics")?;
    let mut catalogue = Catalogue::default();
    let topics = statement.query_and_then([], |row| {
        let (id, name, type_name, encoding): (i64, String, String, String) = row.try_into()?;
        let definition = definitions.get(&type_name).cloned().flatten();
        Ok((id, catalogue.admit(Topic { name, type_name, encoding, definition })?))
    })?;
    topics.collect()
}

/// What to select messages from, and their first and last stamps.
type Survey = Result<(String, Option<(i64, i64)>), Problem>;

fn survey(connection: &Connection) -> Survey {
    let sql = "SELECT (SELECT min(timestamp) FROM messages), (SELECT max(timestamp) FROM messages)";
    let (first, last): (Option<i64>, Option<i64>) =
        connection.query_row(sql, [], |row| row.try_into())?;
    Ok(("messages".to_owned(), first.zip(last)))
}

/// Takes the rows that the table's tree still leads to, without the index, which may be among what
/// is lost. Salvaged rows follow them up to the first that is missing, so that no gap is judged.
fn survey_damaged(
    connection: &Connection,
    folder: &Path,
    is_wanted: impl Fn(i64) -> bool,
) -> Survey {
    const COLUMNS: &str = "id, timestamp, topic_id, data";
    let mut span = None;
    let mut widen = |time: i64| {
        span = Some(span.map_or((time, time), |(first, last)| (time.min(first), time.max(last))));
    };
    let (mut count, mut last_id) = (0u64, 0);
    let mut reachable =
        connection.prepare(&format!("SELECT {COLUMNS} FROM messages NOT INDEXED"))?;
    let rows = reachable.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?;
    for (id, time) in rows.map_while(Result::ok) {
        (count, last_id) = (count + 1, id);
        widen(time);
    }

    connection.execute_batch(
        "CREATE TEMP TABLE salvaged(id INTEGER PRIMARY KEY, timestamp, topic_id, data); BEGIN",
    )?;
    let mut insert = connection.prepare("INSERT OR IGNORE INTO salvaged VALUES (?, ?, ?, ?)")?;
    Pages::open(&folder.join("copy"))?.salvage(last_id, |row| {
        let data = is_wanted(row.topic).then_some(row.data);
        Ok(insert.execute((row.id, row.time, row.topic, data)).map(drop)?)
    })?;
    connection.execute_batch("COMMIT")?;
    let mut salvaged = connection.prepare("SELECT id, timestamp FROM salvaged ORDER BY id")?;
    for row in salvaged.query_map([], |row| row.try_into())? {
        let (id, time): (i64, i64) = row?;
        if id - 1 != last_id {
            break;
        }
        last_id = id;
        widen(time);
    }
    let source = format!(
        "(SELECT * FROM (SELECT {COLUMNS} FROM messages NOT INDEXED LIMIT {count}) \
        UNION ALL SELECT {COLUMNS} FROM salvaged WHERE id <= {last_id})"
    );
    Ok((source, span))
}
