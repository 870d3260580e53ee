//! What a click does: quick fixes, code lenses and formatting.

use serde_json::json;
use tower_lsp_server::ls_types::{
    CodeAction, CodeActionKind, CodeActionOrCommand, CodeLens, Command, Diagnostic, Range,
    TextEdit, Uri, WorkspaceEdit,
};
use wai_program::Location;
use wai_sema::NameKind;

use crate::analysis::Analysis;
use crate::jobs::JobKind;

pub fn fixes(analysis: &Analysis, uri: &Uri, range: Range) -> Vec<CodeActionOrCommand> {
    let text = analysis.text();
    let wanted = text.bytes(range);
    let is_here = |it: &Location| {
        it.file == 0 && it.bytes.start <= wanted.end && wanted.start <= it.bytes.end
    };
    let action = |title, diagnostic: Diagnostic, edit: TextEdit, is_preferred| {
        CodeActionOrCommand::CodeAction(CodeAction {
            title,
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![diagnostic]),
            edit: Some(WorkspaceEdit::new([(uri.clone(), vec![edit])].into())),
            is_preferred: Some(is_preferred),
            ..Default::default()
        })
    };
    let diagnostics = analysis.diagnostics.iter().filter(|it| is_here(&it.location));
    let fixes = diagnostics.flat_map(|it| it.fixes.iter().enumerate().map(move |fix| (it, fix)));
    let corrections = fixes.map(|(diagnostic, (rank, fix))| {
        let title = match (text.string[fix.bytes.clone()].trim(), fix.text.trim()) {
            ("", new) => format!("Add `{new}`"),
            (old, "") => format!("Remove `{old}`"),
            (old, new) => format!("Change `{old}` to `{new}`"),
        };
        action(title, analysis.diagnostic(diagnostic), text.edit(&fix.bytes, &fix.text), rank == 0)
    });
    let findings = analysis.findings.iter().map(|(_, finding)| finding);
    let witnesses = findings.filter(|it| is_here(&it.location)).filter_map(|finding| {
        let line_end = if text.string.contains("\r\n") { "\r\n" } else { "\n" };
        let gap = if text.string.ends_with('\n') { "\n" } else { "\n\n" };
        let test = [gap, &finding.witness.as_ref()?(analysis)?].concat().replace('\n', line_end);
        let (end, title) =
            (text.string.len(), format!("Insert the witness as a test ({})", finding.code));
        Some(action(title, analysis.finding(finding), text.edit(&(end..end), &test), true))
    });
    witnesses.chain(corrections).collect()
}

pub fn lenses(analysis: &Analysis, uri: &Uri) -> Vec<CodeLens> {
    let lens = |offset: usize, title: &str, kind: JobKind, name: Option<&str>| {
        let arguments = [json!(uri)].into_iter().chain(name.map(|it| json!(it))).collect();
        let command = Command::new(title.into(), kind.command().into(), Some(arguments));
        CodeLens {
            range: analysis.text().range(&(offset..offset)),
            command: Some(command),
            data: None,
        }
    };
    let items = analysis.session.items(0);
    let of_kind = |kind| items.iter().filter(move |(_, item)| NameKind::of(item) == kind);
    let mut all = Vec::new();
    if let Some((offset, _)) = of_kind(NameKind::Check).next().or(of_kind(NameKind::Module).next())
    {
        #[cfg(feature = "verify")]
        all.push(lens(*offset, "Verify", JobKind::Verify, None));
        all.push(lens(*offset, "Replay a recording", JobKind::Replay, None));
    }
    for (at, (offset, item)) in of_kind(NameKind::Test).enumerate() {
        all.push(lens(*offset, "Run test", JobKind::Test, Some(&item.name.text)));
        all.extend((at == 0).then(|| lens(*offset, "Run all tests", JobKind::Test, None)));
    }
    all
}

/// A file with a syntax error is left alone. The editor already shows the error.
pub fn format(analysis: &Analysis) -> Option<Vec<TextEdit>> {
    let (text, old) = (analysis.text(), &analysis.text().string);
    let new = wai::format(old).ok()?;
    Some(Vec::from_iter((new != *old).then(|| text.edit(&(0..old.len()), &new))))
}
