//! Compiling the same files again and again, as an editor does.

mod names;
mod scope;

use wai_program::Location;

pub use self::names::{NameKind, Occurrence};
pub use self::scope::Candidate;
use crate::check::Meaning;
use crate::db::{Database, Db};
use crate::diagnostic::{Diagnostic, Severity, SourceFile};
use crate::load::{Graph, Inputs, load};
use crate::{Code, Compilation, Sources, link};

/// Keeps what it has checked, so that after an edit only the items that it touches are checked.
#[derive(Default)]
pub struct Session {
    db: Database,
    inputs: Inputs,
    graph: Graph,
    /// How many expressions the arena had after the first compilation into it.
    live_exprs: Option<usize>,
}

/// What some source is, for an editor to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    pub location: Location,
    /// With its unit, such as `f64<m/s>`; for a function, its signature.
    pub ty: String,
    pub doc: String,
    pub definition: Option<Location>,
}

impl Session {
    pub(crate) fn for_record() -> Session {
        Session { db: Database::for_record(), ..Session::default() }
    }

    /// As [`crate::compile`]. Every file is read again.
    pub fn compile(
        &mut self,
        root: &str,
        sources: &dyn Sources,
        overrides: &[(String, String)],
    ) -> Compilation {
        /// Edits leave expressions behind in the arena, so it starts afresh past this slack.
        const SPARE_EXPRS: usize = 2_000;
        if self.live_exprs.is_some_and(|live| self.exprs() > 2 * live + SPARE_EXPRS) {
            *self = Session::default();
        }
        crate::with_stack(|| {
            let (graph, mut diagnostics) =
                load(&mut self.db, &mut self.inputs, root, sources, overrides);
            let program = link::link(&self.db, &graph, &mut diagnostics);
            diagnostics.sort_by_key(|it| (it.location.file, it.location.bytes.start));
            diagnostics.dedup();
            let is_sound = diagnostics.iter().all(|it| it.severity == Severity::Warning);
            keep_first(&mut diagnostics);
            let files = graph.files.iter().map(|(path, file)| SourceFile {
                path: path.clone(),
                text: file.text(&self.db).into(),
            });
            let (program, files) = (is_sound.then_some(program), files.collect());
            let constants = crate::consts::list(&self.db, &graph);
            self.graph = graph;
            self.live_exprs = self.live_exprs.or(Some(self.exprs()));
            Compilation { program, diagnostics, files, constants }
        })
    }

    fn exprs(&self) -> usize {
        self.db.arena().borrow().exprs.len()
    }

    /// Describes the smallest expression at a byte of a file of the latest compilation.
    pub fn describe(&self, file: u32, byte: usize) -> Option<Description> {
        let db = &self.db;
        let (offset, item) = self.item_at(file, byte)?;
        let note = (self.notes(self.module(file)?, *offset, item))
            .filter(|note| note.span.bytes(*offset).contains(&byte))
            .min_by_key(|note| note.span.end - note.span.start)?;
        let defined =
            note.definition.as_ref().and_then(|(def, span)| Some((def, *span, def.item(db)?)));
        let ty = match &note.meaning {
            Meaning::Value(value) => value.to_string(),
            Meaning::Type(ty) => ty.to_string(),
            Meaning::Module(_) => "module".into(),
            Meaning::Function => defined?.2.text.split('=').next()?.trim().into(),
        };
        Some(Description {
            location: Location { file, bytes: note.span.bytes(*offset) },
            ty,
            doc: defined.filter(|it| it.1.is_none()).map(|it| it.2.doc.clone()).unwrap_or_default(),
            definition: defined.and_then(|(def, span, item)| {
                let bytes = span.unwrap_or(item.name.span).bytes(def.offset(db)?);
                Some(Location { file: self.graph.instances.get(&def.module)?.file, bytes })
            }),
        })
    }
}

/// Puts a count in place of more diagnostics than anyone reads.
fn keep_first(diagnostics: &mut Vec<Diagnostic>) {
    const MAX_DIAGNOSTICS: usize = 500;
    let Some(rest @ [next, _, ..]) = diagnostics.get(MAX_DIAGNOSTICS..) else { return };
    let message = format!("{} more problems follow from here on", rest.len());
    let has_error = rest.iter().any(|it| it.severity == Severity::Error);
    let severity = if has_error { Severity::Error } else { Severity::Warning };
    let count =
        Diagnostic { severity, ..Diagnostic::error(Code::Limit, next.location.clone(), message) };
    diagnostics.splice(MAX_DIAGNOSTICS.., [count]);
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    const RULES: &str = "event a { x: f64<m> }\nconst FAR = 2 m\n\
        hard rule one: a.x < 1 m\nhard rule two: a.x < FAR\nhard rule three: a.x > -FAR\n";

    #[test]
    fn an_edit_checks_only_the_items_that_it_touches() {
        let log = Arc::new(Mutex::new(Vec::new()));
        let mut session = Session { db: Database::logging(log.clone()), ..Session::default() };
        let mut checks_run = |text: String| {
            let compiled = session.compile("a.wai", &|_: &str| Ok(text.clone()), &[]);
            assert_eq!(compiled.diagnostics, []);
            let queries = std::mem::take(&mut *log.lock().unwrap());
            let name = |key: &salsa::DatabaseKeyIndex| {
                salsa::Database::ingredient_debug_name(&session.db, key.ingredient_index())
            };
            queries.iter().filter(|key| name(key) == "check").count()
        };
        assert_eq!(checks_run(RULES.into()), 6);
        assert_eq!(checks_run(format!("// Moves every item.\n{RULES}")), 0);
        let edited = RULES.replace("< 1 m", "< 150 cm");
        assert_eq!(checks_run(edited.clone()), 1);
        assert_eq!(checks_run(edited.replace("= 2 m", "= 3 m")), 3);
    }

    #[test]
    fn a_field_is_described_with_its_unit_and_its_declaration() {
        let mut session = Session::default();
        session.compile("a.wai", &|_: &str| Ok(RULES.into()), &[]);
        let field = session.describe(0, RULES.find("x < 1").unwrap()).unwrap();
        assert_eq!((&field.ty[..], field.definition.unwrap().bytes), ("f64<m>", 10..11));
    }

    #[test]
    fn edits_do_not_grow_the_arena_for_ever() {
        let mut session = Session::default();
        for edit in 0..300 {
            let terms: String = (0..100).map(|at| format!(" and a.x < {edit}.{at} m")).collect();
            let text = format!("{RULES} {terms}");
            assert!(session.compile("a.wai", &|_: &str| Ok(text.clone()), &[]).program.is_some());
            assert!(session.exprs() < 25_000);
        }
    }
}
