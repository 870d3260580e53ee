//! A recording's text as names, strings and comments of a rule file, in which it stays text.

use std::collections::HashSet;

const MAX_NAME_CHARACTERS: usize = 48;
const MAX_QUOTED_CHARACTERS: usize = 256;
const LINE_WIDTH: usize = 100;

/// The language's words, and the names that a draft itself uses.
const RESERVED: &str = "use const let var fn type enum event action hard soft rule property query \
    assume prove test as with under from to stale fallback repair capacity on every weight \
    priority reports for each allow at expect by if then else in true false and or not prev next \
    once historically eventually always since until follows never set scale limit emit halt resume \
    now inf nan unknown pi zero none start abs min max sum index_of all any len known age dt previous float int \
    bool string std clearance sees finite rate_of_change value";

fn is_name_character(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || c == '_'
        || c.is_alphabetic() && matches!(c, '\u{c0}'..='\u{1fff}' | '\u{3040}'..='\u{d7ff}')
}

/// Whether a field may be called so. No word is reserved there.
pub fn is_name(text: &str) -> bool {
    text.len() <= MAX_QUOTED_CHARACTERS
        && text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(is_name_character)
}

/// The lower-case words of a name, which signs and capitals part.
pub fn words(text: &str) -> Vec<String> {
    let (mut words, mut follows_small) = (vec![String::new()], false);
    for c in text.chars().take(MAX_QUOTED_CHARACTERS) {
        let is_sign = c == '_' || !is_name_character(c);
        if is_sign || follows_small && c.is_uppercase() {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| !is_sign) {
            word.extend(c.to_lowercase().filter(|&c| is_name_character(c)));
        }
        follows_small = c.is_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether a name has one of these words, which spaces part.
pub fn has_word(text: &str, wanted: &str) -> bool {
    words(text).iter().any(|word| wanted.split(' ').any(|it| it == word))
}

/// Gives out names that differ from each other and from the language's.
#[derive(Clone)]
pub struct Names(HashSet<String>);

impl Names {
    pub fn new() -> Names {
        Names(RESERVED.split(' ').map(String::from).collect())
    }

    /// Keeps a name from being given out, and says whether it was free.
    pub fn reserve(&mut self, name: &str) -> bool {
        self.0.insert(name.to_owned())
    }

    /// Such as `left_cmd_vel` for `/left/cmd_vel`.
    pub fn value(&mut self, text: &str) -> String {
        let name = Names::spelling(text);
        let is_word = RESERVED.split(' ').any(|word| word == name);
        self.unique(if is_word { name + "_topic" } else { name }, "_")
    }

    /// What [`Names::value`] starts from.
    pub fn spelling(text: &str) -> String {
        let name: String = words(text).join("_").chars().take(MAX_NAME_CHARACTERS).collect();
        if is_name(&name) { name } else { format!("topic_{name}").trim_end_matches('_').into() }
    }

    /// Such as `BumperEvent`. No value's name starts with a capital.
    pub fn type_name(&mut self, text: &str) -> String {
        if is_name(text) && text.starts_with(|c: char| c.is_ascii_uppercase()) {
            return self.unique(text.to_owned(), "");
        }
        let capitalised = words(text).into_iter().map(|mut word| {
            word.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            word
        });
        let name: String =
            String::from_iter(capitalised).chars().take(MAX_NAME_CHARACTERS).collect();
        let prefix = if name.starts_with(|c: char| c.is_ascii_uppercase()) { "" } else { "Type" };
        self.unique(format!("{prefix}{name}"), "")
    }

    fn unique(&mut self, name: String, joint: &str) -> String {
        let numbered = (2..).map(|number| format!("{name}{joint}{number}"));
        let mut candidates = std::iter::once(name.clone()).chain(numbered);
        candidates.find(|candidate| self.reserve(candidate)).unwrap_or_default()
    }
}

/// Whether it shows as itself, and neither ends a line nor steers a terminal.
fn is_plain(c: char) -> bool {
    matches!(c, '"' | '\'' | '\\') || c.escape_debug().len() == 1
}

/// A string literal, unless the text is too long or has a character with no escape.
pub fn literal(text: &str) -> Option<String> {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' | '\n' | '\r' | '\t' => Some(c.escape_debug().to_string()),
        _ => is_plain(c).then(|| c.to_string()),
    });
    let is_short = text.chars().count() <= MAX_QUOTED_CHARACTERS;
    Some(format!("\"{}\"", is_short.then(|| escaped.collect::<Option<String>>())??))
}

/// A recording's text, to stand in a comment or a message.
pub fn shown(text: &str) -> String {
    let (start, dots) = wai::trace::shorten(text, 80, "...");
    let each = |c: char| if is_plain(c) { c.to_string() } else { c.escape_debug().to_string() };
    start.chars().map(each).collect::<String>() + dots
}

/// The first few of a list, and a count of the rest.
pub fn listed(items: &[String], most: usize) -> String {
    let start = Vec::from_iter(items.iter().take(most).map(|item| shown(item))).join(", ");
    match items.len().saturating_sub(most) {
        0 => start,
        more => format!("{start} and {more} more"),
    }
}

/// Wraps prose into lines that start with `mark`, which is `//` or `///`.
pub fn comment(mark: &str, prose: &str) -> String {
    let (mut text, mut width) = (mark.to_owned(), mark.len());
    for word in prose.split_whitespace() {
        let len = word.chars().count() + 1;
        if width + len > LINE_WIDTH && width > mark.len() {
            (text, width) = (text + "\n" + mark, mark.len());
        }
        (text, width) = (text + " " + word, width + len);
    }
    text + "\n"
}

/// `head` and `body` on one line, or on two if that is too long.
pub fn wrapped(head: &str, body: &str) -> String {
    let fits = head.chars().count() + 1 + body.chars().count() <= LINE_WIDTH;
    format!("{head}{}{body}\n", if fits { " " } else { "\n  " })
}

pub fn messages(count: u64) -> String {
    format!("{count} message{}", if count == 1 { "" } else { "s" })
}
