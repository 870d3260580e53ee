//! The standard library as files, which any editor can open.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use tempfile::NamedTempFile;

/// How the compiler's paths into the library start.
const PREFIX: &str = "<std>/";

/// A folder in the user's cache that gets each module when it is first asked for. It outlives the
/// server, since an editor opens its tabs again, and each version of the library has its own.
pub struct Library(Option<PathBuf>);

impl Default for Library {
    fn default() -> Library {
        let mut version = DefaultHasher::new();
        wai_sema::STD_MODULES.hash(&mut version);
        let cache = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache")));
        Library(cache.map(|cache| cache.join(format!("wai/std-{:016x}", version.finish()))))
    }
}

impl Library {
    /// Where an editor finds the file that the compiler calls `path`.
    pub fn file(&self, path: &str, text: &str) -> Option<PathBuf> {
        let Some(module) = path.strip_prefix(PREFIX) else { return Some(path.into()) };
        let file = self.0.as_ref()?.join(module);
        if !fs::read_to_string(&file).is_ok_and(|stored| stored == text) {
            write_read_only(&file, text).ok()?;
        }
        Some(file)
    }

    pub fn holds(&self, path: &str) -> bool {
        let is_stored = |folder: &PathBuf| Path::new(path).starts_with(folder);
        path.starts_with(PREFIX) || self.0.as_ref().is_some_and(is_stored)
    }
}

/// In one step, since another server may be reading it.
fn write_read_only(file: &Path, text: &str) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::NotFound)?;
    fs::create_dir_all(folder)?;
    let mut copy = NamedTempFile::new_in(folder)?;
    copy.write_all(text.as_bytes())?;
    let mut permissions = copy.as_file().metadata()?.permissions();
    permissions.set_readonly(true);
    copy.as_file().set_permissions(permissions)?;
    copy.persist(file)?;
    Ok(())
}
