//! Events and values as the root file has to write them.

use std::collections::VecDeque;
use std::path::Path;

use wai::schema::{Kind, Scalar, Shape, Slot};
use wai::{EventId, Program, Value};
use wai_sema::{NameKind, Session};
use wai_syntax::ast::Namespace;

use crate::analysis::Analysis;
use crate::features::cursor::alone;

/// How many modules a name may be looked for in.
const MAX_MODULES: usize = 200;

pub struct Speller<'a> {
    analysis: &'a Analysis,
    program: &'a Program,
    /// The `use` lines that names out of the root's reach have needed, and the root with them.
    widened: Option<(String, Analysis)>,
}

impl<'a> Speller<'a> {
    pub fn new(analysis: &'a Analysis, program: &'a Program) -> Speller<'a> {
        Speller { analysis, program, widened: None }
    }

    pub fn uses(&self) -> &str {
        self.widened.as_ref().map_or("", |it| &it.0)
    }

    pub fn event(&mut self, event: EventId) -> Option<String> {
        self.path(&self.program.schema[event].name, Namespace::Value)
    }

    /// As in `cmd { v: 1 m/s }`.
    pub fn record(&mut self, event: EventId, values: &[(String, Value)]) -> Option<String> {
        let (path, slots) = (self.event(event)?, &self.program.schema[event].fields);
        Some(format!("{path} {}", self.fields(&path, slots, values)?))
    }

    fn session(&self) -> &Session {
        &self.widened.as_ref().map_or(self.analysis, |it| &it.1).session
    }

    /// The way to what findings call `name`.
    fn path(&mut self, name: &str, namespace: Namespace) -> Option<String> {
        if let Some(path) = find(self.session(), name, namespace) {
            return Some(path);
        }
        let files = self.analysis.files.iter().skip(1);
        let modules =
            files.filter_map(|file| module_name(&self.analysis.files[0].path, &file.path));
        let forms = |module: String| {
            [format!("use {module}\n"), format!("use {module} as {}_\n", module.replace('.', "_"))]
        };
        let (path, widened) = modules.flat_map(forms).find_map(|line| {
            let uses = format!("{}{line}", self.uses());
            let analysis = self.with(&uses)?;
            Some((find(&analysis.session, name, namespace)?, (uses, analysis)))
        })?;
        self.widened = Some(widened);
        Some(path)
    }

    /// The root with more `use` lines, unless they would change the rules.
    fn with(&self, uses: &str) -> Option<Analysis> {
        let (root, mut wider) =
            (&self.analysis.files[0], Analysis::new(self.analysis.library.clone()));
        wider.compile(&root.path, &|path: &str| {
            let text = self.analysis.text_read_at(path)?;
            Ok(if path == root.path { format!("{text}\n{uses}") } else { text })
        });
        let size = |it: &Program| (it.schema.events.len(), it.checks.len(), it.rules.len());
        (size(wider.program()?) == size(self.program)).then_some(wider)
    }

    /// A field that is left out is unknown.
    fn fields(&mut self, path: &str, slots: &[Slot], values: &[(String, Value)]) -> Option<String> {
        let mut entries = Vec::new();
        for (name, value) in values.iter().filter(|(_, value)| *value != Value::Unknown) {
            let slot = slots.iter().find(|slot| slot.name == *name)?;
            entries
                .push(format!(" {name}: {}", self.value(&format!("{path}.{name}"), slot, value)?));
        }
        Some(format!("{{{} }}", entries.join(",")))
    }

    fn value(&mut self, path: &str, slot: &Slot, value: &Value) -> Option<String> {
        Some(match (&slot.shape, value) {
            (Shape::Record(slots), Value::Record(values)) => self.fields(path, slots, values)?,
            (Shape::Array(array), Value::List(items)) => {
                let path = format!("{path}[0]");
                let items = items.iter().map(|item| self.value(&path, &array.element, item));
                format!("[{}]", items.collect::<Option<Vec<_>>>()?.join(", "))
            }
            (Shape::Scalar(Scalar { kind: Kind::Enum(_), .. }), Value::Text(variant)) => {
                let (source, end) = alone(path);
                let any = self.session().comparands(0, &source, end).0.into_iter().next()?;
                format!("{}.{variant}", self.path(any.name.rsplit_once('.')?.0, Namespace::Type)?)
            }
            (Shape::Scalar(scalar), Value::Int(number)) => with_unit(number.to_string(), scalar),
            (Shape::Scalar(scalar), &Value::Float(number)) if number.is_finite() => {
                let is_f32 = scalar.kind == Kind::F32;
                let digits =
                    if is_f32 { format!("{:?}", number as f32) } else { format!("{number:?}") };
                with_unit(digits.trim_end_matches(".0").into(), scalar)
            }
            (_, Value::Float(number)) if number.is_infinite() => number.to_string(),
            (_, Value::Bool(value)) => value.to_string(),
            (_, Value::Text(text)) => quoted(text),
            _ => "unknown".into(),
        })
    }
}

/// Looks in the root's scope, and then in the modules that it names, the nearest first.
fn find(session: &Session, name: &str, namespace: Namespace) -> Option<String> {
    let head = name.split('.').next()?;
    let mut prefixes = VecDeque::from([String::new()]);
    for _ in 0..MAX_MODULES {
        let prefix = prefixes.pop_front()?;
        let names = |namespace| match prefix.strip_suffix('.').map(alone) {
            Some((source, end)) => session.members(0, &source, end, &[namespace]),
            None => session.in_scope(0, namespace, &mut |_| true),
        };
        let is_it = |kind| match kind {
            NameKind::Module => head != name,
            _ => matches!(kind, NameKind::Event | NameKind::Action | NameKind::Enum),
        };
        if names(namespace).iter().any(|it| it.name == head && is_it(it.kind)) {
            return Some(format!("{prefix}{name}"));
        }
        let modules = names(Namespace::Value).into_iter().filter(|it| it.kind == NameKind::Module);
        prefixes.extend(modules.map(|module| format!("{prefix}{}.", module.name)));
    }
    None
}

/// What a `use` in `root` calls the file.
fn module_name(root: &str, file: &str) -> Option<String> {
    let file = file.strip_suffix(".wai")?.replace("<std>/", "std/");
    let file = Path::new(&file);
    let relative = file.strip_prefix(Path::new(root).parent()?).unwrap_or(file);
    Some(relative.iter().map(|part| part.to_str()).collect::<Option<Vec<_>>>()?.join("."))
}

fn with_unit(digits: String, scalar: &Scalar) -> String {
    match scalar.unit.strip_prefix("1/") {
        // After a number a unit cannot start with a digit.
        Some(divisor) => format!("{digits} s/s/{divisor}"),
        None => format!("{digits} {}", scalar.unit).trim_end().into(),
    }
}

pub fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}
