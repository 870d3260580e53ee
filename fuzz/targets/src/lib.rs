//! What the fuzzer calls. A target takes any bytes, and panics only if wai is at fault.
#![allow(clippy::unwrap_used, clippy::panic)]

#[cfg(test)]
mod growth;
mod run;
mod seeds;
mod source;
mod traces;

pub struct Target {
    pub name: &'static str,
    pub run: fn(&[u8]),
    /// Sound inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 12] = [
    Target { name: "format", run: source::format, seeds: seeds::sources },
    Target { name: "source", run: source::rules, seeds: seeds::sources },
    Target { name: "run", run: run::rules, seeds: seeds::sources },
    Target { name: "msg", run: source::message, seeds: seeds::messages },
    Target { name: "cdr", run: traces::cdr, seeds: seeds::cdr },
    Target { name: "text", run: traces::text, seeds: seeds::texts },
    Target { name: "mcap", run: traces::recording, seeds: seeds::mcaps },
    Target { name: "db3", run: traces::recording, seeds: seeds::databases },
    Target { name: "ros1", run: traces::recording, seeds: seeds::ros1_bags },
    Target { name: "ulog", run: traces::recording, seeds: seeds::ulogs },
    Target { name: "schemas", run: traces::recording, seeds: seeds::foreign_schemas },
    Target { name: "metadata", run: traces::metadata, seeds: seeds::metadata },
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_saved_crash_comes_back() {
        for folder in seeds::entries(&seeds::repository().join("fuzz/crashes")) {
            let target = TARGETS.iter().find(|target| folder.ends_with(target.name)).unwrap();
            for path in seeds::entries(&folder) {
                println!("{}", path.display());
                (target.run)(&std::fs::read(path).unwrap());
            }
        }
    }

    #[test]
    fn every_target_has_seeds_and_takes_them() {
        for target in TARGETS {
            let seeds = (target.seeds)();
            assert!(!seeds.is_empty(), "{}", target.name);
            seeds.iter().step_by(seeds.len().div_ceil(8)).for_each(|seed| (target.run)(seed));
        }
    }
}
