//! Between bytes and the protocol's lines and UTF-16 columns.

use std::cell::OnceCell;
use std::ops::Range as Bytes;

use line_index::{LineIndex, TextSize, WideEncoding, WideLineCol};
use tower_lsp_server::ls_types::{Position, Range, TextEdit};

pub struct Text {
    pub string: String,
    index: OnceCell<LineIndex>,
}

impl Text {
    pub fn new(string: String) -> Text {
        Text { string, index: OnceCell::new() }
    }

    fn index(&self) -> &LineIndex {
        self.index.get_or_init(|| LineIndex::new(&wai_syntax::with_line_feeds(&self.string)))
    }

    /// A position past the end of its line, or of the text, means that end.
    pub fn byte(&self, position: Position) -> usize {
        let Some(line) = self.index().line(position.line) else { return self.string.len() };
        let length = self.string[line].trim_end_matches(['\n', '\r']).len();
        let wide = WideLineCol { line: position.line, col: position.character.min(length as u32) };
        let column =
            self.index().to_utf8(WideEncoding::Utf16, wide).map_or(0, |it| it.col as usize);
        self.string.floor_char_boundary(usize::from(line.start()) + column.min(length))
    }

    pub fn bytes(&self, range: Range) -> Bytes<usize> {
        let start = self.byte(range.start);
        start..self.byte(range.end).max(start)
    }

    pub fn position(&self, byte: usize) -> Position {
        let place =
            self.index().line_col(TextSize::new(self.string.floor_char_boundary(byte) as u32));
        let column = self.index().to_wide(WideEncoding::Utf16, place).map_or(0, |it| it.col);
        Position::new(place.line, column)
    }

    pub fn range(&self, bytes: &Bytes<usize>) -> Range {
        Range::new(self.position(bytes.start), self.position(bytes.end))
    }

    pub fn edit(&self, bytes: &Bytes<usize>, text: &str) -> TextEdit {
        TextEdit::new(self.range(bytes), text.into())
    }

    pub fn replace(&mut self, range: Range, text: &str) {
        self.string.replace_range(self.bytes(range), text);
        self.index.take();
    }
}
