//! The halt and the `var`s of a live gate, as plain values that can outlive it.

use wai_ir::Entry;
use wai_ir::report::{Site, offset};
use wai_lower::{Order, var_words};
use wai_program::{Program, SlicingId, Var};
use wai_schema::{Domain, Kind, Scalar, Symbols, Value};

use super::live::order_record;
use super::{FeedError, LiveGate};
use crate::parts::{self, Context, Parts};
use crate::verdict::Verdict;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Halt {
    /// A `resume` or a reset ends it.
    pub by_rule: bool,
    /// Only a reset ends it.
    pub by_host: bool,
}

/// The `var`s of a gate or of one of its slices, in the order of their declarations, with enums by name.
#[derive(Clone, Debug, PartialEq)]
pub enum VarRow {
    Shared(Halt, Vec<Value>),
    /// A key that the slice does not bind is unknown. A slice that has been freed has no values.
    Slice {
        slicing: SlicingId,
        key: Vec<Value>,
        values: Option<Vec<Value>>,
    },
}

fn vars_of(program: &Program, unit: Option<SlicingId>) -> impl Iterator<Item = &Var> {
    program.vars.iter().filter(move |var| var.slicing == unit)
}

/// Adds the rows that `reports` holds.
#[inline(never)]
pub(super) fn read(context: &Context<'_>, reports: &[u8], rows: &mut Vec<VarRow>) {
    let (mut rest, program, parts) = (reports, context.program, Parts { context, bytes: &[] });
    let word = |report, at| u32::from_le_bytes(parts::read(report, at)) as usize;
    while !rest.is_empty() {
        let report;
        (report, rest) = rest.split_at(word(rest, offset::SIZE));
        let Site::Vars(unit) = context.sites[word(report, offset::SITE)] else { continue };
        let (content, mut count) = (&report[offset::CONTENT as usize..], 0);
        let mut next = |scalar: &Scalar| {
            count += 1;
            parts.scalar(content, count - 1, scalar)
        };
        let (flag, yes) = (Scalar::new(Kind::Bool), Value::Bool(true));
        let scalars = vars_of(program, unit).map(|var| &var.scalar);
        rows.push(match unit {
            None => {
                let halt = Halt { by_rule: next(&flag) == yes, by_host: next(&flag) == yes };
                VarRow::Shared(halt, scalars.map(next).collect())
            }
            Some(slicing) => {
                let goes_on = next(&flag) == yes;
                let key = program[slicing].keys.iter().map(|key| next(&key.1)).collect();
                VarRow::Slice { slicing, key, values: goes_on.then(|| scalars.map(next).collect()) }
            }
        });
    }
}

impl LiveGate {
    /// The halt and the shared `var`s.
    pub fn shared_vars(&mut self, time: i64) -> Result<(Halt, Vec<Value>), FeedError> {
        match self.ask(Order::TellVars, time)?.pop() {
            Some(VarRow::Shared(halt, values)) => Ok((halt, values)),
            _ => Err(FeedError::MalformedRecord { offset: 0 }),
        }
    }

    /// Every row. The shared one comes first.
    pub fn all_vars(&mut self, time: i64) -> Result<Vec<VarRow>, FeedError> {
        Ok([self.ask(Order::TellVars, time)?, self.ask(Order::TellSlices, time)?].concat())
    }

    /// The slices with `var`s that have taken a step since the last call, in order. They are noted
    /// only from the first call on, which gives `None`.
    pub fn stepped_slices(&mut self) -> Option<Vec<VarRow>> {
        self.gate.var_rows.replace(Vec::new())
    }

    /// Sets the row's `var`s, and makes its slice if need be. A slice must come after those that it
    /// extends, and [`LiveGate::review`] after the last. It fails if a value does not fit its type,
    /// or there can be no such slice.
    pub fn set_vars(
        &mut self,
        time: i64,
        row: &VarRow,
        sink: impl FnMut(&Verdict<'_>),
    ) -> Result<(), FeedError> {
        let (program, mut texts) = (self.gate.program().clone(), Symbols::default());
        let misfit = |what: &str| FeedError::Misfit(format!("{what} does not fit the rules"));
        let (unit, mut words, values) = match row {
            VarRow::Shared(halt, values) => {
                (None, vec![[halt.by_rule.into(), 0], [halt.by_host.into(), 0]], values)
            }
            VarRow::Slice { values: None, .. } => return Ok(()),
            VarRow::Slice { slicing, key, values: Some(values) } => {
                let keys = program.slicings.get(slicing.0 as usize).map(|it| &it.keys);
                let keys =
                    keys.filter(|keys| keys.len() == key.len()).ok_or_else(|| misfit("a key"))?;
                let bound = (0..).zip(key).filter(|(_, value)| **value != Value::Unknown);
                let mut words = vec![[bound.map(|(bit, _)| 1u64 << bit).sum(), 0]];
                for ((name, scalar), value) in keys.iter().zip(key) {
                    let encoded = encode(scalar, value, &mut texts);
                    words.push(encoded.ok_or_else(|| misfit(&format!("the key `{name}`")))?);
                }
                (Some(*slicing), words, values)
            }
        };
        if vars_of(&program, unit).count() != values.len() {
            return Err(misfit("the number of `var`s"));
        }
        for (var, value) in vars_of(&program, unit).zip(values) {
            let encoded = encode(&var.scalar, value, &mut texts);
            words.push(encoded.ok_or_else(|| misfit(&format!("the value of `{}`", var.name)))?);
        }
        self.gate.learn(&texts)?;
        let mut input = order_record(Order::SetVars(unit), time).to_vec();
        input.extend(words.into_iter().flatten().flat_map(u64::to_le_bytes));
        let earlier = self.gate.var_rows.replace(Vec::new());
        let done = self.gate.run(Entry::Feed, &input, sink);
        let made = std::mem::replace(&mut self.gate.var_rows, earlier).unwrap_or_default();
        let is_made = unit.is_none() || made.contains(row);
        self.gate.var_rows.iter_mut().for_each(|rows| rows.extend(made.iter().cloned()));
        done.and(is_made.then_some(()).ok_or_else(|| misfit("a slice")))
    }

    fn ask(&mut self, order: Order, time: i64) -> Result<Vec<VarRow>, FeedError> {
        let earlier = self.gate.var_rows.replace(Vec::new());
        let told = self.order(order, time, |_| {});
        let rows = std::mem::replace(&mut self.gate.var_rows, earlier);
        told.map(|()| rows.unwrap_or_default())
    }
}

/// `None` unless the value is unknown, or of the scalar's type and within its domain.
fn encode(scalar: &Scalar, value: &Value, texts: &mut Symbols) -> Option<[u64; 2]> {
    let words = var_words(scalar, value);
    let (low, high) = scalar.int_range();
    let fits = match (&scalar.kind, value, scalar.domain) {
        (_, Value::Unknown, _) | (Kind::Bool, Value::Bool(_), _) => true,
        (Kind::Int { .. }, Value::Int(_), _) | (Kind::Enum(_), Value::Text(_), _) => {
            words[1] == 1 && (low..=high).contains(&(words[0] as i64))
        }
        (Kind::F32 | Kind::F64, Value::Float(float), Some(Domain::Float(low, high))) => {
            (low..=high).contains(float)
        }
        (Kind::F32 | Kind::F64, Value::Float(float), _) => !float.is_nan(),
        (Kind::String, Value::Text(text), _) => texts.intern(text).0 == words[0],
        _ => false,
    };
    fits.then_some(words)
}
