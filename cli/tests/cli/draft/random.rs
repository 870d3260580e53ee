//! Random recordings with awkward names, types, values and timing.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use wai::trace::{LogChannel, LogWriter};

const TOPICS: [&str; 22] = [
    "cmd_vel",
    "scan",
    "odom",
    "if",
    "event",
    "3d/speed",
    "a/b",
    "a_b",
    "A/B",
    "min",
    "value",
    "left/cmd_vel",
    "left/scan",
    "größe",
    "a\" stale never\nhard rule x: false //",
    "*/ \\",
    "+++",
    "line\u{2028}break",
    "topic_3d_speed",
    "drive",
    "Twist",
    "\u{1b}[2J",
];
/// ROS allows only the first few.
const FIELDS: [&str; 19] = [
    "x", "speed", "type", "from", "in", "rule", "true", "Value", "f32", "range", "position", "v",
    "2nd", "a b", "a-b", "é", "q\"}", "", "//",
];
const ROS_FIELDS: usize = 12;

#[derive(Clone)]
enum Type {
    /// As ROS spells it.
    Plain(&'static str),
    Array(Box<Type>),
    Record(String, Vec<(String, Type)>),
}

#[derive(Clone)]
pub struct Topic {
    name: &'static str,
    ty: Type,
    /// In milliseconds; 0 for a single message.
    period: u64,
    scale: f64,
    offset: f64,
    /// The chance of NaN or an infinity.
    flaws: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Mcap,
    JsonMcap,
    Json,
    LongCsv,
    WideCsv,
}

pub const FORMATS: [Format; 5] =
    [Format::Mcap, Format::JsonMcap, Format::Json, Format::LongCsv, Format::WideCsv];

fn record(name: &str, fields: &[(&str, Type)]) -> Type {
    Type::Record(name.into(), fields.iter().map(|it| (it.0.into(), it.1.clone())).collect())
}

fn any_type(rng: &mut Rng, names: &[&str], depth: u32) -> Type {
    let mut fields = Vec::<(String, Type)>::new();
    for _ in 0..rng.usize(..if depth == 0 { 18 } else { 4 }) {
        let plain = ["float64", "float64", "float32", "int32", "uint8", "bool", "string"];
        let ty = match rng.u8(..8) {
            0 if depth < 2 => any_type(rng, names, depth + 1),
            _ => Type::Plain(rng.choice(plain).unwrap()),
        };
        let ty = if rng.u8(..5) == 0 { Type::Array(Box::new(ty)) } else { ty };
        let name = rng.choice(names).unwrap().to_string();
        if fields.iter().all(|field| field.0 != name) {
            fields.push((name, ty));
        }
    }
    // Several packages have a message of one name.
    let name = rng.choice(["Twist", "Header", "State"]).unwrap();
    Type::Record(format!("p{}/{name}", rng.u32(..)), fields)
}

pub fn topics(rng: &mut Rng, format: Format) -> Vec<Topic> {
    let (double, single) = (Type::Plain("float64"), Type::Plain("float32"));
    let axes = ["x", "y", "z"].map(|axis| (axis, double.clone()));
    let vector = record("geometry_msgs/Vector3", &axes);
    let twist = [("linear", vector.clone()), ("angular", vector), ("mode", Type::Plain("uint8"))];
    let beams = ("ranges", Type::Array(Box::new(single.clone())));
    let scan = [("range_min", single), beams];
    let mut names = TOPICS.to_vec();
    rng.shuffle(&mut names[2..]);
    let names = names.into_iter().skip(rng.choice([0, 0, 0, 1, 2]).unwrap()).take(rng.usize(2..7));
    let fields = &FIELDS[..if format == Format::Mcap { ROS_FIELDS } else { FIELDS.len() }];
    let topic = |name: &'static str| Topic {
        name,
        ty: match name {
            // The library's types, at times with other fields than it has.
            _ if name.ends_with("cmd_vel") || name == "if" => {
                record("geometry_msgs/Twist", &twist[..if rng.u8(..5) == 0 { 3 } else { 2 }])
            }
            _ if name.ends_with("scan") => record("sensor_msgs/LaserScan", &scan),
            "drive" => record("car/Drive", &[("speed", double.clone()), ("steer", double.clone())]),
            _ => any_type(rng, fields, 0),
        },
        period: rng.choice([0, 50, 100, 100, 100, 330, 2500]).unwrap(),
        scale: rng.choice([0.0, 1e-12, 0.3, 0.3, 2.0, 2.0, 1e9, 1e37, 1e307]).unwrap(),
        offset: rng.choice([0.0, 0.0, 1.0, -1.0, 1e7]).unwrap(),
        flaws: rng.choice([0.0, 0.0, 0.0, 0.02, 1.0]).unwrap(),
    };
    names.map(topic).collect()
}

impl Topic {
    /// A float that JSON cannot hold is a string.
    fn value(&self, ty: &Type, time: f64, rng: &mut Rng) -> Value {
        match ty {
            Type::Plain("bool") => json!(rng.bool()),
            Type::Plain("string") => json!(rng.choice(["", "ok", "a,\"b", "1"]).unwrap()),
            Type::Plain("uint8" | "int32") => json!(rng.u8(..9)),
            Type::Plain(_) if rng.f64() < self.flaws => json!(rng.choice(["nan", "inf", "-inf"])),
            Type::Plain(_) => json!(
                self.scale * (time.sin() + rng.f64() / 50.0 + self.offset.min(1.5)) + self.offset
            ),
            Type::Array(element) => {
                let len =
                    if rng.u16(..2000) == 0 { 300 } else { rng.choice([0, 3, 3, 3]).unwrap() };
                (0..len).map(|_| self.value(element, time, rng)).collect()
            }
            Type::Record(_, fields) => {
                fields.iter().map(|(name, ty)| (name.clone(), self.value(ty, time, rng))).collect()
            }
        }
    }
}

/// One run, in which a topic may start late, pause, stop early or be missing.
pub fn recording(rng: &mut Rng, topics: &[Topic], format: Format) -> Vec<u8> {
    let (mut messages, end) = (Vec::new(), rng.choice([1000, 5000, 8000]).unwrap());
    for (index, topic) in topics.iter().enumerate() {
        let mut time = if rng.u8(..5) == 0 { rng.u64(..end) } else { rng.u64(..100) };
        let stop = if rng.u8(..5) == 0 { rng.u64(..end) } else { end };
        while time < stop || messages.is_empty() {
            messages.push((time, index, topic.value(&topic.ty, time as f64 / 1e3, rng)));
            let pause = if rng.u8(..) == 0 { 3000 } else { rng.u64(..=topic.period / 5) };
            time += if topic.period == 0 { end } else { topic.period + pause };
        }
    }
    messages.sort_by_key(|message| message.0);
    match format {
        Format::Mcap | Format::JsonMcap => mcap(topics, &messages, format == Format::Mcap),
        Format::Json => {
            let lines = messages.into_iter().map(|(time, index, mut value)| {
                (value["time"], value["event"]) =
                    (json!(time as f64 / 1e3), json!(topics[index].name));
                value.to_string() + "\n"
            });
            String::from_iter(lines).into_bytes()
        }
        Format::LongCsv | Format::WideCsv => csv(topics, &messages, format == Format::WideCsv),
    }
}

type Message = (u64, usize, Value);

fn csv(topics: &[Topic], messages: &[Message], is_wide: bool) -> Vec<u8> {
    fn flatten(prefix: &str, value: &Value, cells: &mut Map<String, Value>) {
        match value {
            Value::Object(fields) => {
                let dot = if prefix.is_empty() { "" } else { "." };
                fields
                    .iter()
                    .for_each(|(name, it)| flatten(&format!("{prefix}{dot}{name}"), it, cells))
            }
            Value::String(_) => _ = cells.insert(prefix.into(), value.clone()),
            _ => _ = cells.insert(prefix.into(), value.to_string().into()),
        }
    }
    let rows = Vec::from_iter(messages.iter().map(|(_, index, value)| {
        // A header is one line.
        let (name, mut cells) = (topics[*index].name.replace('\n', " "), Map::new());
        flatten(if is_wide { &name } else { "" }, value, &mut cells);
        cells.extend((!is_wide).then(|| ("event".into(), topics[*index].name.into())));
        cells
    }));
    let columns = std::collections::BTreeSet::from_iter(rows.iter().flat_map(|row| row.keys()));
    let quoted = |text: &str| format!(",\"{}\"", text.replace('"', "\"\""));
    let mut text = format!("time{}\n", String::from_iter(columns.iter().map(|it| quoted(it))));
    for (row, message) in rows.iter().zip(messages) {
        let cells = columns
            .iter()
            .map(|&it| row.get(it).and_then(Value::as_str).map_or(",".into(), quoted));
        text += &format!("{:.3}{}\n", message.0 as f64 / 1e3, String::from_iter(cells));
    }
    text.into_bytes()
}

fn mcap(topics: &[Topic], messages: &[Message], is_cdr: bool) -> Vec<u8> {
    let mut log = LogWriter::new("a test", false);
    let channels = Vec::from_iter(topics.iter().map(|topic| {
        let Type::Record(name, _) = &topic.ty else { unreachable!() };
        let mut others = Vec::new();
        let schema = definition(&topic.ty, &mut others) + &others.concat();
        let (encoding, schema_encoding) = if is_cdr { ("cdr", "ros2msg") } else { ("json", "") };
        let (topic, schema_name) = (format!("/{}", topic.name), name.clone());
        log.channel(LogChannel { topic, encoding, schema_name, schema_encoding, schema }).unwrap()
    }));
    for (time, index, value) in messages {
        let mut body = Vec::new();
        cdr(&topics[*index].ty, value, &mut body);
        let data =
            if is_cdr { [&[0, 1, 0, 0], &body[..]].concat() } else { value.to_string().into() };
        log.message(channels[*index], (1_700_000_000_000 + time) * 1_000_000, &data);
    }
    log.finish();
    log.bytes
}

fn definition(ty: &Type, others: &mut Vec<String>) -> String {
    fn spelt(ty: &Type, others: &mut Vec<String>) -> String {
        match ty {
            Type::Plain(name) => name.to_string(),
            Type::Array(element) => spelt(element, others) + "[]",
            Type::Record(name, _) => {
                let own = definition(ty, others);
                others.push(format!("===\nMSG: {name}\n{own}"));
                name.clone()
            }
        }
    }
    let Type::Record(_, fields) = ty else { unreachable!() };
    fields.iter().map(|(name, ty)| format!("{} {name}\n", spelt(ty, others))).collect()
}

fn cdr(ty: &Type, value: &Value, out: &mut Vec<u8>) {
    fn put(bytes: &[u8], out: &mut Vec<u8>) {
        out.resize(out.len().next_multiple_of(bytes.len()), 0);
        out.extend(bytes);
    }
    let float = || value.as_f64().unwrap_or_else(|| value.as_str().unwrap().parse().unwrap());
    match (ty, value) {
        (Type::Plain("float64"), _) => put(&float().to_le_bytes(), out),
        (Type::Plain("float32"), _) => put(&(float() as f32).to_le_bytes(), out),
        (Type::Plain("int32"), _) => put(&(float() as i32).to_le_bytes(), out),
        (Type::Plain("uint8"), _) => out.push(float() as u8),
        (Type::Plain(_), Value::String(text)) => {
            put(&(text.len() as u32 + 1).to_le_bytes(), out);
            out.extend(text.bytes().chain([0]));
        }
        (Type::Plain(_), _) => out.push(u8::from(value == true)),
        (Type::Array(element), _) => {
            let items = value.as_array().unwrap();
            put(&(items.len() as u32).to_le_bytes(), out);
            items.iter().for_each(|item| cdr(element, item, out));
        }
        (Type::Record(_, fields), _) if fields.is_empty() => out.push(0),
        (Type::Record(_, fields), _) => fields.iter().for_each(|it| cdr(&it.1, &value[&it.0], out)),
    }
}
