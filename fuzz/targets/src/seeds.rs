//! Sound inputs, from the project's examples, manuals and fixtures.

use std::fs;
use std::path::{Path, PathBuf};

use wai_schema::{Batch, EventId};
use wai_trace::{Stamp, encode_cdr, message_definition};

use self::fixtures::{DEFINITION, MCAP, Mcap, commands, write_db3};
use crate::traces::SCHEMAS;

#[expect(dead_code, reason = "the trace tests use the rest")]
#[path = "../../../runtime/trace/tests/traces/fixtures.rs"]
mod fixtures;

#[path = "../../../runtime/trace/tests/traces/foreign_fixtures.rs"]
mod foreign_fixtures;

type Seeds = Vec<Vec<u8>>;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    paths
}

fn texts_under(path: &Path, extension: &str) -> Vec<String> {
    if path.is_dir() {
        entries(path).iter().flat_map(|path| texts_under(path, extension)).collect()
    } else if path.extension().is_some_and(|it| it == extension) {
        vec![fs::read_to_string(path).unwrap()]
    } else {
        Vec::new()
    }
}

/// The manuals' code blocks in that language.
fn blocks(language: &str) -> Vec<String> {
    let (pages, fence) = (texts_under(&repository().join("docs"), "md"), format!("{language}\n"));
    let parts = pages.iter().flat_map(|page| page.split("```"));
    parts.filter_map(|part| part.strip_prefix(&fence)).map(String::from).collect()
}

pub fn sources() -> Seeds {
    let folders = ["examples", "stdlib", "compiler/sema/tests", "tests/src"];
    let files = folders.iter().flat_map(|folder| texts_under(&repository().join(folder), "wai"));
    let cases = fs::read_to_string(repository().join("tests/src/proofs/cases.txt")).unwrap();
    let cases = cases.split("# ").map(|case| format!("// {case}"));
    files.chain(blocks("wai")).chain(cases).map(String::into_bytes).collect()
}

pub fn messages() -> Seeds {
    let literals = "uint8 PARK=0 # c\nstring S = a # b\nfloat32[2] a [1.5, -2e3]\nbool b true\n\
        string<=4 s \"a\\\"\"\nwstring[<=2] w ['x']\nPart[] p\nstd_msgs/Header header\nint64 i -1";
    vec![DEFINITION.into(), literals.into()]
}

pub fn cdr() -> Seeds {
    let mut seeds = vec![[DEFINITION.as_bytes(), b"\0", &fixtures::cdr(1.0)].concat()];
    let schema = &SCHEMAS[1];
    for (event, id) in schema.events.iter().zip((0..).map(EventId)) {
        let (mut batch, mut message) = (Batch::new(), Vec::new());
        batch.push(schema, id, 0);
        let (_, record) = batch.records(schema).next().unwrap().1.unwrap();
        encode_cdr(&mut message, event, record, Stamp { time: 1, frame_id: "laser" });
        for definition in [message_definition(event), String::new()] {
            seeds.push([definition.as_bytes(), b"\0", &message].concat());
        }
    }
    seeds
}

pub fn texts() -> Seeds {
    let files = entries(&repository().join("fuzz/targets/traces")).into_iter();
    let blocks = ["csv", "json"].into_iter().flat_map(blocks).map(String::into_bytes);
    files.map(|path| fs::read(path).unwrap()).chain(blocks).collect()
}

/// Of the first chunk's checksum. One of zero is not checked, so changes then reach the reader.
const CHECKSUM_OFFSET: usize = b"\x89MCAP0\r\n".len() + 9 + 12 + 9 + 24;

pub fn short_mcap(second: i64) -> Vec<u8> {
    MCAP.bytes(&commands([second]))
}

pub fn mcaps() -> Seeds {
    let messages = commands([0, 2, 1, 1, 5, 3, 4]);
    let mut seeds: Seeds = [None, Some(""), Some("zstd"), Some("lz4")]
        .map(|compression| Mcap { compression, ..MCAP }.bytes(&messages))
        .into();
    let json = (1, 0, br#"{"id":1,"v":0.5,"tag":"a","r":[1,2]}"#.to_vec());
    seeds.push(Mcap { encoding: "json", compression: None, ..MCAP }.bytes(&[json]));
    seeds.push(zstd::encode_all(&seeds[0][..], 0).unwrap());
    let mut unchecked = short_mcap(0);
    unchecked[CHECKSUM_OFFSET..][..4].fill(0);
    seeds.push(unchecked);
    seeds
}

pub fn ros1_bags() -> Seeds {
    let bags =
        ["none", "lz4"].map(|compression| foreign_fixtures::ros1_bag(compression, &[0, 2, 1, 5]));
    bags.iter().flat_map(|bag| [bag.clone(), bag[..bag.len() * 2 / 3].to_vec()]).collect()
}

pub fn ulogs() -> Seeds {
    vec![foreign_fixtures::ulog(&[0, 2, 1, 5])]
}

/// MCAP with `ros1msg`, IDL and protobuf. The summary is lost, so the one schema is the chunk's.
pub fn foreign_schemas() -> Seeds {
    let unchecked = |mut file: Vec<u8>| {
        file[CHECKSUM_OFFSET..][..4].fill(0);
        file.truncate(file.len() * 3 / 4);
        file
    };
    foreign_fixtures::foreign_mcaps(&[1, 2, 3]).map(unchecked).into()
}

/// A whole one, and cut ones for the salvage.
pub fn databases() -> Seeds {
    let (file, mut messages) = (tempfile::NamedTempFile::new().unwrap(), commands(0..40));
    // This one spills over several pages.
    messages[3].2.resize(1200, 0);
    write_db3(file.path(), "OFF", &messages);
    let whole = fs::read(file.path()).unwrap();
    [0, 300, 512, 1536].map(|lost| whole[..whole.len() - lost].to_vec()).into()
}

pub fn metadata() -> Seeds {
    let listed = "rosbag2_bagfile_information:\n  version: 9\n  storage_identifier: &a mcap\n  \
        relative_file_paths:\n    - run_0.mcap\n    - \"run/run_1.mcap\"\n    - run_2.mcap.zstd\n";
    vec![listed.into(), "{relative_file_paths: [run_1.mcap, other.db3]}".into()]
}
