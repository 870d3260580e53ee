//! The values of constants and defaults.

use crate::{Base, Length, Literal};

/// Finds `wanted` outside quotes. A quote within a word, as in `it's`, opens nothing.
pub(crate) fn find_unquoted(text: &str, wanted: char) -> Option<usize> {
    let (mut quote, mut previous) = (None, ' ');
    for (at, c) in text.char_indices() {
        let is_escaped = previous == '\\';
        match quote {
            Some(open) if c == open && !is_escaped => quote = None,
            None if c == wanted => return Some(at),
            None if matches!(c, '"' | '\'') && !previous.is_alphanumeric() => quote = Some(c),
            _ => {}
        }
        previous = if is_escaped { ' ' } else { c };
    }
    None
}

pub(crate) fn scalar(base: &Base, text: &str) -> Result<Literal, String> {
    let value = match base {
        Base::Bool => match text.to_ascii_lowercase().as_str() {
            "true" | "1" => Some(Literal::Bool(true)),
            "false" | "0" => Some(Literal::Bool(false)),
            _ => None,
        },
        &Base::Int { bits, signed } => {
            let low = if signed { -(1 << (bits - 1)) } else { 0 };
            integer(text).filter(|value| (low..low + (1 << bits)).contains(value)).map(Literal::Int)
        }
        Base::F32 | Base::F64 => text.parse().ok().map(Literal::Float),
        Base::String { .. } | Base::WString { .. } => Some(Literal::Text(unquote(text))),
        Base::Message(name) => return Err(format!("a `{name}` cannot have a value")),
    };
    value.ok_or_else(|| format!("`{text}` does not fit the type"))
}

pub(crate) fn list(base: &Base, length: Length, text: &str) -> Result<Literal, String> {
    let inner = text.strip_prefix('[').and_then(|text| text.strip_suffix(']'));
    let mut rest = inner.ok_or_else(|| format!("`{text}` is not a list in brackets"))?.trim();
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (item, after) = rest.split_at(find_unquoted(rest, ',').unwrap_or(rest.len()));
        items.push(scalar(base, item.trim())?);
        rest = after.strip_prefix(',').unwrap_or(after).trim_start();
    }
    let fits = match length {
        Length::Fixed(length) => items.len() == length as usize,
        Length::Bounded(bound) => items.len() <= bound as usize,
        Length::Unbounded => true,
    };
    if !fits {
        return Err(format!("the default has {} elements, against its type", items.len()));
    }
    Ok(Literal::List(items))
}

fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ => (10, digits),
    };
    u64::from_str_radix(digits, radix).ok().map(|value| sign * i128::from(value))
}

fn unquote(text: &str) -> String {
    let unquoted = ["\"", "'"].into_iter().find_map(|quote| {
        let inner = text.strip_prefix(quote)?.strip_suffix(quote)?;
        Some(inner.replace(&format!("\\{quote}"), quote))
    });
    unquoted.unwrap_or_else(|| text.to_owned())
}
