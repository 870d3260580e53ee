//! What the gate says.

use wai_ir::report::{Site, Status, offset};
use wai_program::{CheckId, QueryId, RuleId, VarId};
use wai_schema::{EventId, RecordRef};

use crate::action::{ActionVerdict, Judgement, Revocation};
use crate::parts::{Context, Parts, read};
use crate::samples::Samples;

/// One thing that happened. It borrows the gate's buffers, so reading it allocates nothing.
#[derive(Clone, Copy, Debug)]
pub struct Verdict<'a> {
    /// In nanoseconds.
    pub time: i64,
    /// Counts the declared events that were fed, from 0. `None` at a tick or a deadline.
    pub step: Option<u64>,
    pub what: What<'a>,
    /// Further details, decoded on demand.
    pub parts: Parts<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum What<'a> {
    Action(ActionVerdict<'a>),
    Revoke(Revocation<'a>),
    Check {
        check: CheckId,
        status: Status,
    },
    /// An event was emitted, or with an unknown condition may have been. An emitted action is an
    /// [`What::Action`] instead.
    Emit {
        event: EventId,
        rule: RuleId,
        record: RecordRef<'a>,
        is_certain: bool,
    },
    /// A query has a row, which is a record of the event that is named after it.
    Row {
        query: QueryId,
        record: RecordRef<'a>,
    },
    Halt(RuleId),
    Resume(RuleId),
    /// A `var` that was known turned unknown.
    VarUnknown(VarId),
    /// The state of the named item is full, so its checks are unknown where that matters.
    Capacity(&'a str),
}

/// Hands each verdict in `reports` to `sink`, and the samples to `sampler`.
#[inline]
pub(crate) fn decode(
    context: &Context<'_>,
    reports: &[u8],
    sink: &mut impl FnMut(&Verdict<'_>),
    sampler: &mut impl FnMut(&Samples<'_>),
) {
    let (mut with_parts, mut rest) = (reports, reports);
    while let Some(head) = rest.first_chunk::<{ offset::CONTENT as usize }>() {
        let site = &context.sites[u32::from_le_bytes(read(head, offset::SITE)) as usize];
        let size = u32::from_le_bytes(read(head, offset::SIZE)) as usize;
        let mut parts = Parts { context, bytes: &with_parts[..with_parts.len() - rest.len()] };
        // A run of like reports shares all that follows from the site and the size.
        loop {
            let report;
            (report, rest) = rest.split_at(size);
            let Some(what) = what(site, report, parts) else {
                if let Site::Samples(signals) = site {
                    sampler(&Samples::new(signals, report, parts));
                    with_parts = rest;
                }
                break;
            };
            sink(&stamped(what, report, parts));
            (with_parts, parts.bytes) = (rest, &[]);
            if rest.first_chunk() != Some(head) {
                break;
            }
        }
    }
}

/// Hands over the verdict that `reports` holds, if it holds nothing else and is of a common kind.
/// Each kind calls the sink by itself, so that no verdict has to be laid out in memory.
#[inline(always)]
pub(crate) fn hand_over_lone(
    context: &Context<'_>,
    reports: &[u8],
    sink: &mut impl FnMut(&Verdict<'_>),
) -> Option<()> {
    let head: &[u8; offset::SHORT_REPORT_BYTES as usize] = reports.first_chunk()?;
    if u32::from_le_bytes(read(head, offset::SIZE)) as usize != reports.len() {
        return None;
    }
    let site = context.sites.get(u32::from_le_bytes(read(head, offset::SITE)) as usize)?;
    let parts = Parts { context, bytes: &[] };
    let what = match *site {
        Site::Action { action, ref checks } => {
            let judgement = Judgement { action, checks, report: reports, parts };
            sink(&stamped(What::Action(ActionVerdict(judgement)), reports, parts));
            return Some(());
        }
        Site::Check(check) => What::Check { check, status: status(reports) },
        Site::Row(query) => What::Row { query, record: row(context, reports) },
        _ => return None,
    };
    sink(&stamped(what, reports, parts));
    Some(())
}

#[inline(always)]
fn status(report: &[u8]) -> Status {
    use Status::*;
    [Violated, Unknown, Pending, NeverChecked][usize::from(report[offset::STATUS as usize])]
}

#[inline(always)]
fn row<'a>(context: &Context<'a>, report: &'a [u8]) -> RecordRef<'a> {
    RecordRef::new(&report[offset::ROW as usize..], context.symbols)
}

#[inline(always)]
fn stamped<'a>(what: What<'a>, report: &[u8], parts: Parts<'a>) -> Verdict<'a> {
    let time = i64::from_le_bytes(read(report, offset::TIME));
    let step = u64::try_from(i64::from_le_bytes(read(report, offset::STEP))).ok();
    Verdict { time, step, what, parts }
}

/// `None` for a report that is no verdict.
#[inline(always)]
fn what<'a>(site: &'a Site, report: &'a [u8], parts: Parts<'a>) -> Option<What<'a>> {
    let context = parts.context;
    Some(match site {
        Site::Part(_) | Site::Probe(_) | Site::Margin(_) | Site::Samples(_) | Site::Vars(_) => {
            return None;
        }
        Site::Action { action, checks } => {
            What::Action(ActionVerdict(Judgement { action: *action, checks, report, parts }))
        }
        Site::Revoke { action, checks } => {
            What::Revoke(Revocation(Judgement { action: *action, checks, report, parts }))
        }
        Site::Check(check) => What::Check { check: *check, status: status(report) },
        Site::Emit(event, rule) => What::Emit {
            event: *event,
            rule: *rule,
            record: parts.emitted().unwrap_or(RecordRef::new(&[], context.symbols)),
            is_certain: status(report) != Status::Unknown,
        },
        Site::Row(query) => {
            let own = row(context, report);
            let is_apart = !parts.bytes.is_empty();
            What::Row {
                query: *query,
                record: is_apart.then(|| parts.emitted()).flatten().unwrap_or(own),
            }
        }
        Site::Halt(rule) => What::Halt(*rule),
        Site::Resume(rule) => What::Resume(*rule),
        Site::VarUnknown(var) => What::VarUnknown(*var),
        Site::Capacity(item) => What::Capacity(item),
    })
}
