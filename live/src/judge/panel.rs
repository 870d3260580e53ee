//! Several gates that must agree on what goes out.
//!
//! Each hears every message. A proposal is tried by all of them before any takes it as released.
//! What one of them does by itself, such as revoking a standing action, is put to the others before
//! it goes out. So every gate knows what the motors really have, and has allowed it.

use std::collections::BTreeMap;

use wai::{Batch, FeedError, Program, Verdict, What};
use wai_gate::{Handling, LiveGate};

use super::Origin;
use super::ledger::Ledger;
use super::said::{Fate, Fields, Release, Said, Source, Statement, is_no_faster};
use super::words::Words;
use crate::intake::Intake;

/// After this many rounds of objections an action is revoked.
const MAX_ROUNDS: usize = 8;

const PLAIN: Handling = Handling {
    is_uncounted: false,
    is_repeat: false,
    is_trial: false,
    is_vetoed: false,
    is_rewritten: false,
    is_tightening: false,
};
const FIRST_TRIAL: Handling = Handling { is_trial: true, ..PLAIN };
const COMMIT: Handling = Handling { is_uncounted: true, is_repeat: true, ..PLAIN };
const RETRIAL: Handling = Handling { is_trial: true, ..COMMIT };
const VETO: Handling = Handling { is_vetoed: true, ..COMMIT };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Seat {
    Newest,
    OldRules,
    /// It stands in after a jump of the clock, and only what it does to actions counts.
    AfterJump,
}

pub(super) struct Member<'a> {
    pub seat: Seat,
    pub program: &'a Program,
    pub live: &'a mut LiveGate,
    pub intake: &'a Intake,
    pub ledger: &'a mut Ledger,
    pub said: Vec<Said>,
}

/// The newest rules come first, and the oldest rules before any later ones.
pub(super) struct Panel<'a> {
    pub members: Vec<Member<'a>>,
    /// On the steady clock that the gates run on.
    pub time: i64,
    /// How far that is ahead of the time that verdicts show.
    pub offset: i64,
    /// The number of the event that is being handled.
    pub step: Option<u64>,
}

impl Panel<'_> {
    /// Runs `work` on one gate, and keeps what it says.
    pub fn run(
        &mut self,
        index: usize,
        work: impl FnOnce(&mut LiveGate, &Batch, &mut dyn FnMut(&Verdict<'_>)) -> Result<(), FeedError>,
    ) -> Result<(), FeedError> {
        self.run_counting(index, true, work)
    }

    /// The verdict on a proposal of the host's goes into the summary only if it `counts`.
    fn run_counting(
        &mut self,
        index: usize,
        counts: bool,
        work: impl FnOnce(&mut LiveGate, &Batch, &mut dyn FnMut(&Verdict<'_>)) -> Result<(), FeedError>,
    ) -> Result<(), FeedError> {
        let Member { seat, program, live, intake, ledger, said } = &mut self.members[index];
        work(live, &intake.batch, &mut |verdict| {
            let is_hosts = matches!(verdict.what, What::Action(it) if !it.is_emitted());
            if *seat == Seat::Newest && (counts || !is_hosts) {
                ledger.count(verdict);
            }
            let (time, step) = (verdict.time - self.offset, verdict.step.and(self.step));
            let (mut line, words) = (Vec::new(), Words::of(program, verdict));
            ledger.write(&Verdict { time, step, ..*verdict }, intake, &mut line);
            let what = Statement::of(program, verdict);
            // A gate that has forgotten the past may stop an action, but not start or steer one.
            let is_unasked = matches!(&what, Statement::Release(it)
                if it.source == Source::Rule || it.source == Source::Standing && !it.is_blocked());
            if !(*seat == Seat::AfterJump && is_unasked) {
                said.push(Said { what, line, words });
            }
        })
    }

    /// Gives a gate `record`, or else the message in its intake, as a proposal. Says where its
    /// verdict on that lies among what it has said.
    fn put(
        &mut self,
        index: usize,
        record: Option<(&str, &Fields)>,
        (handling, counts): (Handling, bool),
    ) -> Result<Option<usize>, FeedError> {
        let (Member { program, said, .. }, time) = (&self.members[index], self.time);
        let (start, mut batch) = (said.len(), Batch::new());
        if let Some((action, fields)) = record {
            let id = program.schema.find(action).ok_or_else(|| missing(action))?;
            batch.push_values(&program.schema, id, time, fields).map_err(FeedError::Misfit)?;
        }
        self.run_counting(index, counts, |live, own, sink| {
            live.handle((time, if record.is_some() { &batch } else { own }), handling, sink)
        })?;
        let mut news = start..self.members[index].said.len();
        Ok(news.find(|&at| self.release(index, at).is_some_and(|it| it.source == Source::Host)))
    }

    /// What a gate would release for a proposal. `None` if it would block it.
    fn try_out(
        &mut self,
        index: usize,
        record: Option<(&str, &Fields)>,
        handling: Handling,
    ) -> Result<Option<Fields>, FeedError> {
        let at = self.put(index, record, (handling, false))?;
        Ok(match at.map(|at| self.members[index].said.remove(at).what) {
            Some(Statement::Release(release)) if !release.is_blocked() => release.record,
            _ => None,
        })
    }

    fn release(&self, index: usize, at: usize) -> Option<&Release> {
        match &self.members[index].said[at].what {
            Statement::Release(release) => Some(release),
            _ => None,
        }
    }

    fn edit(&mut self, index: usize, at: Option<usize>, edit: impl FnOnce(&mut Release)) {
        if let Some(Statement::Release(it)) = at.map(|at| &mut self.members[index].said[at].what) {
            edit(it);
        }
    }

    fn is_no_faster(&self, action: &str, first: &Fields, second: &Fields) -> bool {
        let schema = &self.members[0].program.schema;
        schema.find(action).is_some_and(|id| is_no_faster(&schema[id].fields, first, second))
    }

    /// Judges the proposal that lies in every intake. Unless it `is_sound`, it is blocked.
    pub fn propose(&mut self, action: &str, is_sound: bool) -> Result<(), FeedError> {
        let count = self.members.len();
        let wishes = (0..count).map(|index| self.try_out(index, None, FIRST_TRIAL));
        let wishes = wishes.collect::<Result<Vec<_>, _>>()?;
        let agreed = match wishes.iter().map(Option::as_ref).collect::<Option<Vec<_>>>() {
            Some(wishes) if is_sound => self.choose(action, &wishes)?,
            _ => None,
        };
        let mut verdicts = Vec::new();
        for (index, wish) in wishes.iter().enumerate() {
            let is_imposed = wish.as_ref() != agreed;
            let at = match agreed {
                None => self.put(index, None, (VETO, true))?,
                Some(_) if !is_imposed => self.put(index, None, (COMMIT, true))?,
                Some(record) => {
                    let handling = Handling { is_rewritten: true, ..COMMIT };
                    self.put(index, Some((action, record)), (handling, true))?
                }
            };
            self.edit(index, at, |release| release.is_imposed = is_imposed);
            verdicts.push(Vec::from_iter(at));
        }
        self.settle_if_agreed(&verdicts);
        Ok(())
    }

    /// One of the gates' own results that all the others accept; the slowest, if there is one.
    fn choose<'w>(
        &mut self,
        action: &str,
        wishes: &[&'w Fields],
    ) -> Result<Option<&'w Fields>, FeedError> {
        let Member { program, intake, .. } = &self.members[0];
        let proposal = intake.batch.records(&program.schema).find_map(|record| record.1);
        let proposal =
            proposal.map(|(id, record)| record.to_values(&program.schema[id])).unwrap_or_default();
        let offers = wishes.iter().zip(&self.members).filter(|it| it.1.seat != Seat::AfterJump);
        let mut choices = Vec::from_iter(offers.map(|it| *it.0));
        choices.sort_by_key(|it| !wishes.iter().all(|all| self.is_no_faster(action, it, all)));
        choices.dedup();
        'choices: for choice in choices {
            for (index, &wish) in wishes.iter().enumerate().filter(|it| *it.1 != choice) {
                // A gate that has slowed the proposal need not slow again what is slower still. One
                // that has raised a field, as for a brake, insists on that.
                let has_slowed = *wish != proposal && self.is_no_faster(action, wish, &proposal);
                let is_rewritten = has_slowed && self.is_no_faster(action, choice, wish);
                let handling = Handling { is_rewritten, ..RETRIAL };
                if self.try_out(index, Some((action, choice)), handling)?.as_ref() != Some(choice) {
                    continue 'choices;
                }
            }
            return Ok(Some(choice));
        }
        Ok(None)
    }

    /// `verdicts` holds, for each gate, where its open verdicts on one action and key lie. If all
    /// say the same, the newest gate's are replaced by those that best explain them.
    fn settle_if_agreed(&mut self, verdicts: &[Vec<usize>]) -> bool {
        let row = |turn: usize| -> Option<Vec<_>> {
            let each = verdicts.iter().enumerate();
            each.map(|(index, own)| self.release(index, *own.get(turn)?)).collect()
        };
        let turns = 0..verdicts.iter().map(Vec::len).max().unwrap_or(0);
        let speakers = turns.map(|turn| {
            let row = row(turn).filter(|row| row.iter().all(|it| it.agrees_with(row[0])))?;
            Some(self.speaker(&row))
        });
        let Some(speakers) = speakers.collect::<Option<Vec<_>>>() else { return false };
        for (turn, speaker) in speakers.into_iter().enumerate() {
            for (index, own) in verdicts.iter().enumerate() {
                self.edit(index, Some(own[turn]), |release| release.fate = Fate::Agreed);
            }
            self.members[0].said[verdicts[0][turn]] = self.quote(speaker, verdicts[speaker][turn]);
        }
        true
    }

    /// Where fallbacks differ, that of the oldest rules goes out.
    fn speaker(&self, row: &[&Release]) -> usize {
        let seated = |seat| (0..row.len()).filter(move |&index| self.members[index].seat == seat);
        let mut by_age = seated(Seat::OldRules).chain([0]);
        let record = by_age.find_map(|index| row[index].record.as_ref());
        let after_jump = seated(Seat::AfterJump).filter(|_| row[0].is_blocked());
        let fitting =
            after_jump.chain(0..row.len()).filter(|&index| row[index].record.as_ref() == record);
        fitting.min_by_key(|&index| row[index].is_imposed).unwrap_or(0)
    }

    fn quote(&self, index: usize, at: usize) -> Said {
        let mut said = self.members[index].said[at].clone();
        if self.members[index].seat == Seat::OldRules && said.line.ends_with(b"}\n") {
            said.line.splice(said.line.len() - 2.., *b",\"old_rules\":true}\n");
            said.words = said.words.map(Words::of_old_rules);
        }
        said
    }

    /// For each action and key with open verdicts, where those of each gate lie.
    fn open_verdicts(&self) -> Vec<Vec<Vec<usize>>> {
        let mut open = BTreeMap::new();
        for (index, member) in self.members.iter().enumerate() {
            for at in 0..member.said.len() {
                if let Some(it) = self.release(index, at).filter(|it| it.fate == Fate::Open) {
                    let none = || vec![Vec::new(); self.members.len()];
                    open.entry((&it.action, &it.key)).or_insert_with(none)[index].push(at);
                }
            }
        }
        open.into_values().collect()
    }

    /// Brings the gates to agree, and gives all that is to go out or be shown, in order.
    pub fn conclude(mut self) -> Result<Vec<Said>, FeedError> {
        for round in 0..=2 * MAX_ROUNDS {
            let open = self.open_verdicts();
            if open.is_empty() {
                break;
            }
            for verdicts in open {
                if !self.settle_if_agreed(&verdicts) {
                    self.arbitrate(&verdicts, round >= MAX_ROUNDS)?;
                }
            }
        }
        let mut all = std::mem::take(&mut self.members[0].said);
        // A stop goes out even if the gates never came to rest.
        all.retain(|said| match &said.what {
            Statement::Release(it) => {
                it.fate == Fate::Agreed || it.fate == Fate::Open && it.is_blocked()
            }
            _ => true,
        });
        for (index, member) in self.members.iter().enumerate() {
            for (at, said) in member.said.iter().enumerate() {
                let is_wanted = matches!(said.what, Statement::Emit(..) | Statement::Halt);
                let is_news = || all.iter().all(|it| it.what != said.what);
                if member.seat == Seat::OldRules && is_wanted && is_news() {
                    all.push(self.quote(index, at));
                }
            }
        }
        Ok(all)
    }

    /// A gate whose own fallback was unknown may go on to tighten what another's has stopped.
    fn may_stand(&self, release: &Release) -> bool {
        let Member { program, ledger, .. } = &self.members[0];
        let action = program.schema.find(&release.action);
        action.is_some_and(|id| ledger.stands(id) || !program.key_fields(id).is_empty())
    }

    /// The gates have done different things to one action. Only the last word of each counts: the
    /// others are given the slowest, an emitted one first, and if any has blocked, all must.
    fn arbitrate(&mut self, verdicts: &[Vec<usize>], gives_up: bool) -> Result<(), FeedError> {
        let last = |(index, own): (usize, &Vec<usize>)| self.release(index, *own.last()?).cloned();
        let lasts: Vec<_> = verdicts.iter().enumerate().map(last).collect();
        let spoken = || lasts.iter().flatten();
        let is_slowest = |it: &&Release| {
            let records = |other: &'_ Release| it.record.clone().zip(other.record.clone());
            spoken()
                .all(|all| records(all).is_some_and(|(a, b)| self.is_no_faster(&it.action, &a, &b)))
        };
        let emitted = || spoken().filter(|it| it.source == Source::Rule);
        let winner = emitted().find(is_slowest).or(emitted().next()).or(spoken().find(is_slowest));
        let winner = winner.filter(|_| !gives_up && !spoken().any(Release::is_blocked));
        let winner = winner.filter(|it| it.source != Source::Standing || self.may_stand(it));
        let Some(subject) = winner.or(spoken().next()) else { return Ok(()) };
        let fields = subject.record.clone().or(subject.proposed.clone()).unwrap_or_default();
        let record = Some((subject.action.as_str(), &fields));
        for (index, (own, last)) in verdicts.iter().zip(&lasts).enumerate() {
            let complies = last.as_ref().is_some_and(|last| match winner {
                Some(winner) => last.agrees_with(winner),
                None => last.is_blocked(),
            });
            for &at in &own[..own.len() - usize::from(complies)] {
                self.edit(index, Some(at), |release| release.fate = Fate::Overruled);
            }
            let at = match winner {
                _ if complies => continue,
                None => self.put(index, record, (VETO, false))?,
                Some(winner) if winner.source == Source::Rule => {
                    let trial = Handling { is_uncounted: true, ..FIRST_TRIAL };
                    let passes = self.try_out(index, record, trial)?.as_ref() == Some(&fields);
                    let at =
                        self.put(index, record, (if passes { COMMIT } else { VETO }, false))?;
                    // It passed no message of the controller's, and a block is its own word.
                    self.edit(index, at, |it| (it.source, it.is_imposed) = (Source::Rule, passes));
                    continue;
                }
                Some(winner) => {
                    let what = Statement::Release(winner.clone());
                    let said = &mut self.members[index].said;
                    said.push(Said { what, line: Vec::new(), words: None });
                    let at = said.len() - 1;
                    self.put(index, record, (Handling { is_tightening: true, ..COMMIT }, false))?;
                    Some(at)
                }
            };
            self.edit(index, at, |release| {
                (release.is_imposed, release.key) = (true, subject.key.clone());
                release.origin =
                    if release.is_blocked() { Origin::Fallback } else { Origin::Rules };
            });
        }
        Ok(())
    }
}

fn missing(action: &str) -> FeedError {
    FeedError::Misfit(format!("not all the rules in force have the action `{action}`"))
}
