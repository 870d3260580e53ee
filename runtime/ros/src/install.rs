//! The files of the ROS 2 that the shell has sourced.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::Error;
use crate::names::{is_word, type_parts};

/// Those whose `rcl` has the layouts that this crate assumes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distribution {
    Humble,
    Jazzy,
    Kilted,
    Lyrical,
}

/// Each with its name, and with how the versions of its `rcl` begin.
const KNOWN: [(Distribution, &str, &str); 4] = [
    (Distribution::Humble, "humble", "5.3."),
    (Distribution::Jazzy, "jazzy", "9.2."),
    (Distribution::Kilted, "kilted", "10.1."),
    (Distribution::Lyrical, "lyrical", "10.4."),
];

impl Distribution {
    pub fn name(self) -> &'static str {
        KNOWN[self as usize].1
    }

    /// From `ROS_DISTRO` and the version of `rcl`, of which one may be missing. The version
    /// decides, since it is that of the library that will be called.
    fn identify(name: Option<&str>, version: Option<&str>) -> Result<Distribution, Error> {
        let unknown = |what: String| {
            let known = KNOWN.map(|known| known.1).join(", ");
            Error::Install(format!("{what} is not one that wai knows, which are: {known}"))
        };
        let named = name.map(|name| {
            let known = KNOWN.iter().find(|known| known.1 == name);
            known.ok_or_else(|| unknown(format!("the ROS 2 distribution {name:?}")))
        });
        let versioned = version.map(|version| {
            let known = KNOWN.iter().find(|known| version.starts_with(known.2));
            known.ok_or_else(|| unknown(format!("the ROS 2 distribution with rcl {version}")))
        });
        let (named, versioned) = (named.transpose()?, versioned.transpose()?);
        let nameless = || unknown("a ROS 2 distribution with no ROS_DISTRO".into());
        versioned.or(named).map(|known| known.0).ok_or_else(nameless)
    }
}

/// The first of the sourced workspaces that has this file or folder.
fn prefix_of(path: impl AsRef<Path>) -> Option<PathBuf> {
    let prefixes = env::var_os("AMENT_PREFIX_PATH")?;
    env::split_paths(&prefixes).find(|it| it.is_absolute() && it.join(&path).exists())
}

/// Where the shared library with this name is, such as `rcl`.
pub(crate) fn library_path(name: &str) -> Option<PathBuf> {
    let path = Path::new("lib").join(libloading::library_filename(name));
    Some(prefix_of(&path)?.join(path))
}

/// The distribution, and the path of its `rcl`.
pub(crate) fn find_rcl() -> Result<(Distribution, PathBuf), Error> {
    let Some(path) = library_path("rcl") else {
        return Err(Error::Install(
            "no ROS 2 is sourced, since no folder of AMENT_PREFIX_PATH has rcl; first run, for \
             example, `source /opt/ros/jazzy/setup.bash`"
                .into(),
        ));
    };
    let manifest = fs::read_to_string(path.with_file_name("../share/rcl/package.xml"));
    let version = (manifest.as_deref().ok())
        .and_then(|text| Some(text.split_once("<version>")?.1.split_once('<')?.0.trim()));
    let name = env::var("ROS_DISTRO").ok().filter(|name| !name.is_empty());
    Ok((Distribution::identify(name.as_deref(), version)?, path))
}

/// A message type's own `.msg` file.
pub fn installed_message(type_name: &str) -> Option<String> {
    let [package, folder, own] = type_parts(type_name)?;
    let path = format!("share/{package}/{folder}/{own}.msg");
    fs::read_to_string(prefix_of(&path)?.join(path)).ok()
}

/// The names of a package's messages, in order.
pub fn installed_messages(package: &str) -> Option<Vec<String>> {
    let folder = format!("share/{}/msg", is_word(package).then_some(package)?);
    let names = fs::read_dir(prefix_of(&folder)?.join(folder)).ok()?.filter_map(|entry| {
        Some(entry.ok()?.file_name().to_str()?.strip_suffix(".msg")?.to_owned())
    });
    let mut names = Vec::from_iter(names.filter(|name| is_word(name)));
    names.sort();
    Some(names)
}

/// A message type's `.msg` file followed by those of the types in it, as rosbag2 stores them.
pub fn installed_definition(type_name: &str) -> Option<String> {
    let (mut types, mut done, mut whole) = (vec![type_name.to_owned()], 0, String::new());
    while let Some(name) = types.get(done).cloned() {
        let (package, text) = (type_parts(&name)?[0], installed_message(&name)?);
        let words = text.lines().filter_map(|line| line.split_whitespace().next());
        for word in words.filter_map(|word| word.split(['[', '#']).next()) {
            let used = match word {
                _ if word.contains('/') => word.to_owned(),
                _ if word.starts_with(char::is_uppercase) => format!("{package}/{word}"),
                _ => continue,
            };
            if !types.contains(&used) {
                types.push(used);
            }
        }
        if done > 0 {
            whole += &format!("\n{:=<80}\nMSG: {name}\n", "");
        }
        whole += &text;
        done += 1;
    }
    Some(whole)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_distributions_are_taken() {
        let identify = |name, version| Distribution::identify(name, version).ok();
        assert_eq!(identify(Some("humble"), Some("5.3.12")), Some(Distribution::Humble));
        assert_eq!(identify(None, Some("10.4.5")), Some(Distribution::Lyrical));
        assert_eq!(identify(Some("kilted"), None), Some(Distribution::Kilted));
        assert_eq!(identify(Some("humble"), Some("9.2.7")), Some(Distribution::Jazzy));
        assert_eq!(identify(Some("rolling"), Some("10.4.5")), None);
        assert_eq!(identify(Some("kilted"), Some("10.10.0")), None);
        assert_eq!(identify(None, None), None);
    }
}
