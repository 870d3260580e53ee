//! How the types of other crates cross from a job to its caller.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use wai_program::{ExprId, Location, Watch};
use wai_schema::{Domain, Kind, Scalar, Value};

/// For a field that says `#[serde(with = "wire")]`.
pub(crate) fn serialize<T: Wire, S: Serializer>(value: &T, to: S) -> Result<S::Ok, S::Error> {
    value.write(to)
}

pub(crate) fn deserialize<'d, T: Wire, D: Deserializer<'d>>(from: D) -> Result<T, D::Error> {
    T::read(from)
}

pub(crate) trait Wire: Clone {
    fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error>;
    fn read<'d, D: Deserializer<'d>>(from: D) -> Result<Self, D::Error>;
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Part<T: Wire>(#[serde(with = "self")] T);

/// Sends a type as another, given the way there and the way back.
macro_rules! send_as {
    ([$($part:ident),*] $type:ty, $other:ty, $there:expr, $back:expr) => {
        impl<$($part: Wire),*> Wire for $type {
            fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                let there: fn($type) -> $other = $there;
                there(self.clone()).serialize(to)
            }

            fn read<'d, D: Deserializer<'d>>(from: D) -> Result<Self, D::Error> {
                <$other>::deserialize(from).map($back)
            }
        }
    };
}

send_as!([] String, String, |it| it, |it| it);
send_as!([] ExprId, u32, |it| it.0, ExprId);
send_as!([] Arc<[String]>, Vec<String>, |it| it.to_vec(), Arc::from);
send_as!([T] Option<T>, Option<Part<T>>, |it| it.map(Part), |it| it.map(|part| part.0));
send_as!([A, B](A, B), (Part<A>, Part<B>), |(a, b)| (Part(a), Part(b)), |(a, b)| (a.0, b.0));
send_as!([T] Vec<T>, Vec<Part<T>>, |all| all.into_iter().map(Part).collect(), |all| {
    all.into_iter().map(|part| part.0).collect()
});

macro_rules! send_by_form {
    ($($type:ty => $form:ty),*) => {$(
        impl Wire for $type {
            fn write<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                <$form>::serialize(self, to)
            }

            fn read<'d, D: Deserializer<'d>>(from: D) -> Result<Self, D::Error> {
                <$form>::deserialize(from)
            }
        }
    )*};
}

send_by_form!(Value => ValueForm, Location => LocationForm, Watch => WatchForm);
send_by_form!(Scalar => ScalarForm, Kind => KindForm, Domain => DomainForm);

#[derive(Serialize, Deserialize)]
#[serde(remote = "Value")]
enum ValueForm {
    Unknown,
    Bool(bool),
    Int(i64),
    Float(f64),
    Text(String),
    List(#[serde(with = "self")] Vec<Value>),
    Record(#[serde(with = "self")] Vec<(String, Value)>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Location")]
struct LocationForm {
    file: u32,
    bytes: Range<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Watch")]
struct WatchForm {
    label: String,
    #[serde(with = "self")]
    expr: ExprId,
    #[serde(with = "self")]
    scalar: Scalar,
    #[serde(with = "self")]
    explains: Option<ExprId>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Scalar")]
struct ScalarForm {
    #[serde(with = "self")]
    kind: Kind,
    unit: String,
    is_position: bool,
    #[serde(with = "self")]
    domain: Option<Domain>,
    #[serde(with = "self")]
    default: Option<Value>,
    may_be_nonfinite: bool,
    may_be_missing: bool,
    is_wide: bool,
    is_packed: bool,
    is_key: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Kind")]
enum KindForm {
    Bool,
    Int { bits: u8, signed: bool },
    F32,
    F64,
    String,
    Enum(#[serde(with = "self")] Arc<[String]>),
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Domain")]
enum DomainForm {
    Int(i64, i64),
    Float(f64, f64),
}
