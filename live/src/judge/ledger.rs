//! Counts verdicts, writes them as JSON, and tells when what the gate does has changed.

use std::sync::Arc;

use wai::json::{self, Json, List, Name, Object, Verdicts};
use wai::trace::Unrecorded;
use wai::{EventId, Outcome, Program, RecordRef, Seconds, Tally, Verdict};

use super::words::{HALT, Words};
use super::{Mode, Origin};
use crate::health::{Health, Level, Notice, VERDICT};
use crate::intake::Intake;

type Writers<'p> = (Tally<'p>, Verdicts<'p>);

self_cell::self_cell!(
    struct Books {
        owner: Arc<Program>,
        #[covariant]
        dependent: Writers,
    }
);

#[derive(Clone, Copy, Default)]
struct ActionState {
    /// Whether something other than the fallback is in force.
    stands: bool,
    /// Whether the last word on it was that it passes.
    passes: bool,
}

pub(super) struct Ledger {
    books: Books,
    actions: Vec<ActionState>,
    is_dry_run: bool,
}

impl Ledger {
    pub fn new(program: &Arc<Program>, mode: Mode) -> Ledger {
        Ledger {
            books: Books::new(program.clone(), |it| {
                (Tally::new(it, mode.policy), Verdicts::new(it))
            }),
            actions: vec![ActionState::default(); program.schema.events.len()],
            is_dry_run: mode.is_dry_run,
        }
    }

    /// A ledger for other rules, which knows what stands.
    pub fn succeed(&self, program: &Arc<Program>, mut mode: Mode) -> Ledger {
        mode.policy.warmup = 0;
        let mut next = Ledger::new(program, mode);
        for (event, state) in self.books.borrow_owner().schema.events.iter().zip(&self.actions) {
            if let Some(id) = program.schema.find(&event.name) {
                next.actions[id.0 as usize] = *state;
            }
        }
        next
    }

    pub fn follow(&mut self, batch: &wai::Batch) {
        self.books.with_dependent_mut(|_, (tally, _)| tally.follow(batch));
    }

    /// Whether the action's last release was a command, which the gate may since have forgotten.
    pub fn stands(&self, action: EventId) -> bool {
        self.actions[action.0 as usize].stands
    }

    /// The host has sent the fallback. Says whether the action stood.
    pub fn forget(&mut self, action: EventId) -> bool {
        std::mem::take(&mut self.actions[action.0 as usize]).stands
    }

    pub fn note_release(&mut self, event: EventId, origin: Origin) {
        let has_fallback = self.books.borrow_owner().behaviour(event).fallback.is_some();
        self.actions[event.0 as usize].stands = has_fallback && origin != Origin::Fallback;
    }

    pub fn count(&mut self, verdict: &Verdict<'_>) {
        self.books.with_dependent_mut(|_, (tally, _)| tally.record(verdict));
    }

    pub fn write(&self, verdict: &Verdict<'_>, intake: &Intake, lines: &mut Vec<u8>) {
        let start = lines.len();
        self.books.borrow_dependent().1.write(lines, verdict, |action| intake.unrecorded(action));
        self.withhold(lines, start);
    }

    /// An action is looked up by name, since the words may be those of other rules.
    pub fn tell(&mut self, words: Option<Words>, health: &mut Health) {
        let schema = &self.books.borrow_owner().schema;
        let mut turn = |action: &str, passes| {
            let state = schema.find(action).map(|id| &mut self.actions[id.0 as usize]);
            state.is_some_and(|state| std::mem::replace(&mut state.passes, passes) != passes)
        };
        match words {
            Some(Words::Passes(action)) if turn(&action, true) => {
                health.hold(Notice::new(Level::Info, VERDICT, &action, format!("{action} passes")));
            }
            Some(Words::HeldBack(notice)) => {
                turn(&notice.subject, false);
                health.hold(notice);
            }
            Some(Words::Halted(notice)) => health.hold(notice),
            Some(Words::Resumed(notice)) => {
                health.clear(|notice| notice.subject == HALT);
                health.tell(notice);
            }
            Some(Words::Mention(notice)) => health.mention(notice),
            Some(Words::Passes(_)) | None => {}
        }
    }

    /// A fallback that the host sent, not the rules.
    pub fn note_fallback(
        &self,
        time: i64,
        action: EventId,
        record: RecordRef<'_>,
        cause: &str,
        lines: &mut Vec<u8>,
    ) {
        let (start, event) = (lines.len(), &self.books.borrow_owner().schema[action]);
        Object::line(lines, "revoke")
            .put("step", None::<u64>)
            .put("time", Seconds(time))
            .put("action", Name(&event.name))
            .put("violated", List::<[Name; 0]>([]))
            .put("unknown", List::<[Name; 0]>([]))
            .put("outcome", Name("revoked"))
            .put("cause", Name(cause))
            .put("released", Fields(event, record));
        self.withhold(lines, start);
    }

    /// Says whether there were findings.
    pub fn sum_up(
        &mut self,
        events: u64,
        is_complete: bool,
        lines: &mut Vec<u8>,
        health: &mut Health,
    ) -> bool {
        let summary = self.books.with_dependent_mut(|_, (tally, _)| tally.summary());
        json::summary(lines, self.books.borrow_owner(), &summary, events, is_complete);
        let [passed, modified, blocked] = [Outcome::Passed, Outcome::Modified, Outcome::Blocked]
            .map(|outcome| summary.counts.outcome(outcome));
        let found = summary.findings.iter().map(|(kind, count)| format!("{count} {}", kind.name()));
        let found = Some(found.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty());
        let message = format!(
            "{events} events; proposals: {passed} passed, {modified} modified, {blocked} blocked; \
             findings: {}",
            found.as_deref().unwrap_or("none")
        );
        health.tell(Notice::new(Level::Info, VERDICT, "", message));
        found.is_some()
    }

    /// In a dry run, takes out of a line what its reader would act on. The key comes before any
    /// text of the user's.
    fn withhold(&self, lines: &mut Vec<u8>, start: usize) {
        const RELEASED: &[u8] = b",\"released\":";
        let is_release = |kind: &[u8]| lines[start..].starts_with(kind);
        if self.is_dry_run
            && (is_release(b"{\"kind\":\"action\"") || is_release(b"{\"kind\":\"revoke\""))
            && let Some(at) = lines[start..].windows(RELEASED.len()).position(|it| it == RELEASED)
        {
            let at = start + at + RELEASED.len();
            lines.splice(at..at, *b"null,\"would_release\":");
        }
    }
}

struct Fields<'a>(&'a wai::schema::Event, RecordRef<'a>);

impl Json for Fields<'_> {
    fn write(self, out: &mut Vec<u8>) {
        wai::trace::json::write_record(out, self.0, self.1, Unrecorded::NONE);
    }
}
