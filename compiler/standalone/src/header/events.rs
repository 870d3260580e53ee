//! Events as C types.

use wai_schema::{Array, Domain, Event, EventId, Kind, Scalar, Shape, Slot};

use crate::Standalone;
use crate::names::Scope;
use crate::text::{Text, comment};

/// An event or an action, and what the header calls it.
#[derive(Debug)]
pub struct CEvent<'a> {
    pub id: EventId,
    pub event: &'a Event,
    pub constant: String,
    pub type_name: String,
    /// The function that hands it in.
    pub on: String,
    /// The function that proposes it and returns a decision, if it is an action.
    pub judge: Option<String>,
    /// The function that reads it from a verdict, if it can go out.
    pub read: Option<String>,
    pub fields: Vec<CField<'a>>,
}

/// A stored field, or the element of an array.
#[derive(Debug)]
pub struct CField<'a> {
    pub slot: &'a Slot,
    pub member: String,
    pub type_name: String,
    pub shape: CShape<'a>,
}

#[derive(Debug)]
pub enum CShape<'a> {
    /// With the constants for an enum's variants.
    Scalar(&'a Scalar, Vec<String>),
    Record(Vec<CField<'a>>),
    /// With no element if only its length is read.
    Array(&'a Array, Option<Box<CField<'a>>>),
}

pub(crate) fn events<'a>(built: &'a Standalone, scope: &mut Scope) -> Vec<CEvent<'a>> {
    let (name, schema) = (&built.name, &built.program.schema);
    let events = schema.ids().zip(&schema.events).map(|(id, event)| CEvent {
        id,
        event,
        constant: scope.claim(&format!("{name}_event_{}", event.name).to_uppercase()),
        type_name: scope.claim(&format!("{name}_{}_t", event.name)),
        on: scope.claim(&format!("{name}_on_{}", event.name)),
        read: (event.is_action || event.is_emitted)
            .then(|| scope.claim(&format!("{name}_read_{}", event.name))),
        judge: None,
        fields: Vec::new(),
    });
    // Events have the first choice of names.
    let mut events: Vec<_> = events.collect();
    for it in &mut events {
        it.fields = fields(&it.event.fields, &format!("{name}_{}", it.event.name), scope);
    }
    for it in events.iter_mut().filter(|it| it.event.is_action) {
        it.judge = Some(scope.claim(&format!("{name}_judge_{}", it.event.name)));
    }
    events
}

fn fields<'a>(slots: &'a [Slot], path: &str, scope: &mut Scope) -> Vec<CField<'a>> {
    let mut members = Scope::default();
    let stored = slots.iter().filter(|slot| slot.is_stored()).map(|slot| {
        field(slot, members.claim_member(&slot.name), &format!("{path}_{}", slot.name), scope)
    });
    stored.collect()
}

fn field<'a>(slot: &'a Slot, member: String, path: &str, scope: &mut Scope) -> CField<'a> {
    let type_name = match &slot.shape {
        Shape::Scalar(scalar) if scalar.is_packed => {
            if matches!(scalar.kind, Kind::Int { signed: true, .. }) { "int8_t" } else { "uint8_t" }
                .into()
        }
        Shape::Scalar(scalar) => scalar_type(&scalar.kind).0.into(),
        _ => scope.claim(&format!("{path}_t")),
    };
    let shape = match &slot.shape {
        Shape::Scalar(scalar) => {
            let variants = if let Kind::Enum(names) = &scalar.kind { &names[..] } else { &[] };
            let constant = |variant| scope.claim(&format!("{path}_{variant}").to_uppercase());
            CShape::Scalar(scalar, variants.iter().map(constant).collect())
        }
        Shape::Record(slots) => CShape::Record(fields(slots, path, scope)),
        Shape::Array(array) => {
            let element = || field(&array.element, String::new(), &format!("{path}_item"), scope);
            CShape::Array(array, (array.stride > 0).then(element).map(Box::new))
        }
    };
    CField { slot, member, type_name, shape }
}

/// Its C type, and what the header's functions that load and store it end in.
pub(super) fn scalar_type(kind: &Kind) -> (&'static str, &'static str) {
    match kind {
        Kind::Bool => ("wai_bool", "bool"),
        Kind::Int { .. } | Kind::Enum(_) => ("wai_int", "int"),
        Kind::F32 => ("float", "f32"),
        Kind::F64 => ("double", "f64"),
        Kind::String => ("wai_symbol", "u64"),
    }
}

impl CEvent<'_> {
    pub(super) fn declare_types(&self, out: &mut Text) {
        self.fields.iter().for_each(|field| field.declare_types(out));
        out.line(comment(&match self.event {
            Event { name, is_action: true, .. } => format!("The action `{name}`."),
            Event { name, is_emitted: true, .. } => format!("The event `{name}`."),
            Event { name, .. } => format!("The event `{name}`: the fields that the rules read."),
        }));
        declare_struct(&self.type_name, &self.fields, out);
    }
}

impl CField<'_> {
    fn declare_types(&self, out: &mut Text) {
        match &self.shape {
            CShape::Scalar(_, variants) if variants.is_empty() => {}
            CShape::Scalar(_, variants) => {
                out.line(format!("enum {{ {} }};\n", variants.join(", ")))
            }
            CShape::Record(fields) => {
                fields.iter().for_each(|field| field.declare_types(out));
                declare_struct(&self.type_name, fields, out);
            }
            CShape::Array(_, element) => {
                element.iter().for_each(|element| element.declare_types(out));
                let (item, name) =
                    (element.as_ref().map_or("void", |it| &it.type_name), &self.type_name);
                out.line(format!(
                    "typedef struct {{ const {item} *items; uint32_t len; bool known; }} {name};\n"
                ));
            }
        }
    }

    /// Its unit, domain and length, as far as it has them.
    fn notes(&self) -> Vec<String> {
        let notes = match &self.shape {
            CShape::Scalar(scalar, variants) => vec![
                variants.first().map(|first| format!("{first} and so on")),
                Some(scalar.unit.clone()).filter(|unit| !unit.is_empty()),
                scalar.domain.map(|domain| match domain {
                    Domain::Int(low, high) => format!("in {low}..{high}"),
                    Domain::Float(low, high) => format!("in {low:?}..{high:?}"),
                }),
            ],
            CShape::Record(_) => Vec::new(),
            CShape::Array(array, element) => {
                let inner =
                    element.as_ref().map_or(vec!["only its length".into()], |it| it.notes());
                let len = array.fixed_len.map(|len| format!("{len} items"));
                inner.into_iter().map(Some).chain([len]).collect()
            }
        };
        notes.into_iter().flatten().collect()
    }
}

fn declare_struct(name: &str, fields: &[CField<'_>], out: &mut Text) {
    out.open("typedef struct");
    for field in fields {
        let (member, notes) = (format!("{} {};", field.type_name, field.member), field.notes());
        out.line(if notes.is_empty() {
            member
        } else {
            member + " " + &comment(&notes.join(", "))
        });
    }
    if fields.is_empty() {
        out.line("char unused; /* C has no empty structs */");
    }
    out.close(format!(" {name};\n"));
}
