//! `wai inspect`

use std::path::PathBuf;

use wai::Seconds;
use wai::json::{List, Object};
use wai::trace::{Listed, Options};
use wai_draft::{Field, Source, approximately, duration, inspect};

use super::run::warning;
use super::sources::Sources;
use crate::output::{Exit, Failure, Format, Output, Problem};
use crate::text::{Table, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// A recording, a folder of them, or - for standard input. With --ros2, leave it out
    #[arg(value_name = "TRACE", required_unless_present = "ros2")]
    trace: Option<PathBuf>,
    /// Show the range of each field of these topics
    #[arg(value_name = "TOPIC")]
    topics: Vec<String>,
    /// The same as naming the topic
    #[arg(long, value_name = "TOPIC")]
    topic: Vec<String>,
    #[command(flatten)]
    sources: Sources,
}

pub fn execute(arguments: Arguments, out: &mut Output) -> Result<Exit, Failure> {
    let Arguments { mut trace, topics, topic, sources } = arguments;
    let first = trace.take_if(|_| sources.ros2).map(|it| it.to_string_lossy().into_owned());
    let topics = Vec::from_iter(first.into_iter().chain(topics).chain(topic));
    let (found, mut exit) = (sources.open(trace.as_slice(), &topics, out)?, Exit::Clean);
    for source in &found {
        let page = Page { source, is_one_of_many: found.len() > 1 };
        match page.print(&topics, &sources.options(trace.as_slice()), out) {
            Err(Failure::Input(problem)) => {
                out.error(&problem);
                exit = Exit::Unusable;
            }
            printed => printed?,
        }
    }
    Ok(exit)
}

/// What is printed of one recording.
struct Page<'a> {
    source: &'a Source,
    is_one_of_many: bool,
}

impl Page<'_> {
    fn print(&self, topics: &[String], options: &Options, out: &mut Output) -> Result<(), Failure> {
        let contents = self.source.contents(options).map_err(Problem::from)?;
        contents.notes.iter().for_each(|note| out.warning(&warning(note)));
        if self.is_one_of_many && out.format == Format::Text {
            out.line(printable(&self.source.name.to_string_lossy()));
        }
        if topics.is_empty() {
            self.topics(&contents.topics, out);
            if contents.topics.is_empty() && contents.cut.is_none() {
                out.warning(&Problem::new("trace-note", "the recording has no topic"));
            }
        }
        for topic in topics {
            let inspection = inspect(self.source, &contents, topic, options)?;
            inspection.notes.iter().for_each(|note| out.warning(&warning(note)));
            self.topics(std::slice::from_ref(&inspection.topic), out);
            self.fields(&inspection.topic, &inspection.fields, out);
        }
        contents.cut.map_or(Ok(()), |cut| Err(Problem::from(cut).into()))
    }

    fn name(&self, topic: &Listed) -> String {
        if topic.name.is_empty() { self.source.stem() } else { topic.name.clone() }
    }

    fn line<'o>(&self, kind: &'static str, topic: &Listed, out: &'o mut Output) -> Object<'o> {
        let (mut line, name) =
            (Object::line(&mut out.buffer, kind), self.source.name.to_string_lossy());
        line.put_some("recording", self.is_one_of_many.then_some(&*name));
        line.put("topic", self.name(topic).as_str());
        line
    }

    fn topics(&self, topics: &[Listed], out: &mut Output) {
        let mut table = Table::new(&["topic", "type", "count", "rate", "longest gap"]);
        for topic @ Listed { type_name, arrivals, .. } in topics {
            let gap = (arrivals.count > 1).then_some(arrivals.longest_gap);
            let type_name = (!type_name.is_empty()).then_some(type_name.as_str());
            if out.format == Format::Json {
                let stamp = |time| (arrivals.count > 0).then_some(Seconds(time));
                (self
                    .line("topic", topic, out)
                    .put("type", type_name)
                    .put("count", arrivals.count))
                .put("rate", arrivals.rate())
                .put("longest_gap", gap.map(Seconds))
                .put("first", stamp(arrivals.first))
                .put("last", stamp(arrivals.last));
                continue;
            }
            table.push(vec![
                printable(&self.name(topic)),
                printable(type_name.unwrap_or("-")),
                arrivals.count.to_string(),
                arrivals.rate().map_or("-".into(), |rate| approximately(rate, 3) + " Hz"),
                gap.map_or("-".into(), duration),
            ]);
        }
        table.print(out);
    }

    fn fields(&self, topic: &Listed, fields: &[Field], out: &mut Output) {
        let mut table = Table::new(&["field", "type", "unknown", "range"]);
        for field in fields {
            if out.format == Format::Json {
                let texts = List(field.texts.iter().map(String::as_str));
                (self.line("field", topic, out).put("field", field.path.as_str()))
                    .put("type", field.type_name.as_str())
                    .put_some("unit", (!field.unit.is_empty()).then_some(field.unit.as_str()))
                    .put("count", field.count)
                    .put("min", field.range.map(|range| range.0))
                    .put("max", field.range.map(|range| range.1))
                    .put("unknown", field.unknown)
                    .put("unknown_share", field.unknown_share())
                    .put("infinite", field.infinite)
                    .put_some("values", (!field.texts.is_empty()).then_some(texts));
                continue;
            }
            let unknown = percent(field.unknown_share());
            // The space keeps a range that is one number from aligning as a count does.
            let range = range(field) + " ";
            table.push(vec![printable(&field.path), field.type_name.clone(), unknown, range]);
        }
        table.print(out);
    }
}

fn percent(share: f64) -> String {
    approximately(share * 100.0, 3) + " %"
}

fn range(field: &Field) -> String {
    let number = |value: f64| match field.type_name.as_str() {
        "bool" => (value != 0.0).to_string(),
        _ => approximately(value, 6),
    };
    let mut parts = Vec::from_iter(field.range.map(|(low, high)| {
        let ends =
            if low == high { number(low) } else { format!("{} to {}", number(low), number(high)) };
        format!("{ends} {}", printable(&field.unit)).trim_end().to_owned()
    }));
    if field.infinite > 0 {
        parts.push(format!("{} infinite", percent(field.infinite as f64 / field.count as f64)));
    }
    parts.extend(field.texts.iter().map(|text| {
        let (start, dots) = wai::trace::shorten(text, 32, "...");
        format!("{start:?}{dots}")
    }));
    parts.extend(field.has_more_texts.then(|| "...".into()));
    if parts.is_empty() { "-".into() } else { parts.join(", ") }
}
