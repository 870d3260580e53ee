//! The clauses after an item's name.

use rustc_hash::FxHashSet;
use wai_program::Constant;
use wai_syntax::ast::{self, ClauseKind, Name};
use wai_syntax::{Code, Problem};

use super::{Checker, Key, Res};

/// The most keys in one `for each`.
const MAX_KEYS: usize = 8;

/// The item's clauses, less those that it repeats or that `what` does not take.
pub(super) fn clauses<'db>(
    cx: &mut Checker<'db>,
    what: &str,
    allowed: &[&str],
) -> Vec<&'db ClauseKind> {
    let (mut seen, mut taken) = (Vec::new(), Vec::new());
    for clause in &cx.frame.item.clauses {
        let is_slicing = matches!(clause.kind, ClauseKind::ForEach(_));
        let word = if is_slicing { "for each" } else { cx.text(clause.span) };
        let problem = |message: String| Problem::new(Code::BadClause, clause.span, message);
        if !allowed.contains(&word) {
            let problem = problem(format!("{what} takes no `{word}`"));
            let help = format!("it takes `{}`", allowed.join("`, `"));
            cx.report(if allowed.is_empty() { problem } else { problem.help(help) });
        } else if seen.contains(&word) {
            cx.report(problem(format!("`{word}` is given twice")));
        } else {
            seen.push(word);
            taken.push(&clause.kind);
        }
    }
    taken
}

pub(super) fn refuse_repeats<'a>(
    cx: &mut Checker<'_>,
    names: impl Iterator<Item = &'a Name>,
) -> Res<()> {
    let mut seen = FxHashSet::default();
    let repeats = names.filter(|name| !seen.insert(&name.text));
    let refusals = cx.each(repeats, |checker, name| {
        let message = format!("`{}` is declared twice", name.text);
        Err::<(), _>(checker.report(Problem::new(Code::Duplicate, name.span, message)))
    });
    refusals.map(drop)
}

/// A constant integer within `range`.
pub(super) fn whole_number(
    cx: &mut Checker<'_>,
    id: ast::ExprId,
    what: &str,
    range: std::ops::RangeInclusive<i64>,
) -> Res<i64> {
    cx.with(id, |checker, value| {
        let id = checker.as_int(value)?;
        match checker.require_constant(id, what)? {
            Constant::Int(value) if range.contains(&value) => Ok(value),
            _ => {
                let message = format!("{what} is from {} to {}", range.start(), range.end());
                checker.fail(Code::BadValue, message)
            }
        }
    })
}

pub(super) fn capacity(cx: &mut Checker<'_>, id: ast::ExprId) -> Option<u32> {
    whole_number(cx, id, "a capacity", 1..=1 << 30).ok().map(|value| value as u32)
}

pub(super) fn declare_keys(cx: &mut Checker<'_>, names: &[Name]) {
    if let Some(extra) = names.get(MAX_KEYS) {
        let message = format!("`for each` takes at most {MAX_KEYS} keys");
        cx.report(Problem::new(Code::Limit, extra.span, message));
    }
    let _ = refuse_repeats(cx, names.iter());
    let key = |name: &Name| Key { name: name.text.clone(), span: name.span, ty: None };
    cx.keys = names.iter().map(key).collect();
}
