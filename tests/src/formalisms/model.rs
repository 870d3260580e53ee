//! A property with a pattern, as the tests make and print it.

use std::fmt::{self, Display};

pub const EVENTS: [&str; 3] = ["a", "b", "c"];
/// The event that may be an action.
pub const ACTION: usize = 2;
pub const KEYS: [&str; 3] = ["i", "j", "k"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    Is(i64),
    Above(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Letter {
    pub event: usize,
    pub filter: Option<Filter>,
}

#[derive(Clone, Debug)]
pub enum Ere {
    Letter(Letter),
    Any,
    Empty,
    Then(Box<[Ere; 2]>),
    Or(Box<[Ere; 2]>),
    And(Box<[Ere; 2]>),
    Not(Box<Ere>),
    Star(Box<Ere>),
    Plus(Box<Ere>),
    Maybe(Box<Ere>),
}

#[derive(Clone, Copy, Debug)]
pub enum Part {
    Letter(Letter),
    Nonterminal(usize),
}

/// For each nonterminal, its bodies.
pub type Grammar = Vec<Vec<Vec<Part>>>;

#[derive(Clone, Debug)]
pub enum Pattern {
    Follows(Ere),
    Never(Ere),
    /// A transition without a letter is on `any`.
    Fsm(Vec<Vec<(Option<Letter>, usize)>>),
    Cfg(Grammar),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Event,
    Action,
    /// Its fallback has `x` at 0.
    ActionWithFallback,
}

/// Every event is one of its steps.
#[derive(Clone, Debug)]
pub struct Property {
    pub pattern: Pattern,
    /// Those that the pattern has.
    pub letters: Vec<Letter>,
    pub is_hard: bool,
    pub role: Role,
    pub keys: usize,
    /// For each event, a bit for each key that it has.
    pub binds: [u8; 3],
}

pub type Binding = [Option<i64>; 3];

#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub event: usize,
    pub x: Option<i64>,
    pub binding: Binding,
}

fn joined<T>(parts: impl IntoIterator<Item = T>, gap: &str, show: impl Fn(T) -> String) -> String {
    parts.into_iter().map(show).collect::<Vec<_>>().join(gap)
}

impl Display for Letter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let event = EVENTS[self.event];
        match self.filter {
            None => write!(f, "{event}"),
            Some(Filter::Is(value)) => write!(f, "{event}(x == {value})"),
            Some(Filter::Above(value)) => write!(f, "{event}(x > {value})"),
        }
    }
}

impl Ere {
    /// With only the brackets that precedence asks for in a place that binds this tightly.
    fn show(&self, place: u8) -> String {
        let (level, text) = match self {
            Ere::Or(both) => (0, joined(&**both, " | ", |part| part.show(0))),
            Ere::And(both) => (1, joined(&**both, " & ", |part| part.show(1))),
            Ere::Then(both) => (2, joined(&**both, " ", |part| part.show(2))),
            Ere::Not(part) => (3, format!("~{}", part.show(3))),
            Ere::Star(part) => (4, part.show(4) + "*"),
            Ere::Plus(part) => (4, part.show(4) + "+"),
            Ere::Maybe(part) => (4, part.show(4) + " ?"),
            Ere::Letter(letter) => (4, letter.to_string()),
            Ere::Any => (4, "any".into()),
            Ere::Empty => (4, "empty".into()),
        };
        if level < place { format!("({text})") } else { text }
    }
}

impl Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let transition = |&(on, to): &(Option<Letter>, usize)| {
            format!("{} -> s{to}", on.map_or("any".into(), |letter| letter.to_string()))
        };
        let body = |body: &Vec<Part>| match body[..] {
            [] => "empty".into(),
            _ => joined(body, " ", |part| match part {
                Part::Letter(letter) => letter.to_string(),
                Part::Nonterminal(number) => format!("N{number}"),
            }),
        };
        match self {
            Pattern::Follows(ere) => write!(f, "follows ere {}", ere.show(0)),
            Pattern::Never(ere) => write!(f, "never ere {}", ere.show(0)),
            Pattern::Fsm(states) => {
                let state = |(at, all)| format!("s{at} {{ {} }}", joined(all, ", ", transition));
                write!(f, "follows fsm {{ {} }}", joined(states.iter().enumerate(), "\n  ", state))
            }
            Pattern::Cfg(grammar) => {
                let rule = |(at, bodies)| format!("N{at} -> {}", joined(bodies, " | ", body));
                write!(f, "follows cfg {{ {} }}", joined(grammar.iter().enumerate(), "; ", rule))
            }
        }
    }
}

impl Display for Property {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (event, name) in EVENTS.iter().enumerate() {
            let keys = (0..self.keys).filter(|key| self.binds[event] >> key & 1 == 1);
            let fields = joined(keys, "", |key| format!(", {}: int", KEYS[key]));
            match if event == ACTION { self.role } else { Role::Event } {
                Role::Event => writeln!(f, "event {name} {{ x: int{fields} }}")?,
                Role::Action => writeln!(f, "action {name} {{ x: int{fields} }}")?,
                Role::ActionWithFallback => {
                    writeln!(f, "action {name} {{ x: int }} fallback zero")?
                }
            }
        }
        let severity = if self.is_hard { "hard" } else { "soft" };
        let slicing = if self.keys == 0 { "" } else { "for each " };
        let keys = KEYS[..self.keys].join(", ");
        write!(f, "{severity} property p on a, b, c {slicing}{keys}: {}", self.pattern)
    }
}
