//! The JSON lines of a simulation.

use wai::Seconds;
use wai::json::{Json, List, Members, Name, Object};

use crate::outcome::{Ending, FOREVER, Kind, Outcome};
use crate::{Crossing, Experiment};

fn settings(setting: &[(String, String)]) -> impl Json {
    Members(setting.iter().map(|(name, value)| (name, value.as_str())))
}

fn time(time: i64) -> impl Json {
    (time != FOREVER).then_some(Seconds(time))
}

/// Appends an `estimate` line for each measure at the end, or at every time, and a `simulation` line.
pub fn write_outcome(
    out: &mut Vec<u8>,
    experiment: &Experiment,
    outcome: &Outcome,
    has_course: bool,
) {
    for series in &outcome.series {
        let (of, check) = match series.measure.kind {
            Kind::Check { is_hard, gates } => ("check", Some((is_hard, gates))),
            Kind::Ever => ("ever", None),
            Kind::At => ("at", None),
            Kind::Mean => ("mean", None),
        };
        for estimate in series.course.iter().filter(|it| has_course || it.time == outcome.time) {
            let is_last_of_check = check.is_some() && estimate.time == outcome.time;
            Object::line(out, "estimate")
                .put("set", settings(&outcome.setting))
                .put("of", Name(of))
                .put("name", series.measure.name.as_str())
                .put_some("unit", Some(series.measure.unit.as_str()).filter(|it| !it.is_empty()))
                .put_some("hard", check.map(|it| it.0))
                .put_some("gates", check.map(|it| it.1))
                .put_some("choices", series.measure.extreme.map(|it| Name(it.name())))
                .put("time", time(estimate.time))
                .put("value", Some(estimate.value).filter(|it| !it.is_nan()))
                .put("low", estimate.interval.map(|it| it[0]))
                .put("high", estimate.interval.map(|it| it[1]))
                .put("method", Name(estimate.method.name()))
                .put("runs", outcome.runs)
                .put_some("unknown", estimate.doubt.is_none().then_some(estimate.unknown))
                .put_some("unknown", estimate.doubt)
                .put_some("hits", estimate.hits)
                .put_some("sd", estimate.deviation.filter(|it| !it.is_nan()))
                .put_some("pending", is_last_of_check.then_some(series.pending))
                .put_some("never_checked", is_last_of_check.then_some(series.never_checked));
        }
    }
    let ending = match outcome.ending {
        Ending::Complete => "complete",
        Ending::Imprecise => "imprecise",
        Ending::Interrupted => "interrupted",
    };
    let mut line = Object::line(out, "simulation");
    line.put("set", settings(&outcome.setting))
        .put("runs", outcome.runs)
        .put("steps", (outcome.time != FOREVER).then_some(outcome.steps))
        .put("time", time(outcome.time))
        .put("seed", experiment.seed)
        .put("confidence", if outcome.listed.is_some() { 1.0 } else { experiment.confidence })
        .put("ending", Name(ending));
    match outcome.listed {
        Some(listed) => line
            .put("failed", listed.failed)
            .put("var_unknown", listed.lost)
            .put("stuck", listed.stuck)
            .put("states", listed.states)
            .put("transitions", listed.transitions),
        None => line
            .put("failed", outcome.failed)
            .put("var_unknown", outcome.lost_vars)
            .put("stuck", outcome.stuck),
    }
    .put("redrawn", outcome.redrawn);
}

/// Appends a `crossing` line.
pub fn write_crossing(out: &mut Vec<u8>, crossing: &Crossing) {
    Object::line(out, "crossing")
        .put("set", settings(&crossing.setting))
        .put("name", crossing.measure.name.as_str())
        .put_some("choices", crossing.measure.extreme.map(|it| Name(it.name())))
        .put("constant", crossing.constant.as_str())
        .put("between", List(crossing.between))
        .put("near", crossing.near);
}
