//! Hover: type and unit, docs, constraint class, and the reading of a temporal formula.

use tower_lsp_server::ls_types::{Hover, HoverContents};
use wai_program::{Check, Class, Location};
use wai_sema::{Candidate, NameKind, Occurrence};
use wai_syntax::ast::{ExprId, ItemKind};

use super::{english, markdown, vocabulary};
use crate::analysis::Analysis;

/// How much of a declaration is shown.
const MAX_LINES: usize = 20;

pub fn hover(analysis: &Analysis, byte: usize) -> Option<Hover> {
    let (offset, item) = analysis.session.item_at(0, byte)?;
    let pieces = wai_syntax::pieces(&item.text);
    let at = pieces.iter().position(|piece| piece.bytes().contains(&(byte - offset)))?;
    let is_called = pieces.get(at + 1).is_some_and(|next| next.text == "(");
    let described = analysis.session.describe(0, byte);
    let name = analysis.name_at(byte).filter(|name| name.bytes.contains(&byte));
    let mut bytes = pieces[at].start + offset..pieces[at].end() + offset;
    let mut parts = match (&name, vocabulary::function(pieces[at].text).filter(|_| is_called)) {
        (Some(name), _) => declaration(analysis, name, described.map(|it| (it.location, it.ty)))?,
        (None, Some((signature, doc))) => vec![code(signature), doc.into()],
        (None, None) if let Some(meaning) = vocabulary::choice(&pieces, at) => vec![meaning.into()],
        (None, None) => Vec::from_iter(described.map(|it| {
            bytes = it.location.bytes;
            code(&it.ty)
        })),
    };
    let around =
        item.exprs.iter().enumerate().filter(|it| it.1.span.bytes(*offset).contains(&byte));
    let smallest = around.min_by_key(|(_, expr)| expr.span.end - expr.span.start);
    parts.extend(smallest.and_then(|(id, _)| english::read(item, ExprId(id as u32))));
    parts.retain(|part| !part.is_empty());
    let contents = HoverContents::Markup(markdown(parts.join("\n\n")));
    (!parts.is_empty()).then(|| Hover { contents, range: Some(analysis.text().range(&bytes)) })
}

fn code(text: &str) -> String {
    format!("```wai\n{text}\n```")
}

fn declaration(
    analysis: &Analysis,
    name: &Occurrence,
    typed: Option<(Location, String)>,
) -> Option<Vec<String>> {
    let Location { file, bytes } = &name.definition;
    let text = &analysis.file(&name.definition).text.string;
    if name.kind == NameKind::Module {
        let header = text.lines().map_while(|line| line.strip_prefix("// ")).collect::<Vec<_>>();
        return Some(vec![code(&analysis.file(&name.definition).path), header.join("\n")]);
    }
    let (offset, item) = analysis.session.item_at(*file, bytes.start)?;
    if item.name.span.bytes(*offset) != *bytes {
        let ty =
            typed.filter(|it| it.0.bytes.end == name.bytes.end).map(|it| format!(": {}", it.1));
        let head = format!("{}{}", analysis.source(&name.definition), ty.unwrap_or_default());
        return Some(vec![code(&head), comments_of(text, bytes.start, *offset)]);
    }
    let source = item.text.lines().take(MAX_LINES).collect::<Vec<_>>().join("\n");
    let mut parts = match (name.kind, analysis.session.type_of(*file, item)) {
        (NameKind::Function, _) => vec![code(&Candidate::of(item).detail)],
        (NameKind::Check | NameKind::Test, _) => vec![code(source.split([':', '{']).next()?)],
        (_, Some(ty)) => vec![code(&source), format!("Type: `{ty}`")],
        (_, None) => vec![code(&source)],
    };
    parts.push(item.doc.clone());
    if let ItemKind::Check { body, .. } = item.kind {
        parts.extend(english::read(item, body).map(|reading| format!("At each step: {reading}.")));
    }
    let check = checks(analysis)
        .find(|check| name.kind == NameKind::Check && short_name(check) == item.name.text);
    parts.extend(check.map(|check| role(analysis, check)));
    Some(parts)
}

/// The comments above a field that starts its line, and after it.
fn comments_of(text: &str, field: usize, item: usize) -> String {
    let above = text[item..field].trim_end_matches([' ', '\t']).lines().rev();
    let mut lines: Vec<_> = above.map_while(|line| line.trim().strip_prefix("//")).collect();
    lines.reverse();
    lines.extend(text[field..].lines().next().and_then(|line| Some(line.split_once(" //")?.1)));
    lines.iter().map(|line| line.trim_start_matches('/').trim()).collect::<Vec<_>>().join("\n")
}

/// From the latest program, which an error elsewhere in the file leaves standing.
pub fn checks(analysis: &Analysis) -> impl Iterator<Item = &Check> {
    analysis.last_program.iter().flat_map(|program| program.checks.iter().chain(&program.claims))
}

fn short_name(check: &Check) -> &str {
    check.item.name.rsplit('.').next().unwrap_or_default()
}

pub fn class_meaning(class: Class) -> &'static str {
    match class {
        Class::Sat => "booleans only",
        Class::Fd => "finite domains: enums, strings and integers",
        Class::Lr => "linear over the reals",
        Class::Nl => "nonlinear",
    }
}

fn role(analysis: &Analysis, check: &Check) -> String {
    let class = format!("Class **{}** ({}).", check.class.name(), class_meaning(check.class));
    let gates = analysis.last_program.iter().flat_map(|program| {
        check.gates.iter().map(|&action| format!("`{}`", program.schema[action].name))
    });
    match gates.collect::<Vec<_>>().join(", ") {
        gates if gates.is_empty() => format!("{class} It gates no action."),
        gates => format!("{class} It gates {gates}."),
    }
}
