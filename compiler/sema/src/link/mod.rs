//! Gathers the checked items of all modules into one program, and runs the analyses across them.

mod arrivals;
mod chain;
mod class;
mod copy;
mod fallback;
mod future;
mod influence;
mod model;
mod momentary;
mod motion;
mod never_blocks;
mod omissions;
mod query;
pub(crate) mod schema;
mod sensor_keys;
mod slicing;
mod steps;
mod test_block;
mod unenforced;

use rustc_hash::{FxHashMap, FxHashSet};
use wai_program::{
    Check, CheckId, Class, Fix, Formula, Item, Location, Program, Rule, Severity, Steps,
};
use wai_schema::{EventId, Shape, Value};
use wai_syntax::ast::{self, ClauseKind, ItemKind, Namespace};
use wai_syntax::{Code, Problem, Span};

use self::copy::Copier;
use crate::check::{self, Body, Output};
use crate::db::{Db, Def, Module, Part, Target, is_model_step, key_of, lookup, outline};
use crate::diagnostic::{self, Diagnostic};
use crate::load::{Graph, Instance};
use crate::types::Type;
use crate::value::Val;

/// The most that all items together may have of added operations and of parts of events.
const MAX_SIZE: usize = 4_000_000;

/// An item of one instance, with what checking it gave.
#[derive(Clone)]
struct Source<'a> {
    instance: &'a Instance,
    offset: usize,
    item: &'a ast::Item,
    def: Def,
    output: &'a Output,
}

impl Source<'_> {
    fn name(&self) -> String {
        let name = match self.def.part {
            Part::Use => &self.item.name.text,
            Part::Start => check::START,
            _ => &self.def.name,
        };
        [&self.instance.prefix, name].concat()
    }

    fn at(&self, span: Span) -> Location {
        Location { file: self.instance.file, bytes: span.bytes(self.offset) }
    }

    fn location(&self) -> Location {
        self.at(Span::new(0, self.item.text.len() as u32))
    }

    fn clause(&self, is_wanted: fn(&ClauseKind) -> bool) -> Option<&ast::Clause> {
        self.item.clauses.iter().find(|clause| is_wanted(&clause.kind))
    }

    fn replace(&self, span: Span, text: impl Into<String>) -> Fix {
        Fix { bytes: span.bytes(self.offset), text: text.into() }
    }

    /// Adds a clause to a check, just after its name.
    fn add_clause(&self, clause: &str) -> Fix {
        self.replace(self.item.name.span.after(), format!(" {clause}"))
    }

    /// An error at the item's name.
    fn error(&self, code: Code, message: String, help: impl Into<String>) -> Diagnostic {
        let help = Some(help.into());
        Diagnostic { help, ..Diagnostic::error(code, self.at(self.item.name.span), message) }
    }
}

/// Which list of the program an item is in, and where.
#[derive(Clone, Copy)]
enum Home {
    Check(usize),
    Claim(usize),
    Rule(usize),
}

/// A check, a claim or a production rule, as the analyses see it.
struct Judged<'a> {
    source: &'a Source<'a>,
    checked: &'a check::Rule,
    home: Home,
    /// What all of its expressions depend on.
    facts: wai_program::Facts,
    on: Vec<EventId>,
}

struct Linker<'a> {
    db: &'a dyn Db,
    program: Program,
    /// For each event, its item and its type.
    events: Vec<(&'a Source<'a>, &'a Type)>,
    /// For each scalar `var`, the item that declares it.
    vars: Vec<(&'a Source<'a>, &'a check::Var)>,
    judged: Vec<Judged<'a>>,
    queries: Vec<&'a Source<'a>>,
    checks: FxHashMap<&'a Def, CheckId>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

/// The program is whole unless an error is among the diagnostics.
pub(crate) fn link(db: &dyn Db, graph: &Graph, diagnostics: &mut Vec<Diagnostic>) -> Program {
    let (before, mut unread) = (diagnostics.len(), FxHashSet::default());
    let program = link_without(db, graph, &mut unread, diagnostics);
    if unread.is_empty() {
        return program;
    }
    diagnostics.truncate(before);
    link_without(db, graph, &mut unread, diagnostics)
}

/// A module of the library, or one that is given values by `with`, may declare inputs that this
/// use of it has no need of. Leaves out those in `unread`, and adds those that it finds.
fn link_without(
    db: &dyn Db,
    graph: &Graph,
    unread: &mut FxHashSet<Def>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Program {
    let Some(sources) = gather(db, graph, unread, diagnostics) else { return Program::default() };
    let has_errors =
        |all: &[Diagnostic]| all.iter().any(|it| it.severity == diagnostic::Severity::Error);
    let failed = sources.iter().find(|source| *source.output == Output::Failed);
    if let Some(source) = failed.filter(|_| !has_errors(diagnostics)) {
        // Never a program that lacks an item, whatever went wrong.
        let message = format!("`{}` could not be compiled", source.name());
        diagnostics.push(source.error(
            Code::Unsupported,
            message,
            "something that it uses has an error",
        ));
    }
    let is_whole = !has_errors(diagnostics);

    let (program, events, vars, judged, queries, checks) = Default::default();
    let mut linker = Linker { db, program, events, vars, judged, queries, checks, diagnostics };
    let arena = db.arena().borrow();
    let mut copier = Copier::new(&arena);
    sources.iter().for_each(|source| linker.declare(source, &mut copier));
    linker.declare_draws(&sources, &mut copier);
    sources.iter().for_each(|source| linker.define(source, &mut copier));
    let assumptions = linker.define_model(&sources, &mut copier);
    linker.program.zones = copier.zones();
    (linker.program.exprs, linker.program.symbols) = copier.take();
    intern_initial_texts(&mut linker.program);

    linker.find_steps(is_whole);
    linker.slice(is_whole);
    linker.refuse_namesakes();
    linker.refuse_emit_cycles();
    if !has_errors(linker.diagnostics) {
        linker.gate_through_rows();
        never_blocks::refuse_never_blocking(&mut linker, &copier);
    }
    motion::refuse_crossing_back(&mut linker);
    future::refuse_unmonitorable(&mut linker);
    linker.refuse_claims_that_wait(is_whole);
    linker.program.checks.extend(assumptions);
    class::classify(&mut linker.program);
    linker.mark_emitted();
    if !has_errors(linker.diagnostics) {
        sensor_keys::bind_sensors(&mut linker.program);
    }
    linker.lay_out();
    arrivals::refuse_misuse(&mut linker);
    if !has_errors(linker.diagnostics) && !db.is_recorded() && linker.program.model.is_none() {
        linker.program.omissions = omissions::omissions(&linker, &copier);
    }
    sources.iter().for_each(|source| test_block::add_test(&mut linker, source, &copier, is_whole));
    let is_unread = |source: &&Source<'_>| {
        matches!(source.output, Output::Event { place, is_action: false } if !copier.is_named(place.event))
            && has_optional_inputs(db, source.instance)
            && !is_model_step(source.item)
    };
    unread.extend(sources.iter().filter(is_unread).map(|source| source.def.clone()));
    linker.program
}

fn has_optional_inputs(db: &dyn Db, instance: &Instance) -> bool {
    let with = instance.module.overrides(db).with.as_ref().map(|with| &with.checked(db).output);
    let is_let = |name: &smol_str::SmolStr| {
        let def =
            Def { module: instance.module, part: Part::Item(Namespace::Value), name: name.clone() };
        def.item(db).is_some_and(|item| matches!(item.kind, ItemKind::Let(_)))
    };
    instance.is_std
        || matches!(with, Some(Output::With(Val::Record(given, _), _)) if given.keys().any(is_let))
}

/// Checks every item outside the standard library, and reports what each has to say. It stops
/// at the item that makes the program too large.
fn gather<'a>(
    db: &'a dyn Db,
    graph: &'a Graph,
    unread: &FxHashSet<Def>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Vec<Source<'a>>> {
    let (mut sources, mut names, mut size) = (Vec::new(), FxHashSet::default(), 0);
    for instance in graph.instances.values() {
        let (module, file) = (instance.module, instance.module.file(db));
        let outline = outline(db, file);
        for (at, (offset, item)) in outline.items.iter().enumerate() {
            diagnostics.extend(bad_given_value(db, graph, module, item));
            let mut report = |problem: &Problem| {
                // A cycle or a long chain is found where nothing is known of the item.
                let is_unplaced = problem.span == Span::default();
                let span = if is_unplaced { item.name.span } else { problem.span };
                let problem = Problem { span, ..problem.clone() };
                diagnostics.push(Diagnostic::place(problem, instance.file, file.text(db), *offset));
            };
            item.problems.iter().for_each(&mut report);
            let Some(key) = key_of(item).filter(|_| !instance.is_inert) else { continue };
            if instance.is_std && matches!(item.kind, ItemKind::Test(_)) {
                continue;
            }
            if unread.contains(&Def { module, part: key.0, name: key.1.clone() }) {
                continue;
            }
            let duplicate = |place: &str| {
                let message = format!("`{}` is defined twice{place}", item.name.text);
                Problem::new(Code::Duplicate, item.name.span, message)
            };
            let is_event = matches!(item.kind, ItemKind::Event { .. });
            let is_global = is_event
                || matches!(item.kind, ItemKind::Var(_) | ItemKind::Query(..))
                || key.0 == Part::Item(Namespace::Check);
            if key.0 == Part::Use && item.clauses.is_empty() {
                continue;
            } else if outline.index[&key] != at {
                report(&duplicate(""));
                continue;
            } else if is_global
                && graph.instances.len() > 1
                && !names.insert((&instance.prefix, key.clone()))
            {
                let help = "rename one, or give its module a name of its own: `use m as n with {}`";
                report(&duplicate(" among the modules").help(help));
            }
            let parts = [key.0].into_iter().chain(is_event.then_some(Part::Behaviour));
            let parts = parts.chain(is_model_step(item).then_some(Part::Start));
            let inserted = check::inserted_name(item)
                .filter(|&name| *name != key.1)
                .map(|name| Def { module, part: key.0, name: name.clone() });
            let inserted = inserted.filter(|def| {
                outline.index[&(def.part, def.name.clone())] == at
                    && *lookup(db, module, Namespace::Value, def.name.clone())
                        == Some(Target::Def(def.clone()))
            });
            for def in parts.map(|part| Def { module, part, name: key.1.clone() }).chain(inserted) {
                let checked = def.checked(db);
                let is_given = given_at(db, graph, &def).is_some();
                let is_own = |problem: &&Problem| !is_given || problem.span != item.name.span;
                checked.problems.iter().filter(is_own).for_each(&mut report);
                size += checked.expansion;
                if let Output::Event { place, .. } = &checked.output {
                    size += place.ty.extent().parts as usize;
                }
                if size > MAX_SIZE {
                    let message = format!(
                        "with this, the program expands to more than {MAX_SIZE} operations and fields"
                    );
                    report(&Problem::new(Code::Limit, item.name.span, message));
                    return None;
                }
                sources.push(Source {
                    instance,
                    offset: *offset,
                    item,
                    def,
                    output: &checked.output,
                });
            }
        }
    }
    Some(sources)
}

/// What is wrong with the value that a `with` gives this item, shown where it is given.
fn bad_given_value(
    db: &dyn Db,
    graph: &Graph,
    module: Module,
    item: &ast::Item,
) -> Vec<Diagnostic> {
    let Some((part, name)) = key_of(item) else { return Vec::new() };
    let def = Def { module, part, name };
    let Some(location) = given_at(db, graph, &def) else { return Vec::new() };
    let problems = def.checked(db).problems.iter().filter(|it| it.span == item.name.span);
    let error = |problem: &Problem| Diagnostic {
        help: problem.help.clone(),
        ..Diagnostic::error(problem.code, location.clone(), &problem.message)
    };
    problems.map(error).collect()
}

/// Where a `with` gives this item the value that it has.
fn given_at(db: &dyn Db, graph: &Graph, def: &Def) -> Option<Location> {
    let overrides = def.module.overrides(db);
    let is_set = overrides.settings.iter().any(|item| item.name.text == def.name);
    let with = overrides.with.as_ref().filter(|_| !is_set)?;
    matches!(
        def.item(db)?.kind,
        ItemKind::Const(_) | ItemKind::Type(_) | ItemKind::Let(_) | ItemKind::Event { .. }
    )
    .then_some(())?;
    let outline = outline(db, with.module.file(db));
    let (offset, item) = &outline.items[*outline.index.get(&(with.part, with.name.clone()))?];
    let span = item.clauses.iter().find_map(|clause| match clause.kind {
        ClauseKind::With(id) if let ast::ExprKind::Record(_, entries) = &item[id].kind => {
            entries.iter().find(|(path, _)| path[0].text == def.name).map(|it| item[it.1].span)
        }
        _ => None,
    })?;
    Some(Location { file: graph.instances.get(&with.module)?.file, bytes: span.bytes(*offset) })
}

impl<'a> Linker<'a> {
    /// Each check that the file writes, with the item that it comes from.
    fn written_checks(&self) -> Vec<(CheckId, &'a Source<'a>)> {
        let rules = self.judged.iter().filter_map(|judged| match judged.home {
            Home::Check(at) => Some((CheckId(at as u32), judged.source)),
            _ => None,
        });
        let queries = self.program.queries.iter().zip(&self.queries);
        rules.chain(queries.filter_map(|(query, &source)| Some((query.check?, source)))).collect()
    }

    /// Numbers the events and the `var`s.
    fn declare(&mut self, source: &'a Source<'a>, copier: &mut Copier) {
        match source.output {
            Output::Event { place, .. } | Output::Query { place, .. } => {
                let is_action = matches!(source.output, Output::Event { is_action: true, .. });
                copier.number_event(place.event, self.events.len());
                self.events.push((source, &place.ty));
                self.program.schema.events.push(schema::event(source.name(), is_action, &place.ty));
                self.program.behaviours.push(Default::default());
            }
            Output::Var(var) => {
                for (at, leaf) in var.leaves.iter().enumerate() {
                    copier.number_var(&source.def, at, self.vars.len());
                    self.vars.push((source, var));
                    self.program.vars.push(wai_program::Var {
                        name: source.name() + &leaf.suffix,
                        location: source.location(),
                        scalar: leaf.ty.scalar.clone(),
                        initial: leaf.initial.clone(),
                        slicing: None,
                    });
                }
            }
            _ => {}
        }
    }

    fn define(&mut self, source: &'a Source<'a>, copier: &mut Copier) {
        match source.output {
            Output::Behaviour(behaviour) => {
                let def = Def { part: Part::Item(Namespace::Value), ..source.def.clone() };
                let Some(EventId(at)) = copier.event_of(&def) else { return };
                let topic = |topic: &smol_str::SmolStr| match topic.starts_with('/') {
                    true => topic.to_string(),
                    false => format!("{}{topic}", source.instance.namespace),
                };
                let event = &mut self.program.schema.events[at as usize];
                (event.from, event.to) =
                    (behaviour.from.as_ref().map(topic), behaviour.to.as_ref().map(topic));
                behaviour.key.into_iter().for_each(|key| schema::mark_key(event, key));
                self.program.behaviours[at as usize] = wai_program::Behaviour {
                    location: source.location(),
                    stale: behaviour.stale,
                    repair: behaviour.repair,
                    fallback: behaviour.fallback.as_ref().map(|it| copier.data(&it.data)),
                    last_known: None,
                    capacity: behaviour.capacity,
                };
                if let Some(fallback) = &behaviour.fallback {
                    fallback::require_usable(self, source, EventId(at), fallback, copier);
                }
            }
            Output::Rule(rule) => self.add_rule(source, rule, copier),
            Output::Query { query, severity, .. } => {
                self.add_query(source, query, *severity, copier)
            }
            _ => {}
        }
    }

    fn add_rule(&mut self, source: &'a Source<'a>, checked: &'a check::Rule, copier: &mut Copier) {
        let program = &mut self.program;
        let item = Item {
            name: source.name(),
            doc: source.item.doc.clone(),
            location: source.location(),
            steps: Steps {
                is_explicit: !checked.on.is_empty() || checked.every.is_some(),
                ..Steps::default()
            },
            capacity: checked.capacity,
            ..Item::default()
        };
        let mut facts = wai_program::Facts::default();
        let mut check = |item, severity, formula: &Formula| {
            let formula = copier.formula(formula);
            formula.roots().iter().for_each(|&root| facts.absorb(copier.exprs.facts(root)));
            Check {
                implied: None,
                item,
                severity,
                class: Class::Sat,
                gates: Default::default(),
                is_precondition: false,
                formula,
            }
        };
        let home = match &checked.body {
            Body::Check(severity, formula) => {
                self.checks.insert(&source.def, CheckId(program.checks.len() as u32));
                program.checks.push(check(item, *severity, formula));
                Home::Check(program.checks.len() - 1)
            }
            &Body::Claim(formula) => {
                program.claims.push(check(item, Severity::Claim, &Formula::Expr(formula)));
                Home::Claim(program.claims.len() - 1)
            }
            Body::Production { priority, effects } => {
                let effects = effects
                    .iter()
                    .map(|(when, effect)| (copier.expr(*when), copier.effect(effect)));
                let rule = Rule { item, priority: *priority, effects: effects.collect() };
                rule.for_each_expr(|id| facts.absorb(copier.exprs.facts(id)));
                program.rules.push(rule);
                Home::Rule(program.rules.len() - 1)
            }
        };
        // What was worked out and then left unused, such as the target of `set`, is not shown.
        let watches = checked.watches.iter().filter_map(|watch| {
            let shown = copier.copied(watch.explains.unwrap_or(watch.expr))?;
            let (expr, explains) = (copier.expr(watch.expr), watch.explains.and(Some(shown)));
            let own = copier.exprs.facts(expr);
            let is_read = own.names.iter().all(|event| facts.names.contains(event))
                && own.vars.iter().all(|var| facts.vars.contains(var));
            is_read.then(|| wai_program::Watch { expr, explains, ..watch.clone() })
        });
        home.item(program).watches = watches.collect();
        let on = checked.on.iter().map(|&event| copier.event(event)).collect();
        self.judged.push(Judged { source, checked, home, facts, on });
    }
}

impl Home {
    fn item(self, program: &mut Program) -> &mut Item {
        match self {
            Home::Check(at) => &mut program.checks[at].item,
            Home::Claim(at) => &mut program.claims[at].item,
            Home::Rule(at) => &mut program.rules[at].item,
        }
    }

    fn effects(self, program: &Program) -> impl Iterator<Item = &wai_program::Effect> {
        let effects = if let Home::Rule(at) = self { &program.rules[at].effects[..] } else { &[] };
        effects.iter().map(|effect| &effect.1)
    }
}

/// The strings that `var`s and fields start with appear in no expression.
fn intern_initial_texts(program: &mut Program) {
    let mut values: Vec<_> = program.vars.iter().map(|var| &var.initial).collect();
    let mut slots: Vec<_> = program.schema.events.iter().flat_map(|event| &event.fields).collect();
    while let Some(slot) = slots.pop() {
        match &slot.shape {
            Shape::Scalar(scalar) => values.extend(&scalar.default),
            Shape::Record(fields) => slots.extend(fields),
            Shape::Array(array) => slots.push(&array.element),
        }
    }
    for value in values {
        if let Value::Text(text) = value {
            program.symbols.intern(text);
        }
    }
}
