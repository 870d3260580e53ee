//! Listing a recording with no rule file.

use wai_trace::{Contents, FieldType, Fields, Layout, Options};

use crate::fixtures::{MCAP, Mcap, cdr, commands, write_db3};

fn list(bytes: impl AsRef<[u8]>) -> Contents {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Contents::read(&file, &Options::default()).unwrap()
}

fn fields(fields: &Fields) -> String {
    Vec::from_iter(fields.iter().map(|(name, ty)| format!("{name}:{}", spelt(ty)))).join(" ")
}

fn spelt(ty: &FieldType) -> String {
    match ty {
        FieldType::Scalar(scalar) => format!("{:?}{}", scalar.kind, scalar.unit),
        FieldType::Record(_, inner) => format!("{{{}}}", fields(inner)),
        FieldType::Array(element, _) => format!("[{}]", spelt(element)),
        FieldType::Mixed => "?".into(),
    }
}

/// Each topic's name, count and fields.
fn guessed(text: &str) -> Vec<String> {
    let topics = list(text).topics.into_iter().map(|topic| {
        let Layout::Guessed(guess) = &topic.layout else { panic!("{topic:?}") };
        format!("{} {} {}", topic.name, topic.arrivals.count, fields(guess))
    });
    topics.collect()
}

#[test]
fn every_storage_gives_the_same_counts_and_gaps() {
    let mut messages = commands([0, 9, 1, 2, 8, 3, 10]);
    messages.insert(2, (2, 5_000_000_000, cdr(0.0)));
    let folder = tempfile::tempdir().unwrap();
    drop(write_db3(&folder.path().join("a.db3"), "DELETE", &messages));
    let database = Contents::read(folder.path().join("a.db3"), &Options::default()).unwrap();
    assert_eq!(database.topics[0].layout, Layout::Undefined);
    let mcaps = [None, Some(""), Some("zstd")]
        .map(|compression| list(Mcap { compression, ..MCAP }.bytes(&messages)));
    assert!(matches!(&mcaps[0].topics[0].layout, Layout::Defined(fields) if fields.len() == 4));
    for contents in mcaps.iter().chain([&database]) {
        let [cmd, other] = &contents.topics[..] else { panic!("{contents:?}") };
        assert_eq!((&*cmd.name, &*cmd.type_name), ("/cmd", "demo/msg/Cmd"));
        assert_eq!((cmd.arrivals.count, cmd.arrivals.longest_gap), (7, 5_000_000_000));
        assert_eq!((cmd.arrivals.rate(), other.arrivals.rate()), (Some(0.6), None));
    }
}

#[test]
fn an_indexed_chunk_is_not_opened_and_a_cut_file_is_listed_up_to_the_cut() {
    let mut bytes = MCAP.bytes(&commands(0..9));
    let cut = list(&bytes[..bytes.len() * 2 / 3]);
    assert!(cut.cut.is_some() && (1..9).contains(&cut.topics[0].arrivals.count), "{cut:?}");
    let tag = bytes.windows(3).position(|it| it == b"ab\0").unwrap();
    bytes[tag] = b'x';
    assert_eq!(list(bytes).topics[0].arrivals.count, 9);
}

#[test]
fn json_fields_get_the_type_that_holds_all_their_values() {
    let lines = r#"{"time":0,"event":"a","p":{"x":1},"r":[1,"inf"],"m":1,"s":1}
        {"time":1,"event":"/a","p.y":null,"r":[],"m":[1],"s":"one","on":true}
        {"time":2}
        {"time":3,"event":"b"}"#;
    assert_eq!(guessed(lines), ["a 2 p:{x:F64 y:F64} r:[F64] m:? s:String on:Bool", "b 1 "]);
    assert!(list("{\"time\":0,\"v\":1}\n{\"time\":1,\"v").cut.is_some());
}

#[test]
fn a_csv_is_long_wide_or_of_one_event() {
    let long =
        "time,event,Gap [m],cmd.v,r[0],r[1]\n0,range,1,,1,2\n# note\n1,cmd,,2,,\n2,CMD,,3,,\n";
    assert_eq!(guessed(long), ["cmd 2 v:F64", "range 1 gap:F64m r:[F64]"]);
    let wide = "time;odom.speed;cmd.linear.x;fire\n0;0,5;1;\n1;1,5;;1\n";
    assert_eq!(guessed(wide), ["cmd 1 linear:{x:F64}", "fire 1 ", "odom 2 speed:F64"]);
    let topics = "time,/left/odom/v,/left/scan/r\n0,1,\n1,,1 2\n";
    assert_eq!(guessed(topics), ["/left/odom 1 v:F64", "/left/scan 1 r:[F64]"]);
    assert_eq!(guessed("time,linear.x,angular.z\n0,1,2\n"), [" 1 linear:{x:F64} angular:{z:F64}"]);
    assert_eq!(guessed("time,v,p.x,a b,a_b\n0,2,2,1,1\n"), [" 1 v:F64 p:{x:F64} a_b:?"]);
    assert!(list("time,a,b\n0,1,2\n1,1").cut.is_some());
}
