//! The examples, and the rules in the manuals.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Folder, repository};

#[path = "../../../examples/turtlebot/drive.rs"]
#[expect(dead_code, reason = "it has a `main`")]
mod drive;

pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let within = |path: PathBuf| if path.is_dir() { files(&path, extension) } else { vec![path] };
    paths
        .flat_map(within)
        .filter(|path| path.extension().is_some_and(|it| it == extension))
        .collect()
}

/// Whether it is one of the examples whose kinematics are too much work to check at every letter,
/// or to prove within a test's time.
pub fn is_large(example: &Path) -> bool {
    example.ends_with("warehouse/rules.wai") || example.ends_with("cobot/rules.wai")
}

/// The modules of the standard library that hold rules.
fn library_rules() -> Vec<PathBuf> {
    let mut modules = files(&repository().join("stdlib"), "wai");
    modules.retain(|path| fs::read_to_string(path).unwrap().contains("\naction "));
    assert!(modules.len() > 2);
    modules
}

fn passes_its_tests(path: &Path) {
    let ran =
        Folder::new("", "").wai(&["test", path.to_str().unwrap(), "--format", "json"]).exits(0);
    assert!(!ran.of_kind("test").is_empty(), "{path:?}");
    assert!(ran.of_kind("diagnostic").is_empty(), "{ran:?}");
}

#[test]
fn every_example_has_tests_and_passes_them() {
    let examples = files(&repository().join("examples"), "wai");
    assert!(examples.len() > 5);
    examples.iter().for_each(|path| passes_its_tests(path));
}

#[test]
fn the_library_passes_its_tests() {
    let users = files(&repository().join("tests/stdlib"), "wai");
    library_rules().iter().chain(&users).for_each(|path| passes_its_tests(path));
}

#[cfg(feature = "verify")]
#[test]
fn the_library_verifies() {
    for path in library_rules() {
        Folder::new("", "").wai(&["verify", path.to_str().unwrap(), "--no-warnings"]).exits(0);
    }
}

/// All pages but the guides, whose blocks need the other files that the reader has saved.
pub fn reference_pages() -> Vec<PathBuf> {
    let mut pages = files(&repository().join("docs"), "md");
    pages.retain(|page| !page.parent().unwrap().ends_with("guides"));
    pages.push(repository().join("README.md"));
    pages
}

/// The rules in a page, each with a file name. A block that starts with a line such as
/// `// robot.wai` is there for later ones to use.
pub fn blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```wai\n").skip(1).map(|rest| {
        let block = rest.split("```").next().unwrap();
        let name = block.lines().next().and_then(|line| line.strip_prefix("// "));
        (name.filter(|name| name.ends_with(".wai")).unwrap_or("rules.wai"), block)
    })
}

#[test]
fn every_block_in_the_manuals_compiles_and_passes_its_tests() {
    let mut count = 0;
    for page in reference_pages() {
        let (text, folder) = (fs::read_to_string(&page).unwrap(), Folder::new("", ""));
        for (name, block) in blocks(&text) {
            folder.write(name, block);
            let ran = folder.wai(&["test", name]);
            assert_eq!(ran.code, 0, "{page:?}\n{block}\n{}{}", ran.stdout, ran.stderr);
            count += 1;
        }
    }
    assert!(count > 10);
}

#[test]
fn the_bundled_drive_shows_each_of_its_faults() {
    let rules = fs::read_to_string(repository().join("examples/turtlebot/rules.wai")).unwrap();
    let mut trace = Vec::new();
    drive::write_trace(&mut trace).unwrap();
    let ran = Folder::new(&rules, &String::from_utf8(trace).unwrap()).run(&[]).exits(1);
    insta::assert_snapshot!(ran.stdout);
}
