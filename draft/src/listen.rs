//! Recording a live ROS 2 system for a few seconds. It publishes nothing.

use std::collections::BTreeMap;
use std::io::Write;
use std::time::{Duration, Instant};

use tempfile::NamedTempFile;
use wai::trace::{LogChannel, LogWriter, Note, Problem};
use wai_ros::{Node, Subscription, installed_definition, require_type};

use crate::Error;
use crate::source::{MAX_COPY_BYTES, Source};
use crate::words::shown;

const NAME: &str = "the live robot";
/// How often it looks for new publishers.
const SURVEY_PERIOD: Duration = Duration::from_millis(100);
/// How many messages of a topic may wait.
const DEPTH: usize = 256;

#[derive(Clone, Debug)]
pub struct Listener {
    pub time: Duration,
    /// The topics to hear. With none, it hears all.
    pub topics: Vec<String>,
    /// What follows `--ros-args`.
    pub arguments: Vec<String>,
}

struct Recorder {
    log: LogWriter,
    /// By topic and type: its channel in the log, and its subscription if the type is installed.
    channels: BTreeMap<(String, String), (u16, Option<Subscription>)>,
    notes: Vec<Note>,
}

/// Joins the graph of the sourced ROS 2, and keeps what is published as a temporary recording.
pub fn listen(listener: &Listener) -> Result<(Source, Vec<Note>), Error> {
    let failed = |error: std::io::Error| {
        Problem::new(format!("cannot keep its messages in TMPDIR: {error}")).in_file(NAME.as_ref())
    };
    let node = Node::new(&format!("wai_listener_{}", std::process::id()), "", &listener.arguments)?;
    let mut file = NamedTempFile::new().map_err(failed)?;
    let (channels, notes) = Default::default();
    let mut recorder = Recorder { log: LogWriter::new("wai listener", false), channels, notes };
    let (start, mut surveyed, mut written) = (Instant::now(), None::<Instant>, 0);
    while let Some(left) = listener.time.checked_sub(start.elapsed()) {
        if surveyed.is_none_or(|at| at.elapsed() >= SURVEY_PERIOD) {
            surveyed = Some(Instant::now());
            recorder.survey(&node, &listener.topics)?;
        }
        if !recorder.take() {
            std::thread::park_timeout(left.min(SURVEY_PERIOD));
        }
        written += recorder.log.bytes.len() as u64;
        file.write_all(&std::mem::take(&mut recorder.log.bytes)).map_err(failed)?;
        if written > MAX_COPY_BYTES {
            let message =
                format!("listening stopped early, at {} GiB of messages", MAX_COPY_BYTES >> 30);
            recorder.notes.push(Note { message, hint: Some("name the topics to hear".into()) });
            break;
        }
    }
    if recorder.channels.is_empty() {
        let hint =
            "use the robot's ROS_DOMAIN_ID, and where discovery is slow, a longer `--listen`";
        let what = if listener.topics.is_empty() {
            "anything".into()
        } else {
            shown(&listener.topics.join(" or "))
        };
        return Err(Error::refused(
            format!("nobody publishes {what} in domain {}", node.domain),
            Some(hint.into()),
        ));
    }
    recorder.log.finish();
    file.write_all(&recorder.log.bytes).map_err(failed)?;
    Ok((Source::copied(NAME.as_ref(), file), recorder.notes))
}

impl Recorder {
    /// Subscribes to each topic as its publishers offer it.
    fn survey(&mut self, node: &Node, wanted: &[String]) -> Result<(), Error> {
        let is_wanted = |topic: &str| {
            wanted.is_empty()
                || wanted
                    .iter()
                    .any(|it| it.trim_start_matches('/') == topic.trim_start_matches('/'))
        };
        for (topic, _) in node.topics()?.into_iter().filter(|it| is_wanted(&it.0)) {
            let mut offers = BTreeMap::<String, Vec<_>>::new();
            for publisher in node.publishers(&topic)?.into_iter().filter(|it| it.node != node.name)
            {
                offers.entry(publisher.type_name).or_default().push(publisher.delivery);
            }
            for (type_name, deliveries) in offers {
                let key = (topic.clone(), type_name);
                if !self.channels.contains_key(&key) {
                    self.add(key.clone());
                }
                if let Some((_, Some(subscription))) = self.channels.get_mut(&key) {
                    subscription.request(node, &deliveries)?;
                    subscription.poll();
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, (topic, type_name): (String, String)) {
        let channel = self.log.channel(LogChannel {
            topic: topic.clone(),
            encoding: "cdr",
            schema_name: type_name.clone(),
            schema_encoding: "ros2msg",
            schema: installed_definition(&type_name).unwrap_or_default(),
        });
        let Some(channel) = channel else { return };
        let installed = require_type(&type_name).map_err(|error| Note {
            message: format!("`{}` cannot be heard: {error}", shown(&topic)),
            hint: None,
        });
        let installed = installed.map_err(|note| self.notes.push(note)).ok();
        let subscription = installed.map(|_| Subscription::new(&topic, &type_name, DEPTH, false));
        self.channels.insert((topic, type_name), (channel, subscription));
    }

    /// Logs the next message of each topic, and says whether there was any.
    fn take(&mut self) -> bool {
        let mut has_any = false;
        for (channel, subscription) in self.channels.values_mut() {
            if let Some(sample) =
                subscription.as_mut().and_then(|it| it.next_arrival(true).and_then(|_| it.take()))
            {
                self.log.message(*channel, sample.received as u64, &sample.bytes);
                has_any = true;
            }
        }
        has_any
    }
}
