//! Rules that enclose what the robot did, each with its evidence.

use wai_syntax::Unit;

use crate::measure::{CREEP, Measured, Nearest, Series, is_array};
use crate::plan::{Approach, Input, Role, Signal};
use crate::round::{approximately, duration, exactly, quantity, round_down, round_outwards};
use crate::round::{round_up, span};
use crate::timing::period;
use crate::words::messages;

/// Fewer messages say too little of how fast a value may change.
const LEAST_FOR_RATE: u64 = 20;
/// The rules that odometry or a battery may have, however many other events there are.
const LEAST_FOR_CENTRAL: usize = 4;
/// A field that varies this much less than another of its unit is noise on an unused axis.
const NOISE: f64 = 0.05;
/// No sensor on a robot is trusted to less than this, in these units.
const RESOLUTION: (f64, [&str; 4]) = (0.01, ["m/s", "rad/s", "m/s^2", "rad"]);
/// An angle that goes further is that of a wheel.
const TWO_TURNS: f64 = 2.0 * std::f64::consts::TAU;

pub const RATE_OF_CHANGE: &str = "\
/// How fast a value changed since the message before. Two messages that come close together count
/// as one `period` apart.
fn rate_of_change(value, source, period) = abs(value - previous(value)) / max(dt(source), period)";

#[derive(Clone, Debug)]
pub struct Rule {
    /// The words of its name.
    pub title: String,
    pub evidence: String,
    pub body: String,
    /// The input that it belongs with, and so gates if that is an action.
    pub input: usize,
    /// The inputs and the paths that it reads.
    pub reads: Vec<(usize, String)>,
    /// Blocking a command that changes too fast would only make the next change greater.
    pub must_not_block: bool,
}

/// One input with what was measured of it.
#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub index: usize,
    pub input: &'a Input,
    pub measured: &'a Measured,
    /// The share by which limits lie beyond what was seen.
    pub margin: f64,
}

impl Evidence<'_> {
    /// About `quota` for an event. With `is_thorough`, values that never changed count too.
    pub fn rules(self, quota: usize, is_thorough: bool) -> Vec<Rule> {
        let quota = if self.input.is_central() { quota.max(LEAST_FOR_CENTRAL) } else { quota };
        let all = Vec::from_iter(self.input.signals.iter().zip(&self.measured.series));
        let seen = all.iter().copied().filter(|(_, series)| series.finite > 0);
        if self.input.command.is_some() {
            let (unused, used): (Vec<_>, Vec<_>) =
                seen.partition(|it| it.1.low == 0.0 && it.1.high == 0.0);
            let ranges = used.iter().filter_map(|&(signal, series)| self.range(signal, series));
            let rates = used.iter().filter_map(|&(signal, series)| self.rate(signal, series));
            return ranges.chain(self.unused(&unused, used.is_empty())).chain(rates).collect();
        }
        if let [(signal @ Signal { role: Role::Scan | Role::Beams, .. }, series)] = all[..] {
            return Vec::from_iter(self.sight(signal, series));
        }
        let widest = |unit: &str| {
            let alike = all.iter().filter(|it| !unit.is_empty() && it.0.leaf.scalar.unit == unit);
            alike.map(|it| it.1.width()).fold(0.0, f64::max)
        };
        let varies = |(signal, series): &(&Signal, &Series)| {
            is_thorough
                || series.finite > 1 && series.width() > NOISE * widest(&signal.leaf.scalar.unit)
        };
        let varying = Vec::from_iter(seen.filter(varies));
        let is_bounded = |(signal, series): &&(&Signal, &Series)| {
            let counts_up =
                series.falls == 0 && series.rises >= LEAST_FOR_RATE.max(series.finite / 4);
            let is_wheel = signal.leaf.scalar.unit == "rad" && series.width() > TWO_TURNS;
            let is_place = signal.role == Role::Place && series.finite >= LEAST_FOR_RATE;
            is_thorough || !(counts_up || is_wheel || is_place)
        };
        let ranges = varying.iter().filter(is_bounded).filter_map(|it| self.range(it.0, it.1));
        // A place has no range, so only its rate would tell of a jump.
        let (places, others): (Vec<_>, Vec<_>) =
            varying.iter().partition(|it| it.0.role == Role::Place);
        let rates = places
            .into_iter()
            .chain(others)
            .filter_map(|&(signal, series)| self.rate(signal, series));
        let (ranges, rates) = (Vec::from_iter(ranges), Vec::from_iter(rates));
        let room = quota.saturating_sub(ranges.len()).max(quota / 4).min(rates.len()).min(4);
        ranges.into_iter().take(quota - room).chain(rates.into_iter().take(room)).collect()
    }

    fn rule(self, title: &str, signals: &[&Signal], evidence: String, body: String) -> Rule {
        let reads = signals.iter().map(|it| (self.index, it.leaf.path.clone())).collect();
        let title = format!("{} {title}", self.input.name);
        Rule { title, evidence, body, input: self.index, reads, must_not_block: false }
    }

    fn range(self, signal: &Signal, series: &Series) -> Option<Rule> {
        let (unit, is_float) = (&signal.leaf.scalar.unit, signal.leaf.scalar.kind.is_float());
        // A command may always be a stop.
        let (mut low, mut high) = (series.low, series.high);
        if self.input.command.is_some() {
            (low, high) = (low.min(0.0), high.max(0.0));
        }
        let size = low.abs().max(high.abs());
        let is_across_zero = low < 0.0 && high > 0.0;
        let width = if is_across_zero { size } else { high - low };
        // What went about as far each way is taken to have one limit for both.
        if is_across_zero && (-low).min(high) > size / 2.0 {
            (low, high) = (-size, size);
        }
        let resolution = if RESOLUTION.1.contains(&unit.as_str()) { RESOLUTION.0 } else { 0.0 };
        let slack = (self.margin * width.max(size / 10.0)).max(resolution);
        let slack = if size == 0.0 && slack == 0.0 { 1.0 } else { slack };
        // What never went below zero, or above it, is taken to have that limit by nature.
        let keeps_sign = self.input.command.is_some() || !signal.leaf.is_per_time();
        low = if low >= 0.0 && keeps_sign { (low - slack).max(0.0) } else { low - slack };
        high = if high <= 0.0 && size > 0.0 && keeps_sign {
            (high + slack).min(0.0)
        } else {
            high + slack
        };
        let least_step = if is_float { 0.0 } else { 1.0 };
        let (low, high) = match low == -high {
            true => round_outwards(0.0, high, least_step).map(|(_, high)| (-high, high))?,
            false => round_outwards(low, high, least_step)?,
        };
        let most = match signal.leaf.scalar.kind {
            wai::schema::Kind::F64 => 1e300,
            _ => 1e15,
        };
        if low.abs().max(high.abs()) > most {
            return None;
        }
        let [from, to] = [low, high].map(|end| quantity(exactly(end), unit));
        let within = |value: &str| match low == -high {
            true => format!("abs({value}) <= {to}"),
            false => format!("{value} in {from}..{to}"),
        };
        let value = self.input.expression(signal);
        let guard = if is_float { "finite" } else { "known" };
        let body = match (is_array(signal), series.flawed > 0) {
            (false, false) => within(&value),
            (false, true) => format!("if {guard}({value}) then {}", within(&value)),
            (true, false) => format!("all({} for value in {value})", within("value")),
            (true, true) => {
                format!("all({} for value in {value} if {guard}(value)) ?? true", within("value"))
            }
        };
        let mut evidence = match span(series.low, series.high) {
            (low, high) if low == high => format!("Always {}", quantity(low, unit)),
            (low, high) => format!("Seen from {low} to {}", quantity(high, unit)),
        };
        evidence += &format!(" in {}.", messages(series.finite));
        if series.flawed > 0 {
            evidence +=
                &format!(" Unknown or infinite values, as in {}, pass.", messages(series.flawed));
        }
        let mut rule = self.rule(&title(signal), &[signal], evidence, body);
        rule.reads
            .extend(matches!(signal.role, Role::Joint(_)).then(|| (self.index, "name".into())));
        Some(rule)
    }

    fn rate(self, signal: &Signal, series: &Series) -> Option<Rule> {
        let (unit, period) = (per_second(&signal.leaf.scalar.unit)?, period(&self.input.topic));
        // A value that can cross most of its range in one step has no rate to speak of.
        let is_smooth =
            series.step > 0.0 && series.step * (1.0 + 2.0 * self.margin) < series.width();
        let is_sound = series.flawed == 0 && series.finite >= LEAST_FOR_RATE;
        let is_plain = !signal.leaf.is_array && signal.leaf.scalar.kind.is_float();
        let limit = round_up(series.rate * (1.0 + 2.0 * self.margin));
        let is_timed = (1_000..3_600_000_000_000).contains(&period);
        if !(is_smooth && is_sound && is_plain && is_timed && limit < 1e300) {
            return None;
        }
        let (value, name) = (self.input.expression(signal), &self.input.name);
        let rate = format!("rate_of_change({value}, {name}, {})", duration(period));
        let is_command = self.input.command.is_some();
        let rate = if is_command { format!("({rate} ?? 0)") } else { rate };
        let body = format!("{rate} <= {}", quantity(exactly(limit), &unit));
        let seen = approximately(series.rate, 3);
        let seen = if unit == "Hz" { seen + " a second" } else { quantity(seen, &unit) };
        let evidence = format!("Changed by at most {seen} over {}.", messages(series.finite));
        let rule = self.rule(&format!("{} rate", title(signal)), &[signal], evidence, body);
        Some(Rule { must_not_block: true, ..rule })
    }

    /// The axes of a command that were always zero.
    fn unused(self, unused: &[(&Signal, &Series)], is_all: bool) -> Option<Rule> {
        let count = messages(unused.first()?.1.finite);
        let signals = Vec::from_iter(unused.iter().map(|it| it.0));
        let zeros =
            Vec::from_iter(signals.iter().map(|it| format!("{} == 0", self.input.expression(it))));
        let lines = Vec::from_iter(zeros.chunks(2).map(|pair| pair.join(" and ")));
        let evidence = match is_all {
            true => {
                format!("No command in {count} moved the robot, so this blocks all that would.")
            }
            false => format!("Zero in all {count}."),
        };
        Some(self.rule("unused axes", &signals, evidence, lines.join("\n  and ")))
    }

    /// That a scanner is not blind, if it never was.
    fn sight(self, signal: &Signal, series: &Series) -> Option<Rule> {
        let (name, count) = (&self.input.name, self.input.topic.count());
        let body = match signal.role {
            Role::Scan => format!("sees({name})"),
            _ => format!("known({})", self.input.expression(signal)),
        };
        let evidence = format!("Had enough valid beams in all {}.", messages(count));
        (series.unknown == 0).then(|| self.rule("sees", &[signal], evidence, body))
    }
}

/// The least clearance at which the robot moves ahead.
pub fn clearance(inputs: &[Input], approach: Approach, seen: Nearest, margin: f64) -> Option<Rule> {
    let [(mover, speed), (sensor, distance)] = [approach.speed, approach.distance]
        .map(|(input, signal)| (&inputs[input], &inputs[input].signals[signal]));
    let limit = round_down(seen.distance / (1.0 + margin));
    if !(1e-6..1e12).contains(&limit) || !seen.distance.is_finite() {
        return None;
    }
    let unit = &distance.leaf.scalar.unit;
    let least = exactly(if mover.command.is_some() { 0.0 } else { CREEP });
    let least = quantity(least, &speed.leaf.scalar.unit);
    let (moving, near) = (mover.expression(speed), sensor.expression(distance));
    let evidence = format!(
        "Never nearer to anything than {} while moving ahead, in {} of `{}`.",
        quantity(approximately(seen.distance, 3), unit),
        messages(seen.samples.max(1)),
        sensor.name
    );
    Some(Rule {
        title: format!("{} clear of {}", mover.name, sensor.name),
        evidence,
        body: format!("if {moving} > {least} then {near} >= {}", quantity(exactly(limit), unit)),
        input: approach.speed.0,
        reads: vec![
            (approach.speed.0, speed.leaf.path.clone()),
            (approach.distance.0, distance.leaf.path.clone()),
        ],
        must_not_block: false,
    })
}

/// `linear.x` for `twist.twist.linear.x`.
fn title(signal: &Signal) -> String {
    if let Role::Joint(joint) = &signal.role {
        return joint.clone();
    }
    let parts = Vec::from_iter(signal.leaf.path.split('.').filter(|&part| part != "data"));
    let title = parts[parts.len().saturating_sub(2)..].join(" ");
    if title.is_empty() { "range".into() } else { title }
}

fn per_second(unit: &str) -> Option<String> {
    let rate = match (unit.strip_suffix("/s"), unit.strip_suffix("/s^2")) {
        _ if unit.is_empty() => "Hz".into(),
        (Some(base), _) => format!("{base}/s^2"),
        (_, Some(base)) => format!("{base}/s^3"),
        _ => format!("{unit}/s"),
    };
    Unit::parse(&rate).map(|_| rate)
}
