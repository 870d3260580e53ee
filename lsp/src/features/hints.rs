//! Inlay hints: the unit of a derived value, and the constraint class of a check.

use std::collections::HashMap;
use std::ops::Range;

use tower_lsp_server::ls_types::{InlayHint, InlayHintKind, InlayHintTooltip};
use wai_sema::NameKind;
use wai_syntax::ast::{Binding, ExprKind, ItemKind};

use super::hover::{checks, class_meaning};
use crate::analysis::Analysis;

pub fn hints(analysis: &Analysis, bytes: Range<usize>) -> Vec<InlayHint> {
    let classes: HashMap<_, _> = checks(analysis).map(|it| (&it.item.name[..], it.class)).collect();
    let hint = |byte, label: String, tooltip: Option<&str>| InlayHint {
        position: analysis.text().position(byte),
        kind: Some(InlayHintKind::TYPE),
        padding_left: Some(tooltip.is_some()),
        tooltip: tooltip.map(|text| InlayHintTooltip::String(text.into())),
        label: label.into(),
        text_edits: None,
        padding_right: None,
        data: None,
    };
    let items = analysis.session.items_in(0, bytes).iter();
    let hints = items.filter_map(|(offset, item)| {
        let (name_end, whole) =
            (item.name.span.bytes(*offset).end, *offset..=offset + item.text.len());
        match &item.kind {
            ItemKind::Const(binding) | ItemKind::Let(binding) | ItemKind::Var(binding) => {
                let Binding { ty: None, value } = binding else { return None };
                let is_plain = matches!(
                    item[*value].kind,
                    ExprKind::Number { .. } | ExprKind::Bool(_) | ExprKind::Text(_)
                );
                let ty = analysis.session.type_of(0, item).filter(|_| !is_plain)?;
                Some(hint(name_end, format!(": {ty}"), None))
            }
            _ if NameKind::of(item) == NameKind::Check => {
                let mut errors = analysis.errors().map(|error| &error.location);
                let is_sound = !errors.any(|it| it.file == 0 && whole.contains(&it.bytes.start));
                let class = *classes.get(&item.name.text[..]).filter(|_| is_sound)?;
                Some(hint(name_end, class.name().into(), Some(class_meaning(class))))
            }
            _ => None,
        }
    });
    hints.collect()
}
