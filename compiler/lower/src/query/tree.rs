//! Aggregates over members that leave in any order: those of `unique`, and the pairs of a join.
//!
//! Each group is a tree in which a node holds the partial of all below it. A member's way down is
//! the bits of its row, so a tree is no deeper than a row number is long.

use wai_emit::Emitter;
use wai_ir::{Binary, CellId, FunctionId, Ty, Value};
use wai_program::query::Query;

use super::doubt::Lanes;
use super::group::Groups;
use super::keyed::Keyed;
use super::{Owner, Turn};
use crate::Lowering;
use crate::expr::Env;
use crate::query::aggregate;

pub(super) struct Trees {
    /// By the entries that they are made of.
    members: Keyed,
    root: CellId,
    group: CellId,
    is_counted: CellId,
    parent: CellId,
    children: [CellId; 2],
    own: Vec<CellId>,
    total: Vec<CellId>,
    /// Each takes a member.
    plant: FunctionId,
    uproot: FunctionId,
}

impl Trees {
    pub(super) fn new<'p>(
        cx: &mut Lowering<'p>,
        owner: &Owner,
        query: &Query,
        groups: &Groups,
    ) -> Trees {
        let members = Keyed::new(cx, &owner.home, query.sources.len(), owner.capacity);
        let home = members.home.clone();
        let [plant, uproot] = ["plant", "uproot"]
            .map(|name| cx.b.declare(format!("{name}_{}", home.owner), &[Ty::Int], None));
        let trees = Trees {
            root: cx.int_cell(&groups.table.home, "root", 0),
            group: cx.int_cell(&home, "group", 0),
            is_counted: cx.bool_cell(&home, "counted", false),
            parent: cx.int_cell(&home, "parent", 0),
            children: [(); 2].map(|()| cx.int_cell(&home, "child", 0)),
            own: aggregate::partial_cells(cx, &home, query),
            total: aggregate::partial_cells(cx, &home, query),
            members,
            plant,
            uproot,
        };
        for (function, change) in [
            (plant, Trees::plant as fn(&Trees, &mut Lowering<'p>, Value, Value) -> Value),
            (uproot, Trees::uproot),
        ] {
            cx.function(function, |cx, params| {
                let group = cx.get_in(trees.group, params[0]);
                let lowest = change(&trees, cx, group, params[0]);
                cx.each_linked(lowest, trees.parent, |cx, node| {
                    let own = cx.load_all(&trees.own, node);
                    let total =
                        cx.load_all(&trees.children, node).into_iter().fold(own, |total, child| {
                            let below = cx.load_all(&trees.total, child);
                            aggregate::combine(cx, query, &total, &below)
                        });
                    cx.store_all(&trees.total, node, &total);
                });
                let root = cx.get_in(trees.root, group);
                let total = cx.load_all(&trees.total, root);
                cx.store_all(&groups.older, group, &total);
            });
        }
        trees
    }

    /// This and `uproot` return the lowest node whose total has changed.
    fn plant<C>(&self, e: &mut Emitter<C>, group: Value, node: Value) -> Value {
        let (root, none) = (e.get_in(self.root, group), e.b.int(0));
        let [parent, cursor, way] = [none, root, e.b.add(node, node)].map(|value| e.b.local(value));
        let goes_right = |e: &mut Emitter<C>| {
            let bits = e.b.read(way);
            let bit = e.b.with(Binary::And, bits, 1);
            e.b.with(Binary::NotEqual, bit, 0)
        };
        e.repeat(|e| {
            let (reached, one) = (e.b.read(cursor), e.b.int(1));
            let exists = e.is_row(reached);
            e.stop_unless(exists);
            e.update(way, Binary::ShiftRight, one);
            let (goes_right, children) = (goes_right(e), e.load_all(&self.children, reached));
            let child = e.b.select(goes_right, children[1], children[0]);
            e.b.write(parent, reached);
            e.b.write(cursor, child);
        });
        let (parent, is_right) = (e.b.read(parent), goes_right(e));
        e.store_all(&self.children, node, &[none; 2]);
        self.hang(e, group, parent, is_right, node);
        node
    }

    /// A leaf from below the node takes its place.
    fn uproot(&self, e: &mut Emitter<impl Sized>, group: Value, node: Value) -> Value {
        let (cursor, none) = (e.b.local(node), e.b.int(0));
        e.repeat(|e| {
            let reached = e.b.read(cursor);
            let children = e.load_all(&self.children, reached);
            let child = e.b.max(children[0], children[1]);
            let exists = e.is_row(child);
            e.stop_unless(exists);
            e.b.write(cursor, child);
        });
        let leaf = e.b.read(cursor);
        let above = self.replace(e, group, leaf, none);
        let (is_other, is_below) = (e.b.not_equal(leaf, node), e.b.equal(above, node));
        e.when(is_other, |e| {
            self.replace(e, group, node, leaf);
            let children = e.load_all(&self.children, node);
            e.store_all(&self.children, leaf, &children);
            children.into_iter().for_each(|child| e.set_in(self.parent, child, leaf));
        });
        e.b.select(is_below, leaf, above)
    }

    /// Hangs `new` where `old` hangs, and returns their parent.
    fn replace(&self, e: &mut Emitter<impl Sized>, group: Value, old: Value, new: Value) -> Value {
        let parent = e.get_in(self.parent, old);
        let right = e.get_in(self.children[1], parent);
        let is_right = e.b.equal(right, old);
        self.hang(e, group, parent, is_right, new);
        parent
    }

    fn hang<C>(
        &self,
        e: &mut Emitter<C>,
        group: Value,
        parent: Value,
        is_right: Value,
        node: Value,
    ) {
        let (has_parent, [left, right]) = (e.is_row(parent), self.children);
        e.set_in(self.parent, node, parent);
        let below = |e: &mut Emitter<C>| {
            e.either(is_right, |e| e.set_in(right, parent, node), |e| e.set_in(left, parent, node))
        };
        e.either(has_parent, below, |e| e.set_in(self.root, group, node));
    }

    /// Adds what is in `env`, which is made of these entries and came with that stream.
    pub(super) fn add_member<'p>(
        &self,
        cx: &mut Lowering<'p>,
        turn: &Turn<'p>,
        env: &mut Env,
        entries: &[Value],
        stream: usize,
        passes: Lanes,
    ) {
        turn.count_event(cx, passes.yes);
        turn.join_group(cx, env, stream, |cx, env, group| {
            let (node, partial) = (
                self.members.obtain(cx, entries, |_, _| {}),
                aggregate::partial_of(cx, turn, env, passes),
            );
            let has_room = cx.is_row(node);
            let add = |cx: &mut Lowering<'p>| {
                cx.store_all(&[self.group, self.is_counted], node, &[group, passes.yes]);
                cx.store_all(&self.own, node, &partial);
                cx.b.call(self.plant, &[node]);
                if !turn.query.is_per_event {
                    turn.note_change(cx, group, passes.yes);
                }
            };
            cx.either(has_room, add, |cx| {
                turn.lose_event(cx, stream);
                turn.leave_group(cx, group, Value::FALSE);
            });
        });
    }

    /// Runs `body` with the member that is made of these entries, its group, and whether it was counted.
    pub(super) fn with_node<C>(
        &self,
        e: &mut Emitter<C>,
        entries: &[Value],
        body: impl FnOnce(&mut Emitter<C>, [Value; 3]),
    ) {
        let node = self.members.row_of(e, entries);
        let exists = e.is_row(node);
        e.when(exists, |e| {
            let [group, is_counted] =
                [self.group, self.is_counted].map(|cell| e.get_in(cell, node));
            body(e, [node, group, is_counted]);
        });
    }

    pub(super) fn remove_member<'p>(
        &self,
        e: &mut Emitter<impl Sized>,
        turn: &Turn<'p>,
        entries: &[Value],
    ) {
        self.with_node(e, entries, |e, [node, group, is_counted]| {
            e.b.call(self.uproot, &[node]);
            self.members.discard(e, node);
            turn.leave_group(e, group, is_counted);
        });
    }
}
