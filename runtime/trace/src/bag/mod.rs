//! MCAP and rosbag2 recordings.

mod contents;
mod db3;
mod folder;
mod mcap;
mod mcap_block;
mod mcap_index;
mod mcap_log;
mod mcap_queue;
mod mcap_records;
mod mcap_stamps;
mod part;
mod reader;
mod routes;
mod salvage;
mod topics;

pub(crate) use contents::list;
pub(crate) use folder::{is_part_name, list_folder, listed_files, split_number, unpacked};
pub use mcap_log::{LogChannel, LogReader, LogWriter};
pub(crate) use part::{PartFile, is_storage};
pub(crate) use reader::Bag;
