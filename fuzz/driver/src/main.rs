//! Runs the target named by `WAI_FUZZ_TARGET` under libFuzzer, after writing its seeds into the
//! folder `WAI_FUZZ_CORPUS`.
#![no_main]

mod words;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use wai_fuzz_targets::{TARGETS, Target};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let name = env::var("WAI_FUZZ_TARGET").unwrap_or_default();
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(|| {
        eprintln!("The targets are {}.", TARGETS.map(|target| target.name).join(", "));
        std::process::exit(2)
    })
});

fn write_seeds() {
    let Some(corpus) = env::var_os("WAI_FUZZ_CORPUS").map(PathBuf::from) else { return };
    for (number, seed) in (TARGET.seeds)().iter().enumerate() {
        fs::write(corpus.join(format!("seed-{number}")), seed).expect("the corpus is writable");
    }
}

libfuzzer_sys::fuzz_target!(init: write_seeds(), |bytes: &[u8]| (TARGET.run)(bytes));

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, most: usize, seed: u32| {
    let by_words = matches!(TARGET.name, "source" | "run") && !seed.is_multiple_of(4);
    let text = str::from_utf8(&data[..size]).ok().filter(|_| by_words);
    match text.and_then(|text| words::mutate(text, seed)).filter(|text| text.len() <= most) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, most),
    }
});
