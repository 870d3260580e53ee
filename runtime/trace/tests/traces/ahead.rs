//! Reading on many threads, and passing over unread data, changes nothing that a trace gives.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;

use wai_trace::with_threads;

use crate::declare::declare;
use crate::fixtures::{DECLARED, MCAP, Mcap, Message, cdr, commands, expected};
use crate::replay::{Replay, file, stream};

fn on_threads(threads: usize, declared: &str, path: &Path) -> Replay {
    with_threads(NonZeroUsize::new(threads), || file(declared, path))
}

/// A stream is read one row after another, and a file in pieces.
#[track_caller]
fn csv(declared: &str, text: &str) -> Replay {
    let (folder, schema) = (tempfile::tempdir().unwrap(), declare(declared));
    let (path, mut whole) = (folder.path().join("a"), Replay::of(stream(text, &schema), &schema));
    fs::write(&path, text).unwrap();
    whole.error.iter_mut().for_each(|error| error.file.clone_from(&path));
    for threads in [1, 3] {
        let pieces = on_threads(threads, declared, &path);
        assert_eq!((&pieces.error, &pieces.notes), (&whole.error, &whole.notes));
        assert!(pieces == whole, "{} records, not {}", pieces.records.len(), whole.records.len());
    }
    whole
}

const ROWS: usize = 3000;
const TWO: &str = "event a { v f64 } event b { s string } event c { v f64 }";

/// Rows of 256 bytes, so that there are several pieces and the first starts at row 512.
fn long(header: &str, row: impl Fn(usize) -> String) -> String {
    let lines = [header.to_owned()].into_iter().chain((1..ROWS).map(row));
    lines.map(|line| format!("{line:255}\n")).collect()
}

#[test]
fn pieces_of_a_csv_give_what_its_rows_do() {
    let text = long("time_s,event,v,s", |row| match row {
        1700 => "# a comment".to_owned(),
        1800 => format!("{row},c,1"),
        2000 | 2900 => format!("{row},other{row},1,"),
        _ if row % 3 == 0 => format!("{row},b,,\"a long text, number {row}\""),
        _ => format!("{row},a,{row}.5,"),
    });
    let replay = csv(TWO, &text);
    assert!(replay.notes.contains("`other2000`, `other2900`") && !replay.notes.contains("`c`"));
    assert_eq!(replay.whole().len(), ROWS - 4);
    assert!(csv(TWO, &format!("{text}4000,a,1e")).is_cut_short());
}

#[test]
fn lines_within_quotes_are_no_rows() {
    let text = long("time_s,event,v,s", |row| match row {
        1400 => format!("{row},b,,\"opens"),
        1700 => format!("{row},a,1,closes\""),
        _ => format!("{row},a,1,"),
    });
    assert_eq!(csv(TWO, &text).whole().len(), ROWS - 301);
}

#[test]
fn an_error_in_any_piece_names_its_line() {
    for at in [511, 512, 1023, 1024, 2047, 2048, 2500] {
        let time = |row| if row == at { 0 } else { row };
        let text = long("time_s,event,v,s", |row| format!("{},a,1,", time(row)));
        csv(TWO, &text).assert_refused(Some(at as u64 + 1), &["backwards"]);
    }
    let text = long("time_s,event,v,s", |row| format!("{row},a,{},", ["1", "x"][row / 2222]));
    csv(TWO, &text).assert_refused(Some(2223), &["`x` is not a number"]);
}

#[test]
fn a_decimal_mark_is_known_to_later_pieces() {
    let value = |row| match row {
        1500 => "1,234",
        2600 => "0.5",
        _ => "7",
    };
    let text = long("time_s;v", |row| format!("{row};{}", value(row)));
    csv("event a { v f64 }", &text).assert_refused(Some(2601), &["decimals or thousands"]);
}

/// Commands among images of many sizes.
fn with_camera(seconds: i64) -> Vec<Message> {
    let mut random = fastrand::Rng::with_seed(8);
    let mut messages = Vec::new();
    for command in commands(0..seconds) {
        let mut image = || (2, command.1, vec![5; 100 << random.usize(..9)]);
        messages.extend([image(), command.clone(), image(), image()]);
    }
    messages
}

#[test]
fn a_camera_changes_no_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    for compression in [None, Some(""), Some("zstd"), Some("lz4")] {
        for (has_summary, has_checksums) in [(true, true), (true, false), (false, false)] {
            let mcap = Mcap { compression, has_summary, has_checksums, ..MCAP };
            fs::write(&path, mcap.bytes(&with_camera(40))).unwrap();
            for threads in [1, 4] {
                assert_eq!(on_threads(threads, DECLARED, &path).whole(), expected(0..40));
            }
        }
    }
}

#[test]
fn damage_to_an_unread_message_is_still_found() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a");
    let mut messages = commands(0..30);
    messages[19] = (2, messages[19].1, [&cdr(0.0)[..], &[9; 50_000]].concat());
    for (has_checksums, before_data, words) in
        [(false, 22, "not defined"), (false, 26, "ends within a record"), (true, 0, "checksum")]
    {
        let mut bytes = Mcap { has_checksums, ..MCAP }.bytes(&messages);
        let data = bytes.windows(64).position(|it| it == [9; 64]).unwrap() - cdr(0.0).len();
        bytes[data - before_data] = 77;
        fs::write(&path, bytes).unwrap();
        let replay = on_threads(4, DECLARED, &path);
        replay.assert_refused(None, &[words]);
        assert_eq!(replay.records, expected(0..18));
    }
}

/// What this thread has had from `read` and its kin.
fn bytes_read() -> Option<usize> {
    let counts = fs::read_to_string("/proc/thread-self/io").ok()?;
    counts.lines().find_map(|line| line.strip_prefix("rchar: "))?.parse().ok()
}

#[test]
fn images_are_not_read() {
    let folder = tempfile::tempdir().unwrap();
    let (path, mut messages) = (folder.path().join("a"), commands(0..20));
    messages.extend(commands(0..20).iter().map(|it| (2, it.1, vec![5; 200_000])));
    messages.sort_by_key(|message| message.1);
    for compression in [None, Some("")] {
        let bytes = Mcap { compression, has_checksums: false, ..MCAP }.bytes(&messages);
        fs::write(&path, &bytes).unwrap();
        let before = bytes_read();
        assert_eq!(on_threads(1, DECLARED, &path).whole(), expected(0..20));
        let read = bytes_read().zip(before).map_or(0, |(after, before)| after - before);
        assert!(read < bytes.len() / 10, "{read} of {}", bytes.len());
    }
}
