//! The formats of a PX4 ULog file, such as `vehicle_rates:uint64_t timestamp;float[3] xyz;`.

use std::collections::HashMap;

use crate::{Base, Definitions, Error, Field, Length, MAX_LENGTH, Message, full_name};

/// The formats that a log has defined so far. Each is parsed only when a topic needs it.
#[derive(Debug, Default)]
pub struct UlogFormats(HashMap<String, String>);

impl UlogFormats {
    pub fn add(&mut self, format: &str) {
        if let Some((name, fields)) = format.split_once(':') {
            self.0.insert(full_name(name), fields.to_owned());
        }
    }

    /// A `char[n]` becomes a string with the bound `n`, and always takes that many bytes.
    pub fn definitions(&self, name: &str) -> Result<Definitions, Error> {
        Definitions::gather(&full_name(name), |name| {
            let Some(fields) = self.0.get(name) else { return Ok(None) };
            let fields = fields.split(';').filter(|text| !text.trim().is_empty()).map(field);
            Ok(Some(Message::new(name, fields.collect::<Result<_, _>>()?)))
        })
    }
}

fn field(text: &str) -> Result<Field, Error> {
    let malformed = || Error { line: 1, cause: format!("`{text}` is not a type and a name") };
    let (type_text, name) = text.trim().split_once(' ').ok_or_else(malformed)?;
    let (element, len) = match type_text.strip_suffix(']').and_then(|it| it.split_once('[')) {
        Some((element, len)) => {
            let len = len.parse().ok().filter(|&len| len <= MAX_LENGTH);
            (element, Some(len.ok_or_else(malformed)?))
        }
        None => (type_text, None),
    };
    let base = match element {
        "char" if len.is_some() => return Ok(Field::new(name, Base::String { bound: len }, None)),
        "char" => Base::Int { bits: 8, signed: false },
        "bool" => Base::Bool,
        "float" => Base::F32,
        "double" => Base::F64,
        _ => (element.strip_suffix("_t").and_then(Base::sized_int))
            .unwrap_or_else(|| Base::Message(full_name(element))),
    };
    Ok(Field::new(name, base, len.map(Length::Fixed)))
}
