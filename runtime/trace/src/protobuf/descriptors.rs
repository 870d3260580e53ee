//! The message types of a `FileDescriptorSet`. Its field numbers are those of `descriptor.proto`.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_msg::{Base, Definitions, Error, Field, Length, MAX_DEPTH, MAX_TEXT_BYTES, Message};

use super::wire::{Cursor, Framing, Raw};
use crate::cdr::{Malformed, Number};

const MAX_NAME_BYTES: usize = 1024;
const REPEATED: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Number { number: Number, framing: Framing, is_zigzag: bool },
    Text,
    Bytes,
    Message,
}

#[derive(Clone, Default)]
pub(super) struct Descriptor {
    pub name: String,
    pub number: u64,
    /// `None` for a group, which the format has long given up.
    pub ty: Option<Type>,
    /// Of a message or an enum.
    pub type_name: String,
    pub is_repeated: bool,
    /// Whether a message shows that it was never set. If not, it is left out when it is zero.
    pub has_presence: bool,
    pub default: Option<String>,
}

/// By their full names, such as `foxglove.Pose`.
#[derive(Default)]
pub(crate) struct Descriptors {
    pub(super) messages: FxHashMap<String, Vec<Descriptor>>,
    pub(super) enums: FxHashMap<String, Vec<(String, i64)>>,
}

/// The values of one field of a descriptor.
fn values(bytes: &[u8], wanted: u64) -> Result<Vec<Raw<'_>>, Malformed> {
    let (mut cursor, mut found) = (Cursor(bytes), Vec::new());
    while let Some((number, _, value)) = cursor.field()? {
        found.extend((number == wanted).then_some(value));
    }
    Ok(found)
}

fn text(bytes: &[u8], number: u64) -> Result<Option<String>, Malformed> {
    Ok(values(bytes, number)?.pop().map(|value| String::from_utf8_lossy(value.bytes).into_owned()))
}

fn integer(bytes: &[u8], number: u64) -> Result<Option<u64>, Malformed> {
    Ok(values(bytes, number)?.pop().map(|value| value.bits))
}

impl Descriptors {
    pub fn parse(set: &[u8]) -> Result<Descriptors, Error> {
        let refuse = |cause| Error { line: 1, cause };
        if set.len() > MAX_TEXT_BYTES {
            return Err(refuse(format!("it is larger than {} MiB", MAX_TEXT_BYTES >> 20)));
        }
        let mut all = Descriptors::default();
        let added = values(set, 1).and_then(|files| {
            files.iter().try_for_each(|&Raw { bytes: file, .. }| {
                let is_proto3 = text(file, 12)?.is_some_and(|syntax| syntax == "proto3");
                all.add_scope(file, &text(file, 2)?.unwrap_or_default(), is_proto3, 0)
            })
        });
        added.map_err(|_| refuse("it is not a `FileDescriptorSet`".to_owned()))?;
        Ok(all)
    }

    /// Adds the messages and enums of a file, which is at depth 0, or of a message.
    fn add_scope(
        &mut self,
        bytes: &[u8],
        scope: &str,
        is_proto3: bool,
        depth: usize,
    ) -> Result<(), Malformed> {
        if depth > MAX_DEPTH || scope.len() > MAX_NAME_BYTES {
            return Err(Malformed::TooLarge);
        }
        let name = |bytes| Ok(crate::coverage::join(scope, &text(bytes, 1)?.unwrap_or_default()));
        let (messages, enums) = if depth == 0 { (4, 5) } else { (3, 4) };
        for Raw { bytes, .. } in values(bytes, messages)? {
            let fields = values(bytes, 2)?.into_iter().map(|it| descriptor(it.bytes, is_proto3));
            self.messages.insert(name(bytes)?, fields.collect::<Result<_, _>>()?);
            self.add_scope(bytes, &name(bytes)?, is_proto3, depth + 1)?;
        }
        for Raw { bytes, .. } in values(bytes, enums)? {
            let variants = values(bytes, 2)?.into_iter().map(|Raw { bytes, .. }| {
                Ok((text(bytes, 1)?.unwrap_or_default(), integer(bytes, 2)?.unwrap_or(0) as i64))
            });
            self.enums.insert(name(bytes)?, variants.collect::<Result<_, _>>()?);
        }
        Ok(())
    }

    /// The fields of the message `name`, less any by which a message holds itself.
    pub fn definitions(&self, name: &str) -> Result<Definitions, Error> {
        let mut messages = Vec::new();
        self.describe(name, &mut Vec::new(), &mut FxHashSet::default(), &mut messages);
        let undefined = || Error { line: 1, cause: format!("`{name}` is not defined") };
        Definitions::new(messages.pop().ok_or_else(undefined)?, messages)
    }

    /// Adds the messages within `name`, and then that one.
    fn describe<'a>(
        &'a self,
        name: &'a str,
        enclosing: &mut Vec<&'a str>,
        seen: &mut FxHashSet<&'a str>,
        messages: &mut Vec<Message>,
    ) {
        let is_new = enclosing.len() <= MAX_DEPTH && seen.insert(name);
        let Some(descriptors) = self.messages.get(name).filter(|_| is_new) else { return };
        enclosing.push(name);
        let mut fields = Vec::new();
        for field in descriptors {
            let base = match field.ty {
                Some(Type::Number { number, .. }) => match number {
                    Number::Bool => Base::Bool,
                    Number::Int { bytes, signed } => Base::Int { bits: bytes * 8, signed },
                    Number::F32 => Base::F32,
                    Number::F64 => Base::F64,
                },
                Some(Type::Text) => Base::String { bound: None },
                Some(Type::Bytes) if !field.is_repeated => Base::Int { bits: 8, signed: false },
                Some(Type::Message) if !enclosing.contains(&field.type_name.as_str()) => {
                    self.describe(&field.type_name, enclosing, seen, messages);
                    Base::Message(field.type_name.clone())
                }
                _ => continue,
            };
            let is_array = field.is_repeated || field.ty == Some(Type::Bytes);
            fields.push(Field::new(&field.name, base, is_array.then_some(Length::Unbounded)));
        }
        enclosing.pop();
        messages.push(Message::new(name, fields));
    }
}

fn descriptor(bytes: &[u8], is_proto3: bool) -> Result<Descriptor, Malformed> {
    use Framing::{Fixed32, Fixed64, Varint};
    let plain = |number, framing| Some(Type::Number { number, framing, is_zigzag: false });
    let int = |bytes, signed| Number::Int { bytes, signed };
    let zigzag =
        |bytes| Some(Type::Number { number: int(bytes, true), framing: Varint, is_zigzag: true });
    let ty = match integer(bytes, 5)?.unwrap_or(0) {
        1 => plain(Number::F64, Fixed64),
        2 => plain(Number::F32, Fixed32),
        3 => plain(int(8, true), Varint),
        4 => plain(int(8, false), Varint),
        // An enum is an `int32`.
        5 | 14 => plain(int(4, true), Varint),
        6 => plain(int(8, false), Fixed64),
        7 => plain(int(4, false), Fixed32),
        8 => plain(Number::Bool, Varint),
        9 => Some(Type::Text),
        11 => Some(Type::Message),
        12 => Some(Type::Bytes),
        13 => plain(int(4, false), Varint),
        15 => plain(int(4, true), Fixed32),
        16 => plain(int(8, true), Fixed64),
        17 => zigzag(4),
        18 => zigzag(8),
        _ => None,
    };
    // proto3 puts an `optional` field into a `oneof` of its own.
    let is_in_oneof = integer(bytes, 9)?.is_some();
    Ok(Descriptor {
        name: text(bytes, 1)?.unwrap_or_default(),
        number: integer(bytes, 3)?.unwrap_or(0),
        ty,
        type_name: text(bytes, 6)?.unwrap_or_default().trim_start_matches('.').to_owned(),
        is_repeated: integer(bytes, 4)? == Some(REPEATED),
        has_presence: !is_proto3 || is_in_oneof || ty == Some(Type::Message),
        default: text(bytes, 7)?,
    })
}
