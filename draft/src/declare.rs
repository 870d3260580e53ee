//! Types and declarations as source text.

use std::collections::{BTreeMap, BTreeSet};

use wai::schema::{Kind, Scalar};
use wai::trace::{FieldType, Fields};

use crate::library::{Library, path_of};
use crate::plan::Input;
use crate::topic::{Form, written_fields};
use crate::words::{Names, literal};

/// Of a topic with more fields than this, only those that rules read are declared.
const MAX_UNREAD_FIELDS: usize = 12;
/// The longest record that stays on one line.
const MAX_INLINE_WIDTH: usize = 56;

/// The `use`s and the `type`s of one file.
pub struct Types<'l> {
    library: &'l mut Library,
    names: Names,
    /// The name that each of the library's types has here.
    imports: BTreeMap<String, String>,
    /// The name of each type that is written out, by what follows that name.
    written: BTreeMap<String, String>,
    /// Other `use` paths.
    pub uses: BTreeSet<String>,
    items: String,
}

pub fn scalar_type(scalar: &Scalar) -> String {
    let name = match scalar.kind {
        Kind::Bool => "bool".into(),
        Kind::Int { bits, signed } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
        Kind::F32 => "f32".into(),
        Kind::F64 => "f64".into(),
        Kind::String | Kind::Enum(_) => if scalar.is_wide { "wstring" } else { "string" }.into(),
    };
    if scalar.unit.is_empty() { name } else { format!("{name}<{}>", scalar.unit) }
}

impl<'l> Types<'l> {
    pub fn new(library: &'l mut Library) -> Types<'l> {
        let (imports, written, uses, items) = Default::default();
        Types { library, names: Names::new(), imports, written, uses, items }
    }

    /// What follows `event` or `action`, up to any `stale`. `read` has the paths that must be
    /// there. It also returns how many fields are left out.
    pub fn declaration(&mut self, input: &Input, read: &[&str]) -> (String, usize) {
        let (topic, mut left_out) = (&input.topic, 0);
        let ty = match &topic.form {
            Form::Library(name) => self.import(name),
            Form::Whole => self.named(&topic.type_name, &topic.fields),
            Form::Opaque => String::new(),
            Form::ByName => {
                let (all, mut fields) =
                    (written_fields(&topic.fields, self.library), topic.fields.clone());
                if all > MAX_UNREAD_FIELDS && input.command.is_none() {
                    prune(&mut fields, "", read);
                    left_out = all.saturating_sub(written_fields(&fields, self.library));
                }
                match self.record(&fields, false) {
                    _ if fields.is_empty() => String::new(),
                    body if body.contains('\n') => self.define(&input.name, body),
                    body => body,
                }
            }
        };
        let joint = match ty.chars().next() {
            None => "",
            Some('{') => " ",
            Some(_) => ": ",
        };
        let from =
            literal(&topic.name).filter(|_| !topic.name.is_empty() && topic.name != input.name);
        let from = from.map(|topic| format!(" from {topic}")).unwrap_or_default();
        (format!("{}{joint}{ty}{from}", input.name), left_out)
    }

    /// The `use`s, and then the types.
    pub fn finish(mut self) -> String {
        for (type_name, name) in &self.imports {
            let path = path_of(type_name);
            let is_own = path.ends_with(&format!(".{name}"));
            self.uses.insert(if is_own { path } else { format!("{path} as {name}") });
        }
        String::from_iter(self.uses.iter().map(|path| format!("use {path}\n"))) + "\n" + &self.items
    }

    fn import(&mut self, type_name: &str) -> String {
        let name = || self.names.type_name(short_name(type_name));
        self.imports.entry(type_name.to_owned()).or_insert_with(name).clone()
    }

    /// A ROS message, written out.
    fn named(&mut self, type_name: &str, fields: &Fields) -> String {
        let body = self.record(fields, true);
        let from = literal(type_name).map(|it| format!("from {it} ")).unwrap_or_default();
        self.define(short_name(type_name), from + &body)
    }

    fn define(&mut self, like: &str, body: String) -> String {
        let name = self.written.entry(body).or_insert_with_key(|body| {
            let name = self.names.type_name(like);
            self.items += &format!("type {name} {body}\n\n");
            name
        });
        name.clone()
    }

    /// The messages in one that `is_whole` are whole too, and keep their names.
    fn record(&mut self, fields: &Fields, is_whole: bool) -> String {
        let each = fields.iter().map(|(name, ty)| format!("{name}: {}", self.of(ty, is_whole)));
        let each = Vec::from_iter(each);
        match each.join(", ") {
            line if line.len() <= MAX_INLINE_WIDTH => format!("{{ {line} }}"),
            _ => format!("{{\n  {}\n}}", each.join(",\n").replace('\n', "\n  ")),
        }
    }

    fn of(&mut self, ty: &FieldType, is_whole: bool) -> String {
        match ty {
            FieldType::Scalar(scalar) => scalar_type(scalar),
            FieldType::Array(element, None) => format!("[{}]", self.of(element, is_whole)),
            FieldType::Array(element, Some(len)) => {
                format!("[{}; {len}]", self.of(element, is_whole))
            }
            FieldType::Record(name, fields) if self.library.has(name, fields) => self.import(name),
            FieldType::Record(name, fields) if is_whole && name.contains('/') => {
                self.named(name, fields)
            }
            FieldType::Record(_, fields) => self.record(fields, is_whole),
            FieldType::Mixed => "{ }".into(),
        }
    }
}

fn short_name(type_name: &str) -> &str {
    type_name.rsplit('/').next().unwrap_or_default()
}

/// Keeps only the fields on these paths.
fn prune(fields: &mut Fields, prefix: &str, paths: &[&str]) {
    fields.retain_mut(|(name, ty)| match ty {
        FieldType::Record(_, inner) => {
            prune(inner, &format!("{prefix}{name}."), paths);
            !inner.is_empty()
        }
        _ => paths.iter().any(|path| path.strip_prefix(prefix) == Some(name)),
    });
}
