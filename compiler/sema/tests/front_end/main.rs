//! Tests of the front end, from source text to diagnostics and programs.

mod annotated;
mod limits;
mod lowering;
mod modules;
mod omissions;
mod show;

use std::io;

use wai_program::Program;
use wai_sema::Compilation;

/// Compiles the first of some files that exist only here.
fn compile_files(files: &[(&str, &str)], overrides: &[(&str, &str)]) -> Compilation {
    let read = |path: &str| {
        let file = files.iter().find(|file| file.0 == path);
        file.map(|file| file.1.to_string()).ok_or(io::ErrorKind::NotFound.into())
    };
    let overrides: Vec<_> = overrides.iter().map(|it| (it.0.into(), it.1.into())).collect();
    wai_sema::compile(files[0].0, &read, &overrides)
}

fn compile(text: &str) -> Compilation {
    compile_files(&[("rules.wai", text)], &[])
}

fn render(compiled: &Compilation) -> String {
    compiled.diagnostics.iter().map(|it| it.render(&compiled.files, false)).collect()
}

#[track_caller]
fn sound(compiled: Compilation) -> Program {
    assert!(compiled.diagnostics.is_empty(), "{}", render(&compiled));
    compiled.program.expect("no error, so a program")
}

fn codes(compiled: &Compilation) -> Vec<&'static str> {
    compiled.diagnostics.iter().map(|it| it.code).collect()
}
