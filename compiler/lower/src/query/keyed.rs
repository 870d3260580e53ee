//! Rows by key, and lists of rows by key.

use wai_ir::{Address, Binary, CellId, Memory, RegionId, Ty, Unary, Value, Width};

use super::Owner;
use crate::Lowering;
use crate::container::{Index, Pool};
use crate::expr::Val;
use crate::state::Home;

/// At most one row for each key. With no key there is one row, which always exists.
#[derive(Clone)]
pub(super) struct Keyed {
    pub home: Home,
    rows: Option<(Pool, Index)>,
    keys: Vec<CellId>,
    /// Where a float turns into its bits.
    scratch: RegionId,
}

/// For each key, a list of rows of another table, oldest first.
pub(super) struct Chains {
    lists: Keyed,
    /// The first and the last member of a list.
    ends: [CellId; 2],
    /// Each member's list, and the members before and after it.
    list: CellId,
    links: [CellId; 2],
}

/// Finds the rows whose keys may equal some others.
pub(super) struct Finder {
    by_key: Chains,
    /// For keys that are unknown, which may equal any.
    all: Option<Chains>,
}

/// How many integers stand for that many values.
pub(super) fn key_width(values: usize) -> usize {
    values + values.div_ceil(64)
}

impl Lowering<'_> {
    pub(super) fn keyed(&mut self, owner: &Home, width: usize, capacity: u32) -> Keyed {
        let scratch = self.b.region(&owner.owner, "scratch", 8);
        if width == 0 {
            return Keyed { home: self.table(owner, 2).0, rows: None, keys: Vec::new(), scratch };
        }
        let pool = self.pool(owner, capacity);
        let keys: Vec<_> = (0..width).map(|_| self.int_cell(&pool.home, "key", 0)).collect();
        let index = self.index(&pool, keys.clone(), true);
        Keyed { home: pool.home.clone(), rows: Some((pool, index)), keys, scratch }
    }

    /// Integers that are equal when the values are, with unknown equal to itself.
    pub(super) fn key_of(&mut self, table: &Keyed, vals: &[Val]) -> Vec<Value> {
        let known: Vec<_> = vals.iter().map(|&val| self.is_known(val)).collect();
        let mut key: Vec<_> = known.chunks(64).map(|known| self.b.bits(known)).collect();
        for (val, is_known) in vals.iter().zip(known) {
            let (bits, zero) = (self.bits_in(table, val.value), self.b.int(0));
            key.push(self.b.select(is_known, bits, zero));
        }
        key
    }

    fn bits_in(&mut self, table: &Keyed, value: Value) -> Value {
        match self.b.ty(value) {
            Ty::Int => value,
            Ty::Bool => self.b.unary(Unary::BoolToInt, value),
            Ty::Float => {
                let at = Address {
                    memory: Memory::Region(table.scratch),
                    base: self.b.int(0),
                    offset: 0,
                };
                let zero = self.b.float(0.0);
                let is_zero = self.b.equal(value, zero);
                let unsigned_zero = self.b.select(is_zero, zero, value);
                self.b.store(at, Width::F64, unsigned_zero);
                self.b.load(at, Width::I64)
            }
        }
    }

    /// The key's row, or 0.
    pub(super) fn row_of(&mut self, table: &Keyed, key: &[Value]) -> Value {
        match &table.rows {
            Some((_, index)) => self.find(index, key),
            None => self.b.int(1),
        }
    }

    /// The key's row, or 0 at capacity. A new row holds what it last held until `fresh` has run.
    pub(super) fn obtain(
        &mut self,
        table: &Keyed,
        key: &[Value],
        fresh: impl FnOnce(&mut Self, Value),
    ) -> Value {
        let found = self.row_of(table, key);
        let Some((pool, index)) = &table.rows else { return found };
        let (row, is_new) = (self.b.local(found), self.b.with(Binary::Equal, found, 0));
        self.when(is_new, |this| {
            let new = this.take_row(pool);
            let exists = this.is_row(new);
            this.b.write(row, new);
            this.when(exists, |this| {
                this.store_all(&table.keys, new, key);
                this.insert(index, new);
                fresh(this, new);
            });
        });
        self.b.read(row)
    }

    pub(super) fn discard(&mut self, table: &Keyed, row: Value) {
        if let Some((pool, index)) = &table.rows {
            self.remove(index, row);
            self.free_row(pool, row);
        }
    }

    pub(super) fn chains(
        &mut self,
        owner: &Home,
        members: &Home,
        width: usize,
        capacity: u32,
    ) -> Chains {
        let lists = self.keyed(owner, width, capacity);
        Chains {
            ends: ["first", "last"].map(|name| self.int_cell(&lists.home, name, 0)),
            list: self.int_cell(members, "list", 0),
            links: ["before", "after"].map(|name| self.int_cell(members, name, 0)),
            lists,
        }
    }

    pub(super) fn put_last(&mut self, chains: &Chains, row: Value, key: &[Value]) {
        let list = self.obtain(&chains.lists, key, |_, _| {});
        let last = self.get_in(chains.ends[1], list);
        let none = self.b.int(0);
        self.splice(chains, list, row, [last, none]);
    }

    pub(super) fn put_after(&mut self, chains: &Chains, row: Value, before: Value) {
        let (list, after) = (self.list_of(chains, before), self.get_in(chains.links[1], before));
        self.splice(chains, list, row, [before, after]);
    }

    fn splice(&mut self, chains: &Chains, list: Value, row: Value, neighbours: [Value; 2]) {
        self.set_in(chains.list, row, list);
        self.store_all(&chains.links, row, &neighbours);
        (0..2).for_each(|side| self.point(chains, list, side, neighbours[side], row));
    }

    /// Makes the neighbour on one side, or else that end of the list, lead to `target`.
    fn point(
        &mut self,
        chains: &Chains,
        list: Value,
        side: usize,
        neighbour: Value,
        target: Value,
    ) {
        let (exists, end) = (self.is_row(neighbour), self.get_in(chains.ends[side], list));
        let end = self.b.select(exists, end, target);
        self.set_in(chains.ends[side], list, end);
        // Row 0 takes the write when there is no neighbour.
        self.set_in(chains.links[1 - side], neighbour, target);
    }

    pub(super) fn unlink(&mut self, chains: &Chains, row: Value) {
        let (list, neighbours) = (self.list_of(chains, row), self.load_all(&chains.links, row));
        (0..2).for_each(|side| {
            self.point(chains, list, side, neighbours[side], neighbours[1 - side])
        });
        let either = self.b.or(neighbours[0], neighbours[1]);
        let was_alone = self.b.with(Binary::Equal, either, 0);
        self.when(was_alone, |this| this.discard(&chains.lists, list));
    }

    fn list_of(&mut self, chains: &Chains, row: Value) -> Value {
        if chains.lists.rows.is_some() { self.get_in(chains.list, row) } else { self.b.int(1) }
    }

    /// The oldest row with the key, or 0.
    pub(super) fn first_of(&mut self, chains: &Chains, key: &[Value]) -> Value {
        let list = self.row_of(&chains.lists, key);
        self.get_in(chains.ends[0], list)
    }

    /// The deadline of the oldest row of a list with no key.
    pub(super) fn first_deadline(&mut self, chains: &Chains, deadline: CellId) -> Value {
        let first = self.first_of(chains, &[]);
        let (exists, deadline, forever) =
            (self.is_row(first), self.get_in(deadline, first), self.b.int(crate::time::FOREVER));
        self.b.select(exists, deadline, forever)
    }

    pub(super) fn finder(
        &mut self,
        owner: &Owner,
        members: &Home,
        keys: usize,
        capacity: u32,
    ) -> Finder {
        let follows_unknown = owner.is_strict && keys > 0;
        Finder {
            by_key: self.chains(&owner.home, members, key_width(keys), capacity),
            all: follows_unknown.then(|| self.chains(&owner.home, members, 0, capacity)),
        }
    }

    /// All keys that are unknown somewhere are one key, which is zero throughout.
    fn finder_key(&mut self, finder: &Finder, vals: &[Val]) -> (Vec<Value>, Value) {
        let known: Vec<_> = vals.iter().map(|&val| self.is_known(val)).collect();
        let is_known = self.b.all(known);
        let vals: Vec<_> = vals.iter().map(|&val| self.only_if(val, is_known)).collect();
        (self.key_of(&finder.by_key.lists, &vals), is_known)
    }

    pub(super) fn file_under(&mut self, finder: &Finder, row: Value, keys: &[Val]) {
        let (key, _) = self.finder_key(finder, keys);
        self.put_last(&finder.by_key, row, &key);
        finder.all.iter().for_each(|all| self.put_last(all, row, &[]));
    }

    pub(super) fn unfile(&mut self, finder: &Finder, row: Value) {
        [&finder.by_key].into_iter().chain(&finder.all).for_each(|chains| self.unlink(chains, row));
    }

    pub(super) fn each_candidate(
        &mut self,
        finder: &Finder,
        keys: &[Val],
        body: impl FnOnce(&mut Self, Value),
    ) {
        let ((key, is_known), none) = (self.finder_key(finder, keys), self.b.int(0));
        let equal = self.first_of(&finder.by_key, &key);
        let Some(all) = &finder.all else {
            let first = self.b.select(is_known, equal, none);
            return self.each_linked(first, finder.by_key.links[1], body);
        };
        let (unknown, any) =
            (self.first_of(&finder.by_key, &vec![none; key.len()]), self.first_of(all, &[]));
        let starts = [self.b.select(is_known, equal, any), self.b.select(is_known, unknown, none)];
        let [cursor, then] = starts.map(|start| self.b.local(start));
        self.repeat(|this| {
            let (reached, later) = (this.b.read(cursor), this.b.read(then));
            let goes_on = this.is_row(reached);
            let (row, later) =
                (this.b.select(goes_on, reached, later), this.b.select(goes_on, later, none));
            let exists = this.is_row(row);
            this.stop_unless(exists);
            let [alike, next] =
                [&finder.by_key, all].map(|chains| this.get_in(chains.links[1], row));
            let next = this.b.select(is_known, alike, next);
            this.b.write(cursor, next);
            this.b.write(then, later);
            body(this, row);
        });
    }
}
