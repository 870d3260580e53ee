//! Keeping a node under test apart from every robot.

use std::env;
use std::fs::File;
use std::path::Path;
use std::process::{Command, Stdio};

use wai_harness::SearchError;

use crate::STAGE_COMMAND;

/// The highest domain whose ports lie below those that Linux hands out.
const LAST_DOMAIN: u32 = 101;

/// They point a node at other computers, or hold it to the robot's domain.
const OUTWARD_VARIABLES: [&str; 11] = [
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS_LOCALHOST_ONLY",
    "ROS_SECURITY_ENABLE",
    "CYCLONEDDS_URI",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_ENVIRONMENT_FILE",
    "RMW_FASTRTPS_USE_QOS_FROM_XML",
    "ROS2_EASY_MODE",
];

/// DDS also talks through shared memory, so that is the stage's own too.
const FURNISH: &str =
    "mount -t tmpfs tmpfs /dev/shm && PATH=$PATH:/usr/sbin:/sbin ip link set lo up";
/// The middleware logs to standard output, so the stage replies on another descriptor.
const START: &str = r#"exec "$@" 3>&1 1>&2"#;
pub(crate) const REPLIES: &str = "/dev/fd/3";

/// A domain that is not the shell's, and that no other exploration on this computer has.
pub(crate) struct Domain {
    id: u32,
    _lock: File,
}

impl Domain {
    /// The highest such below `above`.
    pub fn reserve(above: Option<&Domain>) -> Result<Domain, SearchError> {
        let robots = env::var("ROS_DOMAIN_ID").ok().and_then(|it| it.trim().parse().ok());
        let ids = (1..above.map_or(LAST_DOMAIN + 1, |it| it.id)).rev();
        let mut free = ids.filter(|&id| Some(id) != robots).filter_map(|id| {
            let path = env::temp_dir().join(format!("wai-domain-{id}.lock"));
            let lock = File::open(&path).or_else(|_| File::create_new(&path)).ok()?;
            lock.try_lock().ok().map(|()| Domain { id, _lock: lock })
        });
        free.next().ok_or_else(|| SearchError::new("cannot-isolate", "no ROS domain is free"))
    }
}

/// A shell that runs `script` in a network that holds only loopback.
fn in_own_network(script: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--net", "--ipc", "--mount"]);
    command.args((!rustix::process::geteuid().is_root()).then_some("--map-root-user"));
    command.args(["sh", "-c", &format!("{FURNISH} && {script}")]);
    command
}

/// A node may pick its own domain, so only a network of its own surely keeps it from the robot.
pub(crate) fn require_own_network() -> Result<(), SearchError> {
    let cause = match in_own_network("true").stdin(Stdio::null()).output() {
        Ok(tried) if tried.status.success() => return Ok(()),
        Ok(tried) => String::from_utf8_lossy(&tried.stderr).trim().to_owned(),
        Err(error) => format!("unshare: {error}"),
    };
    let message = format!("cannot give the node a network of its own: {cause}");
    Err(SearchError::new("cannot-isolate", message).help(
        "that takes `unshare`, `ip` and the right to make namespaces; where no robot can be \
         reached, pass --shared-network",
    ))
}

/// The command that starts a stage. `wai` is the path of this program.
pub(crate) fn stage(wai: &Path, domain: &Domain, shares_network: bool) -> Command {
    let mut command = if shares_network { Command::new("sh") } else { in_own_network(START) };
    if shares_network {
        command.args(["-c", START]);
    }
    command.arg("sh").arg(wai).arg(STAGE_COMMAND);
    for name in OUTWARD_VARIABLES {
        command.env_remove(name);
    }
    command.env("ROS_DOMAIN_ID", domain.id.to_string());
    command.env("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST");
    // Humble knows only this, and the later ones warn of it.
    if env::var("ROS_DISTRO").is_ok_and(|name| name == "humble") {
        command.env("ROS_LOCALHOST_ONLY", "1");
    }
    command
}
