//! What a live host can ask of generated code.

use wai_ir::{Binary, Value};
use wai_program::SlicingId;
use wai_schema::EventId;

use crate::Lowering;

/// A record that only tells the time carries one of these where others state their size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Reports each fallback as a revocation, blocked if something stands, and changes nothing.
    TellFallbacks,
    /// Ends a halt unless it fires again, and lets past operators forget what a reload hid from them.
    Reset,
    /// After state was carried in, arms the timers and judges standing actions again.
    Review,
    /// Revokes all of this action that stands, whatever the rules say.
    Revoke(EventId),
    /// Says how to handle proposals from here on.
    Handle(Handling),
    /// Reports the halt and the shared `var`s, as [`wai_ir::report::Site::Vars`].
    TellVars,
    /// The same for each slice that has `var`s.
    TellSlices,
    /// Sets the `var`s of the gate or of one slice, which is made if need be. The rest of the input
    /// holds two words for each value, in the order of the report; see [`super::var_words`].
    SetVars(Option<SlicingId>),
}

/// The low bits of an order's code say which it is, and the others hold its argument.
pub(super) const KIND_BITS: u32 = 4;

impl Order {
    /// The kind is its case in `obey`.
    pub fn code(self) -> u32 {
        let (kind, argument) = match self {
            Order::TellFallbacks => (1, 0),
            Order::Reset => (2, 0),
            Order::Review => (3, 0),
            Order::Revoke(action) => (4, action.0),
            Order::Handle(handling) => (5, handling.code()),
            Order::TellVars => (6, 0),
            Order::TellSlices => (7, 0),
            Order::SetVars(None) => (8, 0),
            Order::SetVars(Some(slicing)) => (9, slicing.0),
        };
        kind | argument << KIND_BITS
    }
}

/// How a proposal is handled while several gates must agree on what goes out. The host first has
/// each of them try it, and then tells each what was agreed. With no flag set, it is an ordinary one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Handling<Flag = bool> {
    /// It is no event of the trace, so it is not counted as one.
    pub is_uncounted: Flag,
    /// A proposal of this action has just been tried, so `age` and the `halt`s have seen it.
    pub is_repeat: Flag,
    /// The verdict is reported, but nothing is released and no standing action is judged again.
    pub is_trial: Flag,
    /// It is blocked, whatever the rules say.
    pub is_vetoed: Flag,
    /// It is another gate's rewriting of the proposal that was tried, so `set` and `scale` do not apply.
    pub is_rewritten: Flag,
    /// It is no proposal: another gate has tightened the standing action to it.
    pub is_tightening: Flag,
}

impl Handling {
    fn code(self) -> u32 {
        let Handling { is_uncounted, is_repeat, is_trial, is_vetoed, is_rewritten, is_tightening } =
            self;
        let flags = [is_uncounted, is_repeat, is_trial, is_vetoed, is_rewritten, is_tightening];
        (0..).zip(flags).map(|(bit, flag)| u32::from(flag) << bit).sum()
    }
}

/// Every flag is the constant false unless the proposal comes from a host that gives orders.
pub fn handling(cx: &mut Lowering<'_>, is_from_host: bool) -> Handling<Value> {
    let cell = cx.parts.live.as_ref().filter(|_| is_from_host).map(|live| live.handling);
    let code = cell.map(|cell| cx.get(cell));
    let [is_uncounted, is_repeat, is_trial, is_vetoed, is_rewritten, is_tightening] =
        std::array::from_fn(|bit| {
            let Some(code) = code else { return Value::FALSE };
            let masked = cx.b.with(Binary::And, code, 1 << bit);
            cx.b.with(Binary::NotEqual, masked, 0)
        });
    Handling { is_uncounted, is_repeat, is_trial, is_vetoed, is_rewritten, is_tightening }
}
