//! Parsing an edited file, from shortly before the edit to shortly after it.

use crate::{File, MAX_FILE_BYTES, parse};

/// Where an item ends depends on at most a few tokens after it, and each item has at least one.
const LOOKAHEAD_ITEMS: usize = 6;

/// The same as `parse(new)`, given the tree of `old`.
pub fn reparse(tree: &File, old: &str, new: &str) -> File {
    let is_within_limit = old.len().max(new.len()) <= MAX_FILE_BYTES;
    is_within_limit.then(|| splice(tree, old, new)).flatten().unwrap_or_else(|| parse(new))
}

/// Fails if the edit changes how the rest of the file divides into items.
fn splice(File { items }: &File, old: &str, new: &str) -> Option<File> {
    let (old_bytes, new_bytes) = (old.as_bytes(), new.as_bytes());
    let prefix = alike(old_bytes.iter(), new_bytes.iter());
    let suffix = alike(old_bytes[prefix..].iter().rev(), new_bytes[prefix..].iter().rev());
    let moved = |byte: usize| byte + new.len() - old.len();
    let end = |at: usize| items[at].0 + items[at].1.text.len();
    // No token spans lines, so the text after a line break is cut up alike whatever came before.
    let starts_line = |&at: &usize| old[end(at - 1)..items[at].0].contains('\n');

    let edited = items.partition_point(|item| item.0 < prefix);
    let first = (1..edited.saturating_sub(LOOKAHEAD_ITEMS)).rfind(starts_line).unwrap_or(0);
    let from = if first == 0 { 0 } else { end(first - 1) };
    let unedited = items.partition_point(|item| item.0 <= old.len() - suffix);
    let kept = (unedited + 1..items.len().saturating_sub(LOOKAHEAD_ITEMS)).find(starts_line);
    let to = kept.map_or(new.len(), |at| moved(end(at + LOOKAHEAD_ITEMS)));

    let mut middle = parse(&new[from..to]).items;
    middle.iter_mut().for_each(|item| item.0 += from);
    let rest = items[kept.unwrap_or(items.len())..].iter();
    let mut rest = rest.map(|(at, item)| (moved(*at), item.clone())).peekable();
    if let Some(next) = rest.peek() {
        middle.truncate(middle.iter().position(|item| item == next)?);
    }
    Some(File { items: items[..first].iter().cloned().chain(middle).chain(rest).collect() })
}

fn alike<'a>(a: impl Iterator<Item = &'a u8>, b: impl Iterator<Item = &'a u8>) -> usize {
    a.zip(b).take_while(|(a, b)| a == b).count()
}
