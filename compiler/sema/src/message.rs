//! Reads a ROS `.msg` file as the module that declares the same type and constants.

use std::collections::BTreeSet;

use wai_msg::{Base, Length, Literal};

use crate::stdlib;

/// `name` is `pkg/msg/Name`, or `Name` alone if its package is not known.
pub(crate) fn to_wai(name: &str, text: &str) -> Result<String, String> {
    // A program's files hold the translation, and are compiled again to reload it or to replay its
    // log. No `.msg` file can start so.
    if text.starts_with("use ") || text.starts_with("type ") {
        return Ok(text.to_owned());
    }
    let message = wai_msg::parse(name, text).map_err(|error| error.to_string())?;
    let (mut uses, mut fields) = (BTreeSet::new(), String::new());
    for field in &message.fields {
        let base = match &field.base {
            Base::Bool => "bool".into(),
            Base::Int { bits, signed } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
            Base::F32 => "f32".into(),
            Base::F64 => "f64".into(),
            Base::String { .. } => "string".into(),
            Base::WString { .. } => "wstring".into(),
            Base::Message(inner) => {
                let alias = inner.replace('/', "_") + "_";
                let (package, short) = (package_of(inner), short_name(inner));
                let path = match package {
                    Some(package) if stdlib::has_message(package, short) => {
                        format!("std.ros.{package}.{short}")
                    }
                    Some(package) if package != name => format!("{package}.msg.{short}"),
                    _ => short.into(),
                };
                uses.insert(format!("use {path} as {alias}\n"));
                alias
            }
        };
        fields += &match field.array {
            None => format!("  {}: {base},\n", field.name),
            Some(Length::Fixed(len)) => format!("  {}: [{base}; {len}],\n", field.name),
            Some(_) => format!("  {}: [{base}],\n", field.name),
        };
    }
    let constants = message.constants.iter().map(|constant| {
        let value = match &constant.value {
            Literal::Bool(value) => value.to_string(),
            Literal::Int(value) if matches!(constant.base, Base::Int { .. }) => value.to_string(),
            Literal::Int(value) => format!("{value}.0"),
            Literal::Float(value) => format!("{value:?}").to_lowercase(),
            Literal::Text(text) => {
                format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
            }
            Literal::List(_) => "unknown".into(),
        };
        format!("const {} = {value}\n", constant.name)
    });
    let (uses, constants) = (String::from_iter(uses), String::from_iter(constants));
    Ok(format!("{uses}type {} from \"{name}\" {{\n{fields}}}\n{constants}", short_name(name)))
}

fn short_name(name: &str) -> &str {
    name.rsplit('/').next().unwrap_or(name)
}

fn package_of(name: &str) -> Option<&str> {
    Some(name.split_once('/')?.0).filter(|package| !package.is_empty())
}
