//! What counts as a finding.

use std::str::FromStr;

use wai_program::Program;

macro_rules! findings {
    ($($(#[$doc:meta])* $kind:ident $name:literal)*) => {
        /// A kind of thing that can make a run fail.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum Finding {
            $($(#[$doc])* $kind),*
        }

        impl Finding {
            pub const ALL: &[Finding] = &[$(Finding::$kind),*];

            /// As `--fail-on` and JSON spell it.
            pub fn name(self) -> &'static str {
                match self {
                    $(Finding::$kind => $name),*
                }
            }
        }
    };
}

findings! {
    /// A hard check was violated.
    Violated "violated"
    /// A hard check was unknown.
    Unknown "unknown"
    /// A hard check or an assumption was never judged.
    NeverChecked "never_checked"
    Blocked "blocked"
    /// Rewriting saved a proposal whose only fault was a field that is missing, NaN, infinite or
    /// outside its domain.
    Invalid "invalid"
    Revoked "revoked"
    Halt "halt"
    /// An assumption was false.
    Assumption "assumption"
    VarUnknown "var_unknown"
    /// A rule's condition was unknown, so it may or may not have emitted its event.
    UncertainEmit "uncertain_emit"
    Capacity "capacity"
    /// A soft check was violated, unknown or never judged.
    Soft "soft"
    /// An obligation was still open at the end.
    Pending "pending"
    /// A proposal was rewritten, or a standing action tightened.
    Modified "modified"
}

impl Finding {
    /// Whether it is a status of a check, and not something that the gate did.
    pub fn is_of_a_check(self) -> bool {
        use Finding::*;
        matches!(self, Violated | Unknown | NeverChecked | Assumption | Soft | Pending)
    }
}

/// The kinds that make a run fail. By default, all but `Soft`, `Pending` and `Modified`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FailOn(u16);

impl FailOn {
    pub const NONE: FailOn = FailOn(0);
    pub const ANY: FailOn = FailOn((1 << Finding::ALL.len()) - 1);

    pub fn contains(self, kind: Finding) -> bool {
        self.0 & 1 << kind as u16 != 0
    }

    pub fn with(self, kind: Finding) -> FailOn {
        FailOn(self.0 | 1 << kind as u16)
    }

    pub fn without(self, kind: Finding) -> FailOn {
        FailOn(self.0 & !(1 << kind as u16))
    }

    fn named(word: &str) -> Result<FailOn, String> {
        let name = word.to_lowercase().replace('-', "_");
        match (name.as_str(), Finding::ALL.iter().find(|kind| kind.name() == name)) {
            (_, Some(&kind)) => Ok(FailOn::NONE.with(kind)),
            ("default", _) => Ok(FailOn::default()),
            ("any", _) => Ok(FailOn::ANY),
            ("none", _) => Ok(FailOn::NONE),
            _ => {
                let kinds: Vec<_> = Finding::ALL.iter().map(|kind| kind.name()).collect();
                Err(format!("`{word}` is not one of default, any, none, {}", kinds.join(", ")))
            }
        }
    }
}

impl Default for FailOn {
    fn default() -> FailOn {
        FailOn::ANY.without(Finding::Soft).without(Finding::Pending).without(Finding::Modified)
    }
}

/// Reads a list such as `violated,blocked`. `default`, `any` and `none` name sets, and `no-` before
/// a name takes it out again: `default,soft,no-unknown`.
impl FromStr for FailOn {
    type Err = String;

    fn from_str(list: &str) -> Result<FailOn, String> {
        // A list that began with nothing and only took away would pass every run.
        let start = if list.trim().starts_with("no-") { FailOn::default() } else { FailOn::NONE };
        list.split(',').map(str::trim).try_fold(start, |set, word| {
            Ok(FailOn(match word.strip_prefix("no-") {
                Some(word) => set.0 & !FailOn::named(word)?.0,
                None => set.0 | FailOn::named(word)?.0,
            }))
        })
    }
}

/// What counts as a finding. It changes nothing that the gate does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub fail_on: FailOn,
    /// Nanoseconds from the first stamp, before whose end nothing counts.
    pub warmup: i64,
}

impl Policy {
    /// Whether the findings are the same whatever unit a trace's stamps are read in.
    pub fn is_timeless(self, program: &Program) -> bool {
        self.warmup == 0 && !program.measures_time()
    }
}
