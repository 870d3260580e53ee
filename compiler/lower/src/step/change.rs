//! What a step may have changed, and so what has to be looked at after it.

use std::collections::BTreeMap;

use wai_analysis::Timeline;
use wai_emit::Emitter;
use wai_ir::Value;
use wai_program::{Facts, VarId};

use super::Trigger;
use crate::Lowering;

#[derive(Clone)]
pub(crate) struct Change<'a> {
    pub trigger: &'a Trigger,
    pub vars: Writes,
}

/// The `var`s that may be written, each with whether it is.
#[derive(Clone, Default)]
pub(crate) struct Writes {
    judged: BTreeMap<VarId, Value>,
    /// Whether an action may now see another value, for those of which that is known.
    differing: BTreeMap<VarId, Value>,
}

impl FromIterator<VarId> for Writes {
    fn from_iter<I: IntoIterator<Item = VarId>>(vars: I) -> Writes {
        Writes {
            judged: vars.into_iter().map(|var| (var, Value::TRUE)).collect(),
            ..Writes::default()
        }
    }
}

impl Writes {
    pub(super) fn add(&mut self, e: &mut Emitter<impl Sized>, var: VarId, is_judged: Value) {
        let so_far = self.judged.entry(var).or_insert(Value::FALSE);
        *so_far = e.b.or(*so_far, is_judged);
    }

    pub(super) fn note_difference(&mut self, var: VarId, differs: Value) {
        self.differing.insert(var, differs);
    }

    /// Counts only the writes that made a difference.
    pub fn with_effect(&self, e: &mut Emitter<impl Sized>) -> Writes {
        let judged = self.judged.iter().map(|(var, &is_judged)| {
            (*var, e.b.and(is_judged, self.differing.get(var).copied().unwrap_or(Value::TRUE)))
        });
        Writes { judged: judged.collect(), ..Writes::default() }
    }

    pub fn may_include(&self, vars: &[VarId]) -> bool {
        vars.iter().any(|var| self.judged.contains_key(var))
    }

    pub fn include(&self, e: &mut Emitter<impl Sized>, vars: &[VarId]) -> Value {
        e.b.any(vars.iter().filter_map(|var| self.judged.get(var).copied()))
    }
}

impl Change<'_> {
    /// Whether the step may have changed the value of something with these facts.
    pub fn touches(&self, cx: &mut Lowering<'_>, facts: &Facts, timeline: Timeline) -> Value {
        // A slice may be new, and then everything in it has to start.
        if cx.parts.slices.present(cx).is_some() {
            return Value::TRUE;
        }
        let is_named = match self.trigger {
            // A proposal changes nothing but the action's `age`.
            Trigger::Proposal(_) if !facts.moves_with_time => Value::FALSE,
            Trigger::Deadline(_) => Value::TRUE,
            trigger => trigger.is_about(cx, &facts.names),
        };
        let is_written = self.vars.include(cx, &facts.vars);
        let steps = &cx.analysis[timeline].pace.steps;
        let is_step = match self.trigger {
            _ if !facts.has_past => Value::FALSE,
            trigger => trigger.counts_as(trigger.is_step(cx, steps)),
        };
        cx.b.any([is_named, is_written, is_step])
    }
}
