//! What the prover says.

use std::fmt;

use serde::{Deserialize, Serialize};
use wai_program::{Item, Location, Watch};
use wai_schema::Value;

use crate::limits::wire;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Question {
    Satisfiable,
    DilemmaFree,
    /// Some controller can always meet the hard checks, obligations included.
    Realizable,
    FallbackSafe,
    ConflictFree,
    /// No run of a finite model breaks a hard check or turns a `var` unknown.
    Safe,
    /// No run of a finite model comes to a state with no step.
    DeadlockFree,
    Claim,
    /// A rule whose condition is never true.
    Dead,
    /// A check that others imply.
    Redundant,
    /// A check that nothing can violate or satisfy, or assumptions that nothing meets.
    Vacuous,
    /// A `var` that can turn unknown and never recover.
    Stuck,
    /// An action can go out while the inputs of a claim about it are unknown.
    Unguarded,
}

impl Question {
    pub fn is_warning(self) -> bool {
        self > Question::Claim
    }

    pub fn name(self) -> &'static str {
        [
            "satisfiable",
            "dilemma_free",
            "realizable",
            "fallback_safe",
            "conflict_free",
            "safe",
            "deadlock_free",
            "claim",
            "dead",
            "redundant",
            "vacuous",
            "stuck",
            "unguarded",
        ][self as usize]
    }
}

/// A warning is given only once what it says is proved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Standing {
    Proved,
    Refuted,
    Undecided,
}

impl Standing {
    pub fn name(self) -> &'static str {
        ["proved", "refuted", "undecided"][self as usize]
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Answer {
    pub question: Question,
    pub status: Standing,
    /// The claim, or what a warning is about.
    pub name: Option<String>,
    /// One sentence. For a question that is proved it is empty, unless there is more to say.
    pub message: String,
    /// The items that clash, of which none can be spared, or those that the answer is about.
    pub checks: Vec<Cited>,
    /// What those items read at the witness's last step.
    #[serde(with = "wire")]
    pub situation: Vec<(Watch, Value)>,
    /// A trace that the compiled gate has confirmed.
    pub witness: Vec<Record>,
    /// The index of the witness's record after which the rest repeats for ever.
    pub loop_start: Option<usize>,
    /// How much of a finite model was searched, if a search gave this answer.
    pub extent: Option<Extent>,
    /// The witness of a search, drawn as lines of text.
    pub picture: Vec<String>,
    /// Why the program, which is a model, could not be searched at all.
    pub not_searched: Option<String>,
    /// Why a claim about a model is not inductive.
    pub slip: Option<Box<Slip>>,
}

/// A step that breaks a claim, from a state that meets all the claims but may never be reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Slip {
    #[serde(with = "wire")]
    pub before: Vec<(Watch, Value)>,
    /// The step with its draws. Its time means nothing.
    pub step: Record,
    #[serde(with = "wire")]
    pub after: Vec<(Watch, Value)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Extent {
    /// Symmetric ones count once.
    pub states: u64,
    pub symmetries: Vec<String>,
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} state{}", self.states, if self.states == 1 { "" } else { "s" })?;
        match self.symmetries.is_empty() {
            true => Ok(()),
            false => write!(f, ", up to {}", self.symmetries.join(", ")),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cited {
    pub name: String,
    #[serde(with = "wire")]
    pub location: Location,
}

/// One line of a trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// In nanoseconds.
    pub time: i64,
    /// `None` if it only tells the time.
    pub event: Option<String>,
    /// In their declared units, with enums by name.
    #[serde(with = "wire")]
    pub fields: Vec<(String, Value)>,
}

impl Answer {
    pub fn new(question: Question, status: Standing, message: String, items: &[&Item]) -> Answer {
        let cite =
            |item: &&Item| Cited { name: item.name.clone(), location: item.location.clone() };
        Answer {
            question,
            status,
            name: items.first().filter(|_| question >= Question::Claim).map(|it| it.name.clone()),
            message,
            checks: items.iter().map(cite).collect(),
            situation: Vec::new(),
            witness: Vec::new(),
            loop_start: None,
            extent: None,
            picture: Vec::new(),
            not_searched: None,
            slip: None,
        }
    }
}

/// `` `a`, `b` and `c` ``
pub fn listed(items: &[&Item]) -> String {
    let mut names: Vec<_> = items.iter().map(|item| format!("`{}`", item.name)).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) }
}
