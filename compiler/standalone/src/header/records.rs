//! The functions that turn an event's struct into a record, and a record back into the struct.

use wai_program::Program;
use wai_schema::{EventId, Kind, SIZE_OFFSET, Shape, Slot};

use super::events::{CEvent, CField, CShape, scalar_type};
use crate::Standalone;
use crate::capacity::record_bytes;
use crate::text::Text;

pub(super) fn read_signature(event: &CEvent<'_>) -> Option<String> {
    let (read, type_name) = (event.read.as_ref()?, &event.type_name);
    Some(format!("static inline bool {read}(const wai_verdict *verdict, {type_name} *fields)"))
}

/// Declares `record` and fills it in from `time` and `fields`, after the statement `if_busy`.
pub(super) fn fill(built: &Standalone, event: &CEvent<'_>, if_busy: &str, out: &mut Text) {
    let (fixed, has_tail) = (event.event.blank.len(), event.event.has_tail);
    if has_tail {
        let room = record_bytes(&built.program, event.id);
        out.line("unsigned char *const record = monitor->input.bytes;");
        out.line(format!("wai_arena arena = {{record, {fixed}, {room}, false}};"));
    } else {
        out.line(format!("unsigned char record[{fixed}];"));
    }
    out.line(format!("if (WAI_RARELY(monitor->listener.is_busy)) {if_busy}"));
    if has_tail {
        out.line(format!("memset(record, 0, {fixed});"));
    }
    out.line("wai_store_i64(record + WAI_RECORD_TIME, time);");
    out.line("(void)fields;");
    for field in &event.fields {
        write(field, &format!("fields->{}", field.member), "record", 0, out);
    }
    if has_tail {
        out.line(format!("wai_store_u32(record + {SIZE_OFFSET}, arena.used);"));
    }
}

/// Writes the C expression `value` into the frame that starts at the pointer `frame`.
fn write(field: &CField<'_>, value: &str, frame: &str, depth: usize, out: &mut Text) {
    let at = format!("{frame} + {}", field.slot.offset);
    match &field.shape {
        CShape::Scalar(scalar, _) => {
            out.line(format!("wai_store_{}({at}, {value});", scalar_type(&scalar.kind).1));
        }
        CShape::Record(fields) => {
            for field in fields {
                write(field, &format!("{value}.{}", field.member), frame, depth, out);
            }
        }
        CShape::Array(_, None) => {
            out.line(format!("wai_store_array(&arena, {at}, {value}.known, {value}.len, 0);"));
        }
        CShape::Array(array, Some(element)) => {
            let (stride, to, index) = (array.stride, format!("to{depth}"), format!("i{depth}"));
            out.open("");
            let fits =
                array.fixed_len.map(|len| format!(" && {value}.len == {len}")).unwrap_or_default();
            out.line(format!(
                "const bool known{depth} = {value}.known && ({value}.items || !{value}.len){fits};"
            ));
            out.line(format!(
                "unsigned char *{to} = wai_store_array(&arena, {at}, known{depth}, {value}.len, {stride});"
            ));
            if is_stored_as_in_c(element) {
                out.line(format!(
                    "if ({to} && {value}.len) memcpy({to}, {value}.items, (size_t){value}.len * {stride});"
                ));
            } else {
                out.open(format!(
                    "for (uint32_t {index} = 0; {to} && {index} < {value}.len; {index}++, {to} += {stride})"
                ));
                out.line(format!("memset({to}, 0, {stride});"));
                write(element, &format!("{value}.items[{index}]"), &to, depth + 1, out);
                out.close("");
            }
            out.close("");
        }
    }
}

fn is_stored_as_in_c(field: &CField<'_>) -> bool {
    matches!(field.shape, CShape::Scalar(it, _) if it.is_packed || it.kind.is_float() || it.kind == Kind::String)
}

pub(super) fn define_read(built: &Standalone, event: &CEvent<'_>, out: &mut Text) {
    let Some(signature) = read_signature(event) else { return };
    out.line("");
    out.open(signature);
    out.line(format!(
        "const unsigned char *const record = wai_outgoing(verdict, {});",
        event.constant
    ));
    if event.event.has_tail {
        let room = output_bytes(&built.program, event.id);
        out.line(format!("wai_arena arena = {{verdict->run_->output, 0, {room}, false}};"));
    }
    out.line("(void)fields;");
    out.line("if (!record) return false;");
    for field in &event.fields {
        read(field, &format!("fields->{}", field.member), "record", 0, out);
    }
    out.line(if event.event.has_tail { "return !arena.has_overflowed;" } else { "return true;" });
    out.close("");
}

/// Reads the C place `place` from the frame that starts at the pointer `frame`.
fn read(field: &CField<'_>, place: &str, frame: &str, depth: usize, out: &mut Text) {
    let at = format!("{frame} + {}", field.slot.offset);
    match &field.shape {
        CShape::Scalar(scalar, _) => {
            out.line(format!("{place} = wai_load_{}({at});", scalar_type(&scalar.kind).1));
        }
        CShape::Record(fields) => {
            for field in fields {
                read(field, &format!("{place}.{}", field.member), frame, depth, out);
            }
        }
        CShape::Array(array, element) => {
            out.line(format!("{place}.len = wai_load_u32({at} + WAI_AT_LEN);"));
            out.line(format!("{place}.known = {place}.len != WAI_UNKNOWN_LEN;"));
            out.line(format!("if (!{place}.known) {place}.len = 0;"));
            let Some(element) = element else { return out.line(format!("{place}.items = NULL;")) };
            let [from, to, index, item] =
                ["from", "to", "i", "item"].map(|name| format!("{name}{depth}"));
            let (ty, stride) = (&element.type_name, array.stride);
            out.open("");
            out.line(format!("const unsigned char *{from} = record + wai_load_u32({at});"));
            out.line(format!("unsigned char *{to} = wai_take(&arena, {place}.len, sizeof({ty}));"));
            out.line(format!("{place}.items = (const {ty} *)(const void *){to};"));
            out.open(format!(
                "for (uint32_t {index} = 0; {to} && {index} < {place}.len; {index}++, {from} += {stride})"
            ));
            out.line(format!("{ty} {item};"));
            read(element, &item, &from, depth + 1, out);
            out.line(format!("memcpy({to} + {index} * sizeof {item}, &{item}, sizeof {item});"));
            out.close("");
            out.close("");
        }
    }
}

/// Room for the arrays of any record of the event that goes out, as C lays them out.
pub(super) fn output_bytes(program: &Program, id: EventId) -> u64 {
    let event = &program.schema[id];
    let goes_out = event.is_action || event.is_emitted;
    let growth = event.fields.iter().map(growth).max().unwrap_or(0);
    if goes_out { record_bytes(program, id) * growth } else { 0 }
}

/// How many times larger than in a record the elements of its arrays can be in C.
fn growth(slot: &Slot) -> u64 {
    match &slot.shape {
        Shape::Record(fields) => fields.iter().map(growth).max().unwrap_or(0),
        Shape::Array(array) if array.stride > 0 => {
            c_bytes(&array.element).div_ceil(array.stride.into()).max(growth(&array.element))
        }
        _ => 0,
    }
}

/// At least its `sizeof`, on any processor.
fn c_bytes(slot: &Slot) -> u64 {
    match &slot.shape {
        Shape::Scalar(scalar) => match scalar.kind {
            Kind::Bool => 2,
            Kind::F32 => 4,
            Kind::F64 | Kind::String => 8,
            Kind::Int { .. } | Kind::Enum(_) => 16,
        },
        Shape::Record(fields) => {
            fields.iter().map(|field| c_bytes(field).next_multiple_of(8)).sum::<u64>().max(1)
        }
        Shape::Array(_) => 16,
    }
}
