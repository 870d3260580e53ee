//! The words that no file declares.

use wai_syntax::{Piece, PieceKind};

/// Each built-in function's signature and meaning.
#[rustfmt::skip]
pub const FUNCTIONS: &[(&str, &str)] = &[
    ("abs(x)", "The magnitude of `x`, in its unit."),
    ("clamp(x, low, high)", "`x`, brought within `low..high`."),
    ("int(x)", "`x` as an integer."),
    ("float(x)", "`x` as a float."),
    ("sqrt(x)", "The square root, of the unit too."),
    ("floor(x)", "The greatest whole number that is not above `x`."),
    ("sin(angle)", "The sine."),
    ("cos(angle)", "The cosine."),
    ("tan(angle)", "The tangent."),
    ("asin(x)", "The angle with that sine. It is unknown outside -1..1."),
    ("acos(x)", "The angle with that cosine. It is unknown outside -1..1."),
    ("atan(x)", "The angle with that tangent."),
    ("exp(x)", "e to the power `x`."),
    ("ln(x)", "The natural logarithm."),
    ("hypot(x, y)", "The length of the vector `(x, y)`."),
    ("atan2(y, x)", "The angle of the vector `(x, y)`."),
    ("min(a, b)", "The least of several values, of an array, or of `x for x in xs if c`."),
    ("max(a, b)", "The greatest of several values, of an array, or of `x for x in xs if c`."),
    ("sum(values)", "The sum of an array, or of `x for x in xs if c`."),
    ("avg(values)", "The mean of an array, or of `x for x in xs if c`."),
    ("count(conditions)", "How many are true, as in `count(r < 1 m for r in xs)`."),
    ("all(conditions)", "Whether each is true, as in `all(r > 1 m for r in xs)`."),
    ("any(conditions)", "Whether one is true, as in `any(r < 1 m for r in xs)`."),
    ("index_of(array, value)", "Where `value` first is in `array`."),
    ("known(x)", "Whether `x` has a value. It is never unknown itself."),
    ("len(array)", "The number of elements."),
    ("age(event)", "The time since the latest `event`; infinite before the first."),
    ("dt(event)", "The time between the latest `event` and the one before."),
    ("previous(field)", "The value at the event before the latest; for an action, the one released."),
    ("as_of(event, value)", "What `value` was when the latest `event` came."),
    ("concat(a, b)", "The elements of several arrays of fixed length, in one."),
    ("explain(condition, label, value)", "`condition`. A finding that rests on it shows `value`, if that is known."),
    ("f32(x)", "`x`, rounded to single precision."),
    ("iterate(step, times, state)", "What the function `step` makes of `state` when it is applied that many times."),
    ("unpack(bytes, offset, datatype, is_big_endian)", "The number at `offset` in an array of bytes."),
    ("held(condition, duration)", "Whether `condition` has been true for that long without a break."),
    ("rises(condition)", "Whether `condition` has just become true."),
    ("falls(condition)", "Whether `condition` has just become false."),
    ("choose(options)", "In a model, any of a range, an array, an enum, or `x for x in xs if c`."),
    ("choose_fairly(options)", "Like `choose`, but what is enabled again and again is taken again and again."),
    ("normal(mean, sd)", "In a model, a draw from the normal distribution."),
    ("uniform(low, high)", "In a model, a float drawn evenly from `low..high`."),
    ("bernoulli(p)", "In a model, true with probability `p`."),
    ("binomial(n, p)", "In a model, the successes in `n` trials of probability `p` each."),
    ("categorical(weights)", "In a model, an index drawn in proportion to its weight."),
];

/// Each word that states a choice, with the clause that it follows, and its meaning.
#[rustfmt::skip]
pub const CHOICES: &[(&str, &str, &str)] = &[
    ("stale", "never", "The latest value counts however old it is, as suits a latched topic."),
    ("fallback", "zero", "Zero in every field goes out in place of a blocked or revoked command."),
    ("fallback", "last_known", "The record as it last was known goes out. Commands pass only while it is known."),
    ("fallback", "none", "Nothing goes out in place of a blocked command, and none is revoked."),
    ("repair", "slower", "A command that breaks a hard check goes out as the largest share of it that does not."),
    ("repair", "nearest", "A command that breaks a linear hard check is moved to the nearest that does not."),
];
pub const REPORTS: &str = "The check is meant to report, and blocks no action.";

pub fn choices(clause: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    CHOICES.iter().filter(move |entry| entry.0 == clause).map(|entry| (entry.1, entry.2))
}

/// What the piece at `at` means, if it states a choice.
pub fn choice(pieces: &[Piece<'_>], at: usize) -> Option<&'static str> {
    let (clause, word) = (&pieces[at.checked_sub(1)?], &pieces[at]);
    if word.kind == PieceKind::Keyword && word.text == "reports" {
        return Some(REPORTS);
    }
    let found = choices(clause.text).find(|choice| choice.0 == word.text);
    found.filter(|_| clause.kind == PieceKind::Keyword).map(|choice| choice.1)
}

pub fn function_name(signature: &str) -> &str {
    signature.split('(').next().unwrap_or(signature)
}

pub fn function(name: &str) -> Option<(&'static str, &'static str)> {
    FUNCTIONS.iter().copied().find(|entry| function_name(entry.0) == name)
}

pub fn has(words: &str, word: &str) -> bool {
    words.split(' ').any(|it| it == word)
}

/// Keywords that look like names until their operand has been written.
pub const PREFIXES: &str =
    "prev next once historically eventually always set scale limit emit follows never";
pub const ITEMS: &str =
    "hard soft rule event action const let var fn type enum use query assume prove test";
pub const CHECKS: &str = "rule property query";
pub const OPERANDS: &str =
    "if not true false unknown now pi inf prev once historically next eventually always";
pub const OPERATORS: &str = "and or then else in since until for";
pub const EFFECTS: &str = "set scale limit emit halt resume";
pub const PATTERNS: &str = "follows never";
pub const PATTERN_KINDS: &str = "ere fsm cfg";
pub const QUERIES: &str = "select from as where group by having pattern every output and or not";
pub const EVENT_CLAUSES: &str = "from stale capacity every";
pub const ACTION_CLAUSES: &str = "from to stale fallback repair capacity";
pub const RULE_CLAUSES: &str = "on every for weight priority capacity reports";
pub const EXPECTATIONS: &str = "passed modified blocked efficient inefficient unpermissible \
                                released revoked violated unknown pending emit halted nothing";
