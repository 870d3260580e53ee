//! Cut and corrupted traces: nothing panics, and what is delivered is sound.

use std::fs;

use crate::declare::declare;
use crate::fixtures::{DECLARED, MCAP, Mcap, commands, expected, write_db3};
use crate::replay::{Replay, file, stream, text};
use crate::{csv, json};

/// Each recording, with its count of commands.
fn recordings() -> Vec<(Vec<u8>, i64)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.db3");
    write_db3(&path, "OFF", &commands(0..30));
    let mcaps = [None, Some(""), Some("zstd"), Some("lz4")]
        .map(|compression| Mcap { compression, ..MCAP }.bytes(&commands(0..7)));
    let packed = zstd::encode_all(&mcaps[0][..], 0).unwrap();
    mcaps
        .into_iter()
        .chain([packed])
        .map(|bytes| (bytes, 7))
        .chain([(fs::read(path).unwrap(), 30)])
        .collect()
}

#[test]
fn a_recording_cut_anywhere_gives_a_true_start_and_says_so() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cut");
    for (bytes, count) in recordings() {
        let (whole, mut most) = (expected(0..count), 0);
        for len in 0..bytes.len() {
            fs::write(&path, &bytes[..len]).unwrap();
            let replay = file(DECLARED, &path);
            assert!(
                replay.is_cut_short() || len < 8 && replay.error.is_some(),
                "{len}: {replay:?}"
            );
            assert!(
                whole.starts_with(&replay.records) && replay.records.len() >= most,
                "{len}: {replay:?}"
            );
            most = replay.records.len();
        }
        assert!(
            most >= whole.len() / 2 || bytes.starts_with(b"\x28\xb5"),
            "only {most} were saved"
        );
    }
}

#[test]
fn a_bad_checksum_is_refused() {
    let mut bytes = MCAP.bytes(&commands(0..7));
    let at = bytes.windows(3).rposition(|window| window == b"ab\0").unwrap();
    bytes[at] = b'x';
    let schema = declare(DECLARED);
    let replay = Replay::of(stream(&bytes, &schema), &schema);
    replay.assert_refused(None, &["checksum"]);
    assert_eq!(replay.records, expected(0..6));
}

#[test]
fn corrupted_recordings_never_invent_records() {
    let (mut random, schema) = (fastrand::Rng::with_seed(5), declare(DECLARED));
    for (bytes, count) in recordings() {
        for at in 0..bytes.len() {
            let mut bytes = bytes.clone();
            bytes[at] = if random.bool() { 0xff } else { random.u8(..) };
            let replay = Replay::of(stream(&bytes, &schema), &schema);
            assert!(replay.records.len() <= 2 * count as usize, "{at}");
        }
    }
}

/// `text` holds the fast paths to the general ones.
#[test]
fn corrupted_text_reads_the_same_on_every_path() {
    let mut random = fastrand::Rng::with_seed(6);
    let arrays =
        "time;r;p[0].x;a;b\n0;1,5 2;1;0,25;-1,5\n1;[3, 4];2;10,125;3,0\n2;;3;0,5;0,75\n3;1;4;1;2\n";
    let flags: String = (0..6)
        .map(|i| format!("{{\"time\":{i}.5,\"p\":true,\"v\":-0.{i},\"s\":\"x\"}}\n"))
        .collect();
    for (declared, sample) in [
        (csv::ROBOT, csv::LONG),
        ("event e { r [ f32 ] p [ { x u8 } ] a f64 b f64 }", arrays),
        (json::NESTED, json::LINES),
        ("event e { p bool v f64 }", &flags),
    ] {
        (0..sample.len()).for_each(|len| drop(text(declared, &sample[..len])));
        for _ in 0..2000 {
            let mut bytes = sample.as_bytes().to_vec();
            for _ in 0..random.usize(1..3) {
                let (at, byte) = (
                    random.usize(..bytes.len()),
                    *random.choice(b"\",;.-e019 \n\r\\{}[]:#t\0\xff").unwrap(),
                );
                bytes.splice(at..at + random.usize(..2), [byte]);
            }
            text(declared, bytes);
        }
    }
}

#[test]
fn a_database_that_lost_its_interior_pages_gives_its_leaves() {
    const COUNT: usize = 1500;
    let folder = tempfile::tempdir().unwrap();
    let (path, cut) = (folder.path().join("run.db3"), folder.path().join("cut"));
    let mut messages = commands(0..COUNT as i64);
    // Long tags spill over one or several pages.
    for (index, (_, _, data)) in messages.iter_mut().enumerate().filter(|(at, _)| at % 3 == 0) {
        let len = 4 * (index % 400) + 4;
        let tag = [&(len as u32).to_le_bytes()[..], &vec![b'a'; len - 1], &[0]].concat();
        data.splice(20..28, tag);
    }
    write_db3(&path, "OFF", &messages);
    let (bytes, whole) = (fs::read(&path).unwrap(), file(DECLARED, &path).whole());
    let mut random = fastrand::Rng::with_seed(7);
    for percent in (5..100).step_by(5) {
        let mut start = bytes[..bytes.len() * percent / 100].to_vec();
        fs::write(&cut, &start).unwrap();
        let replay = file(DECLARED, &cut);
        assert!(replay.is_cut_short() && whole.starts_with(&replay.records), "{percent}");
        assert!(replay.records.len() >= COUNT * (percent - 4) / 100, "{percent}");

        for _ in 0..start.len() / 200 {
            let at = random.usize(2048..start.len());
            start[at] = random.u8(..);
        }
        fs::write(&cut, &start).unwrap();
        assert!(file(DECLARED, &cut).error.is_some());
    }
}

#[test]
fn a_topic_is_not_called_silent_after_a_cut() {
    let (mut messages, schema) = (commands(0..7), declare(DECLARED));
    messages.iter_mut().for_each(|message| message.0 = 2);
    let bytes = MCAP.bytes(&messages);
    for (len, is_noted) in [(bytes.len(), true), (bytes.len() * 2 / 3, false)] {
        let mut trace = stream(&bytes[..len], &schema).unwrap();
        while trace.fill(&mut wai_schema::Batch::new()) == Ok(true) {}
        assert_eq!(trace.notes().iter().any(|note| note.message.contains("no message")), is_noted);
    }
}
