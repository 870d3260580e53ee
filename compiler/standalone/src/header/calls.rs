//! The functions that hand in an event.
//!
//! Where its entry is brief, they set nothing up to hand verdicts over until there are some, and
//! the lone verdict on a proposal is told from constants.

use wai_ir::Stmt;
use wai_ir::report::Site;

use super::events::CEvent;
use super::records;
use crate::Standalone;
use crate::text::{Text, string};

pub(super) fn on_signature(built: &Standalone, event: &CEvent<'_>) -> String {
    signature(built, event, "wai_result", &event.on)
}

pub(super) fn judge_signature(built: &Standalone, event: &CEvent<'_>) -> Option<String> {
    Some(signature(built, event, "wai_decision", event.judge.as_ref()?))
}

fn signature(built: &Standalone, event: &CEvent<'_>, result: &str, function: &str) -> String {
    let (name, fields) = (&built.name, &event.type_name);
    format!(
        "static inline {result} {function}({name}_monitor *monitor, int64_t time, const {fields} *fields)"
    )
}

pub(super) fn define(built: &Standalone, event: &CEvent<'_>, out: &mut Text) {
    let name = &built.name;
    let tell = |site: u32, out: &mut Text| {
        out.line(format!("const wai_run run = {name}_wai_run(monitor, record);"));
        out.line(format!("wai_tell(&run, {name}_wai_sites() + {site}, time, reports, reports);"));
        out.line("return WAI_OK;");
    };
    define_call(built, event, on_signature(built, event), str::to_owned, tell, out);
    if let Some(signature) = judge_signature(built, event) {
        let handed = |result: &str| format!("wai_handed({result})");
        let decide = |site: u32, out: &mut Text| {
            out.line(format!("return wai_decide({name}_wai_sites() + {site}, reports);"));
        };
        define_call(built, event, signature, handed, decide, out);
    }
}

/// `finish` makes the function's result of a `wai_result`, and `lone` ends it where the verdict on
/// the proposal, from that site, is the only report.
fn define_call(
    built: &Standalone,
    event: &CEvent<'_>,
    signature: String,
    finish: impl Fn(&str) -> String,
    lone: impl Fn(u32, &mut Text),
    out: &mut Text,
) {
    let (name, single) = (&built.name, built.single(event.id));
    let entry = built.symbol(single.function);
    let at_length =
        |full: &str| finish(&format!("{name}_wai_call(monitor, {entry}, record, {full})"));
    out.line("");
    out.open(signature);
    records::fill(built, event, &format!("return {};", finish("WAI_BUSY")), out);
    match single.most_reported {
        _ if event.event.has_tail => {
            let full = format!("arena.has_overflowed ? {} : NULL", string(&event.event.name));
            out.line(format!("return {};", at_length(&full)));
        }
        None => out.line(format!("return {};", at_length("NULL"))),
        Some(bytes) => {
            out.line("unsigned char *const reports = monitor->reports.bytes;");
            out.line("wai_host host;");
            out.line(format!("host.cursor = reports, host.limit = reports + {bytes};"));
            out.line(format!(
                "if (WAI_RARELY({entry}(monitor->state.bytes, record, &host, 0) != 0))"
            ));
            out.line(format!("    return {};", at_length("NULL")));
            if let Some((site, bytes)) = proposal_report(built, event) {
                out.open(format!(
                    "if (host.cursor == reports + {bytes} && wai_load_u32(reports + WAI_AT_SITE) == {site})"
                ));
                lone(site, out);
                out.close("");
            }
            out.line(format!(
                "if (host.cursor != reports) {name}_wai_tell(monitor, record, host.cursor);"
            ));
            out.line(format!("return {};", finish("WAI_OK")));
        }
    }
    out.close("");
}

/// The site and the size of the verdict that the entry itself gives on its proposal.
fn proposal_report(built: &Standalone, event: &CEvent<'_>) -> Option<(u32, u32)> {
    let (module, mut found) = (&built.module, None);
    module.functions[built.single(event.id).function.0 as usize].walk(|statement| {
        if let Stmt::Report(report) = statement
            && matches!(module.sites[report.site.0 as usize], Site::Action { action, .. } if action == event.id)
        {
            found.get_or_insert((report.site.0, report.bytes));
        }
    });
    found
}
