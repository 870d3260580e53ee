//! The inputs that can be varied. Searches see them as the unit cube.

use std::sync::Arc;

use fastrand::Rng;
use wai::schema::{Domain, Event, Kind, Scalar, Shape, Slot, Usage};
use wai::trace::json::{write_text, write_value};
use wai::{EventId, Program, Seconds, Value};

use crate::Error;
use crate::scenes::Scenes;

const MAX_INPUTS: usize = 1024;
/// A float is drawn to this many digits of its domain's width.
pub(crate) const DIGITS: i32 = 10;
/// The share of a domain within which two stimuli pin down an edge.
const NARROW: f64 = 0.02;

pub(crate) type Point = Vec<f64>;

/// A box, with both ends included.
#[derive(Clone, Debug, PartialEq)]
pub struct Bounds(pub Vec<[f64; 2]>);

impl Bounds {
    pub(crate) fn whole(axes: usize) -> Bounds {
        Bounds(vec![[0.0, 1.0]; axes])
    }

    pub(crate) fn at(point: &[f64]) -> Bounds {
        Bounds(point.iter().map(|&x| [x, x]).collect())
    }

    pub(crate) fn contains(&self, point: &[f64]) -> bool {
        self.0.iter().zip(point).all(|([low, high], x)| low <= x && x <= high)
    }

    pub(crate) fn include(&mut self, point: &[f64]) {
        for ([low, high], &x) in self.0.iter_mut().zip(point) {
            (*low, *high) = (low.min(x), high.max(x));
        }
    }

    pub(crate) fn hull(&self, other: &Bounds) -> Bounds {
        Bounds(self.0.iter().zip(&other.0).map(|(a, b)| [a[0].min(b[0]), a[1].max(b[1])]).collect())
    }

    /// Whether two boxes of inputs overlap or touch.
    pub(crate) fn meets(&self, other: &Bounds) -> bool {
        self.0.iter().zip(&other.0).all(|(a, b)| a[0] <= b[1] && b[0] <= a[1])
    }

    pub(crate) fn intersection(&self, other: &Bounds) -> Option<Bounds> {
        let sides = self.0.iter().zip(&other.0).map(|(a, b)| [a[0].max(b[0]), a[1].min(b[1])]);
        // A field that answers leave out has NaN for both ends, and parts nothing.
        sides
            .map(|side| (side[0] <= side[1] || side[0].is_nan()).then_some(side))
            .collect::<Option<_>>()
            .map(Bounds)
    }

    /// For a box of inputs, its share of the whole domain.
    pub fn volume(&self) -> f64 {
        self.0.iter().map(|[low, high]| high - low).product()
    }

    pub(crate) fn draw(&self, rng: &mut Rng) -> Point {
        self.0.iter().map(|[low, high]| low + rng.f64() * (high - low)).collect()
    }
}

/// The root mean square of the differences, so that it means the same for any number of inputs.
pub(crate) fn distance(a: &[f64], b: &[f64]) -> f64 {
    (a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>() / a.len() as f64).sqrt()
}

pub(crate) fn between(a: &[f64], b: &[f64], share: f64) -> Point {
    a.iter().zip(b).map(|(a, b)| a + share * (b - a)).collect()
}

/// Halves the gap between a place inside and one outside, and gives the last inside.
pub(crate) fn bisect(
    [mut inside, mut outside]: [f64; 2],
    halvings: usize,
    mut is_inside_at: impl FnMut(f64) -> Option<bool>,
) -> Option<f64> {
    for _ in 0..halvings {
        let middle = inside.midpoint(outside);
        *(if is_inside_at(middle)? { &mut inside } else { &mut outside }) = middle;
    }
    Some(inside)
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    /// As a rule spells it, such as `ctx.x`.
    pub name: String,
    pub scalar: Scalar,
    pub low: f64,
    pub high: f64,
    /// Whether the range is the file's own, and not one that was given.
    pub is_declared: bool,
}

impl Input {
    /// How many values it has, unless it is a float.
    pub fn levels(&self) -> Option<f64> {
        (!self.scalar.kind.is_float()).then_some(self.high - self.low + 1.0)
    }

    pub fn number(&self, unit: f64, digits: i32) -> f64 {
        let width = self.high - self.low;
        let number = match self.levels() {
            Some(levels) => self.low + (unit * levels).floor(),
            None if unit <= 0.0 || width == 0.0 => self.low,
            None if unit >= 1.0 => self.high,
            None => {
                let scale = self.scale(digits);
                ((self.low + unit * width) * scale).round() / scale
            }
        };
        number.clamp(self.low, self.high) + 0.0
    }

    fn scale(&self, digits: i32) -> f64 {
        10f64.powi((digits - (self.high - self.low).log10().ceil() as i32).min(300))
    }

    /// How far apart the coordinates of floats with so many digits lie.
    pub fn resolution(&self, digits: i32) -> f64 {
        1.0 / self.scale(digits) / (self.high - self.low)
    }

    /// The coordinate of the nearest value that has so many digits.
    pub fn snap(&self, unit: f64, digits: i32) -> f64 {
        let above = self.number(unit, digits) - self.low;
        match self.levels() {
            Some(levels) => (above + 0.5) / levels,
            None if self.high == self.low => 0.5,
            None => above / (self.high - self.low),
        }
    }

    /// The roundest place to cut between two coordinates, within a side of a box.
    pub fn cut(&self, [a, b]: [f64; 2], [low, high]: [f64; 2]) -> f64 {
        let middle = a.midpoint(b);
        if let Some(levels) = self.levels() {
            return (middle * levels).round() / levels;
        }
        let mut cuts = (1..=DIGITS).map(|digits| self.snap(middle, digits));
        // A narrow gap holds the true edge, which is often round. In a wide one the middle is safest.
        let inset = if b - a < NARROW { 0.0 } else { 0.1 * (b - a) };
        let fits = |&cut: &f64| (a + inset..=b - inset).contains(&cut) && low < cut && cut < high;
        cuts.find(fits).unwrap_or(middle)
    }

    /// The least and the greatest value on one side of a box.
    pub fn ends(&self, [low, high]: [f64; 2]) -> [f64; 2] {
        let inset = self.levels().map_or(0.0, |levels| 0.25 / levels);
        [low + inset, high - inset].map(|end| self.number(end, DIGITS))
    }

    pub fn value(&self, number: f64) -> Value {
        match &self.scalar.kind {
            Kind::Bool => Value::Bool(number != 0.0),
            Kind::Enum(names) => Value::Text(names[number as usize].clone()),
            Kind::Int { .. } => Value::Int(number as i64),
            _ => Value::Float(number),
        }
    }
}

/// A record with holes for the inputs.
#[derive(Clone, Debug)]
enum Form {
    Input(usize),
    Fixed(Value),
    List(Vec<Form>),
    Record(Vec<(String, Form)>),
}

/// A number or a bool of an action.
#[derive(Clone, Debug)]
pub(crate) struct Output {
    pub name: String,
    pub action: String,
    /// Where it is in the action, as a JSON pointer.
    pub pointer: String,
}

/// One line to the controller. A stimulus is one, or a stretch of them.
pub(crate) struct Frame {
    pub time: i64,
    pub judged: Vec<(EventId, Value)>,
    /// What the controller gets, if noise or a delay makes that something else.
    pub sent: Option<Vec<(EventId, Value)>>,
}

#[derive(Clone, Debug, Default)]
pub struct Space {
    pub(crate) inputs: Vec<Input>,
    pub(crate) outputs: Vec<Output>,
    /// Fields that no rule reads and that cannot be varied, so they keep one neutral value.
    pub(crate) fixed: Vec<String>,
    events: Vec<(EventId, Form)>,
    pub(crate) scenes: Option<Arc<Scenes>>,
}

impl Space {
    /// `domains` give or narrow the ranges of the inputs so named.
    pub fn new(program: &Program, domains: &[(String, [f64; 2])]) -> Result<Space, Error> {
        let mut space = Space::of_actions(program)?;
        for (id, event) in program.schema.ids().zip(&program.schema.events) {
            if !event.is_action && !event.is_emitted {
                let form = space.record(event, &event.name, &event.fields, domains)?;
                space.events.push((id, form));
            }
        }
        let is_used = |name: &str| space.inputs.iter().any(|input| names(name, &input.name));
        if let Some((name, _)) = domains.iter().find(|(name, _)| !is_used(name)) {
            return Err(Error::new("no-such-input", format!("`{name}` is not an input")));
        } else if space.inputs.is_empty() {
            return Err(Error::new("no-input", "the rules declare no event with a field to vary")
                .help("declare what the controller sees: event ctx { x: f64<m> in 0..1 }"));
        }
        Ok(space)
    }

    /// Of the fields that stay fixed, if there are any.
    pub fn warning(&self) -> Option<Error> {
        let (count, first) = (self.fixed.len(), self.fixed.first()?);
        let message = format!(
            "{count} field(s) such as `{first}` have no domain and no rule reads them, so they stay fixed"
        );
        Some(Error::new("fixed-input", message))
    }

    /// The most stimuli to send, unless the user says.
    pub fn usual_budget(&self, is_frugal: bool) -> u64 {
        match self.is_recorded() {
            _ if is_frugal => 200,
            true => 3_000,
            false => 10_000,
        }
    }

    /// One with no input yet.
    pub(crate) fn of_actions(program: &Program) -> Result<Space, Error> {
        let (mut space, events) = (Space::default(), &program.schema.events);
        for action in events.iter().filter(|event| event.is_action) {
            action.leaves().iter().for_each(|(path, slot)| space.add_output(action, path, slot));
        }
        let has_action = events.iter().any(|event| event.is_action);
        let error = || Error::new("no-action", "the rules declare no action to judge");
        has_action.then_some(space).ok_or_else(error)
    }

    fn add_output(&mut self, action: &Event, path: &str, slot: &Slot) {
        let name = format!("{}.{path}", action.name);
        let pointer = format!("/{}", path.replace('.', "/"));
        let action = action.name.clone();
        match &slot.shape {
            Shape::Scalar(Scalar { kind: Kind::String | Kind::Enum(_), .. }) | Shape::Record(_) => {
            }
            Shape::Scalar(_) => self.outputs.push(Output { name, action, pointer }),
            Shape::Array(array) => {
                let indices = (0..array.fixed_len.unwrap_or(0)).take(MAX_INPUTS);
                self.outputs.extend(indices.map(|index| Output {
                    name: format!("{name}[{index}]"),
                    action: action.clone(),
                    pointer: format!("{pointer}/{index}"),
                }));
            }
        }
    }

    fn record(
        &mut self,
        event: &Event,
        name: &str,
        slots: &[Slot],
        domains: &[(String, [f64; 2])],
    ) -> Result<Form, Error> {
        let fields = slots.iter().map(|slot| {
            let form = self.form(event, format!("{name}.{}", slot.name), slot, domains)?;
            Ok((slot.name.clone(), form))
        });
        fields.collect::<Result<_, _>>().map(Form::Record)
    }

    fn form(
        &mut self,
        event: &Event,
        name: String,
        slot: &Slot,
        domains: &[(String, [f64; 2])],
    ) -> Result<Form, Error> {
        let is_unread = slot.usage != Usage::Read;
        if self.inputs.len() >= MAX_INPUTS || self.fixed.len() >= 16 * MAX_INPUTS {
            return Err(Error::new(
                "too-many-inputs",
                format!("there are more than {MAX_INPUTS} inputs"),
            ));
        }
        let scalar = match &slot.shape {
            Shape::Scalar(scalar) => scalar,
            Shape::Record(slots) => return self.record(event, &name, slots, domains),
            Shape::Array(array) => {
                let Some(len) = array.fixed_len else {
                    if is_unread {
                        return Ok(self.fix(name, Value::List(Vec::new())));
                    }
                    return Err(Error::new(
                        "no-domain",
                        format!("the array `{name}` has no fixed length"),
                    )
                    .help(format!(
                        "declare it as `{}: [f64 in 0..1; 8]`, or pass --from RECORDING",
                        slot.name
                    )));
                };
                let items = (0..len)
                    .map(|at| self.form(event, format!("{name}[{at}]"), &array.element, domains));
                return items.collect::<Result<_, _>>().map(Form::List);
            }
        };
        let given = domains.iter().rfind(|(given, _)| names(given, &name)).map(|given| given.1);
        let Some([low, high]) = range(scalar, given) else {
            if is_unread && (event.ros_type.is_some() || scalar.kind == Kind::String) {
                return Ok(self.fix(name, scalar.neutral()));
            }
            let field = name.rsplit('.').next().unwrap_or_default();
            let ty = if scalar.kind.is_float() { "f64" } else { "int" };
            let unit =
                if scalar.unit.is_empty() { String::new() } else { format!("<{}>", scalar.unit) };
            let help = match scalar.kind {
                Kind::String => "declare it as an enum of the values to try".to_owned(),
                _ => format!(
                    "declare it as `{field}: {ty}{unit} in 0..1`, or pass --domain {name}=0..1 or --from RECORDING"
                ),
            };
            return Err(Error::new(
                "no-domain",
                format!("the input `{name}` has no finite domain to draw from"),
            )
            .help(help));
        };
        if low > high {
            let message = match (given, range(scalar, None)) {
                (Some([from, to]), Some([least, most])) if from > most || to < least => format!(
                    "--domain {name}={from}..{to} lies outside the declared {least}..{most}, which it can only narrow"
                ),
                _ => format!("the domain of `{name}` holds no value"),
            };
            return Err(Error::new("no-domain", message));
        }
        self.inputs.push(Input {
            name,
            scalar: scalar.clone(),
            low,
            high,
            is_declared: given.is_none(),
        });
        Ok(Form::Input(self.inputs.len() - 1))
    }

    fn fix(&mut self, name: String, value: Value) -> Form {
        self.fixed.push(name);
        Form::Fixed(value)
    }

    pub(crate) fn snap(&self, point: &[f64], digits: i32) -> Point {
        self.inputs.iter().zip(point).map(|(input, &unit)| input.snap(unit, digits)).collect()
    }

    /// The frames of one stimulus. That of a recording has its own times.
    pub(crate) fn frames(
        &self,
        point: &[f64],
        time: i64,
        is_bare: bool,
    ) -> impl Iterator<Item = Frame> {
        let drawn = self.scenes.is_none().then(|| {
            let events = self.events.iter().map(|(id, form)| (*id, self.fill(form, point)));
            Frame { time, judged: events.collect(), sent: None }
        });
        let recorded =
            self.scenes.as_ref().map(|scenes| scenes.frames(self.numbers(point, is_bare)));
        drawn.into_iter().chain(recorded.into_iter().flatten())
    }

    pub(crate) fn write_event(&self, out: &mut Vec<u8>, id: EventId, record: &Value) {
        if self.scenes.as_ref().and_then(|scenes| scenes.write(out, id, record)).is_none() {
            write_value(out, record);
        }
    }

    /// A frame as the controller gets it.
    pub(crate) fn line(&self, program: &Program, frame: &Frame, is_reset: bool) -> Vec<u8> {
        let time = Seconds(frame.time);
        let mut line = format!(r#"{{"time":{time},"reset":{is_reset},"events":{{"#).into_bytes();
        for (at, (id, record)) in frame.sent.as_ref().unwrap_or(&frame.judged).iter().enumerate() {
            line.extend((at > 0).then_some(b','));
            write_text(&mut line, &program.schema[*id].name);
            line.push(b':');
            self.write_event(&mut line, *id, record);
        }
        line.extend(b"}}\n");
        line
    }

    fn fill(&self, form: &Form, point: &[f64]) -> Value {
        match form {
            Form::Input(at) => self.inputs[*at].value(self.inputs[*at].number(point[*at], DIGITS)),
            Form::Fixed(value) => value.clone(),
            Form::List(items) => {
                Value::List(items.iter().map(|item| self.fill(item, point)).collect())
            }
            Form::Record(fields) => Value::Record(
                fields
                    .iter()
                    .map(|(name, field)| (name.clone(), self.fill(field, point)))
                    .collect(),
            ),
        }
    }
}

/// Whether `given` names the input, or the array that it is an element of.
fn names(given: &str, input: &str) -> bool {
    input.strip_prefix(given).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
}

/// What is declared, narrowed to what is `given`.
fn range(scalar: &Scalar, given: Option<[f64; 2]>) -> Option<[f64; 2]> {
    let [low, high] = match (&scalar.kind, scalar.domain) {
        (Kind::String, _) => return None,
        (Kind::Bool, _) => [0.0, 1.0],
        (_, Some(Domain::Float(low, high))) => [low, high],
        (Kind::F32 | Kind::F64, _) => given?,
        (Kind::Int { bits: 17.., .. }, None) if given.is_none() => return None,
        _ => <[i64; 2]>::from(scalar.int_range()).map(|end| end as f64),
    };
    let [low, high] = given.map_or([low, high], |given| [low.max(given[0]), high.min(given[1])]);
    let ends = if scalar.kind.is_float() { [low, high] } else { [low.ceil(), high.floor()] };
    (high - low).is_finite().then_some(ends)
}
