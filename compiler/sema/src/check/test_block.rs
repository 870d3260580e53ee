//! `test` blocks.

use crate::check::temporal;
use wai_program::CheckId;
use wai_program::Expectation as Expected;
use wai_schema::{EventId, MAX_TIME};
use wai_syntax::ast::{self, ItemKind, Name, Namespace, Phrase};
use wai_syntax::{Code, Span};

use super::{Checker, Expectation, Failed, Fields, Output, Res, TestLine};
use crate::db::{Import, Target, lookup, visible_names};
use crate::types::Type;
use crate::value::Place;

const WORDS: [&str; 15] = [
    "row",
    "passed",
    "modified",
    "blocked",
    "efficient",
    "inefficient",
    "unpermissible",
    "released",
    "revoked",
    "violated",
    "unknown",
    "pending",
    "emit",
    "halted",
    "nothing",
];

pub(super) fn test_item<'db>(cx: &mut Checker<'db>, lines: &[ast::TestLine]) -> Res<Output> {
    let (mut latest, mut action) = (i64::MIN, None);
    let line = |checker: &mut Checker<'db>, (at, line): (usize, &ast::TestLine)| {
        let time = test_time(checker, line.time, latest);
        latest = time.unwrap_or(latest);
        let event = line.event.as_ref().map(|(path, fields)| {
            let place = checker.event_at(path)?;
            test_record(checker, place, *fields)
        });
        let event = event.transpose()?;
        let proposed = event.as_ref().map(|it| it.0).filter(|&it| checker.is_action(it));
        action = proposed.or(action);
        let mut expectations = Vec::new();
        checker.each(&line.expectations, |checker, phrase| {
            checker.at(phrase.span, |checker| {
                self::phrase(checker, phrase, action, at + 1 == lines.len(), &mut expectations)
            })
        })?;
        Ok(TestLine { span: line.span, time: time?, event, expectations })
    };
    cx.each(lines.iter().enumerate(), line).map(Output::Test)
}

fn test_time(cx: &mut Checker<'_>, id: ast::ExprId, latest: i64) -> Res<i64> {
    cx.with(id, |checker, value| {
        let number = checker.as_number(value)?;
        match temporal::instant(checker, &number)?
            .filter(|time| (-MAX_TIME..=MAX_TIME).contains(time))
        {
            Some(time) if time >= latest => Ok(time),
            Some(_) => checker.fail(Code::BadTest, "this is earlier than the line before"),
            None => checker.fail(Code::BadValue, "this time is too far from zero"),
        }
    })
}

fn test_record(
    cx: &mut Checker<'_>,
    place: Place,
    fields: Option<ast::ExprId>,
) -> Res<(EventId, Fields)> {
    let ty = super::scripted_type(cx.db, place.event).unwrap_or(place.ty);
    let (Some(fields), Type::Record(ty)) = (fields, &ty) else {
        return Ok((place.event, Vec::new()));
    };
    let fields = cx.with(fields, |c, value| c.constant_fields(&value, ty, "a test's value"))?;
    Ok((place.event, fields))
}

fn phrase(
    cx: &mut Checker<'_>,
    phrase: &Phrase,
    action: Option<EventId>,
    is_last_line: bool,
    out: &mut Vec<(Span, Expectation)>,
) -> Res<()> {
    let word = if let [name] = &phrase.head[..] { name.text.as_str() } else { "" };
    let by = |expected| Expectation::Naming(expected, phrase.by.iter().cloned().collect());
    let about = |expected| Expectation::Naming(expected, phrase.subject.iter().cloned().collect());
    let expectation = match (word, &phrase.subject, phrase.by.is_some(), phrase.fields) {
        ("passed", None, false, None) => Expectation::Plain(Expected::Passed),
        ("modified", None, false, None) => Expectation::Plain(Expected::Modified),
        ("efficient", None, false, None) => Expectation::Plain(Expected::Efficient),
        ("halted", None, false, None) => Expectation::Plain(Expected::Halted),
        ("nothing", None, false, None) => Expectation::Plain(Expected::Nothing),
        ("blocked", None, _, None) => by(Expected::Blocked(Vec::new())),
        ("inefficient", None, _, None) => by(Expected::Inefficient(Vec::new())),
        ("unpermissible", None, _, None) => by(Expected::Unpermissible(Vec::new())),
        ("revoked", None, _, None) => by(Expected::Revoked(Vec::new())),
        ("violated", Some(_), false, None) => about(Expected::Violated(CheckId(0))),
        ("unknown", Some(_), false, None) => about(Expected::Unknown(CheckId(0))),
        ("pending", Some(_), false, None) if is_last_line => about(Expected::Pending(CheckId(0))),
        ("pending", Some(_), false, None) => {
            return cx.fail(Code::BadTest, "`pending` belongs on a test's last line");
        }
        ("emit" | "row", Some(event), false, fields) => {
            let place = cx.event_at(event)?;
            let (event, fields) = test_record(cx, place, fields)?;
            Expectation::Plain(Expected::Emit(event, fields))
        }
        ("released", subject, false, fields) => {
            let place = released_action(cx, subject.as_deref(), action)?;
            let (event, fields) = test_record(cx, place, fields)?;
            Expectation::Plain(Expected::Released(event, fields))
        }
        (_, subject, has_by, fields) => {
            let is_name = subject.is_none() && !has_by && fields.is_none();
            return match out.last_mut() {
                // The `b` of `violated a, b` or of `blocked by a, b`.
                Some((_, Expectation::Naming(expected, _))) if is_name && is_single(expected) => {
                    let another = Expectation::Naming(expected.clone(), vec![phrase.head.clone()]);
                    out.push((phrase.span, another));
                    Ok(())
                }
                Some((span, Expectation::Naming(_, names))) if is_name && !names.is_empty() => {
                    *span = span.to(phrase.span);
                    names.push(phrase.head.clone());
                    Ok(())
                }
                _ => Err(unknown_expectation(cx, word, phrase)),
            };
        }
    };
    out.push((phrase.span, expectation));
    Ok(())
}

fn unknown_expectation(cx: &mut Checker<'_>, word: &str, phrase: &Phrase) -> Failed {
    let help = "write `passed`, `modified`, `blocked by CHECK`, `revoked`, `released { .. }`, \
                `violated CHECK`, `unknown CHECK`, `emit EVENT`, `halted` or `nothing`";
    let mut problem = cx.problem(Code::BadTest, "this is not something to expect").help(help);
    if !WORDS.contains(&word) {
        problem.span = ast::path_span(&phrase.head);
        problem = problem.suggest(word, WORDS);
    }
    cx.report(problem)
}

/// The action that is named, or else the latest that the test proposed, or the only one.
fn released_action(
    cx: &mut Checker<'_>,
    named: Option<&[Name]>,
    latest: Option<EventId>,
) -> Res<Place> {
    let output = match (named, latest) {
        (Some(path), _) => {
            let event = cx.event_at(path)?.event;
            Some(cx.event_output(event))
        }
        (None, Some(event)) => Some(cx.event_output(event)),
        (None, None) => {
            let (db, module) = (cx.db, cx.frame.module);
            let imported = module.imports(db).names.values().filter_map(|import| match import {
                Import::Module(home) => Some(*home),
                _ => None,
            });
            let mut actions = [module].into_iter().chain(imported).flat_map(|module| {
                visible_names(db, module, Namespace::Value).iter().filter_map(move |name| {
                    let Some(Target::Def(def)) = lookup(db, module, Namespace::Value, name.clone())
                    else {
                        return None;
                    };
                    matches!(def.item(db)?.kind, ItemKind::Event { is_action: true, .. })
                        .then_some(def)
                })
            });
            let first = actions.next();
            first.filter(|&first| actions.all(|it| it == first)).map(|def| &def.checked(db).output)
        }
    };
    match output {
        Some(Output::Event { place, is_action: true }) => Ok(place.clone()),
        Some(Output::Failed) => Err(Failed),
        _ => cx.fail_with_help(
            Code::BadTest,
            "`released` needs an action",
            "name it: `released cmd { .. }`",
        ),
    }
}

fn is_single(expected: &Expected) -> bool {
    matches!(expected, Expected::Violated(_) | Expected::Unknown(_) | Expected::Pending(_))
}
