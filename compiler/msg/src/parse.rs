//! One `.msg` text.

use std::collections::HashSet;

use crate::literal::{self, find_unquoted};
use crate::{Base, Constant, Error, Field, Length, MAX_LENGTH, MAX_TEXT_BYTES, Message, Syntax};

/// Spells `pkg/Name`, `pkg/msg/Name` and `pkg::msg::Name` as `pkg/msg/Name`.
pub fn full_name(name: &str) -> String {
    let name = name.trim().replace("::", "/");
    match name.split_once('/') {
        Some((package, rest)) if !rest.contains('/') => format!("{package}/msg/{rest}"),
        _ => name,
    }
}

/// Parses the message `name`. Types that name no package are taken to be in its own.
pub fn parse(name: &str, text: &str) -> Result<Message, Error> {
    parse_lines(name, numbered_lines(text)?, Syntax::Ros2)
}

pub(crate) fn numbered_lines(text: &str) -> Result<impl Iterator<Item = (u32, &str)>, Error> {
    if text.len() > MAX_TEXT_BYTES {
        let cause = format!("the definition is larger than {} MiB", MAX_TEXT_BYTES >> 20);
        return Err(Error { line: 1, cause });
    }
    Ok((1..).zip(text.trim_start_matches('\u{feff}').lines()))
}

pub(crate) fn parse_lines<'a>(
    name: &str,
    lines: impl Iterator<Item = (u32, &'a str)>,
    syntax: Syntax,
) -> Result<Message, Error> {
    let mut message = Message::new(&full_name(name), Vec::new());
    let mut names = HashSet::new();
    for (line, text) in lines {
        // ROS 1 is lax about constants, and they take no room in a message.
        if syntax == Syntax::Ros1 && text.split('#').next().is_some_and(|code| code.contains('=')) {
            continue;
        }
        parse_line(&mut message, &mut names, (line, text), syntax)
            .map_err(|cause| Error { line, cause })?;
    }
    Ok(message)
}

fn parse_line<'a>(
    message: &mut Message,
    names: &mut HashSet<&'a str>,
    (line, text): (u32, &'a str),
    syntax: Syntax,
) -> Result<(), String> {
    let (code, comment) = text.split_at(find_unquoted(text, '#').unwrap_or(text.len()));
    let code = code.trim();
    if code.is_empty() {
        return Ok(());
    }
    let (type_text, rest) = code
        .split_once(char::is_whitespace)
        .ok_or_else(|| format!("`{code}` needs a type and a name, as in `float64 speed`"))?;
    let (base, array) = parse_type(type_text, &message.name, syntax)?;
    let rest = rest.trim_start();
    let name_end = rest.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(rest.len());
    let (name, value) = (&rest[..name_end], rest[name_end..].trim_start());
    if !is_identifier(name) {
        return Err(format!("`{name}` is not a name"));
    }
    if !names.insert(name) {
        return Err(format!("`{name}` is defined twice"));
    }
    let name = name.to_owned();
    if let Some(value) = value.strip_prefix('=') {
        if array.is_some() {
            return Err(format!("the constant `{name}` cannot be an array"));
        }
        let value = literal::scalar(&base, value.trim())?;
        message.constants.push(Constant { name, base, value, line });
        return Ok(());
    }
    let default = match array {
        _ if value.is_empty() => None,
        Some(length) => Some(literal::list(&base, length, value)?),
        None => Some(literal::scalar(&base, value)?),
    };
    let comment = comment.trim_start_matches('#').trim().to_owned();
    message.fields.push(Field { name, base, array, default, comment, line });
    Ok(())
}

fn parse_type(text: &str, owner: &str, syntax: Syntax) -> Result<(Base, Option<Length>), String> {
    let Some((element, length)) = text.strip_suffix(']').and_then(|text| text.split_once('['))
    else {
        return Ok((parse_base(text, owner, syntax)?, None));
    };
    let length = match length.strip_prefix("<=") {
        Some(bound) => Length::Bounded(parse_length(bound)?),
        None if length.is_empty() => Length::Unbounded,
        None if length == "0" && syntax == Syntax::Ros1 => Length::Fixed(0),
        None => Length::Fixed(parse_length(length)?),
    };
    Ok((parse_base(element, owner, syntax)?, Some(length)))
}

fn parse_base(text: &str, owner: &str, syntax: Syntax) -> Result<Base, String> {
    let (name, bound) = match text.split_once("<=") {
        Some((name @ ("string" | "wstring"), bound)) => (name, Some(parse_length(bound)?)),
        _ => (text, None),
    };
    Ok(match name {
        "bool" => Base::Bool,
        "byte" => Base::Int { bits: 8, signed: syntax == Syntax::Ros1 },
        "char" => Base::Int { bits: 8, signed: false },
        "float32" => Base::F32,
        "float64" => Base::F64,
        "string" => Base::String { bound },
        "wstring" => Base::WString { bound },
        "Header" => Base::Message("std_msgs/msg/Header".into()),
        "time" => Base::Message("builtin_interfaces/msg/Time".into()),
        "duration" => Base::Message("builtin_interfaces/msg/Duration".into()),
        _ => match Base::sized_int(name) {
            Some(int) => int,
            None => Base::Message(message_name(name, owner, syntax)?),
        },
    })
}

fn message_name(name: &str, owner: &str, syntax: Syntax) -> Result<String, String> {
    let parts: Vec<&str> = name.split('/').collect();
    let is_capitalised = syntax == Syntax::Ros1
        || parts.last().is_some_and(|last| last.starts_with(char::is_uppercase));
    if parts.len() > 3 || !is_capitalised || !parts.iter().all(|part| is_identifier(part)) {
        return Err(format!("`{name}` is not a type, such as `float64` or `std_msgs/Header`"));
    }
    Ok(match owner.split_once('/') {
        Some((package, _)) if parts.len() == 1 => format!("{package}/msg/{name}"),
        _ => full_name(name),
    })
}

fn parse_length(text: &str) -> Result<u32, String> {
    let length = text.parse().ok().filter(|length| (1..=MAX_LENGTH).contains(length));
    length.ok_or_else(|| format!("`{text}` is not a length from 1 to {MAX_LENGTH}"))
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Literal;

    #[test]
    fn every_form_of_line_parses() {
        let text = "\u{feff}# it's a title\r\nHeader header\nint8 LOW = -1 # c\n\
            string TAG=\"a#b\"\nstring<=8[<=2] names ['x,y', \"z\"] # who\nPoint[3] at\n\
            geometry_msgs/Pose[] poses\nwstring w it's\nfloat32 gain 1.5\nbool on True";
        let message = parse("demo/Thing", text).unwrap();
        assert_eq!(message.name, "demo/msg/Thing");
        let constants: Vec<_> = message.constants.iter().map(|c| c.value.clone()).collect();
        assert_eq!(constants, [Literal::Int(-1), Literal::Text("a#b".into())]);
        let named = |name: &str| Base::Message(name.into());
        let text = |text: &str| Literal::Text(text.into());
        let fields: Vec<_> =
            message.fields.iter().map(|f| (f.base.clone(), f.array, f.default.clone())).collect();
        let names = Literal::List(vec![text("x,y"), text("z")]);
        let expected = [
            (named("std_msgs/msg/Header"), None, None),
            (Base::String { bound: Some(8) }, Some(Length::Bounded(2)), Some(names)),
            (named("demo/msg/Point"), Some(Length::Fixed(3)), None),
            (named("geometry_msgs/msg/Pose"), Some(Length::Unbounded), None),
            (Base::WString { bound: None }, None, Some(text("it's"))),
            (Base::F32, None, Some(Literal::Float(1.5))),
            (Base::Bool, None, Some(Literal::Bool(true))),
        ];
        assert_eq!(fields, expected);
        assert_eq!((message.fields[1].line, message.fields[1].comment.as_str()), (5, "who"));
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        for (line, cause) in [
            ("float64", "needs a type and a name"),
            ("flaot64 x", "`flaot64` is not a type"),
            ("int8 ok", "defined twice"),
            ("int8 2x", "not a name"),
            ("uint8 X=256", "does not fit"),
            ("int8[99999999999] x", "not a length"),
            ("int8[2] x [1]", "has 1 elements"),
            ("int8[2] X=[1,2]", "cannot be an array"),
            ("Pose p 3", "cannot have a value"),
        ] {
            let error = parse("a/B", &format!("bool ok\n{line}")).unwrap_err();
            assert!(error.line == 2 && error.cause.contains(cause), "{line}: {error}");
        }
    }
}
