//! A URDF as a module.
//!
//! The description is one of the program's files as it stands, so whatever watches, stores or
//! compares those covers it. The module that is made of it is another, which counts as `std`'s.

use std::hash::{DefaultHasher, Hash, Hasher};

use wai_syntax::ast::{self, Name};
use wai_syntax::{Code, Problem};

use super::{Loader, Request, join};
use crate::db::{Db, Module};

/// Whether the file is a robot's description, and so no wai source.
pub(super) fn is_urdf(path: &str) -> bool {
    path.ends_with(".urdf")
}

impl Loader<'_> {
    pub(super) fn find_urdf(
        &mut self,
        path: &[Name],
        request: &Request,
    ) -> Result<Option<Module>, Problem> {
        let (stem, short) = (join(path, "/"), &path[path.len() - 1].text);
        let found =
            self.find_file(&[format!("{stem}.urdf")], path, request, &|_, text| Ok(text))?;
        let Some(description) = found else {
            let unexpanded = [".urdf.xacro", ".xacro"].map(|ending| format!("{stem}{ending}"));
            let refuse = |_: &_, _| Err(format!("it is xacro: {}", wai_urdf::EXPAND_XACRO));
            return self.find_file(&unexpanded, path, request, &refuse).map(|_| None);
        };
        let (text, mut hasher) =
            (self.graph.files[description as usize].text(self.db), DefaultHasher::new());
        text.hash(&mut hasher);
        let name = format!("<std>/urdf/{short}-{:016x}.wai", hasher.finish());
        let earlier = self.inputs.files.get(&name).map(|file| file.text(self.db).to_owned());
        let recorded = || self.db.is_recorded().then(|| self.sources.read(&name).ok()).flatten();
        let source = earlier.or_else(recorded).map_or_else(|| wai_urdf::to_wai(text), Ok);
        let source = source.map_err(|cause| {
            let message = format!("cannot read `{}`: {cause}", self.path(description));
            Problem::new(Code::Unreadable, ast::path_span(path), message)
        })?;
        let file = self.add_file(name, source);
        self.instantiate(file, true, path, request).map(Some)
    }
}
