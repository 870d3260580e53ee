//! Just enough CDR for the node's own small messages and services.

const HEADER: [u8; 4] = [0, 1, 0, 0];

/// Writes little-endian CDR.
pub struct Writer(Vec<u8>);

impl Default for Writer {
    fn default() -> Writer {
        Writer(HEADER.to_vec())
    }
}

impl Writer {
    /// Takes the number's little-endian bytes.
    pub fn number<const SIZE: usize>(&mut self, bytes: [u8; SIZE]) -> &mut Writer {
        let body = self.0.len() - HEADER.len();
        self.0.resize(HEADER.len() + body.next_multiple_of(SIZE), 0);
        self.0.extend(bytes);
        self
    }

    pub fn byte(&mut self, value: impl Into<u8>) -> &mut Writer {
        self.number([value.into()])
    }

    /// The length of a sequence.
    pub fn count(&mut self, count: usize) -> &mut Writer {
        self.number((count as u32).to_le_bytes())
    }

    pub fn text(&mut self, text: &str) -> &mut Writer {
        self.count(text.len() + 1).0.extend(text.bytes().chain([0]));
        self
    }

    pub fn list<T>(&mut self, all: &[T], mut each: impl FnMut(&mut Writer, &T)) -> &mut Writer {
        self.count(all.len());
        all.iter().for_each(|item| each(self, item));
        self
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(self).0
    }
}

/// Reads CDR of either byte order. Each method gives `None` past the message's end.
pub struct Reader<'a> {
    body: &'a [u8],
    at: usize,
    is_big_endian: bool,
}

impl<'a> Reader<'a> {
    pub fn new(message: &'a [u8]) -> Reader<'a> {
        let body = message.get(HEADER.len()..).unwrap_or_default();
        Reader { body, at: 0, is_big_endian: message.get(1) == Some(&0) }
    }

    /// Gives the number's little-endian bytes.
    pub fn number<const SIZE: usize>(&mut self) -> Option<[u8; SIZE]> {
        let start = self.at.next_multiple_of(SIZE);
        let mut bytes = *self.body.get(start..)?.first_chunk()?;
        if self.is_big_endian {
            bytes.reverse();
        }
        self.at = start + SIZE;
        Some(bytes)
    }

    pub fn text(&mut self) -> Option<String> {
        let len = u32::from_le_bytes(self.number()?) as usize;
        let bytes = self.body.get(self.at..)?.get(..len)?;
        self.at += len;
        Some(String::from_utf8_lossy(bytes.strip_suffix(b"\0").unwrap_or(bytes)).into())
    }

    pub fn list<T>(&mut self, mut each: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..u32::from_le_bytes(self.number()?)).map(|_| each(self)).collect()
    }
}
