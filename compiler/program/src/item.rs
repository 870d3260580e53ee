//! The items of a linked program.

use std::ops::Range;

use wai_schema::{EventId, Scalar, Schema, Symbols, Value};

use crate::expr::{Expr, ExprId, Exprs, Path, Reduction};
use crate::facts::IdSet;
use crate::model::Model;
use crate::omission::Omission;
use crate::pattern::Pattern;
use crate::query::Query;
use crate::test_block::Test;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Program {
    pub schema: Schema,
    /// One for each event of the schema.
    pub behaviours: Vec<Behaviour>,
    pub exprs: Exprs,
    /// The texts of the string constants.
    pub symbols: Symbols,
    pub vars: Vec<Var>,
    /// In source order.
    pub checks: Vec<Check>,
    pub rules: Vec<Rule>,
    pub queries: Vec<Query>,
    /// `prove` items, which the gate does not run.
    pub claims: Vec<Check>,
    pub slicings: Vec<Slicing>,
    pub tests: Vec<Test>,
    /// For drawing only.
    pub zones: Vec<crate::Zone>,
    /// If an event says `every`.
    pub model: Option<Model>,
    /// How many obligations each slice may keep, if the host says.
    pub entries_per_slice: Option<u32>,
    /// What keeps it from gating a robot, in source order.
    pub omissions: Vec<Omission>,
    pub origin: crate::Origin,
}

macro_rules! ids {
    ($($id:ident => $field:ident: $item:ty),*) => {$(
        #[doc = concat!("An index into [`Program::", stringify!($field), "`].")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $id(pub u32);

        impl std::ops::Index<$id> for Program {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$field[id.0 as usize]
            }
        }
    )*};
}

ids!(CheckId => checks: Check, RuleId => rules: Rule, VarId => vars: Var, SlicingId => slicings: Slicing);
ids!(QueryId => queries: Query);

impl Program {
    pub fn behaviour(&self, event: EventId) -> &Behaviour {
        &self.behaviours[event.0 as usize]
    }

    /// Whether it is an event that can go stale.
    pub fn is_sensor(&self, event: EventId) -> bool {
        self.behaviour(event).stale.is_some() && !self.schema[event].is_action
    }

    /// For each key of the slicing, the event's field that binds it. Empty if it binds none.
    pub fn binding(&self, id: SlicingId, event: EventId) -> &[Option<ExprId>] {
        self[id].bindings.iter().find(|it| it.0 == event).map_or(&[], |it| &it.1)
    }

    /// A bit for each key of the slicing that the event binds.
    pub fn key_mask(&self, id: SlicingId, event: EventId) -> u32 {
        let fields = self.binding(id, event).iter().rev();
        fields.fold(0, |mask, field| mask << 1 | u32::from(field.is_some()))
    }
}

/// Bytes of one of the program's source files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    pub file: u32,
    pub bytes: Range<usize>,
}

/// What an event's declaration says beyond its fields.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Behaviour {
    pub location: Location,
    /// In nanoseconds.
    pub stale: Option<i64>,
    /// Has no temporal operator.
    pub fallback: Option<Data>,
    /// For `fallback last_known`, the check that the fallback can be worked out at present.
    pub last_known: Option<CheckId>,
    pub repair: Option<Repair>,
    /// How many elements of each array may be kept for later steps, if the file says.
    pub capacity: Option<u32>,
}

/// What goes out in place of an action that breaks a hard check, if that meets them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Repair {
    /// The nearest point that the linear constraints allow.
    Nearest,
    /// The largest share of it.
    Slower,
}

impl Repair {
    /// As a rule file states it.
    pub fn clause(self) -> &'static str {
        match self {
            Repair::Nearest => "repair nearest",
            Repair::Slower => "repair slower",
        }
    }
}

/// A whole record or part of one, in the shape and the units of the slot that it fills.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Data {
    Scalar(ExprId),
    /// Every declared field, in order.
    Record(Vec<Data>),
    List(Vec<Data>),
    /// `element` for each [`crate::Expr::Index`] number `index` below `len`.
    Array {
        index: u32,
        len: ExprId,
        element: Box<Data>,
    },
}

impl Data {
    pub fn for_each_expr(&self, visit: &mut impl FnMut(ExprId)) {
        match self {
            Data::Scalar(expr) => visit(*expr),
            Data::Record(parts) | Data::List(parts) => {
                parts.iter().for_each(|part| part.for_each_expr(visit))
            }
            Data::Array { len, element, .. } => {
                visit(*len);
                element.for_each_expr(visit);
            }
        }
    }
}

/// One scalar: a `var` that is a record or an array is several, such as `goal.x` and `seen[2]`.
#[derive(Clone, Debug, PartialEq)]
pub struct Var {
    pub name: String,
    pub location: Location,
    pub scalar: Scalar,
    pub initial: Value,
    pub slicing: Option<SlicingId>,
}

/// What checks and production rules have in common.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Item {
    /// Unique; `left.stop` inside the module instance `left`.
    pub name: String,
    pub doc: String,
    /// The whole item, without its doc comment.
    pub location: Location,
    pub steps: Steps,
    pub slicing: Option<SlicingId>,
    pub capacity: Option<u32>,
    /// The values that a finding shows.
    pub watches: Vec<Watch>,
}

/// When an item is judged, with the steps that it takes from the writers of `var`s.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Steps {
    /// An action is here if it is read or listed in `on`; its steps are then its releases.
    pub events: IdSet<EventId>,
    /// Actions that are named only in `age`: each proposal is a step.
    pub proposals: IdSet<EventId>,
    /// The periods of `every`, in nanoseconds.
    pub periods: IdSet<i64>,
    /// Whether the item itself says `on` or `every`.
    pub is_explicit: bool,
}

/// A field, `let`, `var` or call that an item reads, with no free index and no future operator.
#[derive(Clone, Debug, PartialEq)]
pub struct Watch {
    /// As the source spells it, such as `clearance(scan)`.
    pub label: String,
    pub expr: ExprId,
    /// Gives the unit, an enum's names, and whether a float came from an `f32`.
    pub scalar: Scalar,
    /// The value that this accounts for: by the element that decided a reduction, or by the length
    /// of an empty array or a blind scan. It is unknown, and not to be shown, if there is no such cause.
    pub explains: Option<ExprId>,
}

impl Watch {
    /// Whether a finding shows it, when it has this value.
    pub fn is_shown(&self, value: &Value) -> bool {
        self.explains.is_none() || *value != Value::Unknown
    }

    /// Whether this is the length of a scan that has too few valid beams.
    pub fn is_of_blind_scan(&self, exprs: &Exprs) -> bool {
        self.explains.is_some_and(|value| matches!(exprs[value], Expr::Pick { .. }))
    }

    /// If this is the length of an empty array, the reduction that has no value over it.
    pub fn empty_reduction(&self, exprs: &Exprs) -> Option<Reduction> {
        match (&exprs[self.explains?], &exprs[self.expr]) {
            (&Expr::Reduce { op, len, .. }, Expr::Pick { options, .. }) if **options == [len] => {
                Some(op)
            }
            _ => None,
        }
    }
}

/// A `hard` or `soft` rule or property, or an assumption.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub item: Item,
    pub severity: Severity,
    pub class: Class,
    /// The actions that it reads or lists in `on`; every action for an assumption that has none.
    pub gates: IdSet<EventId>,
    /// Whether it lists an action in `on`.
    pub is_precondition: bool,
    pub formula: Formula,
    /// For a future formula or a query: what it demands of the present, and so of a standing action.
    pub implied: Option<ExprId>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Expr(ExprId),
    Pattern(Pattern),
    /// Each of its rows is a violation.
    Query(QueryId),
}

impl Formula {
    /// The expressions that it is made of. Those of a query are the query's own.
    pub fn roots(&self) -> &[ExprId] {
        match self {
            Formula::Expr(expr) => std::slice::from_ref(expr),
            Formula::Pattern(pattern) => &pattern.letters,
            Formula::Query(_) => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    Hard,
    Soft {
        weight: f64,
    },
    Assumption,
    /// A `prove` item, which only a prover judges.
    Claim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Sat,
    Fd,
    Lr,
    Nl,
}

impl Class {
    pub fn name(self) -> &'static str {
        ["SAT", "FD", "LR", "NL"][self as usize]
    }
}

/// A production rule. One that rewrites an action may have other effects too.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    pub item: Item,
    pub priority: i64,
    /// Each effect with the condition that it stands under, which may be the constant `true`.
    pub effects: Vec<(ExprId, Effect)>,
}

/// Values are in the unit of the place that they go to. The lowering rounds them to an `f32` and
/// applies domains. A path may end at an array of scalars, which then means each element, and its
/// indices are constants.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    SetVar(VarId, ExprId),
    SetField(EventId, Path, ExprId),
    Scale(EventId, ExprId),
    Limit { action: EventId, path: Path, low: ExprId, high: ExprId },
    Emit(EventId, Data),
    Halt,
    Resume,
}

impl Effect {
    /// The action that it rewrites.
    pub fn rewritten(&self) -> Option<EventId> {
        match *self {
            Effect::SetField(action, ..)
            | Effect::Scale(action, _)
            | Effect::Limit { action, .. } => Some(action),
            _ => None,
        }
    }

    /// Visits its values.
    pub fn for_each_expr(&self, mut visit: impl FnMut(ExprId)) {
        match self {
            Effect::SetVar(_, value) | Effect::SetField(_, _, value) | Effect::Scale(_, value) => {
                visit(*value)
            }
            Effect::Limit { low, high, .. } => [*low, *high].into_iter().for_each(visit),
            Effect::Emit(_, data) => data.for_each_expr(&mut visit),
            Effect::Halt | Effect::Resume => {}
        }
    }
}

impl Rule {
    pub fn rewrites(&self, action: EventId) -> bool {
        self.effects.iter().any(|(_, effect)| effect.rewritten() == Some(action))
    }

    /// Its conditions and the values of its effects.
    pub fn roots(&self) -> Vec<ExprId> {
        let mut roots = Vec::new();
        self.for_each_expr(|expr| roots.push(expr));
        roots
    }

    /// Visits its conditions and the values of its effects.
    pub fn for_each_expr(&self, mut visit: impl FnMut(ExprId)) {
        for (condition, effect) in &self.effects {
            visit(*condition);
            effect.for_each_expr(&mut visit);
        }
    }
}

/// One `for each`. Items that share a sliced `var` share their slicing; others have their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Slicing {
    /// Bools, integers, enums or strings.
    pub keys: Vec<(String, Scalar)>,
    /// For each event that its items name or list in `on`, the field that binds each key, if any.
    pub bindings: Vec<(EventId, Vec<Option<ExprId>>)>,
    /// How many slices may live at once, if the file says.
    pub capacity: Option<u32>,
}
