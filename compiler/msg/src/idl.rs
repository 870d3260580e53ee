//! The structs of an OMG IDL text, as a `ros2idl` or an `omgidl` schema has them.

use std::collections::HashMap;

use crate::idl_tokens::Tokens;
use crate::{Base, Definitions, Error, Field, Length, MAX_DEPTH, MAX_FIELDS, MAX_LENGTH};
use crate::{Message, full_name};

/// What ROS 2 puts into a message that has no fields. It is one byte, as such a message is.
const PLACEHOLDER: &str = "structure_needs_at_least_one_member";

/// A type as it is written. Names are looked up later, since a schema has its root first.
#[derive(Clone)]
enum Type<'a> {
    Plain(Base),
    Named(&'a str),
    Sequence(Box<Type<'a>>),
    /// The element, and each dimension as a number or the name of a constant.
    Array(Box<Type<'a>>, Vec<&'a str>),
}

enum Item<'a> {
    Struct {
        parent: Option<&'a str>,
        members: Vec<(u32, &'a str, Type<'a>)>,
    },
    Alias(Type<'a>),
    Constant(&'a str),
    /// Says what it is. That is an error only if the message holds one.
    Unsupported(&'static str),
}

/// By their full names, such as `std_msgs::msg::Header`.
#[derive(Default)]
struct Items<'a>(HashMap<String, Item<'a>>);

impl Definitions {
    /// Parses the struct `name`, and all that it holds, from IDL.
    pub fn parse_idl(name: &str, text: &str) -> Result<Definitions, Error> {
        let items = Items::parse(&mut Tokens::new(text)?)?;
        let names: HashMap<String, &String> =
            items.0.keys().map(|it| (full_name(it), it)).collect();
        let mut count = 0;
        Definitions::gather(&full_name(name.trim_start_matches("::")), |name| {
            let Some(scoped) = names.get(name) else { return Ok(None) };
            let fields = items.fields(scoped, 0)?;
            // Inheritance repeats fields that the text has only once.
            count += fields.len();
            if count > MAX_FIELDS {
                return Err(Error {
                    line: 1,
                    cause: format!("there are over {MAX_FIELDS} fields"),
                });
            }
            Ok(Some(Message::new(name, fields)))
        })
    }
}

impl<'a> Items<'a> {
    fn parse(tokens: &mut Tokens<'a>) -> Result<Items<'a>, Error> {
        let (mut items, mut modules) = (Items::default(), Vec::new());
        while !tokens.peek().is_empty() {
            let unsupported = annotations(tokens)?;
            let (name, item) = match tokens.take()? {
                ";" => continue,
                "}" if modules.pop().is_some() => continue,
                "module" if modules.len() < MAX_DEPTH => {
                    modules.push(tokens.take()?);
                    tokens.expect("{")?;
                    continue;
                }
                "struct" => match (tokens.take()?, tokens.peek()) {
                    // A forward declaration.
                    (_, ";") => continue,
                    (name, _) => (name, parse_struct(tokens)?),
                },
                "typedef" => {
                    let element = parse_type(tokens, 0)?;
                    let (name, ty) = declarator(tokens, element)?;
                    (name, Item::Alias(ty))
                }
                "const" => {
                    let (_, name) = (parse_type(tokens, 0)?, tokens.take()?);
                    tokens.expect("=")?;
                    let (value, is_plain) = (tokens.take()?, tokens.peek() == ";");
                    tokens.skip_past(";")?;
                    (name, Item::Constant(if is_plain { value } else { "an expression" }))
                }
                keyword @ ("enum" | "union" | "bitmask" | "bitset") => {
                    let name = tokens.take()?;
                    tokens.skip_past(";")?;
                    let index = Type::Plain(Base::Int { bits: 32, signed: false });
                    let other = Item::Unsupported("a union, a bitmask or a bitset");
                    (name, if keyword == "enum" { Item::Alias(index) } else { other })
                }
                other => return Err(tokens.error(format!("`{other}` starts no definition"))),
            };
            let name = [&modules[..], &[name]].concat().join("::");
            if name.len() > 1024 {
                return Err(tokens.error("a name is longer than 1024 bytes"));
            }
            items.0.insert(name, unsupported.map_or(item, Item::Unsupported));
        }
        Ok(items)
    }

    /// Looks `name` up from beside the item `user`, and then in each module around that.
    fn find(&self, name: &str, user: &str) -> Result<(&str, &Item<'a>), String> {
        let scopes = user.rmatch_indices("::").map(|(at, _)| &user[..at + 2]);
        let inner = scopes.filter(|_| !name.starts_with("::")).map(|scope| [scope, name].concat());
        let mut names = inner.chain([name.trim_start_matches("::").to_owned()]);
        match names.find_map(|name| self.0.get_key_value(&name)) {
            Some((_, Item::Unsupported(what))) => Err(format!("`{name}` is {what}")),
            Some((name, item)) => Ok((name, item)),
            None => Err(format!("`{name}` is not defined")),
        }
    }

    fn fields(&self, name: &str, depth: usize) -> Result<Vec<Field>, Error> {
        let refuse = |cause| Error { line: 1, cause };
        let (parent, members) = match self.find(name, "").map_err(refuse)?.1 {
            Item::Struct { parent, members } if depth < MAX_DEPTH => (parent, members),
            _ => return Err(refuse(format!("`{name}` is no struct, or extends itself"))),
        };
        let mut fields = match parent {
            Some(parent) => self.fields(self.find(parent, name).map_err(refuse)?.0, depth + 1)?,
            None => Vec::new(),
        };
        for &(line, member, ref ty) in members {
            let (base, array) = self.resolve(ty, name, 0).map_err(|cause| Error { line, cause })?;
            if member != PLACEHOLDER || members.len() > 1 {
                fields.push(Field { line, ..Field::new(member, base, array) });
            }
        }
        Ok(fields)
    }

    /// An array of several dimensions becomes one flat array, which is the same on the wire.
    fn resolve(
        &self,
        ty: &Type,
        user: &str,
        depth: usize,
    ) -> Result<(Base, Option<Length>), String> {
        if depth == MAX_DEPTH {
            return Err(format!("typedefs are nested more than {MAX_DEPTH} deep"));
        }
        let nested = || "arrays of sequences and sequences of arrays cannot be read".to_owned();
        match ty {
            Type::Plain(base) => Ok((base.clone(), None)),
            Type::Named(name) => match self.find(name, user)? {
                (alias, Item::Alias(ty)) => self.resolve(ty, alias, depth + 1),
                (name, _) => Ok((Base::Message(full_name(name)), None)),
            },
            Type::Sequence(element) => match self.resolve(element, user, depth + 1)? {
                (base, None) => Ok((base, Some(Length::Unbounded))),
                _ => Err(nested()),
            },
            Type::Array(element, sizes) => {
                let (base, mut len) = match self.resolve(element, user, depth + 1)? {
                    (base, None) => (base, 1),
                    (base, Some(Length::Fixed(len))) => (base, len),
                    _ => return Err(nested()),
                };
                for &size in sizes {
                    let size = match self.find(size, user) {
                        Ok((_, &Item::Constant(value))) => value,
                        _ => size,
                    };
                    len = (size.parse().ok().and_then(|size| len.checked_mul(size)))
                        .filter(|len| (1..=MAX_LENGTH).contains(len))
                        .ok_or_else(|| format!("`{size}` is not a length up to {MAX_LENGTH}"))?;
                }
                Ok((base, Some(Length::Fixed(len))))
            }
        }
    }
}

/// Passes over annotations, and says so if one changes the layout on the wire.
fn annotations(tokens: &mut Tokens) -> Result<Option<&'static str>, Error> {
    let mut unsupported = None;
    while tokens.accept("@") {
        if ["optional", "mutable", "bit_bound"].contains(&tokens.take()?) {
            unsupported = Some("laid out by `@optional`, `@mutable` or `@bit_bound`");
        }
        if tokens.accept("(") {
            tokens.skip_past(")")?;
        }
    }
    Ok(unsupported)
}

fn parse_struct<'a>(tokens: &mut Tokens<'a>) -> Result<Item<'a>, Error> {
    let parent = if tokens.accept(":") { Some(tokens.take()?) } else { None };
    let (mut members, mut unsupported) = (Vec::new(), None);
    tokens.expect("{")?;
    while !tokens.accept("}") {
        unsupported = annotations(tokens)?.or(unsupported);
        let element = parse_type(tokens, 0)?;
        loop {
            let (name, ty) = declarator(tokens, element.clone())?;
            members.push((tokens.line, name, ty));
            if !tokens.accept(",") {
                break;
            }
        }
        tokens.expect(";")?;
    }
    Ok(unsupported.map_or(Item::Struct { parent, members }, Item::Unsupported))
}

/// A name, and any dimensions after it.
fn declarator<'a>(tokens: &mut Tokens<'a>, ty: Type<'a>) -> Result<(&'a str, Type<'a>), Error> {
    let (name, mut sizes) = (tokens.take()?, Vec::new());
    while tokens.accept("[") {
        sizes.push(tokens.take()?);
        tokens.expect("]")?;
    }
    // An underscore lets a keyword be a name, and is no part of it.
    let name = name.strip_prefix('_').unwrap_or(name);
    Ok((name, if sizes.is_empty() { ty } else { Type::Array(Box::new(ty), sizes) }))
}

fn parse_type<'a>(tokens: &mut Tokens<'a>, depth: usize) -> Result<Type<'a>, Error> {
    let signed = !tokens.accept("unsigned");
    Ok(Type::Plain(match tokens.take()? {
        "sequence" if depth < MAX_DEPTH => {
            tokens.expect("<")?;
            let element = parse_type(tokens, depth + 1)?;
            tokens.skip_past(">")?;
            return Ok(Type::Sequence(Box::new(element)));
        }
        word @ ("string" | "wstring") => {
            if tokens.accept("<") {
                tokens.skip_past(">")?;
            }
            if word == "string" {
                Base::String { bound: None }
            } else {
                Base::WString { bound: None }
            }
        }
        "boolean" => Base::Bool,
        "octet" | "char" => Base::Int { bits: 8, signed: false },
        "short" => Base::Int { bits: 16, signed },
        "long" if tokens.accept("double") => return Ok(Type::Named("long double")),
        "long" => Base::Int { bits: if tokens.accept("long") { 64 } else { 32 }, signed },
        "float" => Base::F32,
        "double" => Base::F64,
        name => return Ok(Base::sized_int(name).map_or(Type::Named(name), Type::Plain)),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn idl_gives_what_the_same_msg_does() {
        let idl = "====\nIDL: a/msg/Root\n#include \"b.idl\"\nmodule a { module msg {\n\
            module Root_Constants { const double HALF = -0.5; const string S = \"};\"; };\n\
            typedef double double__2[2]; /* x\n } */ const long N = 3;\n\
            @verbatim (language=\"comment\", text=\n\"a \\\" ) // b\" \"\\n\")\n\
            struct Root : Base { @default (value=(1)) unsigned long long n, m; double__2 grid[N]; // c\n\
            sequence<string<8>, 2> names; sequence<b::msg::Nil> nils; Mode mode; };\n\
            struct Base { boolean _in; }; enum Mode { A, @value(4) B };\n\
            union U switch (long) { case 1: long x; }; }; };\n====\nIDL: b/msg/Nil\n\
            module b { module msg { struct Nil { uint8 structure_needs_at_least_one_member; }; }; };";
        let msg = "bool in\nuint64 n\nuint64 m\nfloat64[6] grid\nstring[] names\nb/Nil[] nils\n\
            uint32 mode\n===\nMSG: b/Nil";
        let shape = |it: Definitions| {
            assert!(it.get("b/Nil").unwrap().fields.is_empty());
            Vec::from_iter(
                it.root().fields.iter().map(|f| (f.name.clone(), f.base.clone(), f.array)),
            )
        };
        let wanted = shape(Definitions::parse("a/Root", msg).unwrap());
        assert_eq!(shape(Definitions::parse_idl("a/msg/Root", idl).unwrap()), wanted);
        assert_eq!(shape(Definitions::parse_idl("a::msg::Root", idl).unwrap()), wanted);
    }

    #[test]
    fn what_cannot_be_laid_out_is_refused() {
        for (text, cause) in [
            ("struct R { U u; }; union U switch (long) { case 1: long x; };", "`U` is a union"),
            ("struct R { @optional long x; };", "`@optional`"),
            ("struct R { sequence<sequence<long>> x; };", "sequences of arrays"),
            ("struct R { sequence<R> r; };", "holds itself"),
            ("struct R : R { };", "extends itself"),
            ("typedef A A; struct R { A a; };", "nested more than"),
            ("struct R { long x[99999][99999]; };", "not a length"),
            ("struct Other { long x; };", "`R` is not defined"),
            ("struct R { long x", "ends early"),
        ] {
            let error = Definitions::parse_idl("R", text).unwrap_err();
            assert!(error.cause.contains(cause), "{text}: {error}");
        }
    }
}
