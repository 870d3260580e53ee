//! `follows cfg`.

use crate::check::letters;
use crate::check::pattern;
use wai_automata::{Channel, Conflict, Grammar, Item, Parser, Production, Symbol};
use wai_program::{Machine, StateNote};
use wai_syntax::ast::{ExprKind, Name};
use wai_syntax::pattern::Rule;
use wai_syntax::{Code, Problem};

use super::letters::{Letters, Word};
use super::{Checker, Res};
use crate::db::OrderedMap;

/// Each nonterminal where it is first defined.
fn heads(rules: &[Rule]) -> OrderedMap<&str, &Name> {
    let mut heads = OrderedMap::default();
    for rule in rules {
        heads.entry(rule.head.text.as_str()).or_insert(&rule.head);
    }
    heads
}

/// Writes parts of a grammar as the source would.
struct Speller<'a> {
    grammar: &'a Grammar,
    heads: &'a OrderedMap<&'a str, &'a Name>,
    labels: &'a [String],
}

impl Speller<'_> {
    fn symbols(&self, symbols: &[Symbol]) -> String {
        let words = symbols.iter().map(|&symbol| match symbol {
            Symbol::Letter(letter) => self.labels[letter].as_str(),
            Symbol::Nonterminal(head) => &self.heads[self.grammar.origins[head]].text,
        });
        words.collect::<Vec<_>>().join(" ")
    }

    /// With a dot where it has got to, unless it is complete.
    fn item(&self, item: Item) -> String {
        let Production { head, body } = &self.grammar.productions[item.production];
        let (done, rest) = (self.symbols(&body[..item.dot]), self.symbols(&body[item.dot..]));
        let body = match (done.is_empty(), rest.is_empty()) {
            (true, true) => "empty".into(),
            (false, true) => done,
            (true, false) => format!(". {rest}"),
            (false, false) => format!("{done} . {rest}"),
        };
        format!("{} -> {body}", self.symbols(&[Symbol::Nonterminal(*head)]))
    }

    fn conflict(&self, conflict: &Conflict) -> Problem {
        let place = match conflict.prefix[..] {
            [] => "at the start".into(),
            _ => format!("after `{}`", self.symbols(&conflict.prefix)),
        };
        let next = match conflict.letter {
            Some(letter) => format!("`{}`", self.labels[letter]),
            None => "nothing".into(),
        };
        let rival = match conflict.rival {
            None => "stop".into(),
            Some(item) if item.dot == self.grammar.productions[item.production].body.len() => {
                format!("finish `{}`", self.item(item))
            }
            Some(item) => format!("go on with `{}`", self.item(item)),
        };
        let reduced = self.item(conflict.reduced);
        let message = format!(
            "this grammar is not LR(1): {place}, with {next} next, it could finish `{reduced}` or {rival}"
        );
        let head = self.grammar.productions[conflict.reduced.production].head;
        Problem::new(Code::GrammarConflict, self.heads[head].span, message).help(
            "give each sequence one derivation; nesting is written `S -> S open S close | empty`",
        )
    }
}

pub(super) fn grammar(cx: &mut Checker<'_>, letters: &mut Letters, rules: &[Rule]) -> Res<Grammar> {
    let heads = heads(rules);
    let bodies = rules.iter().flat_map(|rule| rule.bodies.iter().map(|body| (&rule.head, body)));
    let productions = cx.each(bodies, |checker, (head, body)| {
        let symbols = checker.each(body, |checker, &id| {
            if let ExprKind::Name(name) = &checker.frame.item[id].kind
                && let Some(head) = heads.get_index_of(name.as_str())
            {
                return Ok(Some(Symbol::Nonterminal(head)));
            }
            match letters::word(checker, letters, id)? {
                Word::Letter(letter) => Ok(Some(Symbol::Letter(letter))),
                Word::Empty => Ok(None),
                Word::Any => checker.at(checker.span(id), |checker| {
                    let help = "name the events in a production, as in `Other -> read | write`";
                    checker.fail_with_help(Code::BadPattern, "a `cfg` has no `any`", help)
                }),
            }
        })?;
        let head = heads.get_index_of(head.text.as_str()).unwrap_or_default();
        Ok(Production { head, body: symbols.into_iter().flatten().collect() })
    })?;
    let grammar = Grammar::new(letters.all.len(), heads.len(), productions);
    if let Some(head) = grammar.derives(true).into_iter().rposition(|derives| !derives) {
        let message = format!("`{}` never ends, so no sequence fits it", heads[head].text);
        let problem = Problem::new(Code::BadPattern, heads[head].span, message);
        return Err(cx.report(problem.help("give it a way out, such as `| empty`")));
    }
    Ok(grammar)
}

pub(super) fn parser(
    cx: &mut Checker<'_>,
    grammar: &Grammar,
    rules: &[Rule],
    channels: &[Channel],
    labels: &[String],
) -> Res<(Machine, Vec<StateNote>)> {
    let heads = &heads(rules);
    let parser = (pattern::within_limits(cx, Parser::new(grammar))?)
        .map_err(|conflict| cx.report(Speller { grammar, heads, labels }.conflict(&conflict)))?;
    let speller = Speller { grammar: &parser.grammar, heads, labels };
    let mut notes = Vec::new();
    for state in &parser.states {
        let is_expected = |&letter: &usize| state.actions[letter].is_some();
        let name = state.kernel.first().map_or("start".into(), |&item| speller.item(item));
        let overlap = channels.iter().find_map(|channel| {
            let filtered = channel.groups.iter().flatten().copied().find(is_expected)?;
            Some([channel.plain.filter(is_expected)?, filtered].map(|letter| &labels[letter]))
        });
        if let Some([plain, filtered]) = overlap {
            let message = format!(
                "this grammar is not LR(1): at `{name}`, a step that fits `{filtered}` fits `{plain}` too"
            );
            let help = format!("give `{plain}` a filter that excludes the other");
            return cx.fail_with_help(Code::GrammarConflict, message, help);
        }
        notes.push(StateNote { name, expected: (0..labels.len()).filter(is_expected).collect() });
    }
    Ok((Machine::Stack(parser), notes))
}
