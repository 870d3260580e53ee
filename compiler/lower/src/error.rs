//! Why a program that is well typed cannot be monitored.

use wai_program::Location;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{refusal}")]
pub struct Error {
    pub refusal: Refusal,
    /// The item at fault.
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the rules expand to more than {most} operations of machine code; \
         nest fewer reductions, or index smaller arrays"
    )]
    TooMuchCode { most: usize },
    #[error("nested reductions visit more than {most} elements a step")]
    TooManyTurns { most: u64 },
    #[error("the events of `{item}` bind its keys in more than {most} combinations")]
    TooManyKeyCombinations { item: String, most: usize },
    #[error("`{event}` has no key, so `previous` of it cannot read what exists `for each` key")]
    PreviousAcrossSlices { event: String },
    #[error("`{item}` cannot be monitored")]
    Unmonitorable { item: String },
    #[error("a future operator stands outside a property")]
    FutureOutsideProperty,
    #[error("a model makes its own events, so it cannot gate a live system")]
    LiveModel,
}
