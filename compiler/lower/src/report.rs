//! Writes verdicts and their parts for the host.

use rustc_hash::FxHashSet;
use wai_emit::{Emitter, Val};
use wai_ir::report::{Detail, Part, Site, Status, offset};
use wai_ir::{Binary, Port, Report, Span, Value, Width};
use wai_program::{CheckId, Item};
use wai_schema::EventId;

use crate::expr::Env;
use crate::record::{Record, Store, leaves_of, pieces};
use crate::{Lowering, slice};

pub(crate) type Fields = Vec<(u32, Width, Value)>;

/// A verdict at the present time and step.
pub fn verdict(cx: &mut Lowering<'_>, site: Site, status: Option<Value>) {
    let fields = status.map(|status| (offset::STATUS, Width::U8, status));
    verdict_with(cx, site, offset::SHORT_REPORT_BYTES, fields.into_iter().collect());
}

/// Of the event that is being handled, or -1.
pub fn step_index(cx: &mut Lowering<'_>) -> Value {
    let (count, none) = (cx.get(Port::Events.cell()), cx.get(cx.between_events));
    let index = cx.b.with(Binary::Subtract, count, 1);
    cx.b.or(index, none)
}

pub fn verdict_with(cx: &mut Lowering<'_>, site: Site, bytes: u32, mut fields: Fields) {
    let (clock, step) = (cx.clock(), step_index(cx));
    let time = cx.b.with(Binary::ShiftRightSigned, clock, 1);
    fields.extend([(offset::TIME, Width::I64, time), (offset::STEP, Width::I64, step)]);
    slice::report_present_key(cx);
    write(cx, site, bytes, fields, None);
}

/// It belongs to no verdict, and the host gives it its sign.
pub fn margin(cx: &mut Lowering<'_>, check: CheckId, margin: Value) {
    let fields = vec![(offset::CONTENT, Width::F64, margin)];
    if cx.has_margins() {
        write(cx, Site::Margin(check), offset::CONTENT + 8, fields, None);
    }
}

/// A slice that lacks some of its keys only hands its state on, so it says nothing.
fn write(cx: &mut Lowering<'_>, site: Site, bytes: u32, fields: Fields, span: Option<Span>) {
    let (site, is_whole) = (cx.b.site(site), slice::is_whole_slice(cx));
    cx.when(is_whole, |cx| cx.b.report(Report { site, bytes, fields, content: span }));
}

/// `Violated` if `is_certain`, else `Unknown`.
pub fn status(e: &mut Emitter<impl Sized>, is_certain: Value) -> Value {
    let [violated, unknown] =
        [Status::Violated, Status::Unknown].map(|status| e.b.int(status as i64));
    e.b.select(is_certain, violated, unknown)
}

/// A part of the next verdict, whose fields count from the start of its content.
pub fn part(cx: &mut Lowering<'_>, kind: Part, fields: Fields, span: Option<Span>) {
    content(cx, Site::Part(kind), fields, span);
}

pub fn content(cx: &mut Lowering<'_>, site: Site, mut fields: Fields, span: Option<Span>) {
    fields.iter_mut().for_each(|field| field.0 += offset::CONTENT);
    let end =
        fields.iter().map(|(at, width, _)| at + width.bytes()).max().unwrap_or(offset::CONTENT);
    write(cx, site, end.next_multiple_of(8), fields, span);
}

pub fn flags(cx: &mut Lowering<'_>, kind: Part, flags: impl IntoIterator<Item = Value>) {
    part(cx, kind, (0..).zip(flags).map(|(at, flag)| (at, Width::Bool, flag)).collect(), None);
}

pub fn vals(cx: &mut Lowering<'_>, kind: Part, vals: &[Val]) {
    let fields = val_fields(cx, 0, vals);
    part(cx, kind, fields, None);
}

pub fn val_fields(e: &mut Emitter<impl Sized>, start: u32, vals: &[Val]) -> Fields {
    let fields =
        (start..).step_by(offset::VALUE_BYTES as usize).zip(vals).flat_map(|(at, &val)| {
            let is_known = e.is_known(val);
            let value = match e.b.ty(val.value) {
                wai_ir::Ty::Bool => e.b.unary(wai_ir::Unary::BoolToInt, val.value),
                _ => val.value,
            };
            [(at, Width::of(e.b.ty(value)), value), (at + 8, Width::Bool, is_known)]
        });
    fields.collect()
}

/// Its fixed part, at the offsets that it has in a batch.
pub fn record_fields(cx: &Lowering<'_>, event: EventId, record: &Record) -> Fields {
    let fields = leaves_of(&cx.program.schema[event].fields).into_iter().flat_map(|slot| {
        let pieces = pieces(slot).iter().zip(record.leaves[&slot.offset]);
        pieces.map(|(&(at, width, _), value)| (slot.offset + at, width, value))
    });
    fields.collect()
}

pub fn record(cx: &mut Lowering<'_>, kind: Part, store: &Store) {
    let (declared, record) = (&cx.program.schema[store.event], store.read(cx));
    let span =
        declared.has_tail.then_some(Span { region: store.buffer.region, bytes: record.tail.bytes });
    part(cx, kind, record_fields(cx, store.event, &record), span);
}

/// The values that these items read, if the host wants them.
pub fn watches<'i>(
    cx: &mut Lowering<'_>,
    env: &mut Env,
    items: impl IntoIterator<Item = &'i Item>,
) {
    if cx.detail < Detail::Values {
        return;
    }
    let (mut seen, mut watches, mut values) = (FxHashSet::default(), Vec::new(), Vec::new());
    let slicing = env.slicing;
    for item in items.into_iter().filter(|item| item.slicing == slicing) {
        env.timeline = cx.analysis.timeline(item);
        for watch in item.watches.iter().filter(|watch| seen.insert(watch.expr)) {
            values.push(env.eval(cx, watch.expr));
            watches.push(watch.clone());
        }
    }
    if !watches.is_empty() {
        vals(cx, Part::Values(watches), &values);
    }
}
