//! Names the rules that leave an action's fate unknown.

use wai_ir::report::{Detail, Part};

use crate::step::Firing;
use crate::{Lowering, report};

pub(super) fn report_unknown_rules(cx: &mut Lowering<'_>, firings: &[&Firing<'_>]) {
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
