//! The C header: a part that all monitors share, the monitor's interface, then its inline code.

mod calls;
mod events;
mod records;
mod sites;

use wai_ir::report::{Cause, Detail, offset};
use wai_ir::{Entry, Port, Ty};
use wai_schema::{MAX_ARRAY_LEN, MAX_TIME, TIME_OFFSET, encoding};

pub(crate) use events::events;
pub use events::{CEvent, CField, CShape};

use crate::Standalone;
use crate::capacity::record_bytes;
use crate::names::Scope;
use crate::text::{Text, comment, string};

/// Reports up to this size wait until the rules have returned, which saves a call.
const DRAIN_BYTES: u64 = 256;

/// The name and the size of each of a monitor's buffers.
pub(crate) fn buffers(built: &Standalone) -> [(&'static str, u64); 4] {
    let (program, module) = (&built.program, &built.module);
    let with_arrays = || program.schema.ids().filter(|&event| program.schema[event].has_tail);
    let input = with_arrays().map(|event| record_bytes(program, event)).max();
    let brief = module.singles.iter().flatten().filter_map(|single| single.most_reported);
    [
        ("state", module.state_bytes()),
        ("reports", brief.fold(DRAIN_BYTES + module.verdict_bytes(), u64::max)),
        ("input", input.unwrap_or(8)),
        ("output", with_arrays().map(|it| records::output_bytes(program, it)).fold(8, u64::max)),
    ]
}

pub(crate) fn header(built: &Standalone) -> String {
    let (name, upper) = (&built.name, built.name.upper());
    let (mut out, mut scope) = (Text::default(), Scope::of_header(name));
    let events = events(built, &mut scope);
    out.line(format!(
        "/* The monitor `{name}`, for C99 and C++11. Written by `wai build`; do not edit.
 *
 * Call {name}_init, then one {name}_on_ function for each event and proposed action, and
 * {name}_advance whenever {name}_next_deadline comes. Each hands its verdicts to your handler before it
 * returns. Send to the motors only what a {name}_read_ function gives you there.
 *
 * Times are in nanoseconds, from any origin, and never run backwards. Calls on one monitor must not
 * overlap; monitors share nothing. */

#ifndef {upper}_WAI_H
#define {upper}_WAI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern \"C\" {{
#endif
"
    ));
    shared_part(&mut out);
    out.line(format!("\n/* ==== The monitor `{name}` ==== */\n"));
    constants(built, &events, &mut scope, &mut out);
    events.iter().for_each(|event| event.declare_types(&mut out));
    interface(built, &events, &mut out);
    out.line("\n/* ---- Private from here on. ---- */\n");
    sites::define(built, &mut out);
    lifecycle(built, &mut out);
    for event in &events {
        calls::define(built, event, &mut out);
        records::define_read(built, event, &mut out);
    }
    out.line("\n#ifdef __cplusplus\n}\n#endif\n\n#endif");
    out.finish()
}

fn shared_part(out: &mut Text) {
    let port = |port: Port| i64::from(port.cell().0 * 8);
    let layout: [(&str, i64); _] = [
        ("AT_SITE", offset::SITE.into()),
        ("AT_SIZE", offset::SIZE.into()),
        ("AT_CONTENT", offset::CONTENT.into()),
        ("AT_TIME", offset::TIME.into()),
        ("AT_STEP", offset::STEP.into()),
        ("AT_STATUS", offset::STATUS.into()),
        ("AT_ROW", offset::ROW.into()),
        ("AT_OUTCOME", offset::OUTCOME.into()),
        ("AT_IS_HALTED", offset::IS_HALTED.into()),
        ("AT_MASKS", offset::MASKS.into()),
        ("AT_KNOWN", encoding::INT_KNOWN_OFFSET.into()),
        ("AT_LEN", encoding::ARRAY_LEN_OFFSET.into()),
        ("SHORT_REPORT_BYTES", offset::SHORT_REPORT_BYTES.into()),
        ("VALUE_BYTES", offset::VALUE_BYTES.into()),
        ("SILENCE", Cause::Silence as i64),
        ("BYTE_TRUE", encoding::TRUE.into()),
        ("BYTE_FALSE", encoding::FALSE.into()),
        ("UNKNOWN_LEN", encoding::UNKNOWN_LEN.into()),
        ("MAX_ARRAY_LEN", MAX_ARRAY_LEN.into()),
        ("MAX_TIME", MAX_TIME),
        ("BEHIND", wai_ir::BEHIND),
        ("RECORD_TIME", TIME_OFFSET.into()),
        ("STATE_WAKE", port(Port::Wake)),
        ("STATE_EVENTS", port(Port::Events)),
        ("STATE_TIME", port(Port::Time)),
    ];
    // Headers from two versions of wai then clash, where they might have misread each other.
    let guard = format!("WAI_SHARED_{}", env!("CARGO_PKG_VERSION").replace(['.', '-', '+'], "_"));
    out.line(format!(
        "/* ==== What all monitors share ==== */\n#ifndef {guard}\n#define {guard}\n"
    ));
    out.line(include_str!("public.h"));
    layout.iter().for_each(|(name, value)| out.line(format!("#define WAI_{name} {value}")));
    out.line("");
    out.line(include_str!("private.h"));
    out.line("#endif");
}

fn constants(built: &Standalone, events: &[CEvent<'_>], scope: &mut Scope, out: &mut Text) {
    let upper = built.name.upper();
    out.open("enum");
    events.iter().for_each(|event| out.line(format!("{},", event.constant)));
    out.line(format!("{upper}_EVENT_COUNT"));
    out.close(";\n");
    out.open("enum");
    for item in built.program.checks.iter().map(|check| &check.item) {
        if !item.doc.is_empty() {
            out.line(comment(&item.doc));
        }
        out.line(scope.claim(&format!("{upper}_CHECK_{}", item.name.to_uppercase())) + ",");
    }
    out.line(format!("{upper}_CHECK_COUNT"));
    out.close(";\n");
}

fn interface(built: &Standalone, events: &[CEvent<'_>], out: &mut Text) {
    let (name, upper) = (&built.name, built.name.upper());
    out.line("/* What the rules remember. A monitor adds its buffers to this. */");
    out.line(format!("#define {upper}_STATE_BYTES {}\n", built.module.state_bytes()));
    out.line(
        "/* All the memory that a monitor needs. Its members are private, and it may be copied. */",
    );
    out.open("typedef struct");
    for (buffer, bytes) in buffers(built) {
        out.line(format!("union {{ unsigned char bytes[{bytes}]; int64_t aligned; }} {buffer};"));
    }
    out.line("wai_listener listener;");
    out.close(format!(
        " {name}_monitor;

/* Starts afresh. `handler`, which cannot be NULL, gets `user` with each verdict. */
static inline void {name}_init({name}_monitor *monitor, wai_handler handler, void *user);
/* Fires the ticks and deadlines up to and including `time`. */
static inline wai_result {name}_advance({name}_monitor *monitor, int64_t time);
/* No tick or deadline lies before this time; WAI_NO_DEADLINE if none is to come. */
static inline int64_t {name}_next_deadline(const {name}_monitor *monitor);
/* Ends a recording: reports what is still pending, and what was never checked. */
static inline wai_result {name}_finish({name}_monitor *monitor);
/* The name of a _CHECK_ constant, or NULL. */
static inline const char *{name}_check_name(uint32_t check);"
    ));
    if built.detail >= Detail::Costs {
        out.line(format!(
            "/* ACTION: by how much the hard checks fail, and the weighted sum for the soft ones. */
static inline double {name}_violation(const wai_verdict *verdict);
static inline double {name}_cost(const wai_verdict *verdict);"
        ));
    }
    out.line("\n/* Each of these hands in one event, or proposes one action. */");
    events.iter().for_each(|event| out.line(calls::on_signature(built, event) + ";"));
    out.line(
        "\n/* Each of these proposes an action too, but spares the handler a verdict that is all there is to
 * say. Send the proposal itself if the decision `passes`; all else that goes out comes to the handler. */",
    );
    for signature in events.iter().filter_map(|event| calls::judge_signature(built, event)) {
        out.line(signature + ";");
    }
    out.line(
        "\n/* In the handler: whether such a record goes out with the verdict, and if so its fields. It is
 * the proposal, its rewriting, the fallback, an emitted event or a row. Its arrays are good until
 * the next read, or until the handler returns. */",
    );
    for signature in events.iter().filter_map(records::read_signature) {
        out.line(signature + ";");
    }
}

fn lifecycle(built: &Standalone, out: &mut Text) {
    let (name, module) = (&built.name, &built.module);
    for symbol in built.entries().map(|entry| built.symbol(entry)) {
        out.line(format!(
            "int64_t {symbol}(unsigned char *, const unsigned char *, wai_host *, int64_t);"
        ));
    }
    let [advance, finish, reach] =
        [Entry::Advance.function(), Entry::Finish.function(), built.reach]
            .map(|it| built.symbol(it));
    out.line(format!(
        "
static inline wai_run {name}_wai_run({name}_monitor *monitor, const unsigned char *input) {{
    unsigned char *const reports = monitor->reports.bytes;
    const wai_run run = {{{{reports, reports + {DRAIN_BYTES}, wai_drain}}, {name}_wai_sites(), &monitor->listener,
                         input, reports, monitor->output.bytes}};
    return run;
}}

WAI_APART wai_result {name}_wai_call({name}_monitor *monitor, wai_entry entry,
        const unsigned char *input, const char *full) {{
    wai_run run = {name}_wai_run(monitor, input);
    return wai_call(&run, entry, {reach}, monitor->state.bytes, full);
}}

/* Hands over what a brief entry has reported. */
WAI_APART void {name}_wai_tell({name}_monitor *monitor, const unsigned char *input, unsigned char *end) {{
    wai_run run = {name}_wai_run(monitor, input);
    run.host.cursor = end;
    wai_drain(&run.host);
}}

static inline wai_result {name}_advance({name}_monitor *monitor, int64_t time) {{
    if (monitor->listener.is_busy) return WAI_BUSY;
    wai_store_i64(monitor->state.bytes + WAI_STATE_TIME, time);
    return {name}_wai_call(monitor, {advance}, monitor->input.bytes, NULL);
}}

static inline wai_result {name}_finish({name}_monitor *monitor) {{
    if (monitor->listener.is_busy) return WAI_BUSY;
    return {name}_wai_call(monitor, {finish}, monitor->input.bytes, NULL);
}}

static inline int64_t {name}_next_deadline(const {name}_monitor *monitor) {{
    return wai_deadline(monitor->state.bytes);
}}
"
    ));
    out.open(format!(
        "static inline void {name}_init({name}_monitor *monitor, wai_handler handler, void *user)"
    ));
    out.line("memset(monitor, 0, sizeof *monitor);");
    out.line("monitor->listener.handler = handler, monitor->listener.user = user;");
    for (cell, offset) in module.cells.iter().zip(module.layout().cells) {
        if cell.is_live && cell.table.is_none() && cell.initial != 0 {
            let (width, bits) = (if cell.ty == Ty::Bool { "u8" } else { "u64" }, cell.initial);
            out.line(format!("wai_store_{width}(monitor->state.bytes + {offset}, {bits:#x}u);"));
        }
    }
    out.close("\n");

    out.open(format!("static inline const char *{name}_check_name(uint32_t check)"));
    out.open("static const char *const names[] =");
    built.program.checks.iter().for_each(|check| out.line(string(&check.item.name) + ","));
    out.line("NULL");
    out.close(";");
    out.line("return check < sizeof names / sizeof *names ? names[check] : NULL;");
    out.close("");
    if built.detail >= Detail::Costs {
        for (amount, offset) in [("violation", offset::VIOLATION), ("cost", offset::COST)] {
            out.line("");
            out.open(format!("static inline double {name}_{amount}(const wai_verdict *verdict)"));
            out.line(format!(
                "return verdict->kind == WAI_ACTION ? wai_load_f64(verdict->report_ + {offset}) : 0;"
            ));
            out.close("");
        }
    }
}
