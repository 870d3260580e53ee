//! Puts a verdict into words.

use wai::program::{Repair, Severity};
use wai::{Cause, CheckId, Judgement, Named, Outcome, Parts, Program, Status, Verdict, What};

use crate::health::{Level, Notice, VERDICT};

/// The subject of the notice that the gate is halted. No item can have this name.
pub(super) const HALT: &str = "halt";

#[derive(Clone)]
pub(super) enum Words {
    /// With the action's name.
    Passes(String),
    /// The notice's subject is the action.
    HeldBack(Notice),
    Halted(Notice),
    Resumed(Notice),
    Mention(Notice),
}

impl Words {
    pub fn of(program: &Program, verdict: &Verdict<'_>) -> Option<Words> {
        let notice = |level, subject: &str, message| Notice::new(level, VERDICT, subject, message);
        let mention =
            |level, name: &str, message| Some(Words::Mention(notice(level, name, message)));
        let (judged, fate, is_silent) = match &verdict.what {
            What::Action(action) => (&**action, action.outcome().name(), false),
            What::Revoke(revoke) => {
                let fate =
                    if revoke.outcome() == Outcome::Blocked { "revoked" } else { "tightened" };
                (&**revoke, fate, revoke.cause() == Cause::Silence)
            }
            What::Check { check, status } => {
                let name = &program[*check].item.name;
                let level = if *status == Status::Violated { Level::Error } else { Level::Warning };
                return mention(level, name, format!("{name}: {}", status.name()));
            }
            What::Halt(rule) => {
                let message = format!("halted by {}", program[*rule].item.name);
                return Some(Words::Halted(notice(Level::Error, HALT, message)));
            }
            What::Resume(rule) => {
                let message = format!("resumed by {}", program[*rule].item.name);
                return Some(Words::Resumed(notice(Level::Info, HALT, message)));
            }
            What::VarUnknown(var) => {
                let name = &program[*var].name;
                return mention(Level::Warning, name, format!("{name} turned unknown"));
            }
            What::Capacity(item) => {
                return mention(Level::Warning, item, format!("{item} is full"));
            }
            _ => return None,
        };
        let name = &program.schema[judged.action].name;
        if judged.outcome() == Outcome::Passed {
            return Some(Words::Passes(name.clone()));
        }
        let why = if judged.outcome() == Outcome::Modified {
            rewriting(program, judged, verdict.parts)
        } else {
            let mut reasons = reasons(program, judged, verdict.parts);
            reasons.extend(is_silent.then(|| "the controller is silent".to_owned()));
            listed(": ", reasons)
        };
        let message = format!("{name} {fate}{why}");
        Some(Words::HeldBack(notice(Level::Warning, name, message)))
    }

    pub fn of_old_rules(mut self) -> Words {
        if let Words::HeldBack(notice) | Words::Halted(notice) | Words::Resumed(notice) = &mut self
        {
            notice.message += ", under the old rules";
        }
        self
    }
}

/// Nothing if there are no items.
fn listed(lead: &str, items: impl IntoIterator<Item = String>) -> String {
    let items = Vec::from_iter(items);
    if items.is_empty() { String::new() } else { format!("{lead}{}", items.join(", ")) }
}

/// What changed an action, and what for. The checks failed on it as it was, and what went out
/// meets the hard ones, so they are not told as failures.
fn rewriting(program: &Program, judged: &Judgement<'_>, parts: Parts<'_>) -> String {
    let is_hard = |&check: &CheckId| !matches!(program[check].severity, Severity::Soft { .. });
    let met = judged.failed().iter().filter(is_hard).map(|check| program[check].item.name.clone());
    let invalid = parts.invalid_fields(&program.schema[judged.action]);
    let aims = listed(" to meet ", met) + &listed(", giving a valid ", invalid);
    let rules = listed(" by ", parts.fired().map(|rule| program[rule].item.name.clone()));
    match program.behaviour(judged.action).repair.map(Repair::clause) {
        Some(repair) if rules.is_empty() => format!(" by `{repair}`{aims}"),
        Some(repair) if !aims.is_empty() => format!("{rules} (and `{repair}`, if needed){aims}"),
        _ => rules + &aims,
    }
}

fn reasons(program: &Program, judged: &Judgement<'_>, parts: Parts<'_>) -> Vec<String> {
    let rewritten = parts.failed_after_rewriting().map(|checks| (checks, "fails once rewritten"));
    let checks = [(judged.violated(), "violated"), (judged.unknown(), "unknown")];
    let checks = checks.into_iter().chain(rewritten).flat_map(|(checks, status)| {
        checks.iter().map(move |check| format!("{} {status}", program[check].item.name))
    });
    let invalid = parts.invalid_fields(&program.schema[judged.action]);
    let invalid = (!invalid.is_empty()).then(|| format!("no valid {}", invalid.join(" or ")));
    checks.chain(invalid).chain(judged.is_halted().then(|| "halted".to_owned())).collect()
}
