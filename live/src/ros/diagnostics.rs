//! The gate's health on `/diagnostics`.

use std::time::{Duration, Instant};

use wai::schema::NANOS_PER_SECOND;
use wai_ros::cdr::Writer;
use wai_ros::{Error, Node, Publication};

use crate::Settings;
use crate::health::{Health, Level};

/// It is published this often, and no more than ten times as often when it changes.
const PERIOD: Duration = Duration::from_secs(1);

/// A `diagnostic_msgs/DiagnosticStatus`.
#[derive(PartialEq)]
struct Status {
    /// 0 is OK, 1 a warning and 2 an error.
    level: u8,
    name: String,
    message: String,
    values: Vec<(&'static str, String)>,
}

pub(super) struct Diagnostics {
    publication: Publication,
    node: String,
    is_dry_run: bool,
    published: (Vec<Status>, Instant),
}

impl Diagnostics {
    pub fn new(node: &Node, settings: &Settings) -> Result<Diagnostics, Error> {
        let topic = settings.topics.remapped("/diagnostics");
        Ok(Diagnostics {
            publication: node.advertise(&topic, "diagnostic_msgs/msg/DiagnosticArray", 10)?,
            node: node.name.clone(),
            is_dry_run: settings.is_dry_run,
            published: (Vec::new(), Instant::now()),
        })
    }

    pub fn publish_if_due(&mut self, health: &Health, time: i64) -> Result<(), Error> {
        let age = self.published.1.elapsed();
        if age < PERIOD / 10 {
            return Ok(());
        }
        let statuses = self.statuses(health);
        if statuses == self.published.0 && age < PERIOD {
            return Ok(());
        }
        let mut writer = Writer::default();
        writer.number(((time / NANOS_PER_SECOND) as i32).to_le_bytes());
        writer.number(((time % NANOS_PER_SECOND) as u32).to_le_bytes()).text("");
        writer.list(&statuses, |writer, Status { level, name, message, values }| {
            writer.byte(*level).text(name).text(message).text(&self.node);
            writer.list(values, |writer, (key, value)| _ = writer.text(key).text(value));
        });
        self.published = (statuses, Instant::now());
        self.publication.send(&writer.finish())
    }

    /// An overall one, and one for each present trouble.
    fn statuses(&self, health: &Health) -> Vec<Status> {
        let short = self.node.trim_start_matches('/');
        let each = health.present().map(|notice| Status {
            level: notice.level as u8,
            name: format!("{short}: {} {}", notice.code, notice.subject).trim_end().to_owned(),
            message: notice.message.clone(),
            values: Vec::new(),
        });
        let worst = health.present().max_by_key(|it| it.level).filter(|it| it.level > Level::Info);
        let overall = Status {
            level: worst.map_or(0, |notice| notice.level as u8),
            name: short.to_owned(),
            message: worst.map_or("nothing is wrong", |notice| &notice.message).to_owned(),
            values: vec![("dry_run", self.is_dry_run.to_string())],
        };
        [overall].into_iter().chain(each).collect()
    }
}
