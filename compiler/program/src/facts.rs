//! What an expression depends on, worked out once as it is added.

use crate::past::Looks;
use std::sync::Arc;

use wai_schema::EventId;

use crate::expr::{Expr, ExprId, Exprs};
use crate::item::VarId;

/// A small sorted set that is cheap to share.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct IdSet<T>(Members<T>);

/// Most sets have one member or none, and then allocate nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Members<T> {
    Lone(Option<T>),
    Several(Arc<[T]>),
}

impl<T> Default for IdSet<T> {
    fn default() -> Self {
        IdSet(Members::Lone(None))
    }
}

impl<T: Copy + Ord> IdSet<T> {
    pub fn insert(&mut self, id: T) {
        self.extend(&IdSet(Members::Lone(Some(id))));
    }

    pub fn extend(&mut self, other: &IdSet<T>) {
        if self.is_empty() {
            self.clone_from(other);
        } else if other.iter().any(|id| self.binary_search(id).is_err()) {
            *self = self.iter().chain(other.iter()).copied().collect();
        }
    }
}

impl<T: Ord> FromIterator<T> for IdSet<T> {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let mut ids: Vec<T> = ids.into_iter().collect();
        ids.sort();
        ids.dedup();
        IdSet(if ids.len() > 1 { Members::Several(ids.into()) } else { Members::Lone(ids.pop()) })
    }
}

impl<T> std::ops::Deref for IdSet<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.0 {
            Members::Lone(id) => id.as_slice(),
            Members::Several(ids) => ids,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    /// Every event that it names.
    pub names: IdSet<EventId>,
    /// Those that it names other than in `age`. To read an action is to gate it.
    pub reads: IdSet<EventId>,
    /// Those whose latest fields it reads at the present step.
    pub fields: IdSet<EventId>,
    /// Those whose occurrence it tests at the present step.
    pub occurs: IdSet<EventId>,
    /// Those that it compares with their own past: in `previous`, `dt` or `prev`, or by an
    /// occurrence under `since`.
    pub recalls: IdSet<EventId>,
    pub vars: IdSet<VarId>,
    /// A bit for each [`Expr::Index`] that no reduction inside it binds.
    pub free_indices: u32,
    /// Whether its value moves with `now` or an `age`.
    pub moves_with_time: bool,
    /// Whether it has `prev`, `since` or `held`.
    pub has_past: bool,
    pub has_future: bool,
    pub has_key: bool,
    pub has_reduction: bool,
    pub has_unpack: bool,
    /// Whether it has an [`Expr::AsOf`], of whose operand no other fact here tells.
    pub has_as_of: bool,
    /// The length of the longest chain of operands.
    pub depth: u32,
}

impl Facts {
    pub(crate) fn of(expr: &Expr, exprs: &Exprs) -> Facts {
        let mut facts = Facts::default();
        match expr {
            Expr::And(operands) | Expr::Or(operands) => facts.absorb_all(operands, exprs),
            Expr::Pick { index, options } => {
                facts.absorb_all(options, exprs);
                facts.absorb(exprs.facts(*index));
            }
            _ => expr.for_each_operand(|operand| facts.absorb(exprs.facts(operand))),
        }
        facts.depth += 1;
        match *expr {
            Expr::Field(event, _) | Expr::Len(event, _) => facts.read(event).fields.insert(event),
            Expr::Occurs(event) => facts.read(event).occurs.insert(event),
            Expr::Dt(event) => facts.read(event).recalls.insert(event),
            Expr::Previous(event, _) => {
                facts.read(event).recalls.insert(event);
                facts.fields.insert(event);
                facts.moves_with_time = false;
                facts.occurs = IdSet::default();
            }
            Expr::AsOf(event, _) => {
                facts = Facts { depth: facts.depth, has_as_of: true, ..Facts::default() };
                facts.read(event).fields.insert(event);
            }
            Expr::Unpack { .. } => facts.has_unpack = true,
            Expr::Age(event) => {
                facts.names.insert(event);
                facts.moves_with_time = true;
            }
            Expr::Now => facts.moves_with_time = true,
            Expr::Var(var) => facts.vars.insert(var),
            Expr::Key(_) | Expr::Column(_) => facts.has_key = true,
            Expr::Index(index) | Expr::Carried(index, _) => facts.free_indices = 1 << index,
            Expr::Reduce { index, len, .. } | Expr::Iterate { index, times: len, .. } => {
                facts.free_indices &= !(1 << index);
                facts.free_indices |= exprs.facts(len).free_indices;
                facts.has_reduction = true;
            }
            Expr::Past(past) => {
                match past.looks() {
                    Looks::AtOneStep => facts.recalls.extend(&facts.reads.clone()),
                    Looks::AtSteps => facts.recalls.extend(&facts.occurs.clone()),
                    Looks::AtAllTimes => {}
                }
                facts.has_past = true;
            }
            Expr::Next(_) | Expr::Until(..) => facts.has_future = true,
            _ => {}
        }
        facts
    }

    /// Adds what `other` depends on.
    pub fn absorb(&mut self, other: &Facts) {
        self.names.extend(&other.names);
        self.reads.extend(&other.reads);
        self.fields.extend(&other.fields);
        self.occurs.extend(&other.occurs);
        self.recalls.extend(&other.recalls);
        self.vars.extend(&other.vars);
        self.free_indices |= other.free_indices;
        self.moves_with_time |= other.moves_with_time;
        self.has_past |= other.has_past;
        self.has_future |= other.has_future;
        self.has_key |= other.has_key;
        self.has_reduction |= other.has_reduction;
        self.has_unpack |= other.has_unpack;
        self.has_as_of |= other.has_as_of;
        self.depth = self.depth.max(other.depth);
    }

    /// By halves, since growing a set one member at a time takes quadratic time.
    fn absorb_all(&mut self, operands: &[ExprId], exprs: &Exprs) {
        if operands.len() <= 8 {
            return operands.iter().for_each(|&operand| self.absorb(exprs.facts(operand)));
        }
        let ((first, second), mut rest) = (operands.split_at(operands.len() / 2), Facts::default());
        self.absorb_all(first, exprs);
        rest.absorb_all(second, exprs);
        self.absorb(&rest);
    }

    fn read(&mut self, event: EventId) -> &mut Facts {
        self.names.insert(event);
        self.reads.insert(event);
        self
    }
}
