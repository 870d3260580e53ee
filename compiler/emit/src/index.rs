//! A chained hash index over some integer cells of a pool's rows. Its buckets double in place, a few
//! at each insertion (linear hashing), so that none has to move every row.

use wai_ir::{Address, Binary, CellId, Memory, RegionId, State, Stmt, Value, Width};

use crate::{Emitter, Home, Pool};

const FIRST_BUCKETS: i64 = 1024;
/// A step along a chain mispredicts, so while the buckets fit the cache there are 2^3 for each row.
/// After that there are 2^1.
const CACHED_BUCKETS: i64 = 1 << 15;
const SPARSE_SHIFT: i64 = 3;
const DENSE_SHIFT: i64 = 1;
/// The buckets that one insertion may add.
const GROWTH: i64 = 256;
/// 2^64 divided by the golden ratio.
const MULTIPLIER: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

#[derive(Clone, Debug)]
pub struct Index {
    /// With none, the index is a list of its rows.
    keys: Vec<CellId>,
    /// How many of the first keys are left out of the hash.
    unhashed: usize,
    buckets: RegionId,
    most_buckets: i64,
    /// The number of buckets, and one less than the power of two that it rounds up to.
    size: CellId,
    mask: CellId,
    count: CellId,
    /// The count from which an insertion adds buckets.
    crowd: CellId,
    next: CellId,
    /// Where rows share keys, chains are long, so a row has to know the one before it.
    previous: Option<CellId>,
}

impl Index {
    /// State that pruning keeps only if something looks rows up here. Under `if_live` of it, the
    /// upkeep of an index that nothing reads is dropped.
    pub fn usage(&self) -> State {
        State::Region(self.buckets)
    }

    pub fn new(
        e: &mut Emitter<impl Sized>,
        pool: &Pool,
        keys: Vec<CellId>,
        is_unique: bool,
    ) -> Index {
        let owner = Home::new(&pool.home.owner);
        // Chains stay short with two buckets a row, and a miss mostly ends at an empty bucket.
        let most_buckets = if keys.is_empty() {
            1
        } else {
            (2 * (pool.rows.count - 1)).next_power_of_two() as i64
        };
        Index {
            keys,
            unhashed: 0,
            buckets: e.b.region(&owner.owner, "buckets", 4 * most_buckets as u64),
            most_buckets,
            size: e.int_cell(&owner, "size", FIRST_BUCKETS.min(most_buckets)),
            mask: e.int_cell(&owner, "mask", FIRST_BUCKETS.min(most_buckets) - 1),
            count: e.int_cell(&owner, "count", 0),
            crowd: e.int_cell(&owner, "crowd", FIRST_BUCKETS >> SPARSE_SHIFT),
            next: e.int_cell(&pool.home, "next", 0),
            previous: (!is_unique).then(|| e.int_cell(&pool.home, "previous", 0)),
        }
    }

    /// For first keys that are nearly always the same, and so not worth hashing.
    pub fn hashing_from(self, first: usize) -> Index {
        Index { unhashed: first, ..self }
    }

    /// Some row with these keys, or 0.
    pub fn find(&self, e: &mut Emitter<impl Sized>, keys: &[Value]) -> Value {
        let bucket = self.bucket_of(e, keys);
        let first = e.b.load(bucket, Width::U32);
        let cursor = e.b.local(first);
        e.repeat(|e| {
            let row = e.b.read(cursor);
            let exists = e.is_row(row);
            e.stop_unless(exists);
            let is_it = self.has_keys(e, row, keys);
            e.stop_if(is_it);
            let next = e.get_in(self.next, row);
            e.b.write(cursor, next);
        });
        e.b.read(cursor)
    }

    /// Visits the rows with these keys. The body may remove its row, but insert none here.
    pub fn each_match<C>(
        &self,
        e: &mut Emitter<C>,
        keys: &[Value],
        body: impl FnOnce(&mut Emitter<C>, Value),
    ) {
        let bucket = self.bucket_of(e, keys);
        let first = e.b.load(bucket, Width::U32);
        e.each_linked(first, self.next, |e, row| {
            let is_match = self.has_keys(e, row, keys);
            e.when(is_match, |e| body(e, row));
        });
    }

    /// Adds a row whose key cells have been written.
    pub fn insert(&self, e: &mut Emitter<impl Sized>, row: Value) {
        self.link_in(e, row);
        if self.can_grow() {
            e.increment(e.place(self.count));
            let [count, crowd] = [self.count, self.crowd].map(|cell| e.get(cell));
            let is_crowded = e.b.less_equal(crowd, count);
            e.rarely(is_crowded, |e| self.grow(e));
        }
    }

    /// Adds a stretch of buckets, and works out when the next is due.
    fn grow(&self, e: &mut Emitter<impl Sized>) {
        let size = e.get(self.size);
        let end = e.b.with(Binary::Add, size, GROWTH);
        e.each_position(size, end, |e, new| self.split_off(e, new));
        let [sparse, dense] =
            [SPARSE_SHIFT, DENSE_SHIFT].map(|shift| e.b.with(Binary::ShiftRight, end, shift));
        let (mask, [at_once, never]) = (e.get(self.mask), [0, i64::MAX].map(|it| e.b.int(it)));
        let cases = [
            (e.b.with(Binary::Less, end, CACHED_BUCKETS), sparse),
            (e.b.with(Binary::Equal, end, self.most_buckets), never),
            // A doubling that has begun goes on.
            (e.b.less_equal(end, mask), at_once),
        ];
        let crowd = cases.into_iter().fold(dense, |other, (is, own)| e.b.select(is, own, other));
        e.set(self.crowd, crowd);
    }

    fn can_grow(&self) -> bool {
        self.most_buckets > FIRST_BUCKETS
    }

    pub fn remove(&self, e: &mut Emitter<impl Sized>, row: Value) {
        let (keys, minus_one) = (self.keys_of(e, row), e.b.int(-1));
        let (bucket, next) = (self.bucket_of(e, &keys), e.get_in(self.next, row));
        e.update(e.place(self.count), Binary::Add, minus_one);
        let first = e.b.load(bucket, Width::U32);
        let is_first = e.b.equal(first, row);
        e.either(
            is_first,
            |e| e.b.store(bucket, Width::U32, next),
            |e| match self.previous {
                Some(previous) => {
                    let before = e.get_in(previous, row);
                    e.set_in(self.next, before, next);
                    // Row 0 takes the write when there is no next row.
                    e.set_in(previous, next, before);
                }
                None => e.each_linked(first, self.next, |e, before| {
                    let following = e.get_in(self.next, before);
                    let is_it = e.b.equal(following, row);
                    e.when(is_it, |e| {
                        e.set_in(self.next, before, next);
                        e.b.push(Stmt::Break);
                    });
                }),
            },
        );
    }

    fn link_in(&self, e: &mut Emitter<impl Sized>, row: Value) {
        let keys = self.keys_of(e, row);
        let bucket = self.bucket_of(e, &keys);
        let first = e.b.load(bucket, Width::U32);
        e.set_in(self.next, row, first);
        self.previous.into_iter().for_each(|previous| e.set_in(previous, first, row));
        e.b.store(bucket, Width::U32, row);
    }

    /// Adds the next bucket, which is still zero, and shares with it the chain that stood for both.
    fn split_off(&self, e: &mut Emitter<impl Sized>, new: Value) {
        e.update(e.place(self.mask), Binary::Or, new);
        e.increment(e.place(self.size));
        let mask = e.get(self.mask);
        let old = lower_twin(e, new, mask);
        let (bucket, none) = (self.bucket(e, old), e.b.int(0));
        let first = e.b.load(bucket, Width::U32);
        e.b.store(bucket, Width::U32, none);
        e.each_linked(first, self.next, |e, row| self.link_in(e, row));
    }

    fn keys_of(&self, e: &mut Emitter<impl Sized>, row: Value) -> Vec<Value> {
        self.keys.iter().map(|&key| e.get_in(key, row)).collect()
    }

    fn has_keys(&self, e: &mut Emitter<impl Sized>, row: Value, keys: &[Value]) -> Value {
        let own = self.keys_of(e, row).into_iter().zip(keys);
        let are_equal: Vec<_> = own.map(|(own, &wanted)| e.b.equal(own, wanted)).collect();
        e.b.all(are_equal)
    }

    fn bucket_of(&self, e: &mut Emitter<impl Sized>, keys: &[Value]) -> Address {
        let hash = hash(e, &keys[self.unhashed..]);
        if !self.can_grow() {
            let number = e.b.with(Binary::And, hash, self.most_buckets - 1);
            return self.bucket(e, number);
        }
        let (mask, size) = (e.get(self.mask), e.get(self.size));
        let own = e.b.and(hash, mask);
        let (number, is_to_come) = (e.b.local(own), e.b.less_equal(size, own));
        e.rarely(is_to_come, |e| {
            let twin = lower_twin(e, own, mask);
            e.b.write(number, twin);
        });
        let number = e.b.read(number);
        self.bucket(e, number)
    }

    fn bucket(&self, e: &mut Emitter<impl Sized>, number: Value) -> Address {
        Address {
            memory: Memory::Region(self.buckets),
            base: e.b.with(Binary::Multiply, number, 4),
            offset: 0,
        }
    }
}

/// The bucket in the lower half that stands for `number` until that one exists.
fn lower_twin(e: &mut Emitter<impl Sized>, number: Value, mask: Value) -> Value {
    let half = e.b.with(Binary::ShiftRight, mask, 1);
    e.b.and(number, half)
}

/// 32 well-mixed bits.
pub fn hash(e: &mut Emitter<impl Sized>, keys: &[Value]) -> Value {
    let zero = e.b.int(0);
    // A product's high half depends on all of a key's low half, so the halves are mixed first.
    let mut multiplier = 1_i64;
    let sum = keys.iter().rev().fold(zero, |sum, &key| {
        let high = e.b.with(Binary::ShiftRight, key, 32);
        let folded = e.b.xor(key, high);
        multiplier = multiplier.wrapping_mul(MULTIPLIER);
        let product = e.b.with(Binary::Multiply, folded, multiplier);
        e.b.add(sum, product)
    });
    e.b.with(Binary::ShiftRight, sum, 32)
}
