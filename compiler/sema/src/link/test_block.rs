//! Finishes `test` blocks: finds the checks that they name, and fills in what no rule reads.

use wai_program::Expectation as Expected;
use wai_program::{CheckId, Test, TestLine, Trajectory, Var, VarId};
use wai_schema::{Event, Shape, Slot, Usage, Value};
use wai_syntax::ast::{Name, Namespace, path_span};
use wai_syntax::{Code, Problem};

use super::copy::Copier;
use super::{Linker, Source};
use crate::check::{Expectation, Fields, Output, resolve_path};
use crate::db::Target;
use crate::diagnostic::Diagnostic;

pub(super) fn add_test(linker: &mut Linker<'_>, source: &Source, copier: &Copier, is_whole: bool) {
    let Output::Test(lines) = source.output else { return };
    let lines = lines.iter().map(|line| {
        let event = line.event.clone().map(|(event, mut fields)| {
            let event = copier.event(event);
            let declared = &linker.program.schema[event];
            if declared.is_action {
                fill(&declared.fields, &optional_fields(declared), &mut fields);
            }
            (event, fields)
        });
        let expectations = line.expectations.iter().map(|(span, expectation)| {
            (source.at(*span), self::expectation(linker, source, expectation, copier, is_whole))
        });
        TestLine {
            location: source.at(line.span),
            time: line.time,
            event,
            expectations: expectations.collect(),
        }
    });
    let test = Test { name: source.name(), location: source.location(), lines: lines.collect() };
    linker.program.tests.push(test);
}

fn expectation(
    linker: &mut Linker<'_>,
    source: &Source,
    expectation: &Expectation,
    copier: &Copier,
    is_whole: bool,
) -> Expected {
    let (mut expected, paths) = match expectation {
        Expectation::Plain(expected) => (expected.clone(), &[][..]),
        Expectation::Naming(expected, paths) => (expected.clone(), &paths[..]),
    };
    if let (Expected::Unknown(_), [path]) = (&expected, paths)
        && let Some(parts) = var_named(linker, source, path)
    {
        return Expected::VarUnknown(parts);
    }
    let named: Vec<_> =
        paths.iter().filter_map(|path| check_named(linker, source, path, is_whole)).collect();
    match (&mut expected, &named[..]) {
        (Expected::Released(event, _) | Expected::Emit(event, _), _) => {
            *event = copier.event(*event)
        }
        (Expected::Blocked(checks) | Expected::Revoked(checks), _) => *checks = named,
        (Expected::Inefficient(checks) | Expected::Unpermissible(checks), _) => *checks = named,
        (
            Expected::Violated(check) | Expected::Unknown(check) | Expected::Pending(check),
            [first, ..],
        ) => {
            *check = *first;
        }
        _ => {}
    }
    expected
}

fn written(path: &[Name]) -> String {
    path.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(".")
}

/// The parts of the `var` that findings call so, unless a check has that name too.
fn var_named(linker: &Linker<'_>, source: &Source, path: &[Name]) -> Option<Vec<VarId>> {
    let name = format!("{}{}", source.instance.prefix, written(path));
    let is_part = |var: &Var| {
        var.name.strip_prefix(&name).is_some_and(|it| it.is_empty() || it.starts_with(['.', '[']))
    };
    let vars = (0..).map(VarId).zip(&linker.program.vars);
    let parts: Vec<_> = vars.filter(|(_, var)| is_part(var)).map(|(id, _)| id).collect();
    let is_check = linker.program.checks.iter().any(|check| check.item.name == name);
    (!parts.is_empty() && !is_check).then_some(parts)
}

/// A check that the test's module can name, or else the one that findings call so.
fn check_named(
    linker: &mut Linker<'_>,
    source: &Source,
    path: &[Name],
    is_whole: bool,
) -> Option<CheckId> {
    let target = resolve_path(linker.db, source.def.module, Namespace::Check, path);
    let written = written(path);
    let names = || linker.program.checks.iter().map(|check| check.item.name.as_str());
    let found = match &target {
        Some(Target::Def(def)) => linker.checks.get(def).copied(),
        _ => {
            let full = format!("{}{written}", source.instance.prefix);
            names().position(|name| name == full).map(|at| CheckId(at as u32))
        }
    };
    if found.is_none() && (is_whole || target.is_none()) {
        let problem = |message| Problem::new(Code::UnknownName, path_span(path), message);
        let problem = match target {
            Some(Target::Def(_)) => problem(format!("`{written}` is no check"))
                .help("only `hard` and `soft` items and assumptions are named in verdicts"),
            _ => problem(format!("unknown check `{written}`")).suggest(&written, names()),
        };
        linker.diagnostics.push(Diagnostic::place(
            problem,
            source.instance.file,
            "",
            source.offset,
        ));
    }
    found
}

/// A trajectory's stamp, velocities and accelerations, which a sender too may leave as they start.
fn optional_fields(action: &Event) -> Vec<&Slot> {
    let Some(Trajectory { stamp, derivatives, .. }) = Trajectory::of(action) else {
        return Vec::new();
    };
    vec![stamp[0], stamp[1], derivatives[1].0, derivatives[2].0]
}

/// Adds the neutral value of each field that is left out, if it is `optional` or no rule reads it.
fn fill(slots: &[Slot], optional: &[&Slot], fields: &mut Fields) {
    for slot in slots {
        match fields.iter_mut().find(|field| field.0 == slot.name) {
            Some((_, value)) => fill_within(slot, optional, value),
            None => fields.extend(neutral(slot, optional).map(|value| (slot.name.clone(), value))),
        }
    }
}

fn fill_within(slot: &Slot, optional: &[&Slot], value: &mut Value) {
    match (&slot.shape, value) {
        (Shape::Record(slots), Value::Record(fields)) => fill(slots, optional, fields),
        (Shape::Array(array), Value::List(items)) => {
            items.iter_mut().for_each(|item| fill_within(&array.element, optional, item));
        }
        _ => {}
    }
}

fn neutral(slot: &Slot, optional: &[&Slot]) -> Option<Value> {
    let is_optional = optional.iter().any(|&it| std::ptr::eq(it, slot));
    match &slot.shape {
        Shape::Record(slots) => {
            let mut fields = Vec::new();
            fill(slots, optional, &mut fields);
            Some(Value::Record(fields))
        }
        _ if slot.usage == Usage::Read && !is_optional => None,
        Shape::Scalar(scalar) => Some(scalar.neutral()),
        Shape::Array(_) if is_optional => Some(Value::List(Vec::new())),
        Shape::Array(array) => {
            let element = neutral(&array.element, optional)?;
            Some(Value::List(vec![element; array.fixed_len.unwrap_or(0) as usize]))
        }
    }
}
