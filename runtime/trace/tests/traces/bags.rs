use std::fs;

use tempfile::tempdir;
use wai_trace::{Options, Trace};

use crate::declare::declare;
use crate::fixtures::{DECLARED, DEFINITION, MCAP, Mcap, cdr, commands, expected, write_db3};
use crate::replay::{Replay, file, stream};

fn piped(declarations: &str, bytes: &[u8]) -> Replay {
    let schema = declare(declarations);
    Replay::of(stream(bytes, &schema), &schema)
}

#[test]
fn every_storage_gives_time_order_with_ties_in_file_order() {
    let mut random = fastrand::Rng::with_seed(4);
    let seconds: Vec<i64> = (0..60).map(|_| random.i64(1..20)).collect();
    let mut messages = commands(seconds.clone());
    messages.extend([(2, 99_000_000_000, vec![]), (2, 5, vec![]), (2, 6, vec![])]);
    let folder = tempdir().unwrap();
    let path = folder.path().join("a bag?#%.db3");
    write_db3(&path, "WAL", &messages);
    let mut files = vec![fs::read(&path).unwrap()];
    for compression in [None, Some(""), Some("zstd"), Some("lz4")] {
        files.extend(
            [true, false]
                .map(|has_summary| Mcap { compression, has_summary, ..MCAP }.bytes(&messages)),
        );
    }
    for bytes in
        files.iter().flat_map(|bytes| [bytes.clone(), zstd::encode_all(&bytes[..], 0).unwrap()])
    {
        fs::write(&path, &bytes).unwrap();
        for replay in [file(DECLARED, &path), piped(DECLARED, &bytes)] {
            assert_eq!(replay.span, Some((5, 99_000_000_000)));
            assert_eq!(replay.whole(), expected(seconds.clone()));
        }
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1, "side files");
    }
}

#[test]
fn a_split_folder_is_merged_and_a_missing_file_is_a_cut() {
    let seconds = || (0..12).flat_map(|part| [part * 2, part * 2 + 3]);
    let folder = tempdir().unwrap();
    let mut messages = commands(seconds());
    messages
        .iter_mut()
        .for_each(|message| message.2 = zstd::encode_all(&message.2[..], 0).unwrap());
    let mut metadata = "rosbag2_bagfile_information:\n  relative_file_paths:\n".to_owned();
    for (index, part) in messages.chunks(2).enumerate() {
        write_db3(&folder.path().join(format!("run_{index}.db3")), "OFF", part);
        metadata += &format!("    - run/run_{index}.db3\n");
    }
    assert_eq!(file(DECLARED, folder.path()).whole(), expected(seconds()));
    assert!(file(DECLARED, folder.path()).notes.contains("no readable `metadata.yaml`"));
    fs::write(folder.path().join("metadata.yaml"), metadata).unwrap();
    fs::remove_file(folder.path().join("run_11.db3")).unwrap();
    let replay = file(DECLARED, folder.path());
    assert!(replay.is_cut_short());
    assert_eq!(replay.records, expected(seconds().take(22)));
    file(DECLARED, tempdir().unwrap().path())
        .assert_refused(None, &["no `.mcap`, `.db3` or `.bag`"]);
}

#[test]
fn a_database_left_open_gives_what_its_journal_holds() {
    let folder = tempdir().unwrap();
    let _recorder = write_db3(&folder.path().join("run_0.db3"), "WAL", &commands(0..5));
    let replay = file(DECLARED, folder.path());
    assert!(replay.is_cut_short());
    assert_eq!(replay.records, expected(0..5));
}

#[test]
fn inline_fields_are_matched_by_name_and_converted() {
    let inline = "event cmd { r [ f64 ] v f32 id f64 } action twin from cmd { v f64 ?spare f64 r [ f32 2 ] }";
    let wanted = [
        r#"1.0 cmd {"r":[0.10000000149011612],"v":0.0,"id":7.0}"#,
        r#"1.0 twin {"v":0.0,"spare":null,"r":null}"#,
    ];
    let bytes = MCAP.bytes(&commands([1]));
    assert_eq!(piped(inline, &bytes).whole(), wanted);
    piped("event cmd { tags string }", &bytes).assert_refused(None, &["`tags`", "`tag`"]);
    piped("action cmd { ?tags string }", &bytes).assert_refused(None, &["did you mean `tags`"]);
    piped("event cmd { v i64 }", &bytes).assert_refused(None, &["`cmd.v` is a float"]);
    piped("event cmd as demo/Other { }", &bytes)
        .assert_refused(None, &["demo/msg/Other", "demo/msg/Cmd"]);

    let folder = tempdir().unwrap();
    let path = folder.path().join("run.db3");
    let database = write_db3(&path, "OFF", &commands([1]));
    let replay = file("event cmd { id u8 v f64 }", &path);
    assert!(replay.notes.contains("longer than its type") && replay.notes.contains("every field"));
    assert_eq!(replay.whole(), [r#"1.0 cmd {"id":null,"v":null}"#]);
    let sql = "CREATE TABLE message_definitions AS SELECT 'demo/msg/Cmd' AS topic_type, \
        'ros2msg' AS encoding, '?' AS encoded_message_definition";
    database.execute_batch(&sql.replace('?', DEFINITION)).unwrap();
    assert_eq!(file(inline, &path).whole(), wanted);
}

#[test]
fn big_endian_nested_and_wide_values_decode() {
    let definition = "Nil n\nint16 a\nP[] p\nwstring w\nuint64 big\n===\nMSG: demo/P\nfloat32[1] x\n===\nMSG: demo/Nil";
    let body =
        b"\0\0\0\0\0\0\xff\xfe\0\0\0\x01\x3f\xc0\0\0\0\0\0\x01\0\0\0\xe9\0\0\0\0\x80\0\0\0\0\0\0\0";
    let bytes = Mcap { definition, ..MCAP }.bytes(&[(1, 0, body.to_vec())]);
    let replay = piped("event cmd { a i64 p [ { x [ f32 ] } ] w string big u64 }", &bytes);
    assert_eq!(replay.whole(), [r#"0.0 cmd {"a":-2,"p":[{"x":[1.5]}],"w":"é","big":null}"#]);
}

#[test]
fn a_malformed_message_is_unknown_and_noted() {
    let whole = cdr(1.0);
    let messages: Vec<_> = (0..whole.len()).map(|len| (1, 0, whole[..len].to_vec())).collect();
    let replay = piped(DECLARED, &MCAP.bytes(&messages));
    assert!(replay.notes.contains("36 of 36 messages on `/cmd` are malformed"), "{}", replay.notes);
    assert_eq!(replay.whole(), [r#"0.0 cmd {"v":null,"tag":null,"r":null}"#; 36]);
}

#[test]
fn json_messages_decode() {
    let messages = [r#"{"v":1}"#, r#"{"v":2,"w":3}"#, "{"].map(|json| (1, 0, json.into()));
    let replay =
        piped("action cmd { v f64 ?w f64 }", &Mcap { encoding: "json", ..MCAP }.bytes(&messages));
    assert!(replay.notes.contains("1 of 3 messages"));
    let fields = [r#"{"v":1.0,"w":null}"#, r#"{"v":2.0,"w":3.0}"#, r#"{"v":null,"w":null}"#];
    assert_eq!(replay.whole(), fields.map(|fields| format!("0.0 cmd {fields}")));
    piped(DECLARED, &Mcap { encoding: "flatbuffer", ..MCAP }.bytes(&messages))
        .assert_refused(None, &["`flatbuffer`"]);
}

#[test]
fn a_missing_topic_is_noted_with_the_remap_that_mends_it() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.mcap");
    fs::write(&path, MCAP.bytes(&commands([1]))).unwrap();
    let schema = declare(&DECLARED.replace("/cmd ", "cmd_raw "));
    let mut options = Options { namespace: Some("left".into()), ..Options::default() };
    let notes = Replay::of(Trace::open(&path, &schema, &options), &schema).notes;
    assert!(notes.contains("`--remap /left/cmd_raw:=/cmd`"), "{notes}");
    options.remaps = vec![("/left/cmd_raw".into(), "/cmd".into()), ("/idle".into(), "/x".into())];
    let replay = Replay::of(Trace::open(&path, &schema, &options), &schema);
    assert!(replay.notes.starts_with("the remap of `/idle` does nothing"));
    assert_eq!(replay.whole(), expected([1]));
}

#[test]
fn a_message_may_end_before_a_field_that_may_be_missing() {
    let declared = "event cmd { -id u8 v f64 -tag string -r [ f32 ] variance f32? }";
    let newer = [cdr(2.0), 0.5f32.to_le_bytes().into()].concat();
    let messages = [(1, 1, cdr(1.0)), (1, 2, newer), (1, 3, cdr(3.0)[..24].into())];
    let folder = tempdir().unwrap();
    let path = folder.path().join("run.db3");
    write_db3(&path, "OFF", &messages.map(|(id, second, data)| (id, second * 1_000_000_000, data)));
    let replay = file(declared, &path);
    assert!(replay.notes.contains("shorter than its type"));
    let wanted = [
        r#"1.0 cmd {"v":1.0,"variance":null}"#,
        r#"2.0 cmd {"v":2.0,"variance":0.5}"#,
        r#"3.0 cmd {"v":null,"variance":null}"#,
    ];
    assert_eq!(replay.whole(), wanted);
    // An audit log holds older messages under the declared type's definition.
    for definition in [DEFINITION, &format!("{DEFINITION}\nfloat32 variance")] {
        let defined = piped(declared, &Mcap { definition, ..MCAP }.bytes(&commands([1])));
        assert_eq!(defined.whole(), [r#"1.0 cmd {"v":0.0,"variance":null}"#]);
    }
}
