//! Rows by key, and lists of rows by key.

use wai_emit::{Emitter, Home, Index, Pool, Val};
use wai_ir::{Address, Binary, CellId, Memory, RegionId, Ty, Unary, Value, Width};

use super::Owner;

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

impl Keyed {
    pub(super) fn new(
        e: &mut Emitter<impl Sized>,
        owner: &Home,
        width: usize,
        capacity: u32,
    ) -> Keyed {
        let scratch = e.b.region(&owner.owner, "scratch", 8);
        if width == 0 {
            return Keyed { home: e.table(owner, 2).0, rows: None, keys: Vec::new(), scratch };
        }
        let pool = Pool::new(e, owner, capacity);
        let keys: Vec<_> = (0..width).map(|_| e.int_cell(&pool.home, "key", 0)).collect();
        // The first integer says which values are known.
        let index = Index::new(e, &pool, keys.clone(), true).hashing_from(1);
        Keyed { home: pool.home.clone(), rows: Some((pool, index)), keys, scratch }
    }

    /// Integers that are equal when the values are, with unknown equal to itself.
    pub(super) fn key_of(&self, e: &mut Emitter<impl Sized>, vals: &[Val]) -> Vec<Value> {
        let known: Vec<_> = vals.iter().map(|&val| e.is_known(val)).collect();
        let mut key: Vec<_> = known.chunks(64).map(|known| e.b.bits(known)).collect();
        for (val, is_known) in vals.iter().zip(known) {
            let (bits, zero) = (self.bits_in(e, val.value), e.b.int(0));
            key.push(e.b.select(is_known, bits, zero));
        }
        key
    }

    fn bits_in(&self, e: &mut Emitter<impl Sized>, value: Value) -> Value {
        match e.b.ty(value) {
            Ty::Int => value,
            Ty::Bool => e.b.unary(Unary::BoolToInt, value),
            Ty::Float => {
                let at =
                    Address { memory: Memory::Region(self.scratch), base: e.b.int(0), offset: 0 };
                let zero = e.b.float(0.0);
                let is_zero = e.b.equal(value, zero);
                let unsigned_zero = e.b.select(is_zero, zero, value);
                e.b.store(at, Width::F64, unsigned_zero);
                e.b.load(at, Width::I64)
            }
        }
    }

    /// The key's row, or 0.
    pub(super) fn row_of(&self, e: &mut Emitter<impl Sized>, key: &[Value]) -> Value {
        match &self.rows {
            Some((_, index)) => index.find(e, key),
            None => e.b.int(1),
        }
    }

    /// The key's row, or 0 at capacity. A new row holds what it last held until `fresh` has run.
    pub(super) fn obtain<C>(
        &self,
        e: &mut Emitter<C>,
        key: &[Value],
        fresh: impl FnOnce(&mut Emitter<C>, Value),
    ) -> Value {
        let found = self.row_of(e, key);
        let Some((pool, index)) = &self.rows else { return found };
        let (row, is_new) = (e.b.local(found), e.b.with(Binary::Equal, found, 0));
        e.when(is_new, |e| {
            let new = pool.take(e);
            let exists = e.is_row(new);
            e.b.write(row, new);
            e.when(exists, |e| {
                e.store_all(&self.keys, new, key);
                index.insert(e, new);
                fresh(e, new);
            });
        });
        e.b.read(row)
    }

    pub(super) fn discard(&self, e: &mut Emitter<impl Sized>, row: Value) {
        if let Some((pool, index)) = &self.rows {
            index.remove(e, row);
            pool.free(e, row);
        }
    }
}

impl Chains {
    pub(super) fn new(
        e: &mut Emitter<impl Sized>,
        owner: &Home,
        members: &Home,
        width: usize,
        capacity: u32,
    ) -> Chains {
        let lists = Keyed::new(e, owner, width, capacity);
        Chains {
            ends: ["first", "last"].map(|name| e.int_cell(&lists.home, name, 0)),
            list: e.int_cell(members, "list", 0),
            links: ["before", "after"].map(|name| e.int_cell(members, name, 0)),
            lists,
        }
    }

    pub(super) fn put_last(&self, e: &mut Emitter<impl Sized>, row: Value, key: &[Value]) {
        let list = self.lists.obtain(e, key, |_, _| {});
        let last = e.get_in(self.ends[1], list);
        let none = e.b.int(0);
        self.splice(e, list, row, [last, none]);
    }

    pub(super) fn put_after(&self, e: &mut Emitter<impl Sized>, row: Value, before: Value) {
        let (list, after) = (self.list_of(e, before), e.get_in(self.links[1], before));
        self.splice(e, list, row, [before, after]);
    }

    fn splice(&self, e: &mut Emitter<impl Sized>, list: Value, row: Value, neighbours: [Value; 2]) {
        e.set_in(self.list, row, list);
        e.store_all(&self.links, row, &neighbours);
        (0..2).for_each(|side| self.point(e, list, side, neighbours[side], row));
    }

    /// Makes the neighbour on one side, or else that end of the list, lead to `target`.
    fn point(
        &self,
        e: &mut Emitter<impl Sized>,
        list: Value,
        side: usize,
        neighbour: Value,
        target: Value,
    ) {
        let (exists, end) = (e.is_row(neighbour), e.get_in(self.ends[side], list));
        let end = e.b.select(exists, end, target);
        e.set_in(self.ends[side], list, end);
        // Row 0 takes the write when there is no neighbour.
        e.set_in(self.links[1 - side], neighbour, target);
    }

    pub(super) fn unlink(&self, e: &mut Emitter<impl Sized>, row: Value) {
        let (list, neighbours) = (self.list_of(e, row), e.load_all(&self.links, row));
        (0..2).for_each(|side| self.point(e, list, side, neighbours[side], neighbours[1 - side]));
        let either = e.b.or(neighbours[0], neighbours[1]);
        let was_alone = e.b.with(Binary::Equal, either, 0);
        e.when(was_alone, |e| self.lists.discard(e, list));
    }

    fn list_of(&self, e: &mut Emitter<impl Sized>, row: Value) -> Value {
        if self.lists.rows.is_some() { e.get_in(self.list, row) } else { e.b.int(1) }
    }

    /// The oldest row with the key, or 0.
    pub(super) fn first_of(&self, e: &mut Emitter<impl Sized>, key: &[Value]) -> Value {
        let list = self.lists.row_of(e, key);
        e.get_in(self.ends[0], list)
    }

    /// The deadline of the oldest row of a list with no key.
    pub(super) fn first_deadline(&self, e: &mut Emitter<impl Sized>, deadline: CellId) -> Value {
        let first = self.first_of(e, &[]);
        let (exists, deadline, forever) =
            (e.is_row(first), e.get_in(deadline, first), e.b.int(wai_emit::FOREVER));
        e.b.select(exists, deadline, forever)
    }
}

impl Finder {
    pub(super) fn new(
        e: &mut Emitter<impl Sized>,
        owner: &Owner,
        members: &Home,
        keys: usize,
        capacity: u32,
    ) -> Finder {
        let follows_unknown = owner.is_strict && keys > 0;
        Finder {
            by_key: Chains::new(e, &owner.home, members, key_width(keys), capacity),
            all: follows_unknown.then(|| Chains::new(e, &owner.home, members, 0, capacity)),
        }
    }

    /// All keys that are unknown somewhere are one key, which is zero throughout.
    fn key(&self, e: &mut Emitter<impl Sized>, vals: &[Val]) -> (Vec<Value>, Value) {
        let known: Vec<_> = vals.iter().map(|&val| e.is_known(val)).collect();
        let is_known = e.b.all(known);
        let vals: Vec<_> = vals.iter().map(|&val| e.only_if(val, is_known)).collect();
        (self.by_key.lists.key_of(e, &vals), is_known)
    }

    pub(super) fn file_under(&self, e: &mut Emitter<impl Sized>, row: Value, keys: &[Val]) {
        let (key, _) = self.key(e, keys);
        self.by_key.put_last(e, row, &key);
        self.all.iter().for_each(|all| all.put_last(e, row, &[]));
    }

    pub(super) fn unfile(&self, e: &mut Emitter<impl Sized>, row: Value) {
        [&self.by_key].into_iter().chain(&self.all).for_each(|chains| chains.unlink(e, row));
    }

    /// Whether [`Finder::each_filed`] finds all the candidates.
    pub(super) fn has_one_list(&self) -> bool {
        self.all.is_none()
    }

    /// Visits the rows that have these keys now. The body may unfile its row, and file others.
    pub(super) fn each_filed<C>(
        &self,
        e: &mut Emitter<C>,
        keys: &[Val],
        body: impl FnOnce(&mut Emitter<C>, Value),
    ) {
        let ((key, is_known), chains) = (self.key(e, keys), &self.by_key);
        e.when(is_known, |e| {
            let list = chains.lists.row_of(e, &key);
            let [first, last] = chains.ends.map(|end| e.get_in(end, list));
            e.each_linked(first, chains.links[1], |e, row| {
                body(e, row);
                let is_last = e.b.equal(row, last);
                e.stop_if(is_last);
            });
        });
    }

    pub(super) fn each_candidate<C>(
        &self,
        e: &mut Emitter<C>,
        keys: &[Val],
        body: impl FnOnce(&mut Emitter<C>, Value),
    ) {
        let ((key, is_known), none) = (self.key(e, keys), e.b.int(0));
        let equal = self.by_key.first_of(e, &key);
        let Some(all) = &self.all else {
            let first = e.b.select(is_known, equal, none);
            return e.each_linked(first, self.by_key.links[1], body);
        };
        let (unknown, any) =
            (self.by_key.first_of(e, &vec![none; key.len()]), all.first_of(e, &[]));
        let starts = [e.b.select(is_known, equal, any), e.b.select(is_known, unknown, none)];
        let [cursor, then] = starts.map(|start| e.b.local(start));
        e.repeat(|e| {
            let (reached, later) = (e.b.read(cursor), e.b.read(then));
            let goes_on = e.is_row(reached);
            let (row, later) =
                (e.b.select(goes_on, reached, later), e.b.select(goes_on, later, none));
            let exists = e.is_row(row);
            e.stop_unless(exists);
            let [alike, next] = [&self.by_key, all].map(|chains| e.get_in(chains.links[1], row));
            let next = e.b.select(is_known, alike, next);
            e.b.write(cursor, next);
            e.b.write(then, later);
            body(e, row);
        });
    }
}
