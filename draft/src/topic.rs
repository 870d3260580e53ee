//! A topic as all the recordings have it, with the type that reads it.

use std::collections::BTreeMap;

use wai::schema::Scalar;
use wai::trace::{Arrivals, Contents, FieldType, Fields, Layout, Listed, nearest};
use wai_msg::Definitions;
use wai_syntax::Unit;

use crate::Error;
use crate::library::Library;
use crate::words::{is_name, listed, literal, shown};

/// A longer message is not written out whole, if the recording lets it be read by name.
const MAX_WRITTEN_FIELDS: usize = 48;

#[derive(Clone, Debug, PartialEq)]
pub enum Form {
    /// The type of `std.ros` with this name.
    Library(String),
    /// A ROS message that is written out whole, as a live gate needs it.
    Whole,
    /// Its fields are matched by name, so a declaration may have any of them.
    ByName,
    /// Its fields are not known.
    Opaque,
}

#[derive(Clone, Debug)]
pub struct Topic {
    /// Empty for the records of a text trace that name no event.
    pub name: String,
    pub type_name: String,
    pub form: Form,
    /// Those that the recordings have.
    pub fields: Fields,
    /// One for each recording.
    pub arrivals: Vec<Arrivals>,
}

/// A single value, or an array of them, outside any other array.
#[derive(Clone, Debug)]
pub struct Leaf {
    /// Such as `linear.x`.
    pub path: String,
    pub scalar: Scalar,
    pub is_array: bool,
}

/// The listings of one topic in several recordings.
pub struct Merged {
    pub listed: Listed,
    pub arrivals: Vec<Arrivals>,
}

/// Each topic once, in the order of their names.
pub fn merge(recordings: &[&Contents]) -> Vec<Merged> {
    let mut topics = BTreeMap::<&str, Merged>::new();
    for (index, contents) in recordings.iter().enumerate() {
        for listed in &contents.topics {
            let key = listed.name.strip_prefix('/').filter(|it| !it.is_empty());
            let merged = topics.entry(key.unwrap_or(&listed.name)).or_insert_with(|| {
                let arrivals = vec![Arrivals::default(); recordings.len()];
                Merged { listed: listed.clone(), arrivals }
            });
            merged.absorb(listed);
            if listed.arrivals.count > 0 {
                merged.arrivals[index] = listed.arrivals;
            }
        }
    }
    topics.into_values().collect()
}

impl Merged {
    fn absorb(&mut self, other: &Listed) {
        use Layout::*;
        let Listed { type_name, layout, .. } = &mut self.listed;
        if type_name.is_empty() {
            type_name.clone_from(&other.type_name);
        }
        *layout = match (&*layout, &other.layout) {
            (Unreadable(_), _) => return,
            _ if !other.type_name.is_empty() && other.type_name != *type_name => {
                let (first, second) = (shown(type_name), shown(&other.type_name));
                Unreadable(format!("it carries both {first} and {second}"))
            }
            (ours, theirs) if ours == theirs => return,
            (Defined(ours) | Guessed(ours), Defined(theirs) | Guessed(theirs)) => {
                Guessed(FieldType::common(ours, theirs))
            }
            (Defined(_) | Guessed(_), Undefined) => return,
            (_, theirs) => theirs.clone(),
        };
    }

    pub fn count(&self) -> u64 {
        self.arrivals.iter().map(|it| it.count).sum()
    }

    /// Fails with the reason if no declaration can read it.
    pub fn typed(&self, library: &mut Library) -> Result<Topic, String> {
        let Listed { name, type_name, layout, .. } = &self.listed;
        let installed = || {
            let text = wai_ros::installed_definition(type_name)?;
            Some(FieldType::defined(&Definitions::parse(type_name, &text).ok()?))
        };
        let (form, fields) = match layout {
            Layout::Unreadable(reason) => return Err(reason.clone()),
            Layout::Defined(fields) => {
                let fields = library.adopt(type_name, fields, None);
                let is_ros = type_name.contains('/') && literal(type_name).is_some();
                match library.has(type_name, &fields) {
                    true => (Form::Library(type_name.clone()), fields),
                    false if is_ros && written_fields(&fields, library) <= MAX_WRITTEN_FIELDS => {
                        (Form::Whole, fields)
                    }
                    false => (Form::ByName, fields),
                }
            }
            Layout::Guessed(fields) => match library.lookalike(type_name, fields) {
                Some((name, fields)) => (Form::Library(name), fields),
                None => (Form::ByName, library.adopt(type_name, fields, None)),
            },
            Layout::Undefined => match (library.fields(type_name), installed()) {
                (Some(fields), _) => (Form::Library(type_name.clone()), Fields::clone(&fields)),
                (_, Some(fields)) => (Form::Whole, library.adopt(type_name, &fields, None)),
                _ => (Form::Opaque, Fields::new()),
            },
        };
        let (name, type_name, arrivals) = (name.clone(), type_name.clone(), self.arrivals.clone());
        Ok(Topic { name, type_name, form, fields, arrivals })
    }
}

/// The topic that a user means, with or without its first `/`. `unnamed` stands for no name.
pub fn choose<'m>(topics: &'m [Merged], wanted: &str, unnamed: &str) -> Result<&'m Merged, Error> {
    let names = Vec::from_iter(topics.iter().map(|it| match it.listed.name.as_str() {
        "" => unnamed.to_owned(),
        name => name.to_owned(),
    }));
    let bare = |name: &str| name.strip_prefix('/').unwrap_or(name).to_owned();
    if let Some(index) = names.iter().position(|name| bare(name) == bare(wanted)) {
        return Ok(&topics[index]);
    }
    let hint = match nearest(wanted, names.iter().map(String::as_str)) {
        Some(near) => Some(format!("did you mean `{}`?", shown(near))),
        None => (!names.is_empty()).then(|| format!("there are {}", listed(&names, 8))),
    };
    Err(Error::refused(format!("there is no topic `{}`", shown(wanted)), hint))
}

/// How many fields it takes to write these out.
pub fn written_fields(fields: &Fields, library: &mut Library) -> usize {
    fn count(ty: &FieldType, library: &mut Library) -> usize {
        match ty {
            FieldType::Record(name, fields) if !library.has(name, fields) => {
                written_fields(fields, library).max(1)
            }
            FieldType::Array(element, _) => count(element, library),
            _ => 1,
        }
    }
    fields.iter().map(|(_, ty)| count(ty, library)).sum()
}

impl Topic {
    pub fn count(&self) -> u64 {
        self.arrivals.iter().map(|it| it.count).sum()
    }

    /// Whether it is a type of ROS with one of these names, which spaces part.
    pub fn is_any(&self, names: &str) -> bool {
        let type_name = if let Form::Library(name) = &self.form { name } else { &self.type_name };
        type_name.rsplit_once('/').is_some_and(|(_, own)| names.split(' ').any(|it| it == own))
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        fn walk(fields: &Fields, prefix: &str, found: &mut Vec<Leaf>) {
            for (name, ty) in fields {
                let path = format!("{prefix}{name}");
                match (ty, if let FieldType::Array(element, _) = ty { element } else { ty }) {
                    (FieldType::Record(_, inner), _) => walk(inner, &(path + "."), found),
                    (_, FieldType::Scalar(scalar)) => {
                        let is_array = matches!(ty, FieldType::Array(..));
                        found.push(Leaf { path, scalar: scalar.clone(), is_array });
                    }
                    _ => {}
                }
            }
        }
        let mut found = Vec::new();
        walk(&self.fields, "", &mut found);
        found
    }

    /// Takes out the fields that a rule file cannot declare, and returns their names. A unit that
    /// it cannot write goes too.
    pub fn drop_undeclarable(&mut self) -> Vec<String> {
        fn keep(ty: &mut FieldType, path: &str, dropped: &mut Vec<String>) -> bool {
            match ty {
                FieldType::Scalar(scalar) => {
                    if scalar.unit.starts_with('1') || Unit::parse(&scalar.unit).is_none() {
                        scalar.unit.clear();
                    }
                    true
                }
                FieldType::Record(_, fields) => {
                    walk(fields, &format!("{path}."), dropped);
                    true
                }
                FieldType::Array(element, _) => keep(element, path, dropped),
                FieldType::Mixed => false,
            }
        }
        fn walk(fields: &mut Fields, prefix: &str, dropped: &mut Vec<String>) {
            fields.retain(|(name, _)| !name.starts_with("_padding"));
            fields.retain_mut(|(name, ty)| {
                let path = format!("{prefix}{name}");
                let is_kept = is_name(name) && keep(ty, &path, dropped);
                dropped.extend((!is_kept).then_some(path));
                is_kept
            });
        }
        let mut dropped = Vec::new();
        walk(&mut self.fields, "", &mut dropped);
        dropped
    }
}

impl Leaf {
    /// The last part of its path.
    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }

    pub fn is_number(&self) -> bool {
        self.scalar.kind.is_float() || matches!(self.scalar.kind, wai::schema::Kind::Int { .. })
    }

    /// Whether its unit says that zero is rest.
    pub fn is_per_time(&self) -> bool {
        Unit::parse(&self.scalar.unit).is_some_and(|unit| unit.dimension.is_per_time())
    }
}
