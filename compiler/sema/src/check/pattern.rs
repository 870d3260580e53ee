//! `follows` and `never`, with `ere` and `fsm`.

use crate::check::clause;
use crate::check::grammar;
use crate::check::letters;
use std::sync::Arc;

use wai_automata::{Alphabet, Ere, Finite, TooLarge, Transition};
use wai_program::{Automaton, Machine, Pattern, StateNote};
use wai_schema::EventId;
use wai_syntax::ast::{ClauseKind, Name};
use wai_syntax::pattern::{self as ast, Formalism};
use wai_syntax::{Code, Problem};

use super::letters::{Letters, Word};
use super::{Checker, Res};
use crate::db::OrderedMap;

/// How many steps of the way to a state its name shows.
const MAX_NAMED_STEPS: usize = 8;

/// A pattern whose words have been looked up.
enum Resolved<'a> {
    Ere(Ere),
    Fsm(Vec<Vec<Transition>>, &'a [ast::State]),
    Cfg(wai_automata::Grammar, &'a [ast::Rule]),
}

/// `on` is the item's clause, which may be empty.
pub(super) fn pattern(
    cx: &mut Checker<'_>,
    pattern: &ast::Pattern,
    on: &[EventId],
    is_hard: bool,
) -> Res<Pattern> {
    cx.at(pattern.opening, |checker| {
        refuse_misuse(checker, pattern)?;
        let mut letters = Letters::default();
        let resolved = match &pattern.formalism {
            Formalism::Ere(ere) => Resolved::Ere(self::ere(checker, &mut letters, ere)?),
            Formalism::Fsm(states) => Resolved::Fsm(fsm(checker, &mut letters, states)?, states),
            Formalism::Cfg(rules) => {
                Resolved::Cfg(grammar::grammar(checker, &mut letters, rules)?, rules)
            }
        };
        let (events, channels): (Vec<_>, Vec<_>) =
            letters::channels(checker, &letters, on, is_hard)?.into_iter().unzip();
        let labels: Vec<_> = letters.all.values().map(|it| checker.label(it.1)).collect();
        let (machine, states) = match &resolved {
            Resolved::Cfg(grammar, rules) => {
                grammar::parser(checker, grammar, rules, &channels, &labels)?
            }
            Resolved::Fsm(transitions, states) => {
                let finite = Alphabet::new(&channels).and_then(|it| Finite::fsm(transitions, it));
                let notes = fsm_notes(states, transitions, labels.len());
                (Machine::Finite(within_limits(checker, finite)?), notes)
            }
            Resolved::Ere(ere) => {
                let build = if pattern.is_never { Finite::never } else { Finite::follows };
                let finite = Alphabet::new(&channels).and_then(|it| build(ere, it));
                let finite = within_limits(checker, finite)?;
                let notes = ere_notes(checker, &finite, &labels, &events);
                (Machine::Finite(finite), notes)
            }
        };
        let automaton = Arc::new(Automaton { channels, machine, labels, states });
        Ok(Pattern { letters: letters.all.into_keys().collect(), events, automaton })
    })
}

fn refuse_misuse(cx: &mut Checker<'_>, pattern: &ast::Pattern) -> Res<()> {
    let clauses = &cx.frame.item.clauses;
    if let Some(every) = clauses.iter().find(|it| matches!(it.kind, ClauseKind::Every(_))) {
        let message = "a pattern's steps are events, so it takes no `every`";
        let problem = Problem::new(Code::BadClause, every.span, message);
        return Err(cx.report(problem.help("let a rule `emit` an event at that period")));
    }
    let (message, help) = match pattern.formalism {
        Formalism::Fsm(_) if pattern.is_never => (
            "an `fsm` has no accepting state for `never` to reach",
            "write `follows fsm` and leave out the transitions that must not happen",
        ),
        Formalism::Cfg(_) if pattern.is_never => (
            "`never cfg` needs a stack for each step at which a match may start, which no bounded memory holds",
            "write `follows cfg` with the grammar of what is allowed, or `never ere` with the nesting spelled out to a fixed depth",
        ),
        _ => return Ok(()),
    };
    cx.fail_with_help(Code::BadPattern, message, help)
}

pub(super) fn within_limits<T>(cx: &mut Checker<'_>, built: Result<T, TooLarge>) -> Res<T> {
    built.or_else(|limit| {
        let help = "split it into several properties";
        cx.fail_with_help(Code::Limit, format!("this pattern needs {limit}"), help)
    })
}

fn ere(cx: &mut Checker<'_>, letters: &mut Letters, ere: &ast::Ere) -> Res<Ere> {
    let mut all = |parts| cx.each(parts, |checker, part| self::ere(checker, letters, part));
    Ok(match ere {
        ast::Ere::Sequence(parts) => Ere::Sequence(all(parts)?),
        ast::Ere::Either(parts) => Ere::Either(all(parts)?),
        ast::Ere::Both(parts) => Ere::Both(all(parts)?),
        ast::Ere::Not(part) => {
            letters.has_any = true;
            Ere::Not(Box::new(self::ere(cx, letters, part)?))
        }
        &ast::Ere::Repeat { ref part, may_skip, may_repeat } => {
            Ere::Repeat { part: Box::new(self::ere(cx, letters, part)?), may_skip, may_repeat }
        }
        ast::Ere::Letter(id) => match letters::word(cx, letters, *id)? {
            Word::Letter(letter) => Ere::Letter(letter),
            Word::Any => Ere::Any,
            Word::Empty => Ere::Sequence(Vec::new()),
        },
    })
}

fn fsm<'db>(
    cx: &mut Checker<'db>,
    letters: &mut Letters,
    states: &[ast::State],
) -> Res<Vec<Vec<Transition>>> {
    clause::refuse_repeats(cx, states.iter().map(|state| &state.name))?;
    let numbers: OrderedMap<_, _> =
        states.iter().enumerate().map(|(at, state)| (state.name.text.as_str(), at)).collect();
    let target = |checker: &mut Checker<'db>, Name { text, span }: &Name| {
        numbers.get(text.as_str()).copied().ok_or_else(|| {
            let problem =
                Problem::new(Code::UnknownName, *span, format!("no state is named `{text}`"));
            let problem =
                problem.help(format!("a state with no way out is written `{text} {{ }}`"));
            checker.report(problem.suggest(text, numbers.keys().copied()))
        })
    };
    cx.each(states, |checker, state| {
        checker.each(&state.transitions, |checker, (on, to)| {
            let (word, to) = (letters::word(checker, letters, *on), target(checker, to)?);
            match word? {
                Word::Letter(letter) => Ok(Transition { on: Some(letter), to }),
                Word::Any => Ok(Transition { on: None, to }),
                Word::Empty => checker.at(checker.span(*on), |checker| {
                    checker.fail(
                        Code::BadPattern,
                        "a transition takes a step, so it cannot be `empty`",
                    )
                }),
            }
        })
    })
}

/// A state is named after a shortest way to it.
fn ere_notes(
    cx: &Checker<'_>,
    finite: &Finite,
    labels: &[String],
    events: &[EventId],
) -> Vec<StateNote> {
    let alphabet = &finite.alphabet;
    let spell = |&symbol: &usize| match alphabet.fitting(symbol).first() {
        Some(&letter) => labels[letter].clone(),
        None => cx.event_def(events[alphabet.channel_of(symbol)]).name.to_string(),
    };
    let plainest: Vec<_> = (0..labels.len()).map(|letter| alphabet.plainest(letter)).collect();
    let notes = finite.shortest_words().into_iter().zip(&finite.moves).map(|(word, moves)| {
        let word = word.unwrap_or_default();
        let shown = &word[word.len().saturating_sub(MAX_NAMED_STEPS)..];
        let steps = shown.iter().map(spell).collect::<Vec<_>>().join(" ");
        let name = match word.len() {
            0 => "start".into(),
            len if len > shown.len() => format!("after {len} steps that end in {steps}"),
            _ => format!("after {steps}"),
        };
        let is_expected = |&letter: &usize| plainest[letter].is_some_and(|at| !moves[at].violates);
        StateNote { name, expected: (0..labels.len()).filter(is_expected).collect() }
    });
    notes.collect()
}

fn fsm_notes(states: &[ast::State], all: &[Vec<Transition>], letters: usize) -> Vec<StateNote> {
    let notes = states.iter().zip(all).map(|(state, transitions)| {
        let listed: Option<Vec<_>> = transitions.iter().map(|transition| transition.on).collect();
        let expected = listed.unwrap_or_else(|| (0..letters).collect());
        StateNote { name: state.name.text.to_string(), expected }
    });
    notes.collect()
}
