//! Names the rules that leave an action's fate unknown.

use wai_ir::report::{Detail, Part};

use crate::Lowering;
use crate::step::Firing;

impl Lowering<'_> {
    pub(super) fn report_unknown_rules(&mut self, firings: &[&Firing<'_>]) {
        if self.detail < Detail::Causes {
            return;
        }
        let mut flags = Vec::new();
        for firing in firings {
            let known: Vec<_> = firing.vals.iter().map(|&val| self.is_known(val)).collect();
            let (may_fire, has_values) = (self.may(firing.fires), self.b.all(known));
            flags.extend([firing.fires.yes, has_values].map(|sure| self.b.and_not(may_fire, sure)));
        }
        let any_is_unknown = self.b.any(flags.clone());
        let part = Part::UnknownRules(firings.iter().map(|firing| firing.rule).collect());
        self.rarely(any_is_unknown, |this| this.report_flags(part, flags));
    }
}
