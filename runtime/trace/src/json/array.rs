//! A JSON array of records, turned into JSON Lines as it is read.

use std::io::{self, Cursor, Read};

use crate::error::Problem;
use crate::text::Rewritten;

const READ_BYTES: usize = 128 << 10;

/// Any other text, such as CSV whose title is in brackets, stays as it is.
pub(crate) fn unwrap_array(mut text: Box<dyn Read>) -> io::Result<Box<dyn Read>> {
    let (mut head, mut buffer) = (Vec::new(), vec![0; READ_BYTES]);
    let mut visible = Vec::new();
    while matches!(visible[..], [] | [b'[']) && head.len() < READ_BYTES {
        let len = read_some(&mut text, &mut buffer)?;
        if len == 0 {
            break;
        }
        head.extend_from_slice(&buffer[..len]);
        visible.extend(buffer[..len].iter().filter(|byte| !byte.is_ascii_whitespace()).take(2));
    }
    let mut text = Cursor::new(head).chain(text);
    if !matches!(visible[..], [b'[', b'{' | b']', ..] | [b'[']) {
        return Ok(Box::new(text));
    }
    let mut array = Array::default();
    Ok(Box::new(Rewritten::new(move |lines: &mut Vec<u8>| {
        match read_some(&mut text, &mut buffer)? {
            0 if array.depth > 0 => Err(Problem::cut_short("its array is never closed")),
            0 => Ok(false),
            len => array.split(&buffer[..len], lines).map(|()| true),
        }
    })))
}

fn read_some(stream: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match stream.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

#[derive(Default)]
struct Array {
    /// 1 between its records.
    depth: u64,
    is_in_string: bool,
    is_escaped: bool,
    /// Line feeds read, less those written. Making up for them keeps each record at its own line.
    owed_lines: i64,
}

impl Array {
    fn split(&mut self, text: &[u8], lines: &mut Vec<u8>) -> Result<(), Problem> {
        lines.reserve(text.len());
        for &byte in text {
            self.owed_lines += i64::from(byte == b'\n');
            if self.depth < 2 {
                self.between_records(byte, lines)?;
                continue;
            }
            lines.push(if matches!(byte, b'\n' | b'\r') { b' ' } else { byte });
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = self.is_in_string,
                b'"' => self.is_in_string = !self.is_in_string,
                _ if self.is_in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.depth == 1 {
                lines.push(b'\n');
                self.owed_lines -= 1;
            }
        }
        Ok(())
    }

    fn between_records(&mut self, byte: u8, lines: &mut Vec<u8>) -> Result<(), Problem> {
        if self.owed_lines > 0 {
            lines.resize(lines.len() + self.owed_lines as usize, b'\n');
            self.owed_lines = 0;
        }
        match (self.depth, byte) {
            (_, b' ' | b'\t' | b'\r' | b'\n') | (1, b',') => {}
            (0, b'[') => self.depth = 1,
            (1, b']') => self.depth = 0,
            (1, b'{') => {
                lines.push(byte);
                self.depth = 2;
            }
            (0, _) => return Err(Problem::new("text follows the end of the array")),
            _ => return Err(Problem::new("an element of the array is not an object")),
        }
        Ok(())
    }
}
