//! The details that come with a verdict.

use std::collections::BTreeSet;
use wai_ir::report::{Part, Site, offset};
use wai_program::{CheckId, Formula, Program, RuleId, Watch};
use wai_schema::{Event, Kind, RecordRef, Scalar, Symbol, Symbols, Value};

use crate::action::Checks;
use crate::position::Position;

/// What reports refer to.
#[derive(Debug)]
pub(crate) struct Context<'a> {
    pub program: &'a Program,
    pub sites: &'a [Site],
    pub symbols: &'a Symbols,
    pub input: &'a [u8],
}

#[inline]
pub(crate) fn read<const N: usize>(bytes: &[u8], at: u32) -> [u8; N] {
    let mut taken = [0; N];
    taken.copy_from_slice(&bytes[at as usize..at as usize + N]);
    taken
}

/// What is unknown of a production rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lack {
    Condition,
    Value,
}

/// The details of one verdict. Each is empty where it does not apply.
#[derive(Clone, Copy, Debug)]
pub struct Parts<'a> {
    pub(crate) context: &'a Context<'a>,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Parts<'a> {
    /// The value that `watch` had, with enums by name. Needs [`crate::Detail::Values`].
    pub fn value(self, watch: &Watch) -> Option<Value> {
        self.iter().find_map(|(part, content)| {
            let Part::Values(watches) = part else { return None };
            let index = watches.iter().position(|other| other.expr == watch.expr)?;
            Some(self.scalar(content, index, &watch.scalar))
        })
    }

    /// The keys of each slice that the verdict is about.
    pub fn keys(self) -> impl Iterator<Item = Vec<(&'a str, Value)>> {
        self.iter().filter_map(move |(part, content)| {
            let Part::Key(slicing) = part else { return None };
            let keys = self.context.program[*slicing].keys.iter().enumerate();
            Some(
                keys.map(|(index, (name, scalar))| {
                    (name.as_str(), self.scalar(content, index, scalar))
                })
                .collect(),
            )
        })
    }

    /// The time and the step at which the obligation was opened.
    pub fn opened(self) -> Option<(i64, Option<u64>)> {
        let content = self.find(&Part::Opened)?;
        let [time, step] = [0, 8].map(|at| i64::from_le_bytes(read(content, at)));
        Some((time, step.try_into().ok()))
    }

    /// Where each pattern that does not hold stood. Needs [`crate::Detail::Causes`].
    pub fn positions(self) -> impl Iterator<Item = Position> {
        self.iter().filter_map(move |(part, content)| {
            let &Part::Position(check) = part else { return None };
            let Formula::Pattern(pattern) = &self.context.program[check].formula else {
                return None;
            };
            Some(Position::new(check, &pattern.automaton, content))
        })
    }

    /// The proposal's fields that are NaN, infinite or outside their domain.
    /// Needs [`crate::Detail::Causes`].
    pub fn invalid_fields(self, action: &Event) -> Vec<String> {
        let Some(flags) = self.find(&Part::Invalid) else { return Vec::new() };
        let leaves = action.leaves().into_iter().zip(flags);
        leaves.filter(|(_, flag)| **flag != 0).map(|((name, _), _)| name).collect()
    }

    /// The hard checks that do not hold of the rewritten proposal. Needs [`crate::Detail::Causes`].
    pub fn failed_after_rewriting(self) -> Option<Checks<'a>> {
        self.iter().find_map(|(part, mask)| match part {
            Part::Rewritten(ids) => Some(Checks { ids, mask, except: &[] }),
            _ => None,
        })
    }

    /// The rules that rewrote the action or held it by a `halt`, or may have, in source order.
    /// Needs [`crate::Detail::Values`], or a live gate.
    pub fn fired(self) -> impl Iterator<Item = RuleId> {
        let lists = self.iter().filter_map(|(part, flags)| match part {
            Part::Fired(rules) => Some(rules.iter().zip(flags)),
            _ => None,
        });
        let fired = lists.flatten().filter(|(_, flag)| **flag != 0).map(|(rule, _)| *rule);
        BTreeSet::from_iter(fired).into_iter()
    }

    /// The rules that may rewrite or halt the action and lack something to do so, in source order.
    /// Needs [`crate::Detail::Causes`].
    pub fn unknown_rules(self) -> Vec<(RuleId, Lack)> {
        let mut found = Vec::new();
        for (part, flags) in self.iter() {
            let Part::UnknownRules(rules) = part else { continue };
            let lacks =
                rules.iter().flat_map(|&rule| [(rule, Lack::Condition), (rule, Lack::Value)]);
            found.extend(lacks.zip(flags).filter(|(_, flag)| **flag != 0).map(|(lack, _)| lack));
        }
        found.sort_unstable();
        found.dedup_by_key(|(rule, _)| *rule);
        found
    }

    /// Whether [`Parts::invalid_fields`] has any.
    pub fn has_invalid_field(self) -> bool {
        self.find(&Part::Invalid).is_some()
    }

    /// For each check that gates a proposal, how far it is from changing its verdict: positive if
    /// it holds, and negative otherwise. Needs [`crate::Detail::Margins`].
    pub fn margins(self) -> impl Iterator<Item = (CheckId, f64)> {
        let lists = self.iter().filter_map(|(part, content)| match part {
            Part::Margins(checks) => Some(checks.iter().zip(0..).map(|(&check, index)| {
                (check, f64::from_le_bytes(read(content, index * offset::VALUE_BYTES)))
            })),
            _ => None,
        });
        lists.flatten()
    }

    pub(crate) fn emitted(self) -> Option<RecordRef<'a>> {
        self.find(&Part::Emitted).map(|record| RecordRef::new(record, self.context.symbols))
    }

    pub(crate) fn released(self) -> Option<RecordRef<'a>> {
        self.find(&Part::Released).map(|record| RecordRef::new(record, self.context.symbols))
    }

    fn find(self, wanted: &Part) -> Option<&'a [u8]> {
        self.iter().find(|(part, _)| *part == wanted).map(|(_, content)| content)
    }

    fn iter(self) -> impl Iterator<Item = (&'a Part, &'a [u8])> {
        let mut rest = self.bytes;
        let reports = std::iter::from_fn(move || {
            let site = u32::from_le_bytes(*rest.first_chunk()?);
            let (report, after) =
                rest.split_at(u32::from_le_bytes(read(rest, offset::SIZE)) as usize);
            rest = after;
            Some((&self.context.sites[site as usize], report))
        });
        reports.filter_map(|(site, report)| match site {
            Site::Part(part) => Some((part, &report[offset::CONTENT as usize..])),
            _ => None,
        })
    }

    pub(crate) fn scalar(self, content: &[u8], index: usize, scalar: &Scalar) -> Value {
        let at = index as u32 * offset::VALUE_BYTES;
        let bits = u64::from_le_bytes(read(content, at));
        match &scalar.kind {
            _ if read(content, at + 8) != [1] => Value::Unknown,
            Kind::Bool => Value::Bool(bits != 0),
            Kind::Int { .. } => Value::Int(bits as i64),
            Kind::F32 | Kind::F64 => Value::Float(f64::from_bits(bits)),
            Kind::Enum(names) => {
                names.get(bits as usize).map_or(Value::Unknown, |name| Value::Text(name.clone()))
            }
            Kind::String => {
                let text = self.context.symbols.text(Symbol(bits));
                text.map_or(Value::Unknown, |text| Value::Text(text.into_owned()))
            }
        }
    }
}
