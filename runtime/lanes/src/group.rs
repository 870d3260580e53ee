//! Verdicts of many rows at once.

use wai_ir::report::{ActionClass, Outcome, Site, Status, offset};
use wai_program::{CheckId, Program, Severity};
use wai_schema::EventId;

use crate::graph::{FALSE, Graph, Id};
use crate::machine::Mask;
use crate::unroll::Reported;

/// What some rows' verdicts have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Group {
    Proposal {
        action: EventId,
        class: ActionClass,
        outcome: Outcome,
        fails_hard_check: bool,
    },
    /// A check that does not hold, of a proposal or by itself.
    Check {
        check: CheckId,
        status: Status,
    },
    /// A standing action was tightened (`Modified`) or revoked (`Blocked`).
    Revoke {
        action: EventId,
        outcome: Outcome,
    },
    /// A check that does not hold of a standing action that was revoked.
    RevokedBy(CheckId),
}

impl Group {
    /// Whether its rows are proposals that passed with nothing to say of them.
    pub fn is_plain(self) -> bool {
        matches!(
            self,
            Group::Proposal { class: ActionClass::Efficient, outcome: Outcome::Passed, .. }
        )
    }
}

/// Some of the rows of a block, never none.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    pub(crate) first: usize,
    pub(crate) count: u32,
    pub(crate) masks: [&'a Mask; 2],
}

impl Rows<'_> {
    #[inline]
    pub fn count(&self) -> u64 {
        self.count.into()
    }

    /// The first of each 64 rows, with a bit for each of them that is one of these.
    #[inline]
    pub fn words(&self) -> impl Iterator<Item = (usize, u64)> {
        let words = self.masks[0].words().zip(self.masks[1].words()).map(|(a, b)| a & b);
        (self.first..).step_by(64).zip(words)
    }

    /// Their indices in the columns, in order.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        self.words().flat_map(|(first, word)| {
            let rest = |word: &u64| Some(word & (word - 1)).filter(|&rest| rest != 0);
            let words = std::iter::successors(Some(word).filter(|&word| word != 0), rest);
            words.map(move |word| first + word.trailing_zeros() as usize)
        })
    }
}

/// Sorts the rows that make a report into groups.
pub(crate) fn groups(
    graph: &mut Graph,
    program: &Program,
    site: &Site,
    report: &Reported,
) -> Vec<(Group, Id)> {
    let bit = |graph: &mut Graph, at: u32, index: usize| {
        report.fields.get(&at).map_or(FALSE, |&field| graph.bit(field, index))
    };
    let mut by_code = |at: u32| {
        let [low, high] = [0, 1].map(|index| bit(graph, at, index));
        let [even, odd] = [graph.and_not(report.when, low), graph.and(report.when, low)];
        [
            graph.and_not(even, high),
            graph.and_not(odd, high),
            graph.and(even, high),
            graph.and(odd, high),
        ]
    };
    let (statuses, outcomes) = (by_code(offset::STATUS), by_code(offset::OUTCOME));
    let outcomes = [Outcome::Passed, Outcome::Modified, Outcome::Blocked].into_iter().zip(outcomes);
    // The mask of the checks that fail, then that of those that are unknown.
    let in_mask = |graph: &mut Graph, checks: &[CheckId], mask: usize, index: usize| {
        let word = mask * checks.len().div_ceil(64) + index / 64;
        bit(graph, offset::MASKS + 8 * word as u32, index % 64)
    };
    let mut groups = Vec::new();
    match *site {
        Site::Check(check) => {
            let all = [Status::Violated, Status::Unknown, Status::Pending, Status::NeverChecked];
            groups
                .extend(all.map(|status| Group::Check { check, status }).into_iter().zip(statuses));
        }
        Site::Action { action, ref checks } => {
            let mut any_hard = FALSE;
            for (index, &check) in checks.iter().enumerate() {
                let [failed, unknown] = [0, 1].map(|mask| in_mask(graph, checks, mask, index));
                let violated = graph.and_not(failed, unknown);
                for (status, rows) in [(Status::Violated, violated), (Status::Unknown, unknown)] {
                    groups.push((Group::Check { check, status }, graph.and(report.when, rows)));
                }
                if !matches!(program[check].severity, Severity::Soft { .. }) {
                    any_hard = graph.or(any_hard, failed);
                }
            }
            let classes =
                [ActionClass::Efficient, ActionClass::Inefficient, ActionClass::Unpermissible];
            for (class, of_class) in classes.into_iter().zip(statuses) {
                for (outcome, of_outcome) in outcomes.clone() {
                    let rows = graph.and(of_class, of_outcome);
                    let group = |fails_hard_check| Group::Proposal {
                        action,
                        class,
                        outcome,
                        fails_hard_check,
                    };
                    groups.push((group(true), graph.and(rows, any_hard)));
                    groups.push((group(false), graph.and_not(rows, any_hard)));
                }
            }
        }
        Site::Revoke { action, ref checks } => {
            for (outcome, rows) in outcomes {
                groups.push((Group::Revoke { action, outcome }, rows));
                for (index, &check) in
                    checks.iter().enumerate().filter(|_| outcome == Outcome::Blocked)
                {
                    let failed = in_mask(graph, checks, 0, index);
                    groups.push((Group::RevokedBy(check), graph.and(rows, failed)));
                }
            }
        }
        _ => {}
    }
    groups.retain(|&(_, rows)| rows != FALSE);
    groups
}
