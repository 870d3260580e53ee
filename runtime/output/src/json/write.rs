//! Appending JSON to a buffer, without building a tree or allocating.

use std::io::Write;

use wai_schema::{Seconds, Value};
use wai_trace::json::{write_f64, write_text, write_value};

/// Can be written as one JSON value.
pub trait Json {
    fn write(self, out: &mut Vec<u8>);
}

/// An object that is being written. Dropping it closes it.
#[derive(Debug)]
pub struct Object<'a> {
    out: &'a mut Vec<u8>,
    /// `{` before the first member, and then `,`.
    separator: u8,
    is_line: bool,
}

impl<'a> Object<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Object<'a> {
        Object { out, separator: b'{', is_line: false }
    }

    /// A whole line of output, which starts with its `kind`.
    #[inline(always)]
    pub fn line(out: &'a mut Vec<u8>, kind: &'static str) -> Object<'a> {
        let mut line = Object { out, separator: b'{', is_line: true };
        line.put("kind", Name(kind));
        line
    }

    /// The key must be a [`Name`].
    #[inline(always)]
    pub fn put(&mut self, key: &str, value: impl Json) -> &mut Self {
        value.write(self.key(key));
        self
    }

    /// Leaves the key out if there is no value.
    #[inline(always)]
    pub fn put_some(&mut self, key: &str, value: Option<impl Json>) -> &mut Self {
        if let Some(value) = value {
            self.put(key, value);
        }
        self
    }

    pub fn object(&mut self, key: &str) -> Object<'_> {
        Object::new(self.key(key))
    }

    #[inline(always)]
    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.out.extend_from_slice(&[std::mem::replace(&mut self.separator, b','), b'"']);
        self.out.extend_from_slice(key.as_bytes());
        self.out.extend_from_slice(b"\":");
        self.out
    }
}

impl Drop for Object<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.separator == b'{' {
            self.out.push(b'{');
        }
        self.out.push(b'}');
        if self.is_line {
            self.out.push(b'\n');
        }
    }
}

/// A string that needs no escaping: a fixed word, or a name that the compiler has accepted.
#[derive(Clone, Copy, Debug)]
pub struct Name<'a>(pub &'a str);

impl Json for Name<'_> {
    #[inline(always)]
    fn write(self, out: &mut Vec<u8>) {
        out.push(b'"');
        out.extend_from_slice(self.0.as_bytes());
        out.push(b'"');
    }
}

/// An array of an iterator's items.
#[derive(Clone, Copy, Debug)]
pub struct List<I>(pub I);

impl<I: IntoIterator<Item: Json>> Json for List<I> {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.push(b'[');
        for (index, item) in self.0.into_iter().enumerate() {
            if index > 0 {
                out.push(b',');
            }
            item.write(out);
        }
        out.push(b']');
    }
}

/// An object of an iterator's pairs, each key being a [`Name`].
#[derive(Clone, Copy, Debug)]
pub struct Members<I>(pub I);

impl<K: AsRef<str>, V: Json, I: IntoIterator<Item = (K, V)>> Json for Members<I> {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        let mut object = Object::new(out);
        for (key, value) in self.0 {
            object.put(key.as_ref(), value);
        }
    }
}

impl<T: Json> Json for Option<T> {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        match self {
            Some(value) => value.write(out),
            None => out.extend_from_slice(b"null"),
        }
    }
}

impl Json for bool {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        out.extend_from_slice(if self { b"true" } else { b"false" });
    }
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Json for $integer {
            #[inline]
            fn write(self, out: &mut Vec<u8>) {
                out.extend_from_slice(itoa::Buffer::new().format(self).as_bytes());
            }
        }
    )*};
}

integers!(i64 u64 usize);

impl Json for f64 {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        if self.to_bits() == 0 { out.extend_from_slice(b"0.0") } else { write_f64(out, self) }
    }
}

impl Json for &str {
    fn write(self, out: &mut Vec<u8>) {
        write_text(out, self);
    }
}

impl Json for Seconds {
    #[inline]
    fn write(self, out: &mut Vec<u8>) {
        // Writing to memory cannot fail.
        let _ = write!(out, "{self}");
    }
}

impl Json for Value {
    fn write(self, out: &mut Vec<u8>) {
        write_value(out, &self);
    }
}
