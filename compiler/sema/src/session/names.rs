//! Every name in a file with the place that defines it, for navigation and colouring.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wai_program::Location;
use wai_syntax::Span;
use wai_syntax::ast::{self, ClauseKind, ExprKind, Item, ItemKind, Name, Namespace, TypeKind};

use super::Session;
use crate::check::{Meaning, Note, Output, resolve_path};
use crate::db::{Def, Import, Module, Part, Target, key_of, lookup, outline};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameKind {
    Module,
    Const,
    Let,
    Var,
    Function,
    Type,
    Enum,
    Variant,
    /// Also a query, whose rows are events.
    Event,
    Action,
    Field,
    /// A parameter, or the variable of a reduction.
    Local,
    /// A name after `for each`.
    Key,
    /// A rule, a property, an assumption or a claim.
    Check,
    Test,
}

impl NameKind {
    pub fn of(item: &Item) -> NameKind {
        match (&item.kind, item.kind.namespace()) {
            (ItemKind::Const(_), _) => NameKind::Const,
            (ItemKind::Let(_) | ItemKind::Broken(Some(Namespace::Value)), _) => NameKind::Let,
            (ItemKind::Var(_), _) => NameKind::Var,
            (ItemKind::Fn { .. }, _) => NameKind::Function,
            (ItemKind::Enum(_), _) => NameKind::Enum,
            (ItemKind::Event { is_action: true, .. }, _) => NameKind::Action,
            (_, Some(Namespace::Value)) => NameKind::Event,
            (_, Some(Namespace::Type)) => NameKind::Type,
            (_, Some(Namespace::Test)) => NameKind::Test,
            (_, Some(_)) => NameKind::Check,
            (_, None) => NameKind::Module,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Occurrence {
    pub bytes: Range<usize>,
    pub kind: NameKind,
    /// The name where it is declared; for a module, the start of its file.
    pub definition: Location,
}

type Meant = (NameKind, Location);

impl Session {
    /// The items of a file of the latest compilation, each with the byte at which it starts.
    pub fn items(&self, file: u32) -> &[(usize, Arc<Item>)] {
        let file = self.graph.files.get_index(file as usize);
        file.map_or(&[], |(_, file)| &outline(&self.db, *file).items)
    }

    /// The last item that starts at or before `byte`.
    pub fn item_at(&self, file: u32, byte: usize) -> Option<&(usize, Arc<Item>)> {
        let items = self.items(file);
        items[..items.partition_point(|item| item.0 <= byte)].last()
    }

    /// The items that overlap or touch `bytes`.
    pub fn items_in(&self, file: u32, bytes: Range<usize>) -> &[(usize, Arc<Item>)] {
        let items = self.items(file);
        let items = &items[..items.partition_point(|item| item.0 <= bytes.end)];
        &items[items.partition_point(|(at, item)| at + item.text.len() < bytes.start)..]
    }

    /// The type of a `const`, a `let` or a `var`.
    pub fn type_of(&self, file: u32, item: &Item) -> Option<String> {
        let (part, name) = key_of(item)?;
        self.type_of_def(&Def { module: self.module(file)?, part, name })
    }

    /// The names in the items that touch `bytes`, in order.
    pub fn names(&self, file: u32, bytes: Range<usize>) -> Vec<Occurrence> {
        let Some(module) = self.module(file) else { return Vec::new() };
        let mut all = Vec::new();
        for (offset, item) in self.items_in(file, bytes) {
            let (offset, found) = (*offset, Vec::new());
            let mut index = Index { session: self, module, file, offset, item, found };
            index.declarations();
            index.noted();
            index.imports();
            index.expected_checks();
            index.bare_names();
            // The sort is stable, so the earlier sources above win.
            index.found.sort_by_key(|it| it.bytes.start);
            index.found.dedup_by_key(|it| it.bytes.start);
            all.append(&mut index.found);
        }
        all
    }

    pub(super) fn type_of_def(&self, def: &Def) -> Option<String> {
        match &def.checked(&self.db).output {
            Output::Value(value) => Some(value.to_string()),
            Output::Var(var) => Some(var.value.to_string()),
            _ => None,
        }
    }

    pub(super) fn module(&self, file: u32) -> Option<Module> {
        Some(self.graph.instances.values().find(|instance| instance.file == file)?.module)
    }

    pub(super) fn notes(
        &self,
        module: Module,
        offset: usize,
        item: &Item,
    ) -> impl Iterator<Item = &Note> {
        let is_event = matches!(item.kind, ItemKind::Event { .. });
        let defs = key_of(item).into_iter().flat_map(move |(part, name)| {
            let parts = [part].into_iter().chain(is_event.then_some(Part::Behaviour));
            parts.map(move |part| Def { module, part, name: name.clone() })
        });
        defs.filter(move |def| def.offset(&self.db) == Some(offset))
            .flat_map(|def| &def.checked(&self.db).notes)
    }

    /// An item's name, or the part of it at `span`.
    fn locate(&self, def: &Def, span: Option<Span>) -> Option<Meant> {
        let (item, file) = (def.item(&self.db)?, self.graph.instances.get(&def.module)?.file);
        let kind = match (span, NameKind::of(item)) {
            (None, kind) => kind,
            (Some(_), NameKind::Enum) => NameKind::Variant,
            (Some(_), _) => NameKind::Field,
        };
        let bytes = span.unwrap_or(item.name.span).bytes(def.offset(&self.db)?);
        Some((kind, Location { file, bytes }))
    }

    fn locate_target(&self, target: &Target) -> Option<Meant> {
        match target {
            Target::Def(def) => self.locate(def, None),
            Target::Module(module) => {
                let file = self.graph.instances.get(module)?.file;
                Some((NameKind::Module, Location { file, bytes: 0..0 }))
            }
            Target::Ambiguous | Target::Failed => None,
        }
    }

    fn find(&self, module: Module, name: &smol_str::SmolStr) -> Option<Meant> {
        let mut namespaces = [Namespace::Value, Namespace::Type, Namespace::Check].into_iter();
        self.locate_target(
            namespaces.find_map(|it| lookup(&self.db, module, it, name.clone()).as_ref())?,
        )
    }
}

/// Gathers the names of one item.
struct Index<'s> {
    session: &'s Session,
    module: Module,
    file: u32,
    offset: usize,
    item: &'s Item,
    found: Vec<Occurrence>,
}

impl Index<'_> {
    fn add(&mut self, span: Span, meant: Option<Meant>) {
        let bytes = span.bytes(self.offset);
        let meant = meant.filter(|_| !bytes.is_empty());
        self.found.extend(meant.map(|(kind, definition)| Occurrence { bytes, kind, definition }));
    }

    fn own(&self, kind: NameKind, name: &Name) -> Option<Meant> {
        Some((kind, Location { file: self.file, bytes: name.span.bytes(self.offset) }))
    }

    fn declare(&mut self, kind: NameKind, name: &Name) {
        self.add(name.span, self.own(kind, name));
    }

    fn declarations(&mut self) {
        let item = self.item;
        self.declare(NameKind::of(item), &item.name);
        let mut types: Vec<&ast::Type> = Vec::new();
        match &item.kind {
            ItemKind::Enum(all) => all.iter().for_each(|it| self.declare(NameKind::Variant, it)),
            ItemKind::Type(ty) => types.push(ty),
            ItemKind::Event { ty, .. } => types.extend(ty),
            ItemKind::Const(it) | ItemKind::Let(it) | ItemKind::Var(it) => types.extend(&it.ty),
            ItemKind::Fn { parameters, result } => {
                types.extend(parameters.iter().flat_map(|it| &it.ty).chain(&result.ty));
            }
            _ => {}
        }
        while let Some(ty) = types.pop() {
            match &ty.kind {
                TypeKind::Record(fields) => {
                    fields.iter().for_each(|field| self.declare(NameKind::Field, &field.name));
                    types.extend(fields.iter().map(|field| &field.ty));
                }
                TypeKind::Array(element, _) => types.push(element),
                TypeKind::Named(..) => {}
            }
        }
    }

    fn noted(&mut self) {
        let session = self.session;
        for note in session.notes(self.module, self.offset, self.item) {
            let meant = match (&note.definition, &note.meaning) {
                (Some((def, span)), _) => session.locate(def, *span),
                (None, Meaning::Module(module)) => session.locate_target(&Target::Module(*module)),
                (None, _) => None,
            };
            self.add(note.span, meant);
        }
    }

    /// What a `use` brings, and the constants that its `with` gives.
    fn imports(&mut self) {
        let (session, item) = (self.session, self.item);
        let ItemKind::Use { path, imports } = &item.kind else { return };
        let named: Vec<(&Name, &Option<Name>)> = match imports {
            ast::Imports::Whole(alias) => path.last().map(|it| (it, alias)).into_iter().collect(),
            ast::Imports::Some(names) => names.iter().map(|(name, alias)| (name, alias)).collect(),
            ast::Imports::All => Vec::new(),
        };
        let mut homes = Vec::new();
        for (name, alias) in named {
            let brought = &alias.as_ref().unwrap_or(name).text;
            let (home, meant) = match self.module.imports(&session.db).names.get(brought) {
                Some(Import::Module(home)) => (home, session.locate_target(&Target::Module(*home))),
                Some(Import::Item(home, own)) => (home, session.find(*home, own)),
                _ => continue,
            };
            homes.push(*home);
            alias.iter().chain([name]).for_each(|it| self.add(it.span, meant.clone()));
        }
        for expr in &item.exprs {
            let ExprKind::Record(None, entries) = &expr.kind else { continue };
            for name in entries.iter().flat_map(|(path, _)| path.first()) {
                self.add(name.span, homes.first().and_then(|&it| session.find(it, &name.text)));
            }
        }
    }

    /// Linking, not checking, finds the checks that a test names.
    fn expected_checks(&mut self) {
        let (session, ItemKind::Test(lines)) = (self.session, &self.item.kind) else { return };
        for line in lines {
            for (at, phrase) in line.expectations.iter().enumerate() {
                let is_bare = at > 0 && phrase.subject.is_none() && phrase.by.is_none();
                let head = is_bare.then_some(&phrase.head);
                for path in head.into_iter().chain(&phrase.subject).chain(&phrase.by) {
                    for (last, name) in path.iter().enumerate() {
                        let found = resolve_path(
                            &session.db,
                            self.module,
                            Namespace::Check,
                            &path[..=last],
                        );
                        self.add(name.span, found.and_then(|it| session.locate_target(&it)));
                    }
                }
            }
        }
    }

    /// Locals, and the names that checking did not reach because of an error before them.
    fn bare_names(&mut self) {
        let item = self.item;
        let mut binders = FxHashMap::<&str, Vec<Binder>>::default();
        for binder in binders_of(item) {
            self.declare(binder.kind, binder.name);
            binders.entry(&binder.name.text).or_default().push(binder);
        }
        let mut known: Vec<usize> = self.found.iter().map(|it| it.bytes.start).collect();
        known.sort_unstable();
        for ast::Expr { span, kind } in &item.exprs {
            let ExprKind::Name(name) = kind else { continue };
            if known.binary_search(&span.bytes(self.offset).start).is_ok() {
                continue;
            }
            // Inner reductions come first, and any that ends before the name is passed over.
            let all = binders.get(name.as_str()).map_or(&[][..], |all| all);
            let all = &all[all.partition_point(|it| it.scope.end < span.end)..];
            let meant = match all.iter().find(|binder| binder.covers(*span)) {
                Some(binder) => self.own(binder.kind, binder.name),
                None if item.text[span.end as usize..].starts_with('(')
                    && crate::check::is_builtin(name) =>
                {
                    None
                }
                None => self.session.find(self.module, name),
            };
            self.add(*span, meant);
        }
    }
}

struct Binder<'i> {
    name: &'i Name,
    kind: NameKind,
    scope: Span,
    /// What a reduction runs over, where its variables are not yet bound.
    outside: Span,
}

impl Binder<'_> {
    fn covers(&self, span: Span) -> bool {
        let holds = |outer: Span| outer.start <= span.start && span.end <= outer.end;
        holds(self.scope) && !holds(self.outside)
    }
}

/// In the order in which their scopes end.
fn binders_of(item: &Item) -> Vec<Binder<'_>> {
    let mut all = Vec::new();
    for expr in &item.exprs {
        let ExprKind::Reduce(reduce) = &expr.kind else { continue };
        let outside = match reduce.source {
            ast::Collection::Range(low, high) => item[low].span.to(item[high].span),
            ast::Collection::Array(array) => item[array].span,
        };
        let names = reduce.index.iter().chain([&reduce.element]);
        all.extend(names.map(|name| Binder {
            name,
            kind: NameKind::Local,
            scope: expr.span,
            outside,
        }));
    }
    let (scope, outside) = (Span::new(0, item.text.len() as u32), Span::default());
    if let ItemKind::Fn { parameters, .. } = &item.kind {
        let names = parameters.iter().map(|it| &it.name);
        all.extend(names.map(|name| Binder { name, kind: NameKind::Local, scope, outside }));
    }
    for clause in &item.clauses {
        if let ClauseKind::ForEach(keys) = &clause.kind {
            all.extend(keys.iter().map(|name| Binder {
                name,
                kind: NameKind::Key,
                scope,
                outside,
            }));
        }
    }
    all
}
