//! Writing records for the gate to read.

use crate::layout::{self, CLOCK_KIND, HEADER_BYTES, KIND_OFFSET, SIZE_OFFSET, encoding};
use crate::symbol::Symbols;
use crate::types::{Array, EventId, Kind, MAX_RECORD_BYTES, Schema, Shape, Slot, Value};

/// Records laid end to end, in time order. Clear and refill one to avoid allocating.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    bytes: Vec<u8>,
    symbols: Symbols,
}

impl Batch {
    pub fn new() -> Batch {
        Batch::default()
    }

    /// Appends a record whose fields are all unknown, and returns the means to fill them in.
    #[inline(always)]
    pub fn push(&mut self, schema: &Schema, event: EventId, time: i64) -> RecordWriter<'_> {
        let (start, declared) = (self.bytes.len(), &schema[event]);
        // The shortest records are common, and a copy of a known size needs no call.
        match <&[u8; HEADER_BYTES as usize]>::try_from(&declared.blank[..]) {
            Ok(blank) => self.bytes.extend_from_slice(blank),
            Err(_) => self.bytes.extend_from_slice(&declared.blank),
        }
        let mut writer = RecordWriter { batch: self, start };
        writer.put(Frame::RECORD, 0, time.to_le_bytes());
        writer.put(Frame::RECORD, KIND_OFFSET, event.0.to_le_bytes());
        if declared.has_tail {
            writer.put(Frame::RECORD, SIZE_OFFSET, (declared.blank.len() as u32).to_le_bytes());
        }
        writer
    }

    /// Appends `count` records like [`Batch::push`], at least one, and returns their bytes.
    pub fn push_many(&mut self, schema: &Schema, event: EventId, count: usize) -> &mut [u8] {
        let start = self.push(schema, event, 0).start;
        let end = start + count * schema[event].blank.len();
        while self.bytes.len() < end {
            let len = self.bytes.len();
            self.bytes.extend_from_within(start..len.min(start + end - len));
        }
        &mut self.bytes[start..]
    }

    /// The record at byte `start` again, to set its scalars. Only the newest can take an array.
    #[inline(always)]
    pub fn reopen(&mut self, start: usize) -> RecordWriter<'_> {
        RecordWriter { batch: self, start }
    }

    /// Appends a record from owned values, or says which field does not fit and appends nothing.
    pub fn push_values(
        &mut self,
        schema: &Schema,
        event: EventId,
        time: i64,
        fields: &[(String, Value)],
    ) -> Result<(), String> {
        let mut writer = self.push(schema, event, time);
        let written = writer.set_fields(Frame::RECORD, &schema[event].fields, fields);
        if written.is_err() {
            writer.discard();
        }
        written
    }

    /// Appends a record that only tells the time.
    #[inline]
    pub fn push_clock(&mut self, time: i64) {
        let mut record = [0; HEADER_BYTES as usize];
        record[..8].copy_from_slice(&time.to_le_bytes());
        record[KIND_OFFSET as usize..][..4].copy_from_slice(&CLOCK_KIND.to_le_bytes());
        self.bytes.extend_from_slice(&record);
    }

    /// Appends whole records of another batch, whose strings this one must share.
    #[inline]
    pub fn push_from(&mut self, other: &Batch, bytes: std::ops::Range<usize>) {
        self.bytes.extend_from_slice(&other.bytes[bytes]);
    }

    /// Takes in the strings of `other`. Fails with one whose hash another has here.
    pub fn share_strings<'a>(&mut self, other: &'a Batch) -> Result<(), &'a str> {
        self.symbols.merge(&other.symbols)
    }

    #[inline]
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.symbols.clear();
    }

    /// Drops the records from byte `len` on, where one starts.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.bytes.truncate(len);
    }

    /// Gives the first record another time.
    pub fn restamp_first(&mut self, time: i64) {
        if let Some(stamp) = self.bytes.first_chunk_mut() {
            *stamp = time.to_le_bytes();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn symbols(&self) -> &Symbols {
        &self.symbols
    }
}

/// What a slot's offset counts from: the record, or one element of one of its arrays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Frame(u32);

impl Frame {
    pub const RECORD: Frame = Frame(0);

    /// The frame of element `index`, given that of element 0.
    #[inline]
    pub fn element(self, array: &Array, index: u32) -> Frame {
        Frame(self.0 + index * array.stride)
    }
}

/// Fills in the newest record of a batch. Each `offset` is that of a stored slot of the right kind.
#[derive(Debug)]
pub struct RecordWriter<'a> {
    batch: &'a mut Batch,
    start: usize,
}

impl RecordWriter<'_> {
    /// The record so far, for loops that write many fields of its fixed part.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.batch.bytes[self.start..]
    }

    /// The first element's frame and the length of an array, if it has been set.
    pub fn array(&self, frame: Frame, offset: u32) -> Option<(Frame, u32)> {
        let word = |offset: u32| {
            let bytes = &self.batch.bytes[self.start + (frame.0 + offset) as usize..];
            bytes.first_chunk().copied().map(u32::from_le_bytes)
        };
        let len = word(offset + encoding::ARRAY_LEN_OFFSET)?;
        (len != encoding::UNKNOWN_LEN).then_some((Frame(word(offset)?), len))
    }

    #[inline]
    pub fn set_time(&mut self, time: i64) {
        self.put(Frame::RECORD, 0, time.to_le_bytes());
    }

    #[inline]
    pub fn set_f64(&mut self, frame: Frame, offset: u32, value: f64) {
        self.put(frame, offset, value.to_le_bytes());
    }

    #[inline]
    pub fn set_f32(&mut self, frame: Frame, offset: u32, value: f32) {
        self.put(frame, offset, value.to_le_bytes());
    }

    /// Sets an integer, or an enum by its variant's index.
    #[inline]
    pub fn set_int(&mut self, frame: Frame, offset: u32, value: i64) {
        self.put(frame, offset, value.to_le_bytes());
        self.put(frame, offset + encoding::INT_KNOWN_OFFSET, [1]);
    }

    #[inline]
    pub fn set_bool(&mut self, frame: Frame, offset: u32, value: bool) {
        self.put(frame, offset, [encoding::of_bool(value)]);
    }

    pub fn set_text(&mut self, frame: Frame, offset: u32, text: &str) {
        let symbol = self.batch.symbols.intern(text);
        self.put(frame, offset, symbol.0.to_le_bytes());
    }

    /// Gives an array `len` unknown elements and returns the first one's frame, or `None` past
    /// [`Array::max_len`] or [`MAX_RECORD_BYTES`]. A packed array has no unknown elements, so it
    /// takes [`RecordWriter::set_packed`] or [`RecordWriter::set_bytes`] instead.
    pub fn set_array(
        &mut self,
        frame: Frame,
        offset: u32,
        array: &Array,
        len: usize,
    ) -> Option<Frame> {
        if array.is_packed() {
            return None;
        }
        let first = self.reserve(frame, offset, array, len, &[])?;
        if array.stride > 0 {
            let elements = &mut self.batch.bytes[self.start + first.0 as usize..];
            for element in elements.chunks_exact_mut(array.stride as usize).take(len) {
                layout::write_unknown(&array.element, element);
            }
        }
        Some(first)
    }

    /// Sets an array of floats or a packed one from its elements' little-endian bytes, within the same limits.
    pub fn set_packed(
        &mut self,
        frame: Frame,
        offset: u32,
        array: &Array,
        bytes: &[u8],
    ) -> Option<()> {
        let len = bytes.len().checked_div(array.stride as usize)?;
        self.reserve(frame, offset, array, len, bytes).map(drop)
    }

    /// Sets a packed array from numbers. It stays unknown if one is, or does not fit a byte.
    pub fn set_bytes(
        &mut self,
        frame: Frame,
        offset: u32,
        array: &Array,
        numbers: impl Iterator<Item = Option<i64>>,
    ) -> Option<()> {
        let bytes: Option<Vec<u8>> = numbers.map(|number| array.byte_for(number?)).collect();
        bytes.map_or(Some(()), |bytes| self.set_packed(frame, offset, array, &bytes))
    }

    /// To be called once an array's elements are written. With another length than the declared
    /// one it is unknown, and gives its room back so that the record fits where it is kept.
    #[inline]
    pub fn close_array(&mut self, frame: Frame, offset: u32, array: &Array) {
        let is_misfit =
            |&(_, len): &(Frame, u32)| array.fixed_len.is_some_and(|fixed| fixed != len);
        if let Some((Frame(size), _)) = self.array(frame, offset).filter(is_misfit) {
            self.put(frame, offset, (u64::from(encoding::UNKNOWN_LEN) << 32).to_le_bytes());
            self.batch.bytes.truncate(self.start + size as usize);
            self.put(Frame::RECORD, SIZE_OFFSET, size.to_le_bytes());
        }
    }

    /// Sets a slot of any shape, or says why the value does not fit it.
    pub fn set_value(&mut self, frame: Frame, slot: &Slot, value: &Value) -> Result<(), String> {
        let (offset, misfit) = (slot.offset, || format!("`{}` cannot hold {value:?}", slot.name));
        match (&slot.shape, value) {
            _ if !slot.is_stored() => {}
            (_, Value::Unknown) => {
                layout::write_unknown(slot, &mut self.batch.bytes[self.start + frame.0 as usize..]);
            }
            (Shape::Record(slots), Value::Record(fields)) => {
                self.set_fields(frame, slots, fields)?
            }
            (Shape::Array(array), Value::List(items)) => {
                let too_long = || format!("`{}` has too many elements", slot.name);
                if array.is_packed() {
                    let int =
                        |item: &Value| if let Value::Int(it) = *item { Some(it) } else { None };
                    let numbers = items.iter().map(int);
                    return self.set_bytes(frame, offset, array, numbers).ok_or_else(too_long);
                }
                let first =
                    self.set_array(frame, offset, array, items.len()).ok_or_else(too_long)?;
                for (index, item) in (0..).zip(items) {
                    self.set_value(first.element(array, index), &array.element, item)?;
                }
                self.close_array(frame, offset, array);
            }
            (Shape::Scalar(scalar), _) => match (&scalar.kind, value) {
                (Kind::Bool, &Value::Bool(value)) => self.set_bool(frame, offset, value),
                (Kind::Int { .. } | Kind::Enum(_), &Value::Int(value)) => {
                    self.set_int(frame, offset, value)
                }
                (Kind::F32, &Value::Float(value)) => self.set_f32(frame, offset, value as f32),
                (Kind::F32, &Value::Int(value)) => self.set_f32(frame, offset, value as f32),
                (Kind::F64, &Value::Float(value)) => self.set_f64(frame, offset, value),
                (Kind::F64, &Value::Int(value)) => self.set_f64(frame, offset, value as f64),
                (Kind::String, Value::Text(text)) => self.set_text(frame, offset, text),
                (Kind::Enum(variants), Value::Text(text)) => {
                    let index = variants.iter().position(|name| name == text).ok_or_else(misfit)?;
                    self.set_int(frame, offset, index as i64);
                }
                _ => return Err(misfit()),
            },
            _ => return Err(misfit()),
        }
        Ok(())
    }

    /// Takes the record out of the batch again.
    pub fn discard(self) {
        self.batch.bytes.truncate(self.start);
    }

    fn set_fields(
        &mut self,
        frame: Frame,
        slots: &[Slot],
        fields: &[(String, Value)],
    ) -> Result<(), String> {
        fields.iter().try_for_each(|(name, value)| {
            let slot = slots.iter().find(|slot| slot.name == *name);
            self.set_value(frame, slot.ok_or_else(|| format!("there is no field `{name}`"))?, value)
        })
    }

    /// Appends `len` elements, which start with `content` and are zero after it.
    fn reserve(
        &mut self,
        frame: Frame,
        offset: u32,
        array: &Array,
        len: usize,
        content: &[u8],
    ) -> Option<Frame> {
        let len = u32::try_from(len).ok().filter(|&len| len <= array.max_len())?;
        let first = (self.batch.bytes.len() - self.start) as u32;
        let size =
            (u64::from(first) + u64::from(len) * u64::from(array.stride)).next_multiple_of(8);
        let size = u32::try_from(size).ok().filter(|&size| size <= MAX_RECORD_BYTES)?;
        self.batch.bytes.extend_from_slice(content);
        self.batch.bytes.resize(self.start + size as usize, 0);
        self.put(Frame::RECORD, SIZE_OFFSET, size.to_le_bytes());
        self.put(frame, offset, first.to_le_bytes());
        self.put(frame, offset + encoding::ARRAY_LEN_OFFSET, len.to_le_bytes());
        Some(Frame(first))
    }

    #[inline]
    fn put<const N: usize>(&mut self, frame: Frame, offset: u32, bytes: [u8; N]) {
        let at = self.start + frame.0 as usize + offset as usize;
        self.batch.bytes[at..at + N].copy_from_slice(&bytes);
    }
}
