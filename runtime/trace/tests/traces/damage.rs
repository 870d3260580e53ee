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
