//! The table that says what each report means.

use rustc_hash::FxHashMap;
use wai_ir::report::{Part, Site};

use crate::Standalone;
use crate::text::{Text, string};

pub(super) fn define(built: &Standalone, out: &mut Text) {
    let program = &built.program;
    out.open(format!("static inline const wai_site *{}_wai_sites(void)", built.name));
    let (mut lists, mut rows) = (FxHashMap::default(), Vec::new());
    for site in &built.module.sites {
        let (kind, id, name) = match site {
            Site::Action { action, .. } => ("ACTION", action.0, &*program.schema[*action].name),
            Site::Revoke { action, .. } => ("REVOKE", action.0, &*program.schema[*action].name),
            Site::Check(check) => ("CHECK", check.0, &*program[*check].item.name),
            Site::Emit(event, _) => ("EMIT", event.0, &*program.schema[*event].name),
            Site::Row(query) => ("ROW", program[*query].event().0, &*program[*query].item.name),
            Site::Halt(rule) => ("HALT", 0, &*program[*rule].item.name),
            Site::Resume(rule) => ("RESUME", 0, &*program[*rule].item.name),
            Site::VarUnknown(var) => ("VAR_UNKNOWN", 0, &*program[*var].name),
            Site::Capacity(name) => ("CAPACITY", 0, &**name),
            Site::Part(Part::Emitted) => ("PART_EMITTED", 0, ""),
            Site::Part(Part::Released) => ("PART_RELEASED", 0, ""),
            Site::Part(Part::Key(slicing)) => ("PART_KEY", program[*slicing].keys.len() as u32, ""),
            Site::Part(Part::Opened) => ("PART_OPENED", 0, ""),
            Site::Part(_) | Site::Probe(_) | Site::Margin(_) | Site::Samples(_) | Site::Vars(_) => {
                ("PART", 0, "")
            }
        };
        let checks = match site {
            Site::Action { checks, .. } | Site::Revoke { checks, .. } if !checks.is_empty() => {
                let next = lists.len();
                let list = lists.entry(checks).or_insert_with(|| {
                    out.open(format!("static const uint32_t checks{next}[] ="));
                    for line in checks.chunks(16) {
                        let ids: Vec<_> =
                            line.iter().map(|check| format!("{},", check.0)).collect();
                        out.line(ids.join(" "));
                    }
                    out.close(";");
                    next
                });
                format!("{}, checks{list}", checks.len())
            }
            _ => "0, NULL".into(),
        };
        rows.push(format!("{{WAI_{kind}, {id}, {checks}, {}}},", string(name)));
    }
    out.open("static const wai_site sites[] =");
    rows.iter().for_each(|row| out.line(row));
    // C has no empty arrays.
    out.line("{WAI_PART, 0, 0, NULL, \"\"}");
    out.close(";");
    out.line("return sites;");
    out.close("\n");
}
