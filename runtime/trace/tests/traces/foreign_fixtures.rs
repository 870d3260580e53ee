//! Writes the commands of `fixtures` as a ROS 1 bag, a ULog file and protobuf would have them.

use std::io::Write;

use super::fixtures::{DEFINITION, MCAP, Mcap, Message, string};

fn prefixed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_le_bytes(), bytes].concat()
}

fn ros1_fields(fields: &[(&str, &[u8])]) -> Vec<u8> {
    fields
        .iter()
        .flat_map(|(name, value)| prefixed(&[name.as_bytes(), b"=", value].concat()))
        .collect()
}

fn ros1_record(op: u8, fields: &[(&str, &[u8])], data: &[u8]) -> Vec<u8> {
    [prefixed(&[ros1_fields(fields), ros1_fields(&[("op", &[op])])].concat()), prefixed(data)]
        .concat()
}

pub fn ros1_command(v: f64) -> Vec<u8> {
    [&[7][..], &v.to_le_bytes(), &string("ab"), &1u32.to_le_bytes(), &0.1f32.to_le_bytes()].concat()
}

/// A command at each of these seconds. Two publishers take turns.
pub fn ros1_bag(compression: &str, seconds: &[i64]) -> Vec<u8> {
    let connection = |id: u32| {
        let about =
            ros1_fields(&[("type", b"demo/Cmd"), ("message_definition", DEFINITION.as_bytes())]);
        ros1_record(7, &[("conn", &id.to_le_bytes()), ("topic", b"/cmd")], &about)
    };
    let start = |index: usize| {
        let (index, chunks) = (index as u64, seconds.len().div_ceil(3) as u32);
        let fields: [(&str, &[u8]); 3] = [
            ("index_pos", &index.to_le_bytes()),
            ("conn_count", &2u32.to_le_bytes()),
            ("chunk_count", &chunks.to_le_bytes()),
        ];
        [&b"#ROSBAG V2.0\n"[..], &ros1_record(3, &fields, b"    ")].concat()
    };
    let (mut chunks, mut index) = (Vec::new(), [connection(0), connection(1)].concat());
    let mut records = index.clone();
    for (group, first) in seconds.chunks(3).zip((0u32..).step_by(3)) {
        for (second, v) in group.iter().zip(first..) {
            let fields: [(&str, &[u8]); 2] =
                [("conn", &(v % 2).to_le_bytes()), ("time", &second.to_le_bytes())];
            records.extend(ros1_record(2, &fields, &ros1_command(v.into())));
        }
        let summary: [(&str, &[u8]); 3] = [
            ("chunk_pos", &((start(0).len() + chunks.len()) as u64).to_le_bytes()),
            ("start_time", &group.iter().min().unwrap().to_le_bytes()),
            ("end_time", &group.iter().max().unwrap().to_le_bytes()),
        ];
        index.extend(ros1_record(6, &summary, &[0, 0, 0, 0, 1, 0, 0, 0]));
        let size = (records.len() as u32).to_le_bytes();
        let mut data = std::mem::take(&mut records);
        if compression == "lz4" {
            let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
            encoder.write_all(&data).unwrap();
            data = encoder.finish().unwrap();
        }
        chunks.extend(ros1_record(
            5,
            &[("compression", compression.as_bytes()), ("size", &size)],
            &data,
        ));
    }
    [start(start(0).len() + chunks.len()), chunks, index].concat()
}

pub fn ulog_message(kind: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    [&(body.len() as u16).to_le_bytes()[..], &[kind], &body].concat()
}

/// A command, on the topic with this id. Its padding is left out.
pub fn ulog_data(id: u8, micros: u64, v: f64) -> Vec<u8> {
    ulog_message(
        b'D',
        &[&[id, 0, 7], &micros.to_le_bytes(), &v.to_le_bytes(), b"ab\0x", &0.1f32.to_le_bytes()],
    )
}

/// The topics 0 and 1 are two instances of `cmd`.
pub fn ulog_start(micros: u64) -> Vec<u8> {
    let format =
        b"cmd:uint8_t id;uint64_t timestamp;double v;char[4] tag;float[1] r;uint8_t[3] _padding0;";
    let messages = [
        ulog_message(b'B', &[&[0; 40]]),
        ulog_message(b'F', &[format]),
        ulog_message(b'A', &[b"\0\0\0cmd"]),
        ulog_message(b'A', &[b"\x01\x01\0cmd"]),
    ];
    [&b"ULog\x01\x12\x35\x01"[..], &micros.to_le_bytes(), &messages.concat()].concat()
}

pub fn ulog(seconds: &[i64]) -> Vec<u8> {
    let data = seconds
        .iter()
        .zip(0..)
        .flat_map(|(&second, v)| ulog_data(0, second as u64 * 1_000_000, v.into()));
    ulog_start(0).into_iter().chain(data).collect()
}

/// A protobuf field whose value has fewer than 128 bytes, so that a schema stays ASCII.
pub fn delimited(number: u8, parts: &[&[u8]]) -> Vec<u8> {
    let body = parts.concat();
    assert!(body.len() < 128);
    [&[number << 3 | 2, body.len() as u8][..], &body].concat()
}

/// A field is its name, its number, its label (3 if repeated), its type and any type's name.
type ProtobufField<'a> = (&'a str, u8, u8, u8, &'a str);

pub fn protobuf_mcap(types: &[(&str, &[ProtobufField])], messages: &[Message]) -> Vec<u8> {
    let files = types.iter().flat_map(|(name, fields)| {
        let fields = fields.iter().flat_map(|&(name, number, label, ty, type_name)| {
            let numbers = [3 << 3, number, 4 << 3, label, 5 << 3, ty];
            delimited(
                2,
                &[
                    &delimited(1, &[name.as_bytes()]),
                    &numbers,
                    &delimited(6, &[type_name.as_bytes()]),
                ],
            )
        });
        let message = delimited(4, &[&delimited(1, &[name.as_bytes()]), &Vec::from_iter(fields)]);
        delimited(1, &[&message, &delimited(12, &[b"proto3"])])
    });
    let definition = &String::from_utf8(files.collect()).unwrap();
    Mcap { encoding: "protobuf", language: "protobuf", type_name: types[0].0, definition, ..MCAP }
        .bytes(messages)
}

/// The commands in each encoding and schema language that MCAP may have beside ROS 2's own.
pub fn foreign_mcaps(seconds: &[i64]) -> [Vec<u8>; 3] {
    let messages = |encode: &dyn Fn(f64) -> Vec<u8>| {
        Vec::from_iter(
            seconds
                .iter()
                .zip(0..)
                .map(|(second, v)| (1, second * 1_000_000_000, encode(v.into()))),
        )
    };
    let idl = "module demo { module msg { struct Cmd { octet id; double v; string tag; sequence<float> r; }; }; };";
    let protobuf = |v: f64| {
        let v = if v == 0.0 { Vec::new() } else { [&[2 << 3 | 1][..], &v.to_le_bytes()].concat() };
        [vec![1 << 3, 7], v, delimited(3, &[b"ab"]), delimited(4, &[&0.1f32.to_le_bytes()])]
            .concat()
    };
    let fields =
        [("id", 1, 1, 13, ""), ("v", 2, 1, 1, ""), ("tag", 3, 1, 9, ""), ("r", 4, 3, 2, "")];
    [
        Mcap { encoding: "ros1", language: "ros1msg", ..MCAP }.bytes(&messages(&ros1_command)),
        Mcap { language: "ros2idl", definition: idl, ..MCAP }
            .bytes(&messages(&super::fixtures::cdr)),
        protobuf_mcap(&[("Cmd", &fields)], &messages(&protobuf)),
    ]
}
