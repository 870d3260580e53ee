//! Claims, and the automata that accept the runs which break them.

use std::collections::BTreeSet;
use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use wai_model::Ltl;

const MAX_PARTS: usize = u64::BITS as usize;
const MAX_WAYS: usize = 1024;

/// A formula with negations at its atoms. Operands are indices of earlier parts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Part {
    /// A position in a frame, and the truth that it must have.
    Atom(usize, bool),
    And(Vec<usize>),
    Or(Vec<usize>),
    Next(usize),
    Until(usize, usize),
    /// The second holds up to and including a step with the first, or for ever.
    Release(usize, usize),
}

/// Conjuncts of a claim that differ only in their atoms, such as one for each agent.
#[derive(Clone, Debug)]
pub struct Family {
    /// The subformulas of the conjuncts' negation. The last is the whole.
    parts: Vec<Part>,
    /// Whether it is asked only at the start, and not at every step.
    pub is_at_start: bool,
    /// For each conjunct its atoms, which are called its frame.
    pub frames: IndexSet<Vec<usize>, FxBuildHasher>,
}

/// A `prove` claim in the form in which it is searched.
#[derive(Clone, Debug, Default)]
pub struct Property {
    /// Among the program's claims.
    pub index: usize,
    pub families: Vec<Family>,
    /// Its one atom, if it does not look ahead.
    pub invariant: Option<usize>,
}

impl Property {
    pub fn new(index: usize, formula: &Ltl) -> Result<Property, String> {
        let invariant = if let Ltl::Atom(atom) = *formula { Some(atom) } else { None };
        let mut claim = Property { index, families: Vec::new(), invariant };
        claim.split(formula, false).map(|()| claim)
    }

    fn split(&mut self, formula: &Ltl, is_at_start: bool) -> Result<(), String> {
        match formula {
            Ltl::And(all) => return all.iter().try_for_each(|it| self.split(it, is_at_start)),
            Ltl::Always(inner) => return self.split(inner, false),
            Ltl::Or(all) => {
                if let [Ltl::Not(premise), conclusion] = &all[..]
                    && matches!(**premise, Ltl::Start)
                {
                    return self.split(conclusion, true);
                }
            }
            _ => {}
        }
        let mut negation = Negation::default();
        negation.add(formula, false)?;
        let parts: Vec<_> = negation.parts.into_iter().collect();
        let frame = negation.frame.into_iter().collect();
        let mut families = self.families.iter_mut();
        match families.find(|it| it.parts == parts && it.is_at_start == is_at_start) {
            Some(family) => _ = family.frames.insert(frame),
            None => self.families.push(Family {
                parts,
                is_at_start,
                frames: [frame].into_iter().collect(),
            }),
        }
        Ok(())
    }

    pub fn atoms(&self) -> BTreeSet<usize> {
        self.families.iter().flat_map(|family| &family.frames).flatten().copied().collect()
    }

    pub fn mask(&self) -> u64 {
        self.atoms().into_iter().fold(0, |mask, atom| mask | 1 << atom)
    }

    /// Whether renaming its atoms gives the same conjuncts.
    pub fn is_kept(&self, renamed: &[Option<usize>]) -> bool {
        self.families.iter().all(|family| {
            family.frames.iter().all(|frame| {
                let image: Option<Vec<_>> = frame.iter().map(|&atom| renamed[atom]).collect();
                image.is_some_and(|image| family.frames.contains(&image))
            })
        })
    }
}

#[derive(Default)]
struct Negation {
    parts: IndexSet<Part, FxBuildHasher>,
    frame: IndexSet<usize, FxBuildHasher>,
}

impl Negation {
    /// Adds the part that says that `formula` has this truth.
    fn add(&mut self, formula: &Ltl, truth: bool) -> Result<usize, String> {
        let part = match formula {
            Ltl::Start => {
                return Err("it has `start` elsewhere than in a leading `start -> ...`".into());
            }
            Ltl::Atom(atom) => Part::Atom(self.frame.insert_full(*atom).0, truth),
            Ltl::Not(inner) => return self.add(inner, !truth),
            Ltl::And(all) | Ltl::Or(all) => {
                let all = all.iter().map(|it| self.add(it, truth)).collect::<Result<_, _>>()?;
                if matches!(formula, Ltl::And(_)) == truth { Part::And(all) } else { Part::Or(all) }
            }
            Ltl::Next(inner) => Part::Next(self.add(inner, truth)?),
            Ltl::Always(inner) | Ltl::Eventually(inner) => {
                let inner = self.add(inner, truth)?;
                match matches!(formula, Ltl::Eventually(_)) == truth {
                    true => Part::Until(self.insert(Part::And(Vec::new()))?, inner),
                    false => Part::Release(self.insert(Part::Or(Vec::new()))?, inner),
                }
            }
            Ltl::Until(first, second) => {
                let (first, second) = (self.add(first, truth)?, self.add(second, truth)?);
                if truth { Part::Until(first, second) } else { Part::Release(first, second) }
            }
        };
        self.insert(part)
    }

    fn insert(&mut self, part: Part) -> Result<usize, String> {
        let index = Some(self.parts.insert_full(part).0).filter(|&index| index < MAX_PARTS);
        index.ok_or_else(|| format!("one conjunct of it has more than {MAX_PARTS} parts"))
    }
}

/// One way to meet some duties, the subformulas that must hold from this step. Each bit is a part.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Split {
    next: u64,
    postponed: u64,
}

/// One way on. A run is accepted if no part is postponed at every step from some step on.
#[derive(Clone, Copy, Debug)]
pub struct Way {
    /// The duties of the next step. With none, every run from here is accepted.
    pub duties: Option<usize>,
    pub postponed: u64,
}

/// The tableau of a family's negation, built as it is needed. Its first duties have the number 0.
pub struct Automaton<'a> {
    parts: &'a [Part],
    duties: IndexSet<u64, FxBuildHasher>,
    ways: FxHashMap<(usize, u64), Rc<[Way]>>,
}

#[derive(Debug)]
pub struct TooManyWays;

impl Automaton<'_> {
    pub fn new(family: &Family) -> Automaton<'_> {
        let duties = [1 << (family.parts.len() - 1)].into_iter().collect();
        Automaton { parts: &family.parts, duties, ways: FxHashMap::default() }
    }

    /// `truths` has a bit for each position of the frame.
    pub fn ways(&mut self, duties: usize, truths: u64) -> Result<Rc<[Way]>, TooManyWays> {
        if let Some(ways) = self.ways.get(&(duties, truths)) {
            return Ok(ways.clone());
        }
        let splits = self.all(wai_replay::bits(self.duties[duties]), truths)?;
        let ways = splits.into_iter().map(|Split { next, postponed }| Way {
            duties: (next != 0).then(|| self.duties.insert_full(next).0),
            postponed,
        });
        let ways: Rc<[Way]> = ways.collect();
        self.ways.insert((duties, truths), ways.clone());
        Ok(ways)
    }

    fn all(
        &self,
        mut parts: impl Iterator<Item = usize>,
        truths: u64,
    ) -> Result<Vec<Split>, TooManyWays> {
        parts.try_fold(vec![Split::default()], |all, part| both(&all, &self.meet(part, truths)?))
    }

    fn meet(&self, part: usize, truths: u64) -> Result<Vec<Split>, TooManyWays> {
        let again = |postponed| Split { next: 1 << part, postponed };
        match self.parts[part] {
            Part::Atom(at, truth) if (truths >> at & 1 == 1) == truth => Ok(vec![Split::default()]),
            Part::Atom(..) => Ok(Vec::new()),
            Part::And(ref all) => self.all(all.iter().copied(), truths),
            Part::Or(ref all) => all.iter().try_fold(Vec::new(), |any, &part| {
                weakest(any.into_iter().chain(self.meet(part, truths)?))
            }),
            Part::Next(inner) => Ok(vec![Split { next: 1 << inner, postponed: 0 }]),
            Part::Until(first, second) => {
                let later = both(&self.meet(first, truths)?, &[again(1 << part)])?;
                weakest(self.meet(second, truths)?.into_iter().chain(later))
            }
            Part::Release(first, second) => {
                let released = weakest(self.meet(first, truths)?.into_iter().chain([again(0)]))?;
                both(&self.meet(second, truths)?, &released)
            }
        }
    }
}

fn both(firsts: &[Split], seconds: &[Split]) -> Result<Vec<Split>, TooManyWays> {
    weakest(firsts.iter().flat_map(|a| {
        seconds
            .iter()
            .map(|b| Split { next: a.next | b.next, postponed: a.postponed | b.postponed })
    }))
}

/// Leaves out each split that asks for more than another.
fn weakest(splits: impl Iterator<Item = Split>) -> Result<Vec<Split>, TooManyWays> {
    let is_within = |a: Split, b: Split| a.next & !b.next == 0 && a.postponed & !b.postponed == 0;
    let mut kept = Vec::new();
    for split in splits {
        if !kept.iter().any(|&other| is_within(other, split)) {
            kept.retain(|&other| !is_within(split, other));
            kept.push(split);
        }
        if kept.len() > MAX_WAYS {
            return Err(TooManyWays);
        }
    }
    Ok(kept)
}
