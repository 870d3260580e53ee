//! Strings as generated code sees them: 64-bit symbols that are equal when the texts are.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use siphasher::sip::SipHasher13;

/// Up to seven bytes of text and their count, or the SipHash of a longer text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub u64);

const HASHED: u64 = 1 << 63;
const MAX_INLINE_BYTES: usize = 7;

impl Symbol {
    pub const UNKNOWN: Symbol = Symbol(0);

    pub fn of(text: &str) -> Symbol {
        if text.len() > MAX_INLINE_BYTES {
            return Symbol(SipHasher13::new().hash(text.as_bytes()) | HASHED);
        }
        let packed = text.bytes().rev().fold(0, |packed, byte| packed << 8 | u64::from(byte));
        Symbol(packed | (text.len() as u64 + 1) << 56)
    }

    /// Whether its text has to be kept in a table.
    pub fn is_hashed(self) -> bool {
        self.0 & HASHED != 0
    }
}

/// The texts of hashed symbols.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Symbols {
    spans: FxHashMap<Symbol, (usize, usize)>,
    texts: String,
}

impl Symbols {
    /// Returns the symbol of `text`, or [`Symbol::UNKNOWN`] if another text already has that hash:
    /// two different strings never pass for equal.
    pub fn intern(&mut self, text: &str) -> Symbol {
        let symbol = Symbol::of(text);
        if !symbol.is_hashed() || self.insert(symbol, text) { symbol } else { Symbol::UNKNOWN }
    }

    /// Takes in the texts of `other`. Fails with a text whose hash another text has here.
    pub fn merge<'a>(&mut self, other: &'a Symbols) -> Result<(), &'a str> {
        other.iter().find(|&(symbol, text)| !self.insert(symbol, text)).map_or(Ok(()), |c| Err(c.1))
    }

    pub fn text(&self, symbol: Symbol) -> Option<Cow<'_, str>> {
        if symbol.is_hashed() {
            return self.spans.get(&symbol).map(|&(from, to)| Cow::from(&self.texts[from..to]));
        }
        let bytes = symbol.0.to_le_bytes();
        let text = bytes[..MAX_INLINE_BYTES].get(..usize::from(bytes[7]).checked_sub(1)?)?;
        Some(Cow::from(String::from_utf8_lossy(text).into_owned()))
    }

    /// Roughly the memory in use.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.texts.len() + self.spans.len() * size_of::<(Symbol, (usize, usize))>()
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.texts.is_empty() {
            self.spans.clear();
            self.texts.clear();
        }
    }

    fn iter(&self) -> impl Iterator<Item = (Symbol, &str)> {
        self.spans.iter().map(|(&symbol, &(from, to))| (symbol, &self.texts[from..to]))
    }

    fn insert(&mut self, symbol: Symbol, text: &str) -> bool {
        let &mut (from, to) = self.spans.entry(symbol).or_insert_with(|| {
            self.texts.push_str(text);
            (self.texts.len() - text.len(), self.texts.len())
        });
        &self.texts[from..to] == text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_and_long_texts_come_back() {
        let mut symbols = Symbols::default();
        for text in ["", "\0", "elbow", "1234567", "shoulder_pan_joint", "größe"] {
            let symbol = symbols.intern(text);
            assert_ne!(symbol, Symbol::UNKNOWN);
            assert_eq!(symbols.text(symbol).as_deref(), Some(text));
        }
        assert_eq!(symbols.text(Symbol::UNKNOWN), None);
    }

    #[test]
    fn a_text_whose_hash_is_taken_is_unknown() {
        let mut symbols = Symbols::default();
        symbols.insert(Symbol::of("administrator"), "an impostor");
        assert_eq!(symbols.intern("administrator"), Symbol::UNKNOWN);
    }
}
