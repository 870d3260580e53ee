//! The types of fields that have no schema, from their values.

use rustc_hash::FxHashMap;
use wai_msg::{MAX_DEPTH, MAX_FIELDS};
use wai_schema::{Kind, Scalar};

use super::{FieldType, Fields};
use crate::error::Problem;
use crate::json::{Form, Tape};
use crate::text::is_unknown;

/// The narrowest type that holds a field's values so far.
#[derive(Clone, Debug, Default)]
pub(crate) enum Guess {
    /// Only unknowns have come.
    #[default]
    Nothing,
    Bool,
    /// Whole numbers too, since the next recording may have a fraction there.
    Number,
    Text,
    List(Box<Guess>),
    /// Each field with its place in the order in which they came.
    Record(FxHashMap<String, (usize, Guess)>),
    /// A column's values, and the unit in its name.
    InUnit(Box<Guess>, String),
    Mixed,
}

impl Guess {
    /// For the text of a single value.
    pub fn of_word(text: &[u8]) -> Guess {
        let is_any =
            |words: [&str; 4]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
        match text {
            _ if text.is_empty() || is_unknown(text) => Guess::Nothing,
            _ if fast_float2::parse::<f64, _>(text).is_ok() => Guess::Number,
            _ if is_any(["true", "false", "yes", "no"]) => Guess::Bool,
            _ => Guess::Text,
        }
    }

    /// Takes in a single value, or a list of them.
    pub fn widen(&mut self, other: Guess) {
        use Guess::*;
        match (&mut *self, other) {
            (_, Nothing) | (Bool, Bool) | (Number, Number) => {}
            (Nothing, other) => *self = other,
            (Bool | Number | Text, Bool | Number | Text) => *self = Text,
            (List(element), List(other)) => element.widen(*other),
            _ => *self = Mixed,
        }
    }

    /// The element's guess, unless it has held something other than a list.
    pub fn element(&mut self) -> Option<&mut Guess> {
        self.widen(Guess::List(Box::default()));
        if let Guess::List(element) = self { Some(element) } else { None }
    }

    pub fn into_fields(self) -> Fields {
        let Guess::Record(fields) = self else { return Fields::new() };
        let mut fields = Vec::from_iter(fields);
        fields.sort_by_key(|(_, (place, _))| *place);
        fields.into_iter().map(|(name, (_, guess))| (name, guess.into_type(""))).collect()
    }

    fn into_type(self, unit: &str) -> FieldType {
        match self {
            Guess::Bool => FieldType::of_kind(Kind::Bool),
            Guess::Nothing | Guess::Number => {
                FieldType::Scalar(Scalar { unit: unit.to_owned(), ..Scalar::new(Kind::F64) })
            }
            Guess::Text => FieldType::of_kind(Kind::String),
            Guess::List(element) => FieldType::Array(Box::new(element.into_type(unit)), None),
            Guess::Record(_) => FieldType::Record(String::new(), self.into_fields()),
            Guess::InUnit(guess, unit) => guess.into_type(&unit),
            Guess::Mixed => FieldType::Mixed,
        }
    }
}

/// Grows guesses, and counts their fields so that ever new names cannot fill the memory.
#[derive(Default)]
pub(crate) struct Guesser {
    fields: usize,
}

impl Guesser {
    const MAX_NAME_BYTES: usize = 1 << 10;

    /// The guess for a field, unless `record` has held something other than a record.
    pub fn field<'g>(
        &mut self,
        record: &'g mut Guess,
        name: &str,
    ) -> Result<Option<&'g mut Guess>, Problem> {
        match record {
            Guess::Record(_) => {}
            Guess::Nothing => *record = Guess::Record(FxHashMap::default()),
            _ => *record = Guess::Mixed,
        }
        let Guess::Record(fields) = record else { return Ok(None) };
        if !fields.contains_key(name) {
            self.fields += 1 + name.len() / Guesser::MAX_NAME_BYTES;
            if self.fields > MAX_FIELDS {
                return Err(Problem::new(format!("there are more than {MAX_FIELDS} fields")));
            }
            fields.insert(name.to_owned(), (fields.len(), Guess::Nothing));
        }
        Ok(fields.get_mut(name).map(|(_, guess)| guess))
    }

    /// Takes in the JSON object on `tape`, but for the values at the tokens `envelope`.
    pub fn object(
        &mut self,
        guess: &mut Guess,
        source: (&[u8], &Tape),
        envelope: &[Option<usize>],
    ) -> Result<(), Problem> {
        for (key, value) in source.1.members(0).filter(|it| !envelope.contains(&Some(it.1))) {
            let key = key.content(source.0)?;
            self.member(guess, &String::from_utf8_lossy(&key), source, value, 0)?;
        }
        Ok(())
    }

    /// Takes in the JSON value at a token.
    pub fn value(
        &mut self,
        guess: &mut Guess,
        (json, tape): (&[u8], &Tape),
        index: usize,
        depth: usize,
    ) -> Result<(), Problem> {
        let token = tape.tokens[index];
        match token.form {
            Form::Word => guess.widen(Guess::of_word(token.source(json))),
            // JSON has no infinity or NaN, so those come as strings.
            Form::Text => guess.widen(match token.source(json) {
                b"\"inf\"" | b"\"-inf\"" | b"\"Infinity\"" | b"\"-Infinity\"" => Guess::Number,
                b"\"nan\"" | b"\"NaN\"" => Guess::Nothing,
                _ => Guess::Text,
            }),
            _ if depth >= MAX_DEPTH => *guess = Guess::Mixed,
            Form::Array => {
                let Some(element) = guess.element() else { return Ok(()) };
                for child in tape.children(index) {
                    self.value(element, (json, tape), child, depth + 1)?;
                }
            }
            Form::Object => {
                match guess {
                    Guess::Record(_) => {}
                    _ => guess.widen(Guess::Record(FxHashMap::default())),
                }
                for (key, value) in tape.members(index) {
                    let key = key.content(json)?;
                    let key = String::from_utf8_lossy(&key);
                    self.member(guess, &key, (json, tape), value, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    /// `key` may be dotted.
    fn member(
        &mut self,
        record: &mut Guess,
        key: &str,
        source: (&[u8], &Tape),
        index: usize,
        depth: usize,
    ) -> Result<(), Problem> {
        let (name, rest) = key.split_once('.').map_or((key, None), |it| (it.0, Some(it.1)));
        match (self.field(record, name)?, rest) {
            (None, _) => {}
            (Some(field), None) => self.value(field, source, index, depth)?,
            (Some(field), Some(_)) if depth >= MAX_DEPTH => *field = Guess::Mixed,
            (Some(field), Some(rest)) => self.member(field, rest, source, index, depth + 1)?,
        }
        Ok(())
    }
}
