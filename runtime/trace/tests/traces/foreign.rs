//! ROS 1 bags, ULog, and MCAP in other encodings. `tests/formats` reads what their own tools write.

use std::fs;

use wai_trace::{Arrivals, Contents, Layout, Options, find_recordings};

use crate::declare::declare;
use crate::fixtures::{DECLARED, MCAP, commands, expected};
use crate::foreign_fixtures::{
    delimited, foreign_mcaps, protobuf_mcap, ros1_bag, ulog, ulog_data, ulog_message, ulog_start,
};
use crate::replay::{Replay, file, stream};

fn piped(declarations: &str, bytes: &[u8]) -> Replay {
    let schema = declare(declarations);
    Replay::of(stream(bytes, &schema), &schema)
}

fn every_format(seconds: &[i64]) -> Vec<Vec<u8>> {
    let own = [ros1_bag("none", seconds), ros1_bag("lz4", seconds), ulog(seconds)];
    own.into_iter().chain(foreign_mcaps(seconds)).collect()
}

#[test]
fn every_format_gives_time_order_and_lists_its_fields() {
    let mut random = fastrand::Rng::with_seed(7);
    let seconds: Vec<i64> = (0..40).map(|_| random.i64(1..20)).collect();
    let path = tempfile::NamedTempFile::new().unwrap();
    for bytes in every_format(&seconds) {
        let packed = zstd::encode_all(&bytes[..], 0).unwrap();
        assert_eq!(piped(DECLARED, &packed).whole(), expected(seconds.clone()));
        piped("event cmd { v i64 }", &bytes).assert_refused(None, &["`cmd.v` is a float"]);
        piped("event cmd { tags string }", &bytes).assert_refused(None, &["`tags`", "`tag`"]);
        fs::write(&path, bytes).unwrap();
        let topic = &Contents::read(&path, &Options::default()).unwrap().topics[0];
        let Layout::Defined(fields) = &topic.layout else { panic!("{topic:?}") };
        assert!(topic.arrivals.count == 40 && fields.iter().any(|field| field.0 == "tag"));
    }
}

#[test]
fn a_cut_gives_a_true_start_and_corruption_invents_nothing() {
    let (seconds, mut random) = (Vec::from_iter(0..7), fastrand::Rng::with_seed(8));
    let whole = expected(0..7);
    for bytes in &every_format(&seconds)[..3] {
        let mut most = 0;
        for len in 8..bytes.len() {
            let replay = piped(DECLARED, &bytes[..len]);
            // ULog has no footer, so a cut between two messages cannot be seen.
            let is_unseen = bytes.starts_with(b"ULog") && replay.error.is_none();
            assert!(replay.is_cut_short() || is_unseen, "{len}: {replay:?}");
            assert!(whole.starts_with(&replay.records) && replay.records.len() >= most, "{len}");
            most = replay.records.len();
            let mut bytes = bytes.clone();
            bytes[len] = if random.bool() { 0xff } else { random.u8(..) };
            assert!(piped(DECLARED, &bytes).records.len() <= 7, "{len}");
        }
        assert!(most >= 6, "only {most} were saved");
    }
}

#[test]
fn a_ros_1_bag_that_was_never_closed_gives_its_open_chunk() {
    let mut bytes = ros1_bag("none", &[1, 2]);
    let find = |bytes: &[u8], text: &[u8]| {
        bytes.windows(text.len()).position(|it| it == text).unwrap() + text.len()
    };
    let (index, data) = (find(&bytes, b"index_pos="), find(&bytes, b"op=\x05"));
    let end = u64::from_le_bytes(*bytes[index..].first_chunk().unwrap());
    bytes[index..][..8].fill(0);
    bytes[data..][..4].fill(0);
    let replay = piped(DECLARED, &bytes[..end as usize]);
    assert!(replay.is_cut_short() && replay.records == expected(1..3), "{replay:?}");
}

#[test]
fn ulog_stamps_may_be_old_missing_or_wild() {
    let log = [
        ulog_start(5_000_000),
        ulog_data(1, 1, 9.0),
        ulog_data(0, 6_000_000, 0.0),
        ulog_data(1, 7_000_000, 9.0),
        ulog_message(b'O', &[&[30, 0]]),
        ulog_message(b'Z', &[b"a kind from the future"]),
        ulog_data(1, 1_700_000_000_000_000, 9.0),
        ulog_data(0, 0, 1.0),
        ulog_data(1, 8_000_000, 9.0),
    ]
    .concat();
    let replay = piped(DECLARED, &log);
    assert_eq!(replay.span, Some((6_000_000_000, 8_000_000_000)));
    assert!(replay.notes.contains("lost 30 ms of data in 1 place"));
    assert_eq!(replay.whole(), expected(6..8));
    let replay = piped("event cmd_1 { }", &log);
    assert!(replay.notes.contains("2 messages have a `timestamp` outside the log"));
    assert_eq!(replay.whole(), [5, 7, 7, 8].map(|second| format!("{second}.0 cmd_1 {{}}")));
    assert!(piped(DECLARED, &[&log[..], &[0; 99]].concat()).is_cut_short());
    piped(DECLARED, &[log.clone(), ulog_data(2, 9, 9.0)].concat())
        .assert_refused(None, &["not defined"]);
    let mut newer = log;
    newer[16 + 3 + 8] = 2;
    piped(DECLARED, &newer).assert_refused(None, &["feature of ULog"]);
}

#[test]
fn a_ulog_header_on_another_clock_moves_no_stamp() {
    for (start, first) in [(0, 1_700_000_000), (1, 1_700_000_000), (1_700_000_000_000_000, 5)] {
        let data = [0, 1].map(|at| ulog_data(0, (first + at) * 1_000_000, at as f64));
        let replay = piped(DECLARED, &[ulog_start(start), data.concat()].concat());
        assert_eq!(replay.notes, "");
        assert_eq!(replay.whole(), expected([first as i64, first as i64 + 1]));
    }
}

#[test]
fn a_long_ulog_is_sorted_across_its_blocks() {
    let micros = |at: u64| if at.is_multiple_of(2) { 500_000 + at * 100 } else { 1 + at * 100 };
    let data = (0..12_000).flat_map(|at| ulog_data(0, micros(at), at as f64));
    let log: Vec<u8> = ulog_start(0).into_iter().chain(data).collect();
    assert_eq!(piped("event cmd { }", &log).whole().len(), 12_000);
}

#[test]
fn protobuf_leaves_out_zeros_and_merges_what_is_repeated() {
    let root = [
        ("at", 1, 1, 11, ".P"),
        ("n", 2, 3, 17, ""),
        ("ps", 3, 3, 11, ".P"),
        ("next", 4, 1, 11, ".R"),
    ];
    let types = [
        ("R", &root[..]),
        ("P", &[("x", 1, 1, 5, ""), ("y", 2, 1, 8, ""), ("b", 3, 1, 12, "")][..]),
    ];
    let minus_one = [&[1 << 3][..], &[0xff; 9], &[1]].concat();
    let full = [
        delimited(1, &[&minus_one]),
        delimited(2, &[&[1, 4]]),
        delimited(1, &[&[2 << 3, 1], &delimited(3, &[&[5]])]),
        vec![2 << 3, 5],
        delimited(3, &[]),
    ];
    let messages =
        [full.concat(), Vec::new(), vec![1 << 3, 1], vec![1 << 3 | 2, 9]].map(|data| (1, 1, data));
    let bytes = protobuf_mcap(&types, &messages);
    let replay =
        piped("action cmd { at { x i32 ?y bool ?b [ u8 ] } n [ i64 ] ps [ { x i32 } ] }", &bytes);
    assert!(replay.notes.contains("2 of 4 messages"), "{}", replay.notes);
    let wanted = [
        r#"0.000000001 cmd {"at":{"x":-1,"y":true,"b":[5]},"n":[-1,2,-3],"ps":[{"x":0}]}"#,
        r#"0.000000001 cmd {"at":{"x":null,"y":false,"b":[]},"n":[],"ps":[]}"#,
    ];
    assert_eq!(replay.records[..2], wanted);
    piped("event cmd { next { n [ i64 ] } }", &bytes).assert_refused(None, &["`next.n`"]);
}

#[test]
fn splits_follow_their_counters_or_the_metadata() {
    let lyrical = |at: i64| format!("{at}_drive_2026_03_04-10_{:02}_00.mcap", 59 - at);
    let ros1 = |at: i64| format!("drive_2026-03-04-10-{at:02}-00_{at}.bag");
    let unrelated = |at: i64| format!("{}.mcap", char::from(b'z' - at as u8));
    for (name, is_numbered) in
        [(&lyrical as &dyn Fn(i64) -> String, true), (&ros1, true), (&unrelated, false)]
    {
        let folder = tempfile::tempdir().unwrap();
        let mut metadata = "relative_file_paths:\n".to_owned();
        for at in 0..12 {
            let bytes = if name(at).ends_with(".bag") {
                ros1_bag("none", &[at])
            } else {
                MCAP.bytes(&commands([at]))
            };
            fs::write(folder.path().join(name(at)), bytes).unwrap();
            metadata += &format!("  - {}\n", name(at));
        }
        let wanted = Vec::from_iter((0..12).flat_map(|at| expected([at])));
        if is_numbered {
            let found = find_recordings(folder.path());
            assert!(found.recordings == [folder.path()] && found.notes.is_empty(), "{found:?}");
            assert_eq!(file(DECLARED, folder.path()).whole(), wanted);
        }
        fs::write(folder.path().join("metadata.yaml"), metadata).unwrap();
        assert_eq!(file(DECLARED, folder.path()).whole(), wanted);
    }
    let drives = tempfile::tempdir().unwrap();
    for name in [lyrical(0), lyrical(0).replace("2026", "2027")] {
        fs::write(drives.path().join(name), MCAP.bytes(&commands([1]))).unwrap();
    }
    assert_eq!(find_recordings(drives.path()).recordings.len(), 2);
}

#[test]
fn stamps_of_zero_before_the_clock_move_to_the_first_real_one() {
    const LATE: i64 = 1_700_000_000;
    for bytes in
        [MCAP.bytes(&commands([0, 0, LATE, LATE + 1])), ros1_bag("none", &[0, 0, LATE, LATE + 1])]
    {
        let replay = piped(DECLARED, &bytes);
        assert!(
            replay.notes.contains("stamped 0") && replay.span.unwrap().0 == LATE * 1_000_000_000
        );
        assert_eq!(replay.whole(), expected([LATE, LATE, LATE, LATE + 1]));
    }
    let splits = tempfile::tempdir().unwrap();
    for (at, second) in [0, 0, 0, LATE, LATE + 1].into_iter().enumerate() {
        let name = format!("{at}_drive_2026_03_04-10_00_0{at}.mcap");
        fs::write(splits.path().join(name), MCAP.bytes(&commands([second]))).unwrap();
    }
    let (first, last) = (LATE * 1_000_000_000, (LATE + 1) * 1_000_000_000);
    assert_eq!(file(DECLARED, splits.path()).span, Some((first, last)));
    let contents = Contents::read(splits.path(), &Options::default()).unwrap();
    assert_eq!(
        contents.topics[0].arrivals,
        Arrivals { count: 5, first, last, longest_gap: last - first }
    );
    assert!(contents.notes[0].message.contains("stamped 0"));
    // Another topic shows that this recording truly starts at 0.
    let mut messages = commands([0, 500]);
    messages.insert(1, (2, 1_000_000, Vec::new()));
    assert_eq!(piped(DECLARED, &MCAP.bytes(&messages)).whole(), expected([0, 500]));
}
