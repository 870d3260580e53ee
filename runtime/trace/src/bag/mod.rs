//! Recordings of messages on topics: MCAP, rosbag2, ROS 1 bags and ULog.

mod contents;
mod db3;
mod definition;
mod folder;
mod mcap;
mod mcap_block;
mod mcap_index;
mod mcap_log;
mod mcap_records;
mod mcap_stamps;
mod ordered;
mod part;
mod queue;
mod reader;
mod ros1;
mod ros1_records;
mod routes;
mod salvage;
mod series;
mod topics;
mod ulog;
mod ulog_topics;
mod unpack;
mod zero_stamps;

pub(crate) use contents::list;
pub(crate) use folder::{list_folder, listed_files};
pub use mcap_log::{LogChannel, LogReader, LogWriter};
pub(crate) use part::{PartFile, is_storage};
pub(crate) use reader::Bag;
pub(crate) use series::{Numbered, is_part_name, unpacked};
