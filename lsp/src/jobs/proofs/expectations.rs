//! What the gate does at the end of a witness, in the words of a test.

use std::sync::Arc;

use wai::proof::{Answer, Question, Record};
use wai::{Detail, Happened, Monitor, Named, Outcome, Program, Report, Status, Verdict};

use super::spelling::Speller;

pub fn at_the_end(
    speller: &mut Speller<'_>,
    program: &Arc<Program>,
    answer: &Answer,
) -> Option<Vec<String>> {
    let happened = last_verdicts(program, &answer.witness)?;
    let is_own = |what: &Happened| matches!(what, Happened::Action { is_emitted: false, .. });
    let has_proposal = happened.iter().any(is_own);
    let (mut words, mut releases) = (Vec::new(), Vec::new());
    for what in &happened {
        if let Happened::Action { decision, .. } | Happened::Revoke { decision, .. } = what
            && let Some(fields) = &decision.released
        {
            // A test sees only the last release of each action.
            releases.retain(|(action, _)| *action != decision.action);
            let is_news = decision.outcome != Outcome::Passed || !is_own(what);
            releases.extend(is_news.then_some((decision.action, fields)));
        }
        let word = match what {
            Happened::Action { decision, .. } if is_own(what) == has_proposal => {
                decision.outcome.name().to_owned()
            }
            Happened::Revoke { decision, .. } if decision.outcome == Outcome::Blocked => {
                "revoked".to_owned()
            }
            Happened::Check { check, status: status @ (Status::Violated | Status::Unknown) } => {
                format!("{} {}", status.name(), program[*check].item.name)
            }
            Happened::VarUnknown(var) => {
                format!("unknown {}", program[*var].name.split('[').next()?)
            }
            Happened::Emit { event, is_certain: true, .. } => {
                format!("emit {}", speller.event(*event)?)
            }
            Happened::Row { query, .. } => {
                format!("row {}", speller.event(program[*query].event())?)
            }
            Happened::Halt(_) => "halted".to_owned(),
            _ => continue,
        };
        words.extend((!words.contains(&word)).then_some(word));
    }
    // In a dilemma, the block is the whole point.
    if answer.question != Question::DilemmaFree {
        for (action, fields) in releases {
            words.push(format!("released {}", speller.record(action, fields)?));
        }
    }
    Some(if words.is_empty() { vec!["nothing".into()] } else { words })
}

/// Feeds the witness as a test would.
fn last_verdicts(program: &Arc<Program>, witness: &[Record]) -> Option<Vec<Happened>> {
    let mut gate = Monitor::compile(program.clone(), Detail::Causes).ok()?.start().ok()?;
    let mut happened = Vec::new();
    for Record { time, event, fields } in witness {
        happened.clear();
        let keep = |verdict: &Verdict<'_>| happened.push(Report::new(program, verdict).what);
        match event.as_ref().and_then(|name| program.schema.find(name)) {
            Some(event) => gate.feed_values(event, *time, fields, keep).ok()?,
            None => gate.advance(*time, keep).ok()?,
        }
    }
    Some(happened)
}
