//! Completion, by what the tokens before the cursor call for.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use tower_lsp_server::ls_types::{
    CompletionItem, CompletionItemKind as Kind, CompletionList, CompletionResponse,
};
use wai_sema::{Candidate, NameKind, STD_MODULES, holds_rules};
use wai_syntax::ast::Namespace::{self, Check, Type, Value};
use wai_syntax::{PieceKind, Unit};

use super::cursor::{Cursor, alone};
use super::{documentation, vocabulary as words};
use crate::analysis::Analysis;

/// The editor asks again as the word grows.
const MAX_OFFERS: usize = 200;

static LIBRARY: LazyLock<Vec<(&str, Vec<Candidate>)>> =
    LazyLock::new(|| STD_MODULES.iter().map(|(name, text)| (*name, exports(text))).collect());

fn exports(text: &str) -> Vec<Candidate> {
    let items = wai_syntax::parse(text).items.into_iter();
    let items = items.filter(|(_, item)| matches!(item.kind.namespace(), Some(Value | Type)));
    items.map(|(_, item)| Candidate::of(&item)).collect()
}

pub fn complete(analysis: &Analysis, byte: usize) -> Option<CompletionResponse> {
    let cursor = &Cursor::new(analysis, byte)?;
    let mut offers = Offers { cursor, items: Vec::new(), labels: HashSet::new() };
    offers.gather();
    let is_incomplete = offers.items.len() >= MAX_OFFERS || cursor.word.is_empty();
    Some(CompletionResponse::List(CompletionList { is_incomplete, items: offers.items }))
}

struct Offers<'a> {
    cursor: &'a Cursor<'a>,
    /// The likeliest first.
    items: Vec<CompletionItem>,
    labels: HashSet<String>,
}

impl Offers<'_> {
    fn gather(&mut self) {
        let cursor = self.cursor;
        let (last, count, open) = (cursor.back(1), cursor.pieces.len(), cursor.open());
        let starts_line = cursor.before.trim_end_matches([' ', '\t']).ends_with('\n');
        match cursor.keyword() {
            "" if count > 0 => self.words(words::CHECKS),
            "" => self.words(words::ITEMS),
            _ if open.is_empty() && cursor.before.ends_with('\n') && self.follows_operand() => {
                self.words(words::ITEMS)
            }
            keyword if last == keyword && count <= 2 && keyword != "use" => {}
            "use" if !cursor.pieces.iter().any(|it| it.text == "with") => self.import(&open),
            _ if last == "." && self.is_type_due(&open) => {
                self.names(cursor.members_of(&cursor.path_before(count - 1), &[Type]))
            }
            _ if last == "." => self.names(cursor.members(count - 1, self.namespaces(&open))),
            _ if self.units(starts_line) => {}
            "test" if open.len() == 1 && last != "at" => self.test_line(starts_line),
            _ if self.is_type_due(&open) => {
                self.scope(Type);
                self.library(|kind| matches!(kind, NameKind::Type | NameKind::Enum));
            }
            _ if self.record_keys(&open) => {}
            "type" | "enum" => {}
            "event" | "action" if !open.is_empty() && matches!(last, "{" | ",") => {}
            _ if self.follows_operand() => self.after_operand(&open),
            _ => self.operand(&open),
        }
    }

    fn follows_operand(&self) -> bool {
        let is_prefix = |word| words::has(words::PREFIXES, word);
        self.cursor.pieces.last().is_some_and(|last| match last.kind {
            PieceKind::Keyword => matches!(last.text, "true" | "false" | "halt" | "resume"),
            PieceKind::Sign => last.is_closer() && !self.ends_bound(),
            _ => !is_prefix(last.text) || self.cursor.back(2) == ".",
        })
    }

    fn ends_bound(&self) -> bool {
        let mut inside = self.cursor.pieces.iter().rev().take_while(|piece| piece.text != "[");
        self.cursor.back(1) == "]" && inside.any(|piece| piece.text == ":")
    }

    fn is_in_header(&self) -> bool {
        self.cursor.pieces.iter().all(|piece| piece.text != ":")
    }

    fn namespaces(&self, open: &[(usize, u32)]) -> &'static [Namespace] {
        let is_expected = self.cursor.keyword() == "test" && open.len() == 1;
        if is_expected { &[Check, Value] } else { &[Value, Type] }
    }

    fn is_type_due(&self, open: &[(usize, u32)]) -> bool {
        let cursor = self.cursor;
        let said = |word| cursor.pieces.iter().any(|piece| piece.text == word);
        let mut signs = cursor.pieces.iter().rev().map(|piece| piece.text).enumerate();
        let is_path = |&(at, text): &(usize, &str)| {
            matches!(text, "." | "[") || at > 0 && cursor.back(at) == "."
        };
        let sign = signs.find(|it| !is_path(it)).map_or("", |it| it.1);
        match cursor.keyword() {
            "type" => sign == ":" || sign == "=" && open.is_empty(),
            "event" | "action" => sign == ":" && !said("fallback"),
            "const" | "let" | "var" | "fn" => matches!(sign, ":" | "->") && !said("="),
            _ => false,
        }
    }

    /// After a number, or within the angle brackets of a type. Whether nothing else can come.
    fn units(&mut self, starts_line: bool) -> bool {
        let cursor = self.cursor;
        let is_number_type = |word: &str| {
            word == "int"
                || word.strip_prefix(['f', 'i', 'u']).is_some_and(|it| it.parse::<u8>().is_ok())
        };
        // The `s` of `2 m/s` or of `f64<m/s`.
        let is_factor = cursor.before.ends_with(['/', '*']);
        let factors = (1..).take_while(|at| matches!(cursor.back(2 * at - 1), "/" | "*")).count();
        let is_in_type =
            cursor.back(2 * factors + 1) == "<" && is_number_type(cursor.back(2 * factors + 2));
        let last_two = cursor.pieces.last_chunk().filter(|_| is_factor);
        let is_in_literal = last_two
            .is_some_and(|[unit, sign]| unit.kind == PieceKind::Unit && unit.end() == sign.start);
        if is_in_type || is_in_literal {
            let units = Unit::examples().filter(|unit| !is_factor || !unit.contains(['/', '*']));
            units.for_each(|unit| _ = self.add(unit, Kind::UNIT));
            return true;
        }
        let is_after_number = cursor.pieces.last().is_some_and(|it| it.kind == PieceKind::Number);
        if is_after_number && !starts_line {
            let compared =
                cursor.pieces.len().saturating_sub(2 + usize::from(cursor.back(2) == "-"));
            let unit = self.comparands(compared).1;
            self.add(&unit, Kind::UNIT);
            Unit::examples().for_each(|unit| _ = self.add(unit, Kind::UNIT));
        }
        false
    }

    /// The enum values and the unit of what stands before the sign at `at`.
    fn comparands(&self, at: usize) -> (Vec<Candidate>, String) {
        let (cursor, session) = (self.cursor, &self.cursor.analysis.session);
        let probes = match cursor.pieces.get(at).map(|piece| piece.text) {
            Some("==" | "!=" | "<" | "<=" | ">" | ">=" | "=" | "??" | "+" | "-" | "in") => {
                cursor.probes(at).to_vec()
            }
            Some(":") => {
                let record = self.record_path(&cursor.open());
                Vec::from_iter(record.map(|it| alone(&format!("{it}.{}", cursor.path_before(at)))))
            }
            _ => Vec::new(),
        };
        let mut found = probes.iter().map(|(source, end)| session.comparands(0, source, *end));
        found.find(|it| *it != Default::default()).unwrap_or_default()
    }

    fn import(&mut self, open: &[(usize, u32)]) {
        let cursor = self.cursor;
        let dot = match (open.first(), cursor.back(1)) {
            (Some(&(brace, _)), "{" | ",") => brace - 1,
            (None, ".") => cursor.pieces.len() - 1,
            (None, "use") => 0,
            _ => return self.words("as with under"),
        };
        let path = if dot == 0 { String::new() } else { cursor.path_before(dot) + "." };
        for (module, items) in LIBRARY.iter() {
            match format!("{module}.").strip_prefix(&path) {
                Some("") => self.names(items.iter().cloned()),
                Some(rest) => _ = self.add(rest.split('.').next().unwrap_or(rest), Kind::MODULE),
                None => {}
            }
        }
        let root = Path::new(&cursor.analysis.files[0].path);
        let place = root.with_file_name(path.trim_end_matches('.').replace('.', "/"));
        if let Ok(text) = wai::read_source(&format!("{}.wai", place.display())) {
            self.names(exports(&text));
        }
        for file in place.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            let is_module = file.is_dir()
                || file.extension().is_some_and(|it| it == "wai" || it == "msg" || it == "urdf");
            let name = file.file_stem().unwrap_or_default().to_string_lossy();
            if is_module && file != root && name.chars().all(|c| c.is_alphanumeric() || c == '_') {
                self.add(&name, Kind::MODULE);
            }
        }
    }

    fn test_line(&mut self, starts_line: bool) {
        let cursor = self.cursor;
        match cursor.back(1) {
            "by" | "violated" | "unknown" | "pending" => self.scope(Check),
            "expect" => self.words(words::EXPECTATIONS),
            "," => {
                self.words(words::EXPECTATIONS);
                self.scope(Check);
            }
            ":" | "emit" | "released" if !starts_line => {
                self.scope_of(Value, |it| {
                    matches!(it, NameKind::Event | NameKind::Action | NameKind::Module)
                });
                self.words("expect");
            }
            "blocked" | "revoked" | "inefficient" | "unpermissible" if !starts_line => {
                self.words("by")
            }
            _ => self.words("at expect"),
        }
    }

    /// The event, type or field whose record the open braces are writing.
    fn record_path(&self, open: &[(usize, u32)]) -> Option<String> {
        let (cursor, (&(brace, _), outer)) = (self.cursor, open.split_last()?);
        let before = cursor.pieces[..brace].last().filter(|_| cursor.pieces[brace].text == "{")?;
        match before.text {
            ":" => Some(format!("{}.{}", self.record_path(outer)?, cursor.path_before(brace - 1))),
            "fallback" => Some(cursor.pieces[1].text.into()),
            "released" => {
                let line = cursor.pieces[..brace].iter().rposition(|piece| piece.text == "at")?;
                let fields = cursor.pieces[line..]
                    .iter()
                    .position(|it| matches!(it.text, "{" | "expect"))?;
                Some(cursor.path_before(line + fields))
            }
            _ if brace > 2 && before.kind == PieceKind::Name => Some(cursor.path_before(brace)),
            _ => None,
        }
    }

    fn record_keys(&mut self, open: &[(usize, u32)]) -> bool {
        let path = self.record_path(open).filter(|_| matches!(self.cursor.back(1), "{" | ","));
        let fields = path.map(|path| self.cursor.members_of(&path, &[])).unwrap_or_default();
        let has_fields = !fields.is_empty();
        self.names(fields);
        has_fields
    }

    fn after_operand(&mut self, open: &[(usize, u32)]) {
        match self.cursor.keyword() {
            "event" if open.is_empty() => self.words(words::EVENT_CLAUSES),
            "action" if open.is_empty() => self.words(words::ACTION_CLAUSES),
            "event" | "action" => self.words("in allow"),
            "rule" | "property" | "query" | "assume" | "prove" if self.is_in_header() => {
                self.words(words::RULE_CLAUSES)
            }
            // A query's words look like names.
            "query" => {
                self.words(words::QUERIES);
                self.operand(open);
            }
            _ => self.words(words::OPERATORS),
        }
    }

    fn operand(&mut self, open: &[(usize, u32)]) {
        let cursor = self.cursor;
        match (cursor.keyword(), cursor.back(1)) {
            (_, "for") if self.is_in_header() && open.is_empty() => return self.words("each"),
            (_, "repair") => {
                return words::choices("repair").for_each(|(word, _)| self.words(word));
            }
            (_, clause @ ("fallback" | "stale")) => {
                words::choices(clause).for_each(|(word, _)| self.words(word))
            }
            ("event" | "action", "never") => return self.after_operand(open),
            (_, "follows" | "never") => return self.words(words::PATTERN_KINDS),
            ("property", ":") if open.is_empty() => self.words(words::PATTERNS),
            ("query", _) => self.words(words::QUERIES),
            _ => {}
        }
        let expected = self.comparands(cursor.pieces.len() - 1).0;
        self.names(expected);
        for &(paren, _) in open.iter().rev().filter(|it| cursor.pieces[it.0].text == "(").take(8) {
            self.names(cursor.members_of(&cursor.path_before(paren), &[]));
        }
        let item = [cursor.before, "_", cursor.after].concat();
        for run in wai_syntax::pieces(&item).windows(3) {
            let (before, after) = (run[0].text, run[2].text);
            let is_parameter = cursor.keyword() == "fn"
                && matches!(before, "(" | ",")
                && matches!(after, ":" | "," | ")")
                && !item[..run[1].start].contains('=');
            let is_bound = matches!((before, after), ("for" | "each", _) | (",", "in"));
            if run[1].kind == PieceKind::Name && run[1].text != "_" && (is_parameter || is_bound) {
                self.add(run[1].text, Kind::VARIABLE);
            }
        }
        self.scope(Value);
        self.scope_of(Type, |kind| kind == NameKind::Enum);
        if cursor.keyword() == "rule" && matches!(cursor.back(1), "then" | "else" | "{" | "," | ":")
        {
            self.words(words::EFFECTS);
        }
        for (signature, doc) in words::FUNCTIONS {
            let candidate =
                Candidate::new(words::function_name(signature), NameKind::Function, signature);
            self.name(Candidate { doc: doc.to_string(), ..candidate });
        }
        self.words(words::OPERANDS);
        self.library(|kind| kind == NameKind::Function);
    }

    /// Names of the standard library that are not in scope, each with the `use` that it needs.
    fn library(&mut self, is_wanted: fn(NameKind) -> bool) {
        let text = self.cursor.analysis.text();
        let items = self.cursor.analysis.session.items(0);
        let first_use = items.iter().find(|(_, item)| NameKind::of(item) == NameKind::Module);
        let top = first_use.map_or(0, |item| item.0);
        let modules = LIBRARY.iter().zip(STD_MODULES).filter(|(_, source)| !holds_rules(source.1));
        for ((module, items), _) in modules.filter(|_| !self.cursor.word.is_empty()) {
            for candidate in items.iter().filter(|it| is_wanted(it.kind)) {
                let line = format!("use {module}.{}", candidate.name);
                if let Some(item) = self.name(candidate.clone()) {
                    item.additional_text_edits =
                        Some(vec![text.edit(&(top..top), &format!("{line}\n"))]);
                    item.detail = Some(line);
                }
            }
        }
    }

    fn scope(&mut self, namespace: Namespace) {
        self.scope_of(namespace, |_| true);
    }

    fn scope_of(&mut self, namespace: Namespace, is_wanted: fn(NameKind) -> bool) {
        let (word, mut count) = (self.cursor.word, 0);
        let found = self.cursor.analysis.session.in_scope(0, namespace, &mut |name| {
            let is_offered = count < MAX_OFFERS && fits(word, name);
            count += usize::from(is_offered);
            is_offered
        });
        self.names(found.into_iter().filter(|it| is_wanted(it.kind)));
    }

    fn words(&mut self, words: &str) {
        words.split_whitespace().for_each(|word| _ = self.add(word, Kind::KEYWORD));
    }

    fn names(&mut self, all: impl IntoIterator<Item = Candidate>) {
        all.into_iter().for_each(|candidate| _ = self.name(candidate));
    }

    fn name(&mut self, candidate: Candidate) -> Option<&mut CompletionItem> {
        let kind = match candidate.kind {
            NameKind::Module => Kind::MODULE,
            NameKind::Const => Kind::CONSTANT,
            NameKind::Let | NameKind::Var | NameKind::Local | NameKind::Key => Kind::VARIABLE,
            NameKind::Function => Kind::FUNCTION,
            NameKind::Type => Kind::STRUCT,
            NameKind::Enum => Kind::ENUM,
            NameKind::Variant => Kind::ENUM_MEMBER,
            NameKind::Event | NameKind::Action => Kind::EVENT,
            NameKind::Field => Kind::FIELD,
            NameKind::Check | NameKind::Test => Kind::REFERENCE,
        };
        let item = self.add(&candidate.name, kind)?;
        (item.detail, item.documentation) = (Some(candidate.detail), documentation(&candidate.doc));
        Some(item)
    }

    fn add(&mut self, label: &str, kind: Kind) -> Option<&mut CompletionItem> {
        let is_wanted =
            !label.is_empty() && self.items.len() < MAX_OFFERS && fits(self.cursor.word, label);
        (is_wanted && self.labels.insert(label.into())).then(|| {
            let (label, sort_text) = (label.into(), Some(format!("{:03}", self.items.len())));
            self.items.push_mut(CompletionItem {
                label,
                sort_text,
                kind: Some(kind),
                ..Default::default()
            })
        })
    }
}

/// Whether the letters of `typed` come in that order in `name`, in any case.
pub fn fits(typed: &str, name: &str) -> bool {
    let mut letters = name.chars();
    typed.chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}
