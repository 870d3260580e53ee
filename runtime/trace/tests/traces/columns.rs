//! A CSV file that is read as columns gives what its rows do.

use std::fs;

use wai_columns::simd::{Level, with_level};
use wai_schema::Batch;
use wai_trace::{Options, Trace, TraceError, with_threads};

use crate::declare::declare;

/// The bytes of its records, its error, and how many rows came as columns.
fn read(declared: &str, text: &str, level: Option<Level>) -> (Vec<u8>, Option<TraceError>, usize) {
    let (folder, schema) = (tempfile::tempdir().unwrap(), declare(declared));
    fs::write(folder.path().join("a"), text).unwrap();
    let open = || Trace::open(folder.path().join("a"), &schema, &Options::default()).unwrap();
    // The level is that of this thread alone.
    let mut trace = with_threads(1.try_into().ok(), open);
    let (mut records, mut batch, mut rows) = (Vec::new(), Batch::new(), 0);
    loop {
        if let Some(columns) = level.and_then(|level| with_level(level, || trace.next_columns())) {
            let start = records.len();
            records.resize(start + columns.rows() * columns.row_bytes(), 0);
            columns.write_records(0..columns.rows(), &mut records[start..]);
            rows += columns.rows();
            continue;
        }
        match trace.fill(&mut batch) {
            Ok(true) => records.extend(batch.bytes()),
            end => {
                return (records, end.err().map(|it| TraceError { file: "".into(), ..it }), rows);
            }
        }
    }
}

#[track_caller]
fn agree(declared: &str, text: &str) -> (Option<TraceError>, usize) {
    let (records, error, _) = read(declared, text, None);
    let rows = [Level::Portable, Level::Avx2, Level::Avx512].map(|level| {
        let (other, other_error, rows) = read(declared, text, Some(level));
        let difference = records.iter().zip(&other).position(|(a, b)| a != b);
        assert_eq!(
            (difference, other.len(), &other_error),
            (None, records.len(), &error),
            "{level:?}"
        );
        rows
    });
    (error, rows[0])
}

fn number(random: &mut fastrand::Rng, longest: usize) -> String {
    let mut text: String = (0..random.usize(1..=longest)).map(|_| random.digit(10)).collect();
    if random.u8(..8) > 0 {
        text.insert(random.usize(..=text.len()), '.');
    }
    match random.u8(..60) {
        0 => (*random.choice(&["", "nan", "-inf", "1e3", " 2.5", "+1", "null", "-0"]).unwrap())
            .into(),
        1..30 => format!("-{text}"),
        _ => text,
    }
}

const DECLARED: &str = "event e { a f64 b f64 c f32 p bool n i64 s string }";

fn rows(change: impl Fn(usize, String) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(9);
    let row = |row: usize| {
        let [a, b, c] = [7 + row / 640 % 2, 18, 6].map(|longest| number(&mut random, longest));
        let (p, n) = (random.choice(["true", "0", "FALSE", "", "yes"]).unwrap(), random.i16(..));
        change(row, format!("{row}.25,{a},unread,{c},{p},{n},name{},{b}\n", row % 7))
    };
    ["time,a,other,c,p,n,s,b\n".to_owned()].into_iter().chain((0..9000).map(row)).collect()
}

#[test]
fn every_kind_of_cell_reads_the_same() {
    let text = rows(|_, row| row);
    for text in [text.replace('\n', "\r\n"), text.replace(',', ";").replace('.', ","), text] {
        let (error, rows) = agree(DECLARED, &text);
        assert!(error.is_none() && rows > 5000, "{error:?} {rows}");
    }
}

#[test]
fn what_is_no_number_is_refused_on_its_line() {
    for bad in
        ["1.2.3", "-", ".", "1-2", "--1", "1:", "12345.678.9", "1.23456789.1", "/1234.567", "1é"]
    {
        let text = rows(|at, row| if at == 4000 { format!("4000,{bad},,,,,,\n") } else { row });
        assert_eq!(agree(DECLARED, &text).0.and_then(|error| error.line), Some(4002), "{bad}");
    }
}

#[test]
fn an_unusual_row_is_read_as_a_row() {
    for (unusual, is_refused) in [
        ("\n", false),
        ("# a comment,,,,,,,\n", false),
        ("4000,\"1\",,,,,,\n", false),
        ("4000,1,,,,,,\r\n", false),
        ("4000,1,,,,,\n4000,,1,,,,,,\n", true),
        ("1,1,,,,,,\n", true),
    ] {
        let text = rows(|at, row| if at == 4000 { unusual.to_owned() } else { row });
        assert_eq!(agree(DECLARED, &text).0.is_some(), is_refused, "{unusual}");
    }
}
