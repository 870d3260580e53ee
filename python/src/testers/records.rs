//! The events as a black box sees them, with the fields that no rule reads.

use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::PyString;
use wai::Batch;
use wai::schema::{Kind, Shape};
use wai::trace::Unrecorded;
use wai::trace::json::write_record;

use crate::error::text;
use crate::program::Program;
use crate::step::Names;

#[pyclass(frozen, module = "wai._native")]
pub struct Records(Names);

/// NumPy's name for the type of a field, or of the elements of an array.
fn dtype(shape: &Shape) -> &'static str {
    match shape {
        Shape::Array(array) => dtype(&array.element.shape),
        Shape::Record(_) => "object",
        Shape::Scalar(scalar) => match scalar.kind {
            Kind::Bool => "bool",
            Kind::Int { .. } => "int64",
            Kind::F32 => "float32",
            Kind::F64 => "float64",
            Kind::String | Kind::Enum(_) => "object",
        },
    }
}

#[pymethods]
impl Records {
    #[new]
    fn new(py: Python<'_>, program: &Program) -> Records {
        let schema = wai_harness::whole(&program.loaded.program.schema);
        Records(Names::new(py, Arc::new(wai::Program { schema, ..Default::default() })))
    }

    /// Each scalar and array of an event: its dotted path, its type, and whether it is an array.
    fn leaves(&self, event: &str) -> Vec<(String, &'static str, bool)> {
        let schema = &self.0.program.schema;
        let leaves = schema.find(event).into_iter().flat_map(|id| schema[id].leaves());
        let describe = |(path, slot): (_, &wai::schema::Slot)| {
            (path, dtype(&slot.shape), matches!(slot.shape, Shape::Array(_)))
        };
        leaves.map(describe).collect()
    }

    /// The fields, read as `Gate.step` reads them, as a JSON object.
    fn json(&self, event: &Bound<'_, PyString>, fields: &Bound<'_, PyAny>) -> PyResult<String> {
        let (schema, mut batch, mut out) = (&self.0.program.schema, Batch::new(), Vec::new());
        self.0.push(&mut batch, event, 0, Some(fields))?;
        for (id, record) in batch.records(schema).filter_map(|it| it.1) {
            write_record(&mut out, &schema[id], record, Unrecorded::NONE);
        }
        Ok(text(out))
    }
}
