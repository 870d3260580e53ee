//! Writing C: indented lines, and users' text that stays text.

#[derive(Default)]
pub(crate) struct Text {
    text: String,
    depth: usize,
}

impl Text {
    pub fn line(&mut self, line: impl AsRef<str>) {
        if !line.as_ref().is_empty() {
            self.text.extend(std::iter::repeat_n("    ", self.depth));
        }
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }

    pub fn open(&mut self, head: impl AsRef<str>) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        self.depth += 1;
    }

    /// `tail` follows the brace.
    pub fn close(&mut self, tail: impl AsRef<str>) {
        self.depth -= 1;
        self.line(format!("}}{}", tail.as_ref()));
    }

    /// Closes a block and opens the next, as `else` does.
    pub fn reopen(&mut self, head: impl AsRef<str>) {
        self.close(format!(" {} {{", head.as_ref()));
        self.depth += 1;
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// One line that cannot end early, nest, hold a trigraph or reorder what an editor shows.
pub(crate) fn comment(text: &str) -> String {
    let mut comment = String::from("/* ");
    for char in text.trim().chars() {
        if matches!(
            (comment.chars().next_back(), char),
            (Some('*'), '/') | (Some('/'), '*') | (Some('?'), '?')
        ) {
            comment.push(' ');
        }
        let is_plain = char.is_ascii_graphic() || char.is_alphanumeric() || char == '°';
        comment.push(if is_plain { char } else { ' ' });
    }
    comment + " */"
}

pub(crate) fn string(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b'"' | b'\\' | b'?' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        assert_eq!(comment("*/ a /*/ ??/\n\u{202e}b"), "/* * / a / * / ? ?/  b */");
        assert_eq!(string("a\"\\??/\nö1"), r#""a\"\\\?\?/\012\303\2661""#);
    }
}
