//! The numbered fields of an encoded message.

use crate::cdr::Malformed;

/// How a value is framed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    Varint,
    Fixed32,
    Fixed64,
    Delimited,
}

/// A number's bits, or what lies within a delimited value.
#[derive(Clone, Copy, Default)]
pub(super) struct Raw<'a> {
    pub bits: u64,
    pub bytes: &'a [u8],
}

pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    /// The next field's number, framing and value.
    #[inline(always)]
    pub fn field(&mut self) -> Result<Option<(u64, Framing, Raw<'a>)>, Malformed> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let key = self.varint()?;
        let framing = match key & 7 {
            _ if key >> 3 == 0 => return Err(Malformed::Framing),
            0 => Framing::Varint,
            1 => Framing::Fixed64,
            2 => Framing::Delimited,
            5 => Framing::Fixed32,
            _ => return Err(Malformed::Framing),
        };
        Ok(Some((key >> 3, framing, self.value(framing)?)))
    }

    #[inline(always)]
    pub fn value(&mut self, framing: Framing) -> Result<Raw<'a>, Malformed> {
        let bits = match framing {
            Framing::Varint | Framing::Delimited => self.varint()?,
            Framing::Fixed32 => u32::from_le_bytes(self.fixed()?).into(),
            Framing::Fixed64 => u64::from_le_bytes(self.fixed()?),
        };
        let len = if framing == Framing::Delimited { bits } else { 0 };
        let bytes = usize::try_from(len).ok().and_then(|len| self.0.split_off(..len));
        Ok(Raw { bits, bytes: bytes.ok_or(Malformed::TooShort)? })
    }

    #[inline(always)]
    fn fixed<const SIZE: usize>(&mut self) -> Result<[u8; SIZE], Malformed> {
        let (&bytes, rest) = self.0.split_first_chunk().ok_or(Malformed::TooShort)?;
        self.0 = rest;
        Ok(bytes)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, Malformed> {
        let mut value = 0;
        for index in 0..10 {
            let [byte] = self.fixed()?;
            value |= u64::from(byte & 0x7f) << (7 * index);
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Malformed::Framing)
    }
}
