//! The fallbacks that are still repeated for keys other than the one that was last released.

use std::collections::HashMap;
use std::time::{Duration, Instant};

/// Any proposal may bring a new key, so these are limited in time and in number.
const LIFETIME: Duration = Duration::from_secs(3);
/// As many as can stand at once.
const CAPACITY: usize = 4096;

#[derive(Default)]
pub(super) struct OtherKeys(HashMap<String, Fallback>);

struct Fallback {
    message: Vec<u8>,
    kept_at: Instant,
    sent_at: Instant,
}

impl OtherKeys {
    /// When it is full, the oldest makes room.
    pub fn keep(&mut self, key: String, message: Vec<u8>, sent_at: Instant) {
        self.0.insert(key, Fallback { message, kept_at: Instant::now(), sent_at });
        if self.0.len() > CAPACITY
            && let Some((oldest, _)) = self.0.iter().min_by_key(|it| it.1.kept_at)
        {
            self.0.remove(&oldest.clone());
        }
    }

    pub fn forget(&mut self, key: &str) {
        self.0.remove(key);
    }

    /// The messages that have not gone out for that long, which the caller is to send.
    pub fn due(&mut self, period: Duration) -> impl Iterator<Item = &mut Vec<u8>> {
        self.0.retain(|_, fallback| fallback.kept_at.elapsed() < LIFETIME);
        self.0.values_mut().filter(move |it| it.sent_at.elapsed() >= period).map(|fallback| {
            fallback.sent_at = Instant::now();
            &mut fallback.message
        })
    }
}
