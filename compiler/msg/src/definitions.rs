//! A message together with every message that it holds.

use std::collections::{HashMap, HashSet};

use crate::parse::{full_name, numbered_lines, parse_lines};
use crate::{Base, Error, MAX_DEPTH, MAX_FIELDS, Message, Syntax};

/// A closed set of messages: none is missing, none holds itself, and all are within the limits.
#[derive(Clone, Debug, PartialEq)]
pub struct Definitions {
    root: Message,
    others: HashMap<String, Message>,
}

impl Definitions {
    /// Parses a `ros2msg` schema: the definition of `name`, then for each message that it needs a
    /// line of `=`, a line `MSG: pkg/Name` and the definition.
    pub fn parse(name: &str, text: &str) -> Result<Definitions, Error> {
        let (root, others) = sections(name, text, Syntax::Ros2)?;
        Definitions::new(root, others)
    }

    /// Asks `find` for the message `name`, and once for each message within it.
    pub fn gather(
        name: &str,
        mut find: impl FnMut(&str) -> Result<Option<Message>, Error>,
    ) -> Result<Definitions, Error> {
        let undefined = || Error { line: 1, cause: format!("`{name}` is not defined") };
        let mut messages = vec![find(name)?.ok_or_else(undefined)?];
        let (mut seen, mut done) = (HashSet::from([name.to_owned()]), 0);
        while let Some(message) = messages.get(done) {
            let mut found = Vec::new();
            for field in &message.fields {
                if let Base::Message(inner) = &field.base
                    && seen.insert(inner.clone())
                {
                    found.extend(find(inner)?);
                }
            }
            messages.extend(found);
            done += 1;
        }
        Definitions::new(messages.swap_remove(0), messages)
    }

    /// Checks that `others` hold all that `root` needs.
    pub fn new(root: Message, others: Vec<Message>) -> Result<Definitions, Error> {
        let others = others.into_iter().map(|message| (message.name.clone(), message)).collect();
        let definitions = Definitions { root, others };
        definitions.check(&definitions.root, &mut Vec::new(), &mut 0)?;
        Ok(definitions)
    }

    pub fn root(&self) -> &Message {
        &self.root
    }

    /// Roughly the memory that they take.
    pub fn bytes(&self) -> usize {
        let fields = self.others.values().chain([&self.root]).flat_map(|message| &message.fields);
        fields.map(|field| size_of_val(field) + field.name.len()).sum()
    }

    pub fn get(&self, name: &str) -> Option<&Message> {
        let name = full_name(name);
        if name == self.root.name { Some(&self.root) } else { self.others.get(&name) }
    }

    fn check<'a>(
        &'a self,
        message: &'a Message,
        enclosing: &mut Vec<&'a str>,
        count: &mut usize,
    ) -> Result<(), Error> {
        enclosing.push(&message.name);
        for field in &message.fields {
            let refuse = |cause| Err(Error { line: field.line, cause });
            *count += 1;
            if *count > MAX_FIELDS {
                return refuse(format!("`{}` has more than {MAX_FIELDS} fields", self.root.name));
            }
            let Base::Message(name) = &field.base else { continue };
            if enclosing.contains(&name.as_str()) {
                return refuse(format!("`{name}` holds itself"));
            }
            if enclosing.len() == MAX_DEPTH {
                return refuse(format!("messages are nested more than {MAX_DEPTH} deep"));
            }
            match self.get(name) {
                Some(inner) => self.check(inner, enclosing, count)?,
                None => return refuse(format!("`{name}` is not defined")),
            }
        }
        enclosing.pop();
        Ok(())
    }
}

/// The first message of a bundle, and the others.
pub(crate) fn sections(
    name: &str,
    text: &str,
    syntax: Syntax,
) -> Result<(Message, Vec<Message>), Error> {
    let is_text = |&(_, line): &(u32, &str)| !line.trim_start().starts_with("===");
    let mut lines = numbered_lines(text)?;
    let root = parse_lines(name, lines.by_ref().take_while(is_text), syntax)?;
    let mut others = Vec::new();
    while let Some((line, title)) = lines.find(|(_, line)| !line.trim().is_empty()) {
        let untitled = || Error { line, cause: "`MSG: pkg/Name` must follow `===`".into() };
        let name = title.trim().strip_prefix("MSG:").ok_or_else(untitled)?;
        others.push(parse_lines(name, lines.by_ref().take_while(is_text), syntax)?);
    }
    Ok((root, others))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain(levels: usize, fields: &[&str]) -> String {
        let level = |n| {
            let fields: String = fields.iter().map(|name| format!("M{n} {name}\n")).collect();
            format!("{fields}====\nMSG: a/M{n}\n")
        };
        (0..levels).map(level).collect()
    }

    #[test]
    fn a_bundle_resolves_its_names() {
        let text = "b/P p\n=====\nMSG: b/P\nQ q\n\n=====\nMSG: b/msg/Q\nint8 x\n";
        let definitions = Definitions::parse("a/msg/Root", text).unwrap();
        assert_eq!(definitions.root().fields[0].base, Base::Message("b/msg/P".into()));
        assert_eq!(definitions.get("b/Q").unwrap().fields[0].line, 8);
    }

    #[test]
    fn open_recursive_deep_and_huge_bundles_are_refused() {
        for (text, cause) in [
            ("P p".to_owned(), "`a/msg/P` is not defined"),
            ("P p\n===\nMSG: a/P\nRoot[] r".to_owned(), "`a/msg/Root` holds itself"),
            ("int8 x\n===\nint8 y".to_owned(), "must follow"),
            (chain(40, &["x"]), "nested more than 32"),
            (chain(30, &["x", "y"]), "more than 65536 fields"),
        ] {
            let error = Definitions::parse("a/Root", &text).unwrap_err();
            assert!(error.cause.contains(cause), "{error}");
        }
    }
}
