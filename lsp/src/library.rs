//! The standard library as files, which any editor can open.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tempfile::TempDir;

/// How the compiler's paths into the library start.
const PREFIX: &str = "<std>/";

/// A temporary folder that gets each module when it is first asked for.
#[derive(Default)]
pub struct Library(OnceLock<Option<TempDir>>);

impl Library {
    /// Where an editor finds the file that the compiler calls `path`.
    pub fn file(&self, path: &str, text: &str) -> Option<PathBuf> {
        let Some(module) = path.strip_prefix(PREFIX) else { return Some(path.into()) };
        let folder = self.0.get_or_init(|| TempDir::with_prefix("wai-std-").ok()).as_ref()?;
        let file = folder.path().join(module);
        if !file.exists() {
            fs::create_dir_all(file.parent()?).ok()?;
            fs::write(&file, text).ok()?;
            let mut permissions = file.metadata().ok()?.permissions();
            permissions.set_readonly(true);
            fs::set_permissions(&file, permissions).ok()?;
        }
        Some(file)
    }

    pub fn holds(&self, path: &str) -> bool {
        let folder = self.0.get().and_then(Option::as_ref);
        path.starts_with(PREFIX) || folder.is_some_and(|it| Path::new(path).starts_with(it.path()))
    }
}
