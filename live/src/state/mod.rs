//! Keeps the halt and the `var`s in a file, so that they outlive the process.

mod forgetting;
mod mirror;
mod saved;
mod store;

use std::env;
use std::path::{Path, PathBuf};

use wai::Program;
use wai_gate::Halt;

use self::mirror::Mirror;
#[cfg(feature = "ros2")]
pub(crate) use self::saved::Held;
pub(crate) use self::saved::{Saved, first_value, key_text};
use self::store::Store;
use crate::Error;
use crate::health::{Level, Notice};
use crate::judge::Judge;

/// Where a node with this full name keeps its state unless it is told. Robots on one computer differ
/// in their namespace or their domain.
pub fn default_path(node: &str) -> Result<PathBuf, Error> {
    let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")));
    let base = base.ok_or_else(|| {
        Error::Refused(
            "neither XDG_STATE_HOME nor HOME says where to keep state; give --state".into(),
        )
    })?;
    let domain = env::var("ROS_DOMAIN_ID").ok().and_then(|id| id.parse::<u32>().ok()).unwrap_or(0);
    let name = node.trim_start_matches('/').replace('/', ".");
    Ok(base.join("wai").join(format!("{name}-{domain}.state")))
}

pub(crate) fn rejection(cause: &str) -> Notice {
    let message =
        format!("the saved state cannot be used, so the gate is halted until a reset: {cause}");
    Notice::new(Level::Error, "state-rejected", "", message)
}

pub(crate) struct Keeper {
    path: PathBuf,
    store: Store,
    mirror: Mirror,
    /// What an earlier run left, until the clock has started and the gate can take it.
    pub pending: Option<Saved>,
}

impl Keeper {
    /// State that is damaged or does not fit is a halt, along with the `var`s that do fit.
    pub fn open(path: &Path, program: &Program) -> Result<(Keeper, Option<Notice>), Error> {
        let (mut pending, mut notice) = (None, None);
        let store = Store::open(path, |found| {
            let (rows, cause) = match &found {
                None => return (Saved::of(program, &[]), false),
                Some(Ok(saved)) => {
                    let (rows, misfit) = saved.rows(program);
                    let haste = forgetting::hasty_rule(program, saved).map(|rule| {
                        format!("`{rule}` could end a stop early, since the past is forgotten")
                    });
                    (rows, misfit.or(haste))
                }
                Some(Err(cause)) => (Vec::new(), Some((*cause).to_owned())),
            };
            let mut saved = Saved::of(program, &rows);
            if let Some(cause) = &cause {
                saved.halt = Halt { by_rule: false, by_host: true };
                notice = Some(rejection(&format!("{}: {cause}", path.display())));
            }
            pending = Some(saved.clone());
            (saved, cause.is_some())
        });
        let store = store
            .map_err(|error| Error::Refused(format!("cannot keep state in {path:?}: {error}")))?;
        Ok((Keeper { path: path.to_owned(), store, mirror: Mirror::default(), pending }, notice))
    }

    /// A reset before the clock has started.
    pub fn end_halt(&mut self) {
        if let Some(saved) = &mut self.pending {
            saved.halt = Halt::default();
            self.store.add(saved.to_json());
        }
    }

    /// Saves what has changed.
    pub fn follow(&mut self, judge: &mut Judge) {
        let is_clock_off = judge.is_clock_off();
        let gates = judge.lasting_gates();
        let change = gates.map(|(time, gates)| self.mirror.follow(time, gates, is_clock_off));
        let error = match change {
            Some(Ok(Some(change))) => {
                self.store.add(change);
                None
            }
            Some(Err(error)) => Some(error.to_string()),
            Some(Ok(None)) | None => None,
        };
        if let Some(cause) = error.as_deref().or(self.store.failure()) {
            judge.health.hold(failure(&self.path, cause));
        }
    }

    pub fn close(self) -> Option<Notice> {
        self.store.close().map(|cause| failure(&self.path, &cause))
    }
}

fn failure(path: &Path, cause: &str) -> Notice {
    let message = format!("cannot write {path:?}, so the next start will be halted: {cause}");
    Notice::new(Level::Error, "state-failed", "", message)
}
