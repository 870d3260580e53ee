//! Where each field lies in a record.
//!
//! A record is little-endian and a multiple of 8 bytes long: its time (`i64`), its kind (`u32`),
//! its size (`u32`, only if it has a tail), its stored fields, then the elements of its arrays.

use crate::types::{ARRIVAL_BYTES, Array, Event, Kind, Shape, Slot};

pub const TIME_OFFSET: u32 = 0;
pub const KIND_OFFSET: u32 = 8;
pub const SIZE_OFFSET: u32 = 12;
/// The size of the shortest record.
pub const HEADER_BYTES: u32 = 16;
/// The kind of a record that only tells the time.
pub const CLOCK_KIND: u32 = u32::MAX;

/// How values are stored. A float is itself, with NaN for unknown, and a string its `Symbol`.
pub mod encoding {
    /// A bool is one byte; any other value than these two is unknown.
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    /// An integer is an `i64` and, this far on, a byte that is 1 if it is known.
    pub const INT_KNOWN_OFFSET: u32 = 8;
    /// An array is a `u32` offset from the start of the record and, this far on, a `u32` length.
    pub const ARRAY_LEN_OFFSET: u32 = 4;
    pub const UNKNOWN_LEN: u32 = u32::MAX;

    /// By arithmetic, since a branch on data would mispredict.
    #[inline]
    pub fn of_bool(value: bool) -> u8 {
        FALSE - u8::from(value) * (FALSE - TRUE)
    }
}

impl Event {
    /// Whether the gate sends it.
    pub fn goes_out(&self) -> bool {
        self.is_action || self.is_emitted && self.to.is_some()
    }

    /// Gives every stored field its offset, and fills in `blank` and `has_tail`.
    pub fn lay_out(&mut self) {
        let mut leaves = Vec::new();
        self.fields.iter_mut().for_each(|field| collect_leaves(field, &mut leaves));
        self.has_tail = leaves.iter().any(|leaf| matches!(leaf.shape, Shape::Array(_)));
        let end = place(leaves, if self.has_tail { HEADER_BYTES } else { SIZE_OFFSET });
        self.blank = vec![0; end.next_multiple_of(8) as usize];
        self.fields.iter().for_each(|field| write_unknown(field, &mut self.blank));
    }

    /// The stored scalars and arrays of the fixed part with their dotted names, in declared order.
    pub fn leaves(&self) -> Vec<(String, &Slot)> {
        fn walk<'a>(slots: &'a [Slot], prefix: &str, found: &mut Vec<(String, &'a Slot)>) {
            for slot in slots.iter().filter(|slot| slot.is_stored()) {
                let name = format!("{prefix}{}", slot.name);
                match &slot.shape {
                    Shape::Record(fields) => walk(fields, &format!("{name}."), found),
                    _ => found.push((name, slot)),
                }
            }
        }
        let mut found = Vec::new();
        walk(&self.fields, "", &mut found);
        found
    }

    /// The stored arrays of the fixed part.
    pub fn arrays(&self) -> impl Iterator<Item = (&Slot, &Array)> {
        let leaves = if self.has_tail { self.leaves() } else { Vec::new() };
        leaves.into_iter().filter_map(|(_, slot)| match &slot.shape {
            Shape::Array(array) => Some((slot, &**array)),
            _ => None,
        })
    }

    /// The array in which the gate keeps the latest element for each key, if the event has one.
    pub fn merged_array(&self) -> Option<(&Slot, &Array)> {
        self.arrays().find(|(_, array)| array.key().is_some())
    }

    pub fn has_packed_array(&self) -> bool {
        self.arrays().any(|(_, array)| array.is_packed())
    }

    /// The field with a dotted name such as `linear.x`, stored or not.
    pub fn field(&self, path: &str) -> Option<&Slot> {
        let mut names = path.split('.');
        let first = names.next()?;
        let start = self.fields.iter().find(|field| field.name == first)?;
        names.try_fold(start, |slot, name| match &slot.shape {
            Shape::Record(fields) => fields.iter().find(|field| field.name == name),
            _ => None,
        })
    }
}

fn collect_leaves<'a>(slot: &'a mut Slot, leaves: &mut Vec<&'a mut Slot>) {
    if !slot.is_stored() {
        return;
    }
    if !matches!(slot.shape, Shape::Record(_)) {
        leaves.push(slot);
    } else if let Shape::Record(fields) = &mut slot.shape {
        fields.iter_mut().for_each(|field| collect_leaves(field, leaves));
    }
}

/// Places the leaves of one frame from `start` on, narrow ones first, and returns where they end.
fn place(mut leaves: Vec<&mut Slot>, start: u32) -> u32 {
    leaves.sort_by_key(|leaf| size_and_alignment(leaf).1);
    leaves.into_iter().fold(start, |end, leaf| {
        let (size, alignment) = size_and_alignment(leaf);
        leaf.offset = end.next_multiple_of(alignment);
        if let Shape::Array(array) = &mut leaf.shape {
            let mut inner = Vec::new();
            collect_leaves(&mut array.element, &mut inner);
            let alignment = inner.iter().map(|leaf| size_and_alignment(leaf).1).max();
            array.stride = place(inner, 0).next_multiple_of(alignment.unwrap_or(1));
            array.stride += if array.key().is_some() { ARRIVAL_BYTES } else { 0 };
        }
        leaf.offset + size
    })
}

fn size_and_alignment(leaf: &Slot) -> (u32, u32) {
    match &leaf.shape {
        Shape::Scalar(scalar) => match scalar.kind {
            _ if scalar.is_packed => (1, 1),
            Kind::Bool => (1, 1),
            Kind::Int { .. } | Kind::Enum(_) => (encoding::INT_KNOWN_OFFSET + 1, 1),
            Kind::F32 => (4, 4),
            Kind::F64 | Kind::String => (8, 8),
        },
        Shape::Array(_) | Shape::Record(_) => (8, 4),
    }
}

/// Makes `slot` unknown in the frame that starts at `frame[0]`.
pub(crate) fn write_unknown(slot: &Slot, frame: &mut [u8]) {
    if !slot.is_stored() {
        return;
    }
    let mut put =
        |bytes: &[u8]| frame[slot.offset as usize..][..bytes.len()].copy_from_slice(bytes);
    match &slot.shape {
        Shape::Scalar(scalar) => match scalar.kind {
            Kind::F32 => put(&f32::NAN.to_le_bytes()),
            Kind::F64 => put(&f64::NAN.to_le_bytes()),
            _ => put(&[0; 9][..size_and_alignment(slot).0 as usize]),
        },
        Shape::Array(_) => put(&(u64::from(encoding::UNKNOWN_LEN) << 32).to_le_bytes()),
        Shape::Record(fields) => fields.iter().for_each(|field| write_unknown(field, frame)),
    }
}
