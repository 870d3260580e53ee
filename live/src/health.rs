//! What is wrong at present, told when it changes and not each time it recurs.

use std::collections::BTreeMap;
use std::time::Duration;

const SECOND: u64 = 1_000_000_000;
/// How long a passing trouble stays among the present ones.
const MEMORY: u64 = 5 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Info,
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        ["info", "warning", "error"][self as usize]
    }
}

/// The code of a notice that puts a verdict into words.
pub(crate) const VERDICT: &str = "verdict";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Notice {
    pub level: Level,
    pub code: &'static str,
    /// The topic, action or check that it is about.
    pub subject: String,
    pub message: String,
}

impl Notice {
    pub fn new(level: Level, code: &'static str, subject: &str, message: String) -> Notice {
        Notice { level, code, subject: subject.to_owned(), message }
    }

    pub fn late(event: &str, delay: Duration) -> Notice {
        let delay = delay.as_millis();
        let message = format!("a `{event}` was held up for {delay} ms, and is taken as unknown");
        Notice::new(Level::Error, "late", event, message)
    }
}

#[derive(Debug)]
struct Trouble {
    notice: Notice,
    /// For a passing trouble: when it was last told, and how often it has recurred since.
    passing: Option<(i64, u64)>,
}

#[derive(Debug, Default)]
pub(crate) struct Health {
    troubles: BTreeMap<(&'static str, String), Trouble>,
    /// Yet to be told.
    pub news: Vec<Notice>,
    /// Whether there was ever an error other than a verdict.
    pub has_had_errors: bool,
    /// The time that notices are given.
    pub now: i64,
}

impl Health {
    pub fn tell(&mut self, notice: Notice) {
        self.has_had_errors |= notice.level == Level::Error && notice.code != VERDICT;
        self.news.push(notice);
    }

    /// Something that lasts until it is cleared.
    pub fn hold(&mut self, notice: Notice) {
        let key = (notice.code, notice.subject.clone());
        if self.troubles.get(&key).is_none_or(|known| known.notice != notice) {
            self.tell(notice.clone());
            self.troubles.insert(key, Trouble { notice, passing: None });
        }
    }

    pub fn clear(&mut self, is_over: impl Fn(&Notice) -> bool) -> Vec<Notice> {
        let over = self.troubles.extract_if(.., |_, trouble| is_over(&trouble.notice));
        over.map(|(_, trouble)| trouble.notice).collect()
    }

    /// Something that happened. Repeats are counted, and told once a second.
    pub fn mention(&mut self, notice: Notice) {
        let key = (notice.code, notice.subject.clone());
        match self.troubles.get_mut(&key) {
            Some(Trouble { notice: latest, passing: Some((_, repeats)) }) => {
                (*latest, *repeats) = (notice, *repeats + 1);
            }
            _ => {
                self.tell(notice.clone());
                self.troubles.insert(key, Trouble { notice, passing: Some((self.now, 0)) });
            }
        }
    }

    /// Moves to the gate's time, and tells of the repeats that are due.
    pub fn reach(&mut self, now: i64) {
        self.now = now;
        self.tell_repeats(now);
    }

    /// Tells of the repeats that would be due by `now`.
    pub fn tell_repeats(&mut self, now: i64) {
        self.troubles.retain(|_, Trouble { notice, passing }| {
            let Some((told_at, repeats)) = passing else { return true };
            if *repeats > 0 && now.abs_diff(*told_at) >= SECOND {
                let message = format!("{} ({repeats} more since last told)", notice.message);
                self.news.push(Notice { message, ..notice.clone() });
                (*told_at, *repeats) = (now, 0);
            }
            now.abs_diff(*told_at) < MEMORY
        });
    }

    #[cfg(feature = "ros2")]
    pub fn present(&self) -> impl Iterator<Item = &Notice> {
        self.troubles.values().map(|trouble| &trouble.notice)
    }
}
