//! The tutorial, followed in an empty folder.

use std::fs::{self, File};

use crate::support::{Folder, repository};

/// Whether `output` is as `shown`, in which `...` stands for anything.
fn fits(shown: &str, output: &str) -> bool {
    let mut parts = shown.split("...").map(str::trim);
    let rest = parts.next().and_then(|first| output.strip_prefix(first));
    rest.is_some_and(|rest| parts.try_fold(rest, |rest, it| Some(rest.split_once(it)?.1)).is_some())
}

#[test]
fn every_command_prints_what_the_tutorial_shows() {
    let text = fs::read_to_string(repository().join("docs/tutorial.md")).unwrap();
    let (folder, mut before, mut commands) = (Folder::new("", ""), String::new(), 0);
    for [prose, block] in text.split("```").collect::<Vec<_>>().as_chunks().0 {
        let (language, block) = block.split_once('\n').unwrap();
        before += prose;
        if language == "sh" {
            // The reader's own bag.
            folder.write("my_bag", crate::support::CLEAN_TRACE);
            let script = block.replace("wai ", "\"$0\" ").replace(".\"$0\"", ".wai");
            let mut shell = std::process::Command::new("sh");
            shell.args(["-ec", &script, env!("CARGO_BIN_EXE_wai")]).current_dir(folder.path(""));
            let ran = shell.output().unwrap();
            assert!(ran.status.success(), "{ran:?}");
            continue;
        }
        if language != "console" {
            // A file is the latest that was named with its ending.
            let ending = format!(".{language}");
            folder.write(before.rsplit('`').find(|it| it.ends_with(&ending)).unwrap(), block);
            continue;
        }
        for (line, shown) in block.split("$ wai ").skip(1).map(|it| it.split_once('\n').unwrap()) {
            let (arguments, input) = line.split_once(" < ").unwrap_or((line, "trace"));
            let mut command = folder.command(&arguments.split(' ').collect::<Vec<_>>());
            let ran = command.stdin(File::open(folder.path(input)).unwrap()).output().unwrap();
            let output = String::from_utf8([ran.stdout, ran.stderr].concat()).unwrap();
            assert!(matches!(ran.status.code(), Some(0 | 1)), "wai {line}\n{output}");
            assert!(fits(shown, &output), "wai {line}\n{output}");
            commands += 1;
        }
    }
    assert!(commands > 5);
}
