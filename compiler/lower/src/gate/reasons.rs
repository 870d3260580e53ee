//! Tells the host which rules had a hand in an action's fate.

use std::collections::BTreeMap;

use wai_ir::Value;
use wai_ir::report::{Detail, Part};
use wai_program::CheckId;

use crate::expr::Env;
use crate::step::Firing;
use crate::{Lowering, report};

/// Which of the rules may have fired, and the values that they and the checks read.
pub(super) fn report_rules(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    checks: &[CheckId],
    firings: &[&Firing<'_>],
) {
    report_unknown_rules(cx, firings);
    // A live gate names the rule that changed a command, though it shows no values.
    if cx.detail < Detail::Values && !cx.host.gives_orders {
        return;
    }
    let (program, mut fired) = (cx.program, BTreeMap::new());
    for firing in firings {
        let may = fired.entry(firing.rule).or_insert(Value::FALSE);
        *may = cx.b.implies(firing.fires.no, *may);
    }
    let checks = checks.iter().map(|&id| &program[id].item);
    report::watches(cx, env, checks.chain(fired.keys().map(|&rule| &program[rule].item)));
    if !fired.is_empty() {
        report::flags(cx, Part::Fired(fired.keys().copied().collect()), fired.into_values());
    }
}

fn report_unknown_rules(cx: &mut Lowering<'_>, firings: &[&Firing<'_>]) {
    if cx.detail < Detail::Causes {
        return;
    }
    let mut flags = Vec::new();
    for firing in firings {
        let known: Vec<_> = firing.vals.iter().map(|&val| cx.is_known(val)).collect();
        let (may_fire, has_values) = (cx.may(firing.fires), cx.b.all(known));
        flags.extend([firing.fires.yes, has_values].map(|sure| cx.b.and_not(may_fire, sure)));
    }
    let any_is_unknown = cx.b.any(flags.clone());
    let part = Part::UnknownRules(firings.iter().map(|firing| firing.rule).collect());
    cx.rarely(any_is_unknown, |cx| report::flags(cx, part, flags));
}
