//! A faster way through a step, for as long as nothing under a past operator is unknown.
//!
//! The two lanes of each operator then hold the same, so one is worked out and written to both.

use rustc_hash::FxHashMap;
use wai_analysis::Timeline;
use wai_emit::Emitter;
use wai_ir::{Binary, CellId, State, Value};
use wai_schema::EventId;

use crate::expr::Arrival;
use crate::expr::env::Env;
use crate::step::Trigger;
use crate::temporal::Monitors;
use crate::{Lowering, entry, live, step};

/// The cells of a timeline's lanes.
#[derive(Clone, Debug)]
pub(super) struct Twins {
    /// What is certain, and what is possible.
    pub pairs: Vec<[CellId; 2]>,
    /// Whether each pair is equal.
    pub agree: CellId,
}

impl Monitors {
    /// The timelines that a step of the event can take plainly.
    pub fn plain_timelines(&self, cx: &Lowering<'_>, event: EventId) -> Vec<Timeline> {
        // The step is compiled twice, which a large program is not worth.
        let is_small = !entry::is_large(cx) && !cx.parts.shared_steps.includes(event);
        let timelines = cx.analysis.timelines().skip(1).filter(|&timeline| {
            let pace = &cx.analysis[timeline].pace;
            let is_early = pace.early_events.as_ref().is_none_or(|events| events.contains(&event));
            let has_lanes = !self.twins[timeline.0].pairs.is_empty();
            is_small
                && has_lanes
                && is_early
                && pace.slicing.is_none()
                && pace.steps.events.contains(&event)
        });
        timelines.collect()
    }

    /// Takes the step plainly if it can, and otherwise runs `in_general`.
    pub fn step_plainly<'p>(
        &self,
        cx: &mut Lowering<'p>,
        arrival: Arrival,
        in_general: impl FnOnce(&mut Lowering<'p>),
    ) {
        let (timelines, trigger) =
            (self.plain_timelines(cx, arrival.event), Trigger::Event(arrival));
        let mut env = Env::at_step(cx, &trigger);
        let (mut conditions, mut atoms, mut aliases) =
            (Vec::new(), Vec::new(), FxHashMap::default());
        for &timeline in &timelines {
            let Twins { pairs, agree } = self.twins[timeline.0].clone();
            aliases.extend(pairs.into_iter().map(|[certain, possible]| (possible, certain)));
            conditions.push(cx.get(agree));
            env.timeline = timeline;
            conditions.push(live::has_no_blind_spot(cx, &env));
            for atom in cx.analysis.atoms(timeline) {
                let truth = env.truth(cx, atom);
                conditions.push(cx.is_known(truth.val()));
                atoms.push((timeline, atom, truth.yes));
            }
        }
        let is_plain = cx.b.all(conditions);
        let (is_doubtful, mut plain) = (cx.b.not(is_plain), env.afresh(None));
        cx.rarely_or_else(is_doubtful, in_general, |cx| {
            for (timeline, atom, yes) in atoms {
                plain.timeline = timeline;
                let truth = cx.certain(yes);
                plain.assume(cx, atom, truth.val());
            }
            cx.set_aliases(aliases);
            step::step_and(cx, plain, &trigger, |_| {});
        });
    }

    /// After a timeline's updates, notes whether its lanes agree, unless they plainly still do.
    pub(super) fn compare_lanes(
        &self,
        e: &mut Emitter<impl Sized>,
        timeline: Timeline,
        written: &FxHashMap<CellId, Value>,
    ) {
        let Twins { pairs, agree } = self.twins[timeline.0].clone();
        let is_plain = pairs
            .iter()
            .all(|pair| e.has_alias(pair[1]) && written.get(&pair[0]) == written.get(&pair[1]));
        if !is_plain {
            e.set(agree, Value::TRUE);
            for pair in pairs {
                e.if_live(State::Cell(pair[1]), |e| {
                    let [certain, possible] = pair.map(|cell| e.b.read(e.place(cell)));
                    let are_equal = e.are_identical(certain, possible);
                    e.update(e.place(agree), Binary::And, are_equal);
                });
            }
        }
    }

    /// For each timeline, the cell that says whether its lanes agree.
    pub fn lane_agreements(&self, e: &Emitter<impl Sized>) -> Vec<CellId> {
        self.twins.iter().map(|twins| twins.agree).filter(|&it| e.table_of(it).is_none()).collect()
    }
}
