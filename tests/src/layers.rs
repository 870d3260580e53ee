//! The workspace keeps the shape that `docs/architecture.md` draws.

use std::fs;
use std::path::{Path, PathBuf};

use toml::{Table, Value};

/// The top-level folders, the lowest floor first.
const FLOORS: [&[&str]; 8] = [
    &["compiler", "page"],
    &["runtime"],
    &["proof"],
    &["api"],
    &["draft", "live", "tester"],
    &["lsp"],
    &["cli", "python"],
    &["bench", "fuzz", "tests"],
];

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn manifest(folder: &str) -> Table {
    fs::read_to_string(root().join(folder).join("Cargo.toml")).unwrap().parse().unwrap()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}

/// The folder of each crate.
fn members() -> Vec<String> {
    let workspace = manifest("");
    let patterns = workspace["workspace"]["members"].as_array().unwrap().iter();
    let folders = patterns.flat_map(|pattern| {
        let pattern = pattern.as_str().unwrap();
        match pattern.strip_suffix("/*") {
            Some(parent) => entries(&root().join(parent)).collect(),
            None => vec![root().join(pattern)],
        }
    });
    folders.map(|it| it.strip_prefix(root()).unwrap().to_str().unwrap().to_owned()).collect()
}

/// The folders of the workspace's crates that this one needs in order to build.
fn dependencies(folder: &str) -> Vec<String> {
    let (workspace, own) = (manifest(""), manifest(folder));
    let tables = ["dependencies", "build-dependencies"].into_iter().filter_map(|it| own.get(it));
    let paths = tables.flat_map(|it| it.as_table().unwrap()).filter_map(|(name, entry)| {
        assert!(entry.get("path").is_none(), "{folder} must take {name} from the workspace");
        workspace["workspace"]["dependencies"].get(name)?.get("path")?.as_str()
    });
    paths.map(str::to_owned).collect()
}

fn floor(folder: &str) -> usize {
    let holds_it = |tops: &&[&str]| tops.iter().any(|top| Path::new(folder).starts_with(top));
    FLOORS.iter().rposition(holds_it).ok_or(format!("{folder} is on no floor")).unwrap()
}

#[test]
fn no_crate_depends_on_one_above_it() {
    assert!(dependencies("api").contains(&"runtime/gate".to_owned()));
    for member in members() {
        for dependency in dependencies(&member) {
            assert!(floor(&dependency) <= floor(&member), "{member} depends on {dependency}");
        }
    }
}

#[test]
fn only_the_command_and_the_package_depend_on_a_tester() {
    for member in members().into_iter().filter(|member| member != "cli" && member != "python") {
        for dependency in dependencies(&member) {
            let is_tester = dependency.starts_with("tester/") && dependency != "tester/harness";
            assert!(!is_tester, "{member} depends on {dependency}");
        }
    }
}

/// `test = false` saves a test binary, and would skip a unit test without a word.
#[test]
fn a_crate_that_builds_no_unit_tests_has_none() {
    for member in members() {
        let own = manifest(&member);
        let target = own.get("lib").or_else(|| own.get("bin")?.get(0));
        if target.and_then(|it| it.get("test")) != Some(&Value::Boolean(false)) {
            continue;
        }
        let mut paths = vec![root().join(&member).join("src")];
        while let Some(path) = paths.pop() {
            if path.is_dir() {
                paths.extend(entries(&path));
            } else if path.extension().is_some_and(|it| it == "rs") {
                let has_test = fs::read_to_string(&path).unwrap().contains("#[test]");
                assert!(!has_test, "remove `test = false` from {member} for {}", path.display());
            }
        }
    }
}
