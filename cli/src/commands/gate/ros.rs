//! The options that only `wai gate --ros2` takes.

use wai::Loaded;
use wai_live::{Ending, Error, Settings};

#[derive(clap::Args)]
#[group(id = "node_options", conflicts_with = "stdio")]
pub struct Arguments {
    /// The node's name
    #[arg(long, default_value = "wai_gate")]
    node: String,
    /// How long the node looks for publishers and latched stops before it takes a command
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = discovery_time)]
    discovery_time: std::time::Duration,
    /// The rest as ROS spells it, such as -r FROM:=TO, -p MARGIN:=0.5 or --params-file FILE
    #[arg(long, num_args = 0.., allow_hyphen_values = true, value_name = "ARGUMENT")]
    ros_args: Vec<String>,
}

fn discovery_time(text: &str) -> Result<std::time::Duration, String> {
    match wai::parse_duration(text).map_err(|error| error.to_string())? {
        time @ 100_000_000..=600_000_000_000 => Ok(std::time::Duration::from_nanos(time as u64)),
        _ => Err("it must be between 100ms and 10min".into()),
    }
}

impl Arguments {
    #[cfg(feature = "ros2")]
    pub fn run(self, loaded: Loaded, settings: Settings) -> Result<Ending, Error> {
        let Arguments { node: name, discovery_time, ros_args: arguments } = self;
        let node = wai_live::ros::NodeSettings { name, arguments, discovery_time };
        wai_live::ros::run(loaded, settings, &node)
    }

    #[cfg(not(feature = "ros2"))]
    pub fn run(self, _: Loaded, _: Settings) -> Result<Ending, Error> {
        Err(Error::Refused("this wai was built without the `ros2` feature".into()))
    }
}
