//! The groups of `group by`, or the one group of a query without it.

use wai_emit::{Emitter, Val};
use wai_ir::{Binary, CellId, Value};
use wai_program::query::{Query, Window};

use super::aggregate::Partial;
use super::doubt::Lanes;
use super::keyed::{Keyed, key_width};
use super::{Kept, Owner, Turn};
use crate::expr::Env;
use crate::query::aggregate;
use crate::{Lowering, query};

/// Row 0 stands for no group, and its partials are always those of nothing.
pub(super) struct Groups {
    pub table: Keyed,
    keys: Vec<Kept>,
    /// A group's aggregates are those of `older` and `newer` together.
    pub older: Vec<CellId>,
    pub newer: Vec<CellId>,
    /// How many entries refer to the group.
    members: CellId,
    /// The groups that changed in this turn, as a list, and whether each certainly did.
    changed: [CellId; 2],
    next_changed: CellId,
    has_changed: [CellId; 2],
    /// Numbers the events, for `first` and `last`.
    pub serial: CellId,
}

impl Groups {
    pub(super) fn new(cx: &mut Lowering<'_>, owner: &Owner, query: &Query) -> Groups {
        // Those that have just been emptied live until the end of the turn.
        let capacity = match query.streams() {
            [only] if only.window != Window::All => 2 * window_capacity(query, &only.window),
            _ => owner.capacity,
        };
        let table = Keyed::new(cx, &owner.home, key_width(query.keys.len()), capacity);
        let home = table.home.clone();
        Groups {
            table,
            keys: query::kept_cells(cx, &home, &query.keys),
            older: aggregate::partial_cells(cx, &home, query),
            newer: aggregate::partial_cells(cx, &home, query),
            members: cx.int_cell(&home, "members", 0),
            changed: [(); 2].map(|()| cx.int_cell(&owner.home, "changed", 0)),
            next_changed: cx.int_cell(&home, "next_changed", 0),
            has_changed: [(); 2].map(|()| cx.bool_cell(&home, "has_changed", false)),
            serial: cx.int_cell(&owner.home, "serial", 0),
        }
    }
}

pub(super) fn window_capacity(query: &Query, window: &Window) -> u32 {
    match (window, query.item.capacity) {
        (&(Window::Length(length) | Window::LengthBatch(length)), stated) => {
            stated.unwrap_or(u32::MAX).min(length as u32)
        }
        (_, stated) => stated.unwrap_or(super::DEFAULT_CAPACITY),
    }
}

/// The lanes where `may` is known to hold.
pub(super) fn given_may(lanes: Lanes) -> Lanes {
    Lanes::new(if lanes.yes == lanes.may { Value::TRUE } else { lanes.yes }, Value::TRUE)
}

impl<'p> Turn<'p> {
    /// The values of the keys, which it also binds.
    pub(super) fn bind_keys(&self, cx: &mut Lowering<'p>, env: &mut Env) -> Vec<Val> {
        let keys = query::values_of(cx, env, &self.query.keys);
        query::bind_columns(cx, env, &self.query.keys, &keys);
        keys
    }

    pub(super) fn bind_group(&self, e: &mut Emitter<impl Sized>, env: &mut Env, group: Value) {
        let keys = query::load_kept(e, &self.groups.keys, group);
        query::bind_columns(e, env, &self.query.keys, &keys);
    }

    /// Whether a key is unknown, so that the event may belong to any group.
    pub(super) fn is_astray(&self, e: &mut Emitter<impl Sized>, keys: &[Val]) -> Value {
        let spoiled: Vec<_> =
            keys.iter().filter(|_| self.owner.is_strict).map(|&key| e.is_spoiled(key)).collect();
        e.b.any(spoiled)
    }

    /// Makes what is in `env` a member of its group, and runs `then` with that group.
    pub(super) fn join_group(
        &self,
        cx: &mut Lowering<'p>,
        env: &mut Env,
        stream: usize,
        then: impl FnOnce(&mut Lowering<'p>, &mut Env, Value),
    ) {
        let (groups, keys) = (&self.groups, self.bind_keys(cx, env));
        let (is_astray, key) = (self.is_astray(cx, &keys), groups.table.key_of(cx, &keys));
        cx.rarely(is_astray, |cx| self.doubt_window(cx, stream));
        let group = groups
            .table
            .obtain(cx, &key, |cx, group| query::store_kept(cx, &groups.keys, group, &keys));
        let is_full = cx.b.with(Binary::Equal, group, 0);
        let enter = |cx: &mut Lowering<'p>| {
            cx.add_to(groups.members, group, 1);
            then(cx, env, group);
            cx.step_by(groups.serial, 1);
        };
        cx.branch(is_full, true, |cx| self.lose_event(cx, stream), enter);
    }

    /// `counted` is whether the member passed `where`.
    pub(super) fn leave_group(&self, e: &mut Emitter<impl Sized>, group: Value, counted: Value) {
        e.add_to(self.groups.members, group, -1);
        if self.query.is_per_event {
            self.free_if_empty(e, group)
        } else {
            self.note_change(e, group, counted)
        }
    }

    fn free_if_empty(&self, e: &mut Emitter<impl Sized>, group: Value) {
        let members = e.get_in(self.groups.members, group);
        let is_empty = e.b.with(Binary::Equal, members, 0);
        e.when(is_empty, |e| self.groups.table.discard(e, group));
    }

    pub(super) fn add_to_newer(&self, cx: &mut Lowering<'p>, group: Value, partial: &[Value]) {
        let newer = cx.load_all(&self.groups.newer, group);
        let newer = aggregate::combine(cx, self.query, &newer, partial);
        cx.store_all(&self.groups.newer, group, &newer);
    }

    pub(super) fn total(&self, cx: &mut Lowering<'p>, group: Value) -> Partial {
        let [older, newer] =
            [&self.groups.older, &self.groups.newer].map(|cells| cx.load_all(cells, group));
        aggregate::combine(cx, self.query, &older, &newer)
    }

    /// Gives the row of the event in `env` now, or that of its group at the end of the turn.
    pub(super) fn offer_row(
        &self,
        cx: &mut Lowering<'p>,
        env: &Env,
        group: Value,
        is_certain: Value,
    ) {
        if self.query.is_per_event {
            let total = self.total(cx, group);
            self.produce(cx, env, &total, is_certain);
        } else {
            self.note_change(cx, group, is_certain);
        }
    }

    /// Takes in an event or a match that never leaves, or that no aggregate counts.
    pub(super) fn accumulate(&self, cx: &mut Lowering<'p>, env: &mut Env) {
        let passes = self.condition(cx, env, self.query.condition);
        cx.when(passes.may, |cx| {
            let passes = given_may(passes);
            self.count_event(cx, passes.yes);
            if self.query.aggregates.is_empty() {
                self.bind_keys(cx, env);
                return self.produce(cx, env, &[], passes.yes);
            }
            self.join_group(cx, env, 0, |cx, env, group| {
                let partial = aggregate::partial_of(cx, self, env, passes);
                self.add_to_newer(cx, group, &partial);
                self.offer_row(cx, env, group, passes.yes);
            });
        });
    }

    pub(super) fn note_change(&self, e: &mut Emitter<impl Sized>, group: Value, is_certain: Value) {
        let Groups { changed: [first, last], next_changed, has_changed: [may, yes], .. } =
            self.groups;
        let (was_certain, is_listed) = (e.get_in(yes, group), e.get_in(may, group));
        let (is_certain, is_new) = (e.b.or(was_certain, is_certain), e.b.not(is_listed));
        e.set_in(yes, group, is_certain);
        e.when(is_new, |e| {
            let (before, head, none) = (e.get(last), e.get(first), e.b.int(0));
            let has_before = e.is_row(before);
            let head = e.b.select(has_before, head, group);
            e.set_in(may, group, Value::TRUE);
            e.set_in(next_changed, before, group);
            e.set_in(next_changed, group, none);
            e.set(first, head);
            e.set(last, group);
        });
    }

    /// Gives a row for each group that has changed, and frees those that are empty.
    pub(super) fn flush_groups(&self, cx: &mut Lowering<'p>) {
        if self.query.is_per_event {
            return;
        }
        let (groups, first) = (&self.groups, cx.get(self.groups.changed[0]));
        groups.changed.into_iter().for_each(|end| cx.set_int(end, 0));
        cx.each_linked(first, groups.next_changed, |cx, group| {
            let is_certain = if self.owner.is_strict {
                cx.get_in(groups.has_changed[1], group)
            } else {
                Value::TRUE
            };
            cx.store_all(&groups.has_changed, group, &[Value::FALSE; 2]);
            self.produce_group(cx, group, is_certain);
            self.free_if_empty(cx, group);
        });
    }

    pub(super) fn produce_group(&self, cx: &mut Lowering<'p>, group: Value, is_certain: Value) {
        let (mut env, total) = (self.env.clone(), self.total(cx, group));
        self.bind_group(cx, &mut env, group);
        self.produce(cx, &env, &total, is_certain);
    }
}
