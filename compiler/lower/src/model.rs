//! A model's first values, and the questions that the host which drives it asks between steps.

use rustc_hash::FxHashMap;
use wai_emit::{Emitter, Val};
use wai_ir::report::{Detail, Fault, Site};
use wai_ir::{Address, Binary, CellId, Memory, Module, Port, Probe, Stmt, Ty, Unary, Value, Width};
use wai_program::{Draw, DrawKind, ExprId, MAX_TRIALS, Program, VarId};
use wai_schema::{EventId, TIME_OFFSET};

use crate::context::{Host, lower_for};
use crate::expr::{Arrival, Env};
use crate::record::leaf;
use crate::record::leaf::Record;
use crate::{Error, Lowering, probe, report};

/// What the host is going to ask about.
#[derive(Clone, Debug, Default)]
pub struct Interests {
    /// They have no temporal operator and no key.
    pub values: Vec<ExprId>,
    /// Whether it reads and writes `var`s itself, and never goes on from one that is unknown.
    pub owns_vars: bool,
}

/// Each changes nothing, and is answered by a row of floats, with NaN for unknown.
#[derive(Clone, Copy, Debug)]
pub enum Question {
    /// Each of [`Interests::values`].
    Values,
    /// Takes a step whose earlier layers are drawn. For each draw of this layer: whether it is made,
    /// then its parameters. Those of a choice are one mask, as the bits of a float.
    Laws(u32),
    /// Takes a proposal. Whether it is permissible, whether a hard check is violated, the least of
    /// their margins, and the first of them that does not hold, or -1. Needs [`Detail::Margins`]
    /// or, with no margin, [`Interests::owns_vars`].
    Judge(EventId),
}

impl Question {
    /// What [`Port::Time`] holds while [`wai_ir::Entry::Finish`] is given an input.
    pub fn number(self, program: &Program) -> usize {
        match self {
            Question::Values => 0,
            Question::Judge(action) => 1 + action.0 as usize,
            Question::Laws(layer) => program.schema.events.len() + layer as usize,
        }
    }
}

/// The gate of a model whose host makes only possible draws, and the two cells of each `var`.
/// A program that is no model answers the same questions.
pub fn lower_model(
    program: &Program,
    detail: Detail,
    interests: &Interests,
) -> Result<(Module, Vec<[CellId; 2]>), Error> {
    let mut program = program.clone();
    program.checks.truncate(program.model.as_ref().map_or(usize::MAX, |it| it.written_checks));
    let host = Host { interests: Some(interests), ..Host::default() };
    lower_for(&program, detail, host, |cx, _| {
        let vars = cx.parts.vars.all_cells().to_vec();
        (cx.b.finish(), vars)
    })
}

impl Interests {
    pub(crate) fn roots(&self, program: &Program) -> Vec<ExprId> {
        let laws = draws(program).iter().flat_map(|it| it.parameters.iter().chain([&it.condition]));
        laws.chain(&self.values).copied().collect()
    }
}

/// The field of each draw, with the least and the greatest value that it can have.
pub(crate) type DrawRanges = FxHashMap<ExprId, (i64, i64)>;

pub(crate) fn draw_ranges(program: &Program) -> DrawRanges {
    let mut ranges = DrawRanges::default();
    for draw in draws(program) {
        let (low, high) = range_of(draw);
        let both = ranges.entry(draw.field).or_insert((low, high));
        *both = (both.0.min(low), both.1.max(high));
    }
    ranges
}

fn draws(program: &Program) -> &[Draw] {
    program.model.as_ref().map_or(&[], |model| &model.draws)
}

/// The least and the greatest value of a draw, if it is an integer.
fn range_of(draw: &Draw) -> (i64, i64) {
    match &draw.kind {
        DrawKind::Choice(options) => {
            let ints = options.iter().filter_map(|option| match *option {
                wai_schema::Value::Int(int) => Some(int),
                _ => None,
            });
            ints.clone().min().zip(ints.max()).unwrap_or((i64::MIN, i64::MAX))
        }
        DrawKind::Categorical => (0, draw.parameters.len() as i64 - 1),
        _ => (0, MAX_TRIALS),
    }
}

pub fn read_var(cx: &mut Lowering<'_>, var: VarId) -> Val {
    let val = cx.get_val(cx.parts.vars.cells(var));
    let Some(interests) = cx.host.interests else { return val };
    let val = within(cx, val, cx.program[var].scalar.int_range());
    if interests.owns_vars { as_known(cx, val) } else { val }
}

/// A field of the arriving record, given that the host makes only possible draws. Nothing at
/// the step itself selects a draw that is not made.
pub fn as_drawn(cx: &mut Lowering<'_>, env: &Env, field: ExprId, event: EventId, val: Val) -> Val {
    let is_arriving = env.arrival_of(event).is_some() && env.back() == 0;
    match cx.draw_ranges.get(&field).filter(|_| is_arriving) {
        Some(&range) => {
            let val = within(cx, val, range);
            as_known(cx, val)
        }
        None => val,
    }
}

/// Changes no known value, but shows the builder an integer's range.
fn within(e: &mut Emitter<impl Sized>, val: Val, (low, high): (i64, i64)) -> Val {
    if e.b.ty(val.value) != Ty::Int {
        return val;
    }
    let raised = e.b.with(Binary::Max, val.value, low);
    Val { value: e.b.with(Binary::Min, raised, high), ..val }
}

fn as_known(e: &mut Emitter<impl Sized>, val: Val) -> Val {
    match e.b.ty(val.value) {
        Ty::Bool => e.certain(val.value).val(),
        _ => Val::number(val.value),
    }
}

/// The `var`s that a model draws at this event, which is then its start.
pub fn first_values<'p>(cx: &Lowering<'p>, event: Option<EventId>) -> &'p [(VarId, ExprId)] {
    let model = cx.program.model.as_ref().filter(|model| Some(model.start) == event);
    model.map_or(&[], |model| &model.first_values)
}

pub fn take_first_values(cx: &mut Lowering<'_>, arrival: &Arrival) {
    if first_values(cx, Some(arrival.event)).is_empty() {
        return;
    }
    let mut env = Env::at_rest(cx, None);
    env.arrival = Some(arrival.clone());
    for &(var, expr) in first_values(cx, Some(arrival.event)) {
        let (scalar, val) = (&cx.program[var].scalar, env.eval(cx, expr));
        let val = leaf::narrow(cx, scalar, val);
        let val = leaf::confine(cx, scalar, val);
        cx.set_val(cx.parts.vars.cells(var), val);
        let is_known = cx.is_known(val);
        let is_lost = cx.b.not(is_known);
        cx.rarely(is_lost, |cx| report::verdict(cx, Site::VarUnknown(var), None));
    }
}

/// With an input of that many bytes, answers a [`Question`] and returns.
pub fn answer_if_asked(cx: &mut Lowering<'_>, bytes: Value) {
    let Some(interests) = cx.host.interests else { return };
    let is_asked = cx.b.with(Binary::NotEqual, bytes, 0);
    cx.when(is_asked, |cx| {
        let layers = 1..=draws(cx.program).iter().map(|draw| draw.layer).max().unwrap_or(0);
        let questions = [Question::Values].into_iter();
        let questions = questions.chain(cx.program.schema.ids().map(Question::Judge));
        let mut cases: Vec<_> = (questions.chain(layers.map(Question::Laws)))
            .map(|question| cx.block(|cx| answer(cx, question, interests, bytes)))
            .collect();
        // Never asked, but it keeps the cells that the host reads.
        cases.push(cx.block(|cx| {
            let cells = cx.parts.vars.all_cells().iter().copied().filter(|_| interests.owns_vars);
            let values: Vec<_> = cells.map(|[value, _]| cx.get(value)).collect();
            probe::tell(cx, Probe::Answer, values);
        }));
        let number = cx.get(Port::Time.cell());
        cx.b.push(Stmt::Switch(number, cases));
        cx.leave(0);
    });
}

fn answer(cx: &mut Lowering<'_>, question: Question, interests: &Interests, bytes: Value) {
    let (mut env, mut row) = (Env::at_rest(cx, None), Vec::new());
    match question {
        Question::Values => {
            row.extend(interests.values.iter().map(|&expr| as_float(cx, &mut env, expr)));
        }
        Question::Laws(layer) => {
            let Some(model) = &cx.program.model else { return };
            let arrival = given(cx, model.step, bytes);
            let time = cx.b.load(arrival.record.tail.start.plus(TIME_OFFSET), Width::I64);
            env = Env::at(cx.b.add(time, time), None);
            env.arrival = Some(arrival);
            for draw in model.draws.iter().filter(|draw| draw.layer == layer) {
                law(cx, &mut env, draw, &mut row);
            }
        }
        Question::Judge(action)
            if (cx.has_margins() || interests.owns_vars) && cx.program.schema[action].is_action =>
        {
            let proposal = given(cx, action, bytes);
            env.instant = cx.whole(env.clock);
            row.extend(cx.parts.actions.judge_in_advance(cx, &mut env, proposal));
        }
        Question::Judge(_) => return,
    }
    probe::tell(cx, Probe::Answer, row);
}

/// The input, as a record of that event.
fn given(cx: &mut Lowering<'_>, event: EventId, bytes: Value) -> Arrival {
    let is_cut = cx.b.with(Binary::Less, bytes, cx.program.schema[event].blank.len() as i64);
    cx.when(is_cut, |cx| cx.leave(Fault::MalformedRecord as i64));
    let start = Address { memory: Memory::Input, base: cx.b.int(0), offset: 0 };
    Arrival::new(event, Record::load(cx, event, start, bytes), Value::TRUE)
}

fn law(cx: &mut Lowering<'_>, env: &mut Env, draw: &Draw, row: &mut Vec<Value>) {
    let is_made = as_float(cx, env, draw.condition);
    if !matches!(draw.kind, DrawKind::Choice(_)) || draw.parameters.is_empty() {
        row.push(is_made);
        return row.extend(draw.parameters.iter().map(|&expr| as_float(cx, env, expr)));
    }
    let options: Vec<_> = draw.parameters.iter().map(|&expr| env.eval(cx, expr)).collect();
    let known: Vec<_> = options.iter().map(|&option| cx.is_known(option)).collect();
    let (are_known, is_skipped) = (cx.b.all(known), env.truth(cx, draw.condition).no);
    let (is_clear, nan) = (cx.b.or(are_known, is_skipped), cx.b.float(f64::NAN));
    let enabled: Vec<_> = options.iter().map(|option| option.value).collect();
    row.extend([cx.b.select(is_clear, is_made, nan), cx.b.bits(&enabled)]);
}

fn as_float(cx: &mut Lowering<'_>, env: &mut Env, expr: ExprId) -> Value {
    let val = env.eval(cx, expr);
    let [nan, zero, one] = [f64::NAN, 0.0, 1.0].map(|value| cx.b.float(value));
    let (number, is_known) = match cx.b.ty(val.value) {
        Ty::Bool => (cx.b.select(val.value, one, zero), cx.is_known(val)),
        Ty::Int => (cx.b.unary(Unary::IntToFloat, val.value), val.flag),
        Ty::Float => (val.value, val.flag),
    };
    cx.b.select(is_known, number, nan)
}
