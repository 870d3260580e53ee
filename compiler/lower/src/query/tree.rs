//! Aggregates over members that leave in any order: those of `unique`, and the pairs of a join.
//!
//! Each group is a tree in which a node holds the partial of all below it. A member's way down is
//! the bits of its row, so a tree is no deeper than a row number is long.

use wai_ir::{Binary, CellId, FunctionId, Ty, Value};
use wai_program::query::Query;

use super::doubt::Lanes;
use super::group::Groups;
use super::keyed::Keyed;
use super::{Owner, Turn};
use crate::Lowering;
use crate::expr::Env;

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

impl<'p> Lowering<'p> {
    pub(super) fn trees(&mut self, owner: &Owner, query: &Query, groups: &Groups) -> Trees {
        let members = self.keyed(&owner.home, query.sources.len(), owner.capacity);
        let home = members.home.clone();
        let [plant, uproot] = ["plant", "uproot"]
            .map(|name| self.b.declare(format!("{name}_{}", home.owner), &[Ty::Int], None));
        let trees = Trees {
            root: self.int_cell(&groups.table.home, "root", 0),
            group: self.int_cell(&home, "group", 0),
            is_counted: self.bool_cell(&home, "counted", false),
            parent: self.int_cell(&home, "parent", 0),
            children: [(); 2].map(|()| self.int_cell(&home, "child", 0)),
            own: self.partial_cells(&home, query),
            total: self.partial_cells(&home, query),
            members,
            plant,
            uproot,
        };
        for (function, change) in [
            (plant, Self::plant as fn(&mut Self, &Trees, Value, Value) -> Value),
            (uproot, Self::uproot),
        ] {
            self.function(function, |this, params| {
                let group = this.get_in(trees.group, params[0]);
                let lowest = change(this, &trees, group, params[0]);
                this.each_linked(lowest, trees.parent, |this, node| {
                    let own = this.load_all(&trees.own, node);
                    let total = this.load_all(&trees.children, node).into_iter().fold(
                        own,
                        |total, child| {
                            let below = this.load_all(&trees.total, child);
                            this.combine(query, &total, &below)
                        },
                    );
                    this.store_all(&trees.total, node, &total);
                });
                let root = this.get_in(trees.root, group);
                let total = this.load_all(&trees.total, root);
                this.store_all(&groups.older, group, &total);
            });
        }
        trees
    }

    /// This and `uproot` return the lowest node whose total has changed.
    fn plant(&mut self, trees: &Trees, group: Value, node: Value) -> Value {
        let (root, none) = (self.get_in(trees.root, group), self.b.int(0));
        let [parent, cursor, way] =
            [none, root, self.b.add(node, node)].map(|value| self.b.local(value));
        let goes_right = |this: &mut Self| {
            let bits = this.b.read(way);
            let bit = this.b.with(Binary::And, bits, 1);
            this.b.with(Binary::NotEqual, bit, 0)
        };
        self.repeat(|this| {
            let (reached, one) = (this.b.read(cursor), this.b.int(1));
            let exists = this.is_row(reached);
            this.stop_unless(exists);
            this.update(way, Binary::ShiftRight, one);
            let (goes_right, children) =
                (goes_right(this), this.load_all(&trees.children, reached));
            let child = this.b.select(goes_right, children[1], children[0]);
            this.b.write(parent, reached);
            this.b.write(cursor, child);
        });
        let (parent, is_right) = (self.b.read(parent), goes_right(self));
        self.store_all(&trees.children, node, &[none; 2]);
        self.hang(trees, group, parent, is_right, node);
        node
    }

    /// A leaf from below the node takes its place.
    fn uproot(&mut self, trees: &Trees, group: Value, node: Value) -> Value {
        let (cursor, none) = (self.b.local(node), self.b.int(0));
        self.repeat(|this| {
            let reached = this.b.read(cursor);
            let children = this.load_all(&trees.children, reached);
            let child = this.b.max(children[0], children[1]);
            let exists = this.is_row(child);
            this.stop_unless(exists);
            this.b.write(cursor, child);
        });
        let leaf = self.b.read(cursor);
        let above = self.replace(trees, group, leaf, none);
        let (is_other, is_below) = (self.b.not_equal(leaf, node), self.b.equal(above, node));
        self.when(is_other, |this| {
            this.replace(trees, group, node, leaf);
            let children = this.load_all(&trees.children, node);
            this.store_all(&trees.children, leaf, &children);
            children.into_iter().for_each(|child| this.set_in(trees.parent, child, leaf));
        });
        self.b.select(is_below, leaf, above)
    }

    /// Hangs `new` where `old` hangs, and returns their parent.
    fn replace(&mut self, trees: &Trees, group: Value, old: Value, new: Value) -> Value {
        let parent = self.get_in(trees.parent, old);
        let right = self.get_in(trees.children[1], parent);
        let is_right = self.b.equal(right, old);
        self.hang(trees, group, parent, is_right, new);
        parent
    }

    fn hang(&mut self, trees: &Trees, group: Value, parent: Value, is_right: Value, node: Value) {
        let (has_parent, [left, right]) = (self.is_row(parent), trees.children);
        self.set_in(trees.parent, node, parent);
        let below = |this: &mut Self| {
            this.either(
                is_right,
                |this| this.set_in(right, parent, node),
                |this| this.set_in(left, parent, node),
            )
        };
        self.either(has_parent, below, |this| this.set_in(trees.root, group, node));
    }

    /// Adds what is in `env`, which is made of these entries and came with that stream.
    pub(super) fn add_member(
        &mut self,
        turn: &Turn<'p>,
        trees: &Trees,
        env: &mut Env,
        entries: &[Value],
        stream: usize,
        passes: Lanes,
    ) {
        self.count_event(turn, passes.yes);
        self.join_group(turn, env, stream, |this, env, group| {
            let (node, partial) = (
                this.obtain(&trees.members, entries, |_, _| {}),
                this.partial_of(turn, env, passes),
            );
            let has_room = this.is_row(node);
            let add = |this: &mut Self| {
                this.store_all(&[trees.group, trees.is_counted], node, &[group, passes.yes]);
                this.store_all(&trees.own, node, &partial);
                this.b.call(trees.plant, &[node]);
                if !turn.query.is_per_event {
                    this.note_change(turn, group, passes.yes);
                }
            };
            this.either(has_room, add, |this| {
                this.lose_event(turn, stream);
                this.leave_group(turn, group, Value::FALSE);
            });
        });
    }

    /// Runs `body` with the member that is made of these entries, its group, and whether it was counted.
    pub(super) fn with_node(
        &mut self,
        trees: &Trees,
        entries: &[Value],
        body: impl FnOnce(&mut Self, [Value; 3]),
    ) {
        let node = self.row_of(&trees.members, entries);
        let exists = self.is_row(node);
        self.when(exists, |this| {
            let [group, is_counted] =
                [trees.group, trees.is_counted].map(|cell| this.get_in(cell, node));
            body(this, [node, group, is_counted]);
        });
    }

    pub(super) fn remove_member(&mut self, turn: &Turn<'p>, trees: &Trees, entries: &[Value]) {
        self.with_node(trees, entries, |this, [node, group, is_counted]| {
            this.b.call(trees.uproot, &[node]);
            this.discard(&trees.members, node);
            this.leave_group(turn, group, is_counted);
        });
    }
}
