//! What a file's name says of its place in a split recording.

use rustc_hash::FxHashMap;

/// How recorders write a date and a time into a name. `0` is any digit, and `-` any other sign.
const DATES: [&str; 2] = ["0000-00-00-00-00-00", "00000000-000000"];

pub(crate) struct Numbered<'a> {
    /// What the files of one recording have in common.
    pub series: &'a str,
    pub counter: Option<u64>,
    /// Whether it has a counter and its own date, as only a recorder names a file.
    pub is_dated: bool,
}

impl Numbered<'_> {
    /// `run_12.db3` is file 12 of the series `run`. So is `12_run_2026_03_04-10_00_00.mcap` since
    /// ROS 2 Lyrical, and `run_2026-03-04-10-00-00_12.bag` in ROS 1.
    pub fn new(name: &str) -> Numbered<'_> {
        let file = unpacked(name).trim_end_matches(".active");
        let stem = file.rsplit_once('.').map_or(file, |(stem, _)| stem);
        if let Some(undated) = strip_date(stem) {
            let (counter, series) = undated.split_once('_').unwrap_or((undated, ""));
            return match counter.parse().ok() {
                None => Numbered { series: stem, counter: None, is_dated: false },
                counter => Numbered { series, counter, is_dated: true },
            };
        }
        let (series, counter) = stem.rsplit_once('_').unwrap_or((stem, ""));
        match (counter.parse().ok(), strip_date(series).filter(|_| file.ends_with(".bag"))) {
            (None, _) => Numbered { series: stem, counter: None, is_dated: false },
            (counter, None) => Numbered { series, counter, is_dated: false },
            (counter, Some(series)) => Numbered { series, counter, is_dated: true },
        }
    }

    /// Whether they have one series, and no two dates have one counter, as two drives would.
    pub fn is_one_series(names: &[String]) -> bool {
        let mut files = FxHashMap::default();
        names.iter().all(|name| {
            let Numbered { series, counter, is_dated } = Numbered::new(name);
            let is_alone = *files.entry(counter).or_insert(unpacked(name)) == unpacked(name);
            series == Numbered::new(&names[0]).series && (is_alone || !is_dated)
        })
    }
}

fn strip_date(stem: &str) -> Option<&str> {
    DATES.iter().find_map(|form| {
        let (before, date) = stem.split_at_checked(stem.len().checked_sub(form.len())?)?;
        let is_date =
            date.bytes().zip(form.bytes()).all(|(a, b)| a.is_ascii_digit() == (b == b'0'));
        before.strip_suffix('_').or(before.is_empty().then_some("")).filter(|_| is_date)
    })
}

pub(crate) fn is_part_name(name: &str) -> bool {
    [".mcap", ".db3", ".bag", ".bag.active"].iter().any(|end| unpacked(name).ends_with(end))
}

pub(crate) fn unpacked(name: &str) -> &str {
    name.strip_suffix(".zstd").or_else(|| name.strip_suffix(".zst")).unwrap_or(name)
}
