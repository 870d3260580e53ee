//! The tutorial and the guides, each followed in an empty folder, and the manual's links.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::documents::files;
use crate::support::{CLEAN_TRACE, Folder, repository};

/// Whether `output` is as `shown`, in which `...` stands for anything.
fn fits(shown: &str, output: &str) -> bool {
    let mut parts = shown.split("...").map(str::trim);
    let rest = parts.next().and_then(|first| output.strip_prefix(first));
    rest.is_some_and(|rest| parts.try_fold(rest, |rest, it| Some(rest.split_once(it)?.1)).is_some())
}

fn shell(folder: &Folder, line: &str) -> String {
    let programs = Path::new(env!("CARGO_BIN_EXE_wai")).parent().unwrap();
    let ran = Command::new("sh")
        .args(["-c", &format!("exec 2>&1; {line}")])
        .env("PATH", format!("{}:{}", programs.display(), std::env::var("PATH").unwrap()))
        .env_remove("CLICOLOR_FORCE")
        .current_dir(folder.path(""))
        .output()
        .unwrap();
    let output = String::from_utf8(ran.stdout).unwrap();
    let may_find = line.starts_with("wai ") && ran.status.code() == Some(1);
    assert!(ran.status.success() || may_find, "{line}\n{output}");
    output
}

/// Saves the page's files and runs its `console` blocks. An `sh` block needs a robot.
fn follow(page: &Path) {
    let text = fs::read_to_string(page).unwrap();
    let (folder, mut before, mut commands) = (Folder::new("", ""), String::new(), 0);
    folder.write("my_bag", CLEAN_TRACE);
    for [prose, block] in text.split("```").collect::<Vec<_>>().as_chunks().0 {
        before += prose;
        match block.split_once('\n').unwrap() {
            ("sh" | "text", _) => {}
            ("console", block) => {
                for command in format!("\n{block}").split("\n$ ").skip(1) {
                    let (line, shown) = command.split_once('\n').unwrap_or((command, ""));
                    let output = shell(&folder, line);
                    assert!(fits(shown, &output), "{page:?}: {line}\n{output}");
                    commands += 1;
                }
            }
            (language, block) => {
                // A file is the latest that was named with its ending.
                let ending = format!(".{language}");
                folder.write(before.rsplit('`').find(|it| it.ends_with(&ending)).unwrap(), block);
            }
        }
    }
    assert!(commands > 0, "{page:?}");
}

#[test]
fn every_command_prints_what_its_page_shows() {
    follow(&repository().join("docs/tutorial.md"));
    files(&repository().join("docs/guides"), "md").iter().for_each(|page| follow(page));
}

/// As GitHub makes it of a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&it| it.is_alphanumeric() || "-_".contains(it)).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let mut pages = files(&repository().join("docs"), "md");
    pages.extend(["README.md", "CHANGELOG.md"].map(|name| repository().join(name)));
    let mut broken = Vec::new();
    for page in pages {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            if !target.exists()
                || !heading.is_empty() && !fs::read_to_string(target).is_ok_and(has_heading)
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
