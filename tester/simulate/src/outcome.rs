//! What a simulation found, and the words for it that text and pages share.

use wai::Seconds;

use crate::sweep::{Setting, describe};

/// The time of a result with no horizon.
pub const FOREVER: i64 = i64::MAX;

pub fn show_time(time: i64) -> String {
    if time == FOREVER { "forever".to_owned() } else { format!("{} s", Seconds(time)) }
}

/// The result for one setting.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outcome {
    pub setting: Setting,
    /// The length of a run, in steps after the start and in nanoseconds.
    pub steps: u64,
    pub time: i64,
    pub runs: u64,
    pub ending: Ending,
    /// The checks, then the questions.
    pub series: Vec<Series>,
    /// Runs in which a hard check that only reports did not hold, or state was lost.
    pub failed: u64,
    /// Runs in which a `var` turned unknown.
    pub lost_vars: u64,
    /// Runs that could not go on to the end.
    pub stuck: u64,
    /// Starts and steps that the model ruled out, and that were drawn again.
    pub redrawn: u64,
    pub has_choices: bool,
    /// If it is exact. There are then no runs to count.
    pub listed: Option<Listed>,
}

/// The state graph behind exact results.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Listed {
    pub states: u64,
    pub transitions: u64,
    /// The greatest probabilities that a run fails, has a `var` turn unknown, and is stuck.
    pub failed: f64,
    pub lost: f64,
    pub stuck: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Complete,
    /// The most runs or iterations were taken before the wanted precision was reached.
    Imprecise,
    Interrupted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Series {
    pub measure: Measure,
    /// By time. It always has the end.
    pub course: Vec<Estimate>,
    /// For a check, the runs that ended with an obligation open, and those that never judged it.
    /// An exact result has 1 for the latter if no run at all judges it.
    pub pending: u64,
    pub never_checked: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Measure {
    pub kind: Kind,
    pub name: String,
    pub unit: String,
    /// Whether the experiment asks for it in so many words.
    pub is_asked: bool,
    /// For an exact result of a model with free choices.
    pub extreme: Option<Extreme>,
}

/// The result that the free choices are made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extreme {
    Least,
    Greatest,
}

impl Extreme {
    pub fn name(self) -> &'static str {
        ["least", "greatest"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// The probability that it has been violated by a time; if it gates, by a proposal.
    Check {
        is_hard: bool,
        gates: bool,
    },
    /// The probability that a condition has held by a time.
    Ever,
    /// The probability that it holds at a time.
    At,
    Mean,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub time: i64,
    /// The share of all runs that are hits, or the mean of the known values. NaN if there is none.
    pub value: f64,
    pub interval: Option<[f64; 2]>,
    pub method: Method,
    pub hits: Option<u64>,
    /// The standard deviation of the known values.
    pub deviation: Option<f64>,
    /// The runs in which it is unknown.
    pub unknown: u64,
    /// For an exact result, the probability of that.
    pub doubt: Option<f64>,
}

/// What an interval rests on, or why there is none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Exact,
    /// On the domain of a `var`.
    Bounded,
    /// On the mean's being nearly normal.
    Normal,
    NoSpread,
    TooFew,
    Infinite,
    /// On the whole state graph: the interval is the numerical error.
    Numerical,
}

impl Method {
    pub fn name(self) -> &'static str {
        ["exact", "bounded", "normal", "no_spread", "too_few", "infinite", "numerical"]
            [self as usize]
    }
}

impl Measure {
    /// Such as `P(ever x > 3)` or `E(energy)`.
    pub fn title(&self) -> String {
        let name = &self.name;
        let title = match self.kind {
            Kind::Check { gates: true, .. } => format!("P(a proposal violates {name})"),
            Kind::Check { .. } => format!("P({name} is violated)"),
            Kind::Ever => format!("P(ever {name})"),
            Kind::At => format!("P({name})"),
            Kind::Mean => format!("E({name})"),
        };
        match self.extreme {
            Some(extreme) => format!("{} {title}", extreme.name()),
            None => title,
        }
    }
}

impl Series {
    pub fn end(&self) -> &Estimate {
        &self.course[self.course.len() - 1]
    }

    fn unit(&self) -> String {
        if self.measure.unit.is_empty() { "" } else { " " }.to_owned() + &self.measure.unit
    }

    /// At most nine digits, of which the error spoils none but the last two.
    fn exact_cells(&self, estimate: &Estimate, doubt: f64) -> [String; 3] {
        let Estimate { value, interval, .. } = *estimate;
        let is_mean = self.measure.kind == Kind::Mean;
        let [low, high] = interval.unwrap_or_default();
        let error = high - low - if is_mean { 0.0 } else { doubt };
        let show = |number: f64, round| match error.max(number.abs() * 1e-7) {
            _ if low == high => number.to_string(),
            scale => without_zeros(figure(number, scale, round)),
        };
        let remarks = [
            (doubt > 0.0).then(|| {
                let left_out = if is_mean { ", not in the mean" } else { "" };
                format!("unknown with probability {}{left_out}", chance(doubt))
            }),
            (self.never_checked > 0).then(|| "never checked".to_owned()),
        ];
        let remarks = Vec::from_iter(remarks.into_iter().flatten()).join(", ");
        let range = match interval {
            Some(_) => format!("{} to {}", show(low, f64::floor), show(high, f64::ceil)),
            None if estimate.method == Method::Infinite => "none: a value is infinite".to_owned(),
            None => "none".to_owned(),
        };
        let shown = if value.is_nan() {
            "unknown".to_owned()
        } else {
            show(value, f64::round) + &self.unit()
        };
        [shown, range, remarks]
    }

    /// The estimate, its interval and remarks, with the digits that the interval warrants.
    pub fn cells(&self, estimate: &Estimate) -> [String; 3] {
        let Estimate { value, interval, method, hits, unknown, doubt, .. } = *estimate;
        if let Some(doubt) = doubt {
            return self.exact_cells(estimate, doubt);
        }
        let width = interval.map_or(0.0, |[low, high]| high - low);
        let scale = match method {
            _ if width > 0.0 => width,
            Method::TooFew => value.abs() / 1e3,
            _ => 0.0,
        };
        let unit = self.unit();
        let show = |number, round: fn(f64) -> f64| figure(number, scale, round);
        let range = match (interval, method) {
            (Some([low, high]), _) => {
                format!("{} to {}", show(low, f64::floor), show(high, f64::ceil))
            }
            (_, Method::NoSpread) => "none: all runs agree".to_owned(),
            (_, Method::Infinite) => "none: a value is infinite".to_owned(),
            _ => "none: too few runs".to_owned(),
        };
        let at_end = |count| if estimate.time == self.end().time { count } else { 0 };
        let counts = [
            (unknown, if hits.is_some() { "unknown" } else { "unknown, not in the mean" }),
            (at_end(self.pending), "pending"),
            (at_end(self.never_checked), "never checked"),
        ];
        let counts =
            counts.into_iter().filter(|it| it.0 > 0).map(|(count, what)| format!("{count} {what}"));
        let first = match hits {
            Some(hits) => Some(format!("{hits} hit{}", if hits == 1 { "" } else { "s" })),
            None => (method == Method::Normal).then(|| "approximate".to_owned()),
        };
        let shown =
            if value.is_nan() { "unknown".to_owned() } else { show(value, f64::round) + &unit };
        [shown, range, Vec::from_iter(first.into_iter().chain(counts)).join(", ")]
    }
}

fn without_zeros(number: String) -> String {
    let (digits, exponent) = number.split_at(number.find('e').unwrap_or(number.len()));
    let digits = if digits.contains('.') { digits.trim_end_matches('0') } else { digits };
    format!("{}{exponent}", digits.trim_end_matches('.'))
}

/// A probability, to three digits. None that is above zero is given as less than 1e-300.
pub fn chance(share: f64) -> String {
    match share {
        1e-300 => "1e-300 or less".to_owned(),
        _ => without_zeros(figure(share, share / 10.0, f64::round)),
    }
}

/// Rounded at the second digit of `scale`.
pub(crate) fn figure(number: f64, scale: f64, round: fn(f64) -> f64) -> String {
    if number == 0.0 || !number.is_finite() || !scale.is_normal() {
        return number.to_string();
    }
    let last = scale.log10().floor() as i32 - 1;
    let rounded = round(number / 10f64.powi(last)) * 10f64.powi(last) + 0.0;
    if rounded == 0.0 {
        return "0".to_owned();
    } else if rounded.abs() < 1e15 && (last >= -6 || rounded.abs() >= 1e-4) {
        return format!("{rounded:.*}", (-last).clamp(0, 20) as usize);
    }
    format!("{rounded:.*e}", (rounded.abs().log10().floor() as i32 - last).clamp(0, 16) as usize)
}

impl Outcome {
    /// How the free choices were made, if there are any.
    pub fn choices(&self) -> Option<&'static str> {
        self.has_choices.then_some(match self.listed {
            Some(_) => "each least and each greatest has the free choices made for it alone",
            None => "free choices were made at random, with each option as likely",
        })
    }

    /// Its runs, or if it is exact its states.
    pub fn size(&self) -> u64 {
        self.listed.map_or(self.runs, |it| it.states)
    }

    pub fn has_failed(&self) -> bool {
        self.failed > 0 || self.listed.is_some_and(|it| it.failed > 0.0)
    }

    pub fn is_undecided(&self) -> bool {
        self.ending != Ending::Complete
            || self.stuck > 0
            || self.listed.is_some_and(|it| it.stuck > 0.0)
    }

    /// What a reader must know about the runs as a whole, a sentence each.
    pub fn caveats(&self) -> Vec<String> {
        let Outcome { runs, lost_vars, stuck, redrawn, .. } = *self;
        let sampled = [
            (lost_vars > 0, format!("a `var` turned unknown in {lost_vars} of {runs} runs")),
            (
                stuck > 0,
                format!("{stuck} of {runs} runs could not go on, and are unknown from there"),
            ),
            (redrawn > 0, format!("{redrawn} draws of a step were ruled out, and made again")),
            (
                self.ending == Ending::Imprecise,
                format!("the precision was not reached in {runs} runs"),
            ),
            (self.ending == Ending::Interrupted, format!("interrupted after {runs} runs")),
        ];
        let Listed { lost, stuck, .. } = self.listed.unwrap_or_default();
        let at_most = if self.has_choices { "at most " } else { "" };
        let likely = |share| format!("with probability {at_most}{}", chance(share));
        let exact = [
            (lost > 0.0, format!("a `var` turns unknown {}, and so does all else", likely(lost))),
            (
                stuck > 0.0,
                format!("a run cannot go on {}, and is unknown from there", likely(stuck)),
            ),
            (self.ending == Ending::Imprecise, "the precision was not reached".to_owned()),
            (self.ending == Ending::Interrupted, "interrupted before the end".to_owned()),
        ];
        let all = if self.listed.is_some() { &exact[..] } else { &sampled };
        let with = if self.setting.is_empty() { "" } else { ", with " }.to_owned()
            + &describe(&self.setting);
        all.iter().filter(|it| it.0).map(|(_, text)| format!("{text}{with}")).collect()
    }
}

/// Each measure, in the order in which they first come, with the outcomes that have it.
pub fn by_measure(outcomes: &[Outcome]) -> Vec<(&Measure, Vec<(&Outcome, &Series)>)> {
    let (mut groups, mut places) = (Vec::new(), std::collections::HashMap::new());
    for outcome in outcomes {
        for series in &outcome.series {
            let place = *places.entry(&series.measure).or_insert_with(|| {
                groups.push((&series.measure, Vec::new()));
                groups.len() - 1
            });
            groups[place].1.push((outcome, series));
        }
    }
    groups
}
