//! The salsa database: files and modules go in, checked items come out.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smol_str::SmolStr;
use wai_syntax::ast::{ClauseKind, Item, ItemKind, Namespace};
use wai_syntax::{Code, MAX_DEPTH, Problem, Span};

use crate::arena::Arena;
use crate::check::{Checked, check_item, inserted_name};

pub(crate) type OrderedMap<K, V> = IndexMap<K, V, FxBuildHasher>;

#[salsa::db]
pub(crate) trait Db: salsa::Database {
    /// Interns expressions for all queries, so that using a `let` copies nothing.
    fn arena(&self) -> &RefCell<Arena>;

    /// How many items are being checked, each for the sake of the one before.
    fn open_checks(&self) -> &Cell<u32>;

    /// Whether the rules have been run already, so that it is too late to refuse a mistake.
    fn is_recorded(&self) -> bool;
}

#[salsa::db]
#[derive(Default)]
pub(crate) struct Database {
    storage: salsa::Storage<Self>,
    arena: RefCell<Arena>,
    open_checks: Cell<u32>,
    is_recorded: bool,
}

impl Database {
    pub fn for_record() -> Database {
        Database { is_recorded: true, ..Database::default() }
    }
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl Db for Database {
    fn arena(&self) -> &RefCell<Arena> {
        &self.arena
    }

    fn open_checks(&self) -> &Cell<u32> {
        &self.open_checks
    }

    fn is_recorded(&self) -> bool {
        self.is_recorded
    }
}

#[salsa::input(debug)]
pub(crate) struct File {
    #[returns(deref)]
    pub text: String,
    /// An input too, so that an edit can reuse the items that it leaves alone.
    pub tree: wai_syntax::File,
}

/// One instance of a file.
#[salsa::input(debug)]
pub(crate) struct Module {
    #[returns(copy)]
    pub file: File,
    pub imports: Imports,
    pub overrides: Overrides,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Imports {
    pub names: OrderedMap<SmolStr, Import>,
    /// `None` for a `use a.*` that failed, which might have brought any name.
    pub globs: Vec<Option<Module>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Import {
    Module(Module),
    Item(Module, SmolStr),
    Failed,
}

/// Other values for a module's constants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Overrides {
    /// The `use` that has a `with`.
    pub with: Option<Def>,
    /// Each `--set`, as a `const` item.
    pub settings: Vec<Arc<Item>>,
}

/// What one query checks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Def {
    pub module: Module,
    pub part: Part,
    pub name: SmolStr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Item(Namespace),
    /// An event's clauses. They are apart from its type because a fallback may read its action.
    Behaviour,
    /// The built-in event `start`, which goes by the name of its model's step.
    Start,
    /// A `use`, which is named by its text.
    Use,
}

impl Def {
    pub fn checked<'db>(&self, db: &'db dyn Db) -> &'db Checked {
        crate::with_stack(|| check(db, self.module, self.part, self.name.clone()))
    }

    pub fn item<'db>(&self, db: &'db dyn Db) -> Option<&'db Item> {
        item(db, self.module.file(db), self.item_part(), self.name.clone()).as_deref()
    }

    /// Where its item starts in its file. No query may depend on that.
    pub fn offset(&self, db: &dyn Db) -> Option<usize> {
        let outline = outline(db, self.module.file(db));
        Some(outline.items[*outline.index.get(&(self.item_part(), self.name.clone()))?].0)
    }

    fn item_part(&self) -> Part {
        match self.part {
            Part::Behaviour | Part::Start => Part::Item(Namespace::Value),
            part => part,
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Outline {
    pub items: Vec<(usize, Arc<Item>)>,
    /// The first item of each name.
    pub index: OrderedMap<(Part, SmolStr), usize>,
}

pub(crate) fn key_of(item: &Item) -> Option<(Part, SmolStr)> {
    match item.kind {
        ItemKind::Use { .. } => Some((Part::Use, SmolStr::new(&item.text))),
        _ => Some((Part::Item(item.kind.namespace()?), item.name.text.clone())),
    }
}

#[salsa::tracked(no_eq)]
pub(crate) fn outline(db: &dyn Db, file: File) -> Outline {
    let items = file.tree(db).items.clone();
    let mut index = OrderedMap::with_capacity_and_hasher(items.len(), FxBuildHasher);
    for (at, (_, item)) in items.iter().enumerate() {
        if let Some(key) = key_of(item) {
            index.entry(key).or_insert(at);
        }
    }
    for (at, (_, item)) in items.iter().enumerate() {
        if let Some(name) = inserted_name(item) {
            index.entry((Part::Item(Namespace::Value), name.clone())).or_insert(at);
        }
    }
    Outline { items, index }
}

/// Whether it is an event with `every`, which a model makes itself.
pub(crate) fn is_model_step(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Event { is_action: false, .. })
        && item.clauses.iter().any(|clause| matches!(clause.kind, ClauseKind::Every(_)))
}

/// The name of the event that makes the file a model.
#[salsa::tracked]
pub(crate) fn model_step(db: &dyn Db, file: File) -> Option<SmolStr> {
    let mut items = outline(db, file).items.iter().map(|(_, item)| item);
    items.find(|item| is_model_step(item)).map(|item| item.name.text.clone())
}

/// Stops an edit elsewhere in the file from reaching what depends on this item.
#[salsa::tracked]
fn item(db: &dyn Db, file: File, part: Part, name: SmolStr) -> Option<Arc<Item>> {
    let outline = outline(db, file);
    outline.index.get(&(part, name)).map(|&at| outline.items[at].1.clone())
}

#[salsa::tracked(cycle_result = defined_by_itself)]
fn check(db: &dyn Db, module: Module, part: Part, name: SmolStr) -> Checked {
    let outer = db.open_checks().get();
    if outer > MAX_DEPTH {
        // This depends on where checking started, so it is not to be kept.
        db.report_untracked_read();
        return refusal(Problem::new(
            Code::Limit,
            Span::default(),
            format!("definitions rest on each other more than {MAX_DEPTH} deep"),
        ));
    }
    db.open_checks().set(outer + 1);
    let checked = check_item(db, Def { module, part, name });
    db.open_checks().set(outer);
    checked
}

fn defined_by_itself(
    _db: &dyn Db,
    _id: salsa::Id,
    _module: Module,
    _part: Part,
    name: SmolStr,
) -> Checked {
    let message = format!("`{name}` is defined in terms of itself");
    let problem = Problem::new(Code::Cycle, Span::default(), message)
        .help("definitions are inlined, so none may recur; a `var` can keep an earlier value");
    refusal(problem)
}

fn refusal(problem: Problem) -> Checked {
    Checked { problems: vec![problem], ..Checked::default() }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Def(Def),
    Module(Module),
    /// Two `use a.*` bring the name.
    Ambiguous,
    /// It comes from a `use` that has an error.
    Failed,
}

/// What `name` means in `module`.
#[salsa::tracked]
pub(crate) fn lookup(
    db: &dyn Db,
    module: Module,
    namespace: Namespace,
    name: SmolStr,
) -> Option<Target> {
    let part = Part::Item(namespace);
    let outline = outline(db, module.file(db));
    let own = outline.index.get(&(part, name.clone())).map(|&at| &outline.items[at].1);
    let def = Target::Def(Def { module, part, name: name.clone() });
    if own.is_some_and(|item| item.name.text == name) {
        return Some(def);
    }
    let imports = module.imports(db);
    let named = imports.names.get(&name).and_then(|import| match import {
        Import::Module(module) => Some(Target::Module(*module)),
        Import::Item(home, name) => lookup(db, *home, namespace, name.clone()).clone(),
        Import::Failed => Some(Target::Failed),
    });
    let imported = named.or_else(|| {
        let globs = imports.globs.iter().flatten();
        let found = globs.filter_map(|&home| lookup(db, home, namespace, name.clone()).clone());
        found.reduce(|first, second| if first == second { first } else { Target::Ambiguous })
    });
    // `insert into` declares a name only if nothing else does.
    imported.or(own.map(|_| def))
}

/// The names of a namespace that `module` can use, to suggest.
#[salsa::tracked]
pub(crate) fn visible_names(db: &dyn Db, module: Module, namespace: Namespace) -> Vec<SmolStr> {
    let own = outline(db, module.file(db)).index.keys();
    let mut names: Vec<_> =
        own.filter(|key| key.0 == Part::Item(namespace)).map(|key| key.1.clone()).collect();
    let imports = module.imports(db);
    let is_visible = |name: &&SmolStr| lookup(db, module, namespace, (*name).clone()).is_some();
    names.extend(imports.names.keys().filter(is_visible).cloned());
    for &home in imports.globs.iter().flatten() {
        names.extend_from_slice(visible_names(db, home, namespace));
    }
    names.sort();
    names.dedup();
    names
}

#[cfg(test)]
impl Database {
    /// One that logs each query that it runs.
    pub fn logging(log: Arc<std::sync::Mutex<Vec<salsa::DatabaseKeyIndex>>>) -> Database {
        let storage = salsa::Storage::new(Some(Box::new(move |event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                log.lock().unwrap().push(database_key);
            }
        })));
        Database { storage, ..Database::default() }
    }
}
