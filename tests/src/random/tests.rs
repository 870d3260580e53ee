//! The generator makes what the other tests need of it.

use super::{Case, Feature, Generator, shrink};
use crate::model::Program;

const PROGRAMS: u64 = 100;

fn programs() -> impl Iterator<Item = (Program, usize)> {
    (0..PROGRAMS).map(|seed| {
        let features = Feature::mix(seed);
        let generator = Generator::new(seed, &features);
        (generator.program().clone(), generator.refusals)
    })
}

#[test]
fn programs_compile_and_cover_the_language() {
    let (mut sources, mut items, mut refusals, mut literal) = (Vec::new(), 0, 0, 0);
    for (program, refused) in programs() {
        let source = program.source();
        crate::compiled::compile_any(&source).unwrap_or_else(|error| panic!("{source}\n{error}"));
        sources.push(source);
        (items, refusals) = (items + program.items.len(), refusals + refused);
        literal += u64::from(program.is_literal());
    }
    assert!(refusals * 4 < items, "{refusals} refusals for {items} items");
    assert!(literal * 5 > PROGRAMS, "{literal} for the literal evaluator");
    let words = "for each|#time(|#length(|#unique(|_batch(|join|pattern [|timer:|group by|having|\
        output|hard query|follows ere|never ere|follows fsm|follows cfg|eventually|always|until|\
        since|held(|emit|halt|assume|scale|limit|repair nearest|capacity|fallback";
    for word in words.split('|') {
        assert!(sources.iter().any(|source| source.contains(word)), "no program has `{word}`");
    }
    let together = ["for each", "query", "property", "repair nearest"];
    assert!(sources.iter().any(|source| together.iter().all(|word| source.contains(word))));
}

#[test]
fn shrinking_leaves_only_what_the_failure_needs() {
    let fails = |case: &Case| {
        let source = case.program.source();
        source.contains("eventually") && crate::compiled::compile_any(&source).is_ok()
    };
    let mut cases = (0..).map(|seed| {
        let features = Feature::mix(seed);
        let mut generator = Generator::new(seed, &features);
        Case { trace: generator.trace(), program: generator.program().clone() }
    });
    let small = shrink(cases.find(fails).unwrap(), fails);
    assert_eq!((small.program.items.len(), small.trace.len()), (1, 1), "{small}");
    assert!(small.program.events.len() <= 2 && fails(&small), "{small}");
}

#[test]
fn most_programs_can_be_made_fit_for_a_robot() {
    let sources = programs().take(20).filter_map(|(program, _)| program.source_for_robot());
    let accepted = sources.inspect(|source| {
        let monitor =
            wai_gate::LiveMonitor::compile(wai::compile(source).unwrap(), wai::Detail::Holds);
        monitor.unwrap_or_else(|error| panic!("{source}\n{error}"));
    });
    assert!(accepted.count() >= 14);
}
