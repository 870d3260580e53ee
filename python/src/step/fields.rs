//! A record from a dict or a sequence.

use std::sync::Arc;

use numpy::PyUntypedArray;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyList, PyMemoryView, PyString, PyTuple};
use rustc_hash::FxHashMap;
use wai::schema::{Event, Shape, Slot, Usage};
use wai::trace::table::{Values, set_row, set_value};
use wai::trace::{Problem, nearest};
use wai::{Batch, EventId, Frame, Program, RecordWriter, Value};

use crate::columns::as_column;
use crate::error::{InputError, bad_input, with_hint};
use crate::value::{from_python, is_missing, unwrapped};

/// A program, with its names ready to be looked up and handed out.
pub struct Names {
    pub program: Arc<Program>,
    pub checks: Vec<Py<PyString>>,
    pub events: Vec<Node>,
    ids: FxHashMap<String, usize>,
}

/// An event or a field.
pub struct Node {
    /// Interned, as the names in Python's source are, so that most are found by their address.
    pub name: Py<PyString>,
    /// Dotted, from the event on.
    path: String,
    pub slot: Slot,
    pub fields: Vec<Node>,
    /// How many scalars and arrays it holds.
    width: usize,
}

impl Names {
    pub fn new(py: Python<'_>, program: Arc<Program>) -> Names {
        let node = |event: &Event| {
            let shape = Shape::Record(event.fields.clone());
            Node::new(py, "", Slot::new(&event.name, shape, Usage::Read))
        };
        let (events, checks) = (program.schema.events.iter(), program.checks.iter());
        Names {
            checks: checks.map(|check| PyString::intern(py, &check.item.name).unbind()).collect(),
            ids: events.clone().map(|event| event.name.clone()).zip(0..).collect(),
            events: events.map(node).collect(),
            program,
        }
    }

    /// Fields that are left out are unknown.
    #[inline]
    pub fn push(
        &self,
        batch: &mut Batch,
        event: &Bound<'_, PyString>,
        time: i64,
        fields: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<()> {
        let name = event.to_str()?;
        let &index = self.ids.get(name).ok_or_else(|| {
            let near = suggest(name, &self.events);
            bad_input(format!("the rules declare no event or action `{name}`{near}"))
        })?;
        let mut writer = batch.push(&self.program.schema, EventId(index as u32), time);
        fields.map_or(Ok(()), |fields| self.events[index].write_record(&mut writer, fields))
    }
}

/// The content of `bytes`, or of what else holds single bytes, as the `array` of `rclpy` does.
fn raw_bytes<'py>(object: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyBytes>>> {
    if let Ok(bytes) = object.cast::<PyBytes>() {
        return Ok(Some(bytes.clone()));
    }
    let Ok(view) = PyMemoryView::from(object) else { return Ok(None) };
    if view.getattr("itemsize")?.extract::<usize>()? != 1 {
        return Ok(None);
    }
    Ok(Some(view.call_method0("tobytes")?.cast_into()?))
}

#[cold]
fn suggest(name: &str, among: &[Node]) -> String {
    let near = nearest(name, among.iter().map(|node| node.slot.name.as_str()));
    near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default()
}

impl Node {
    fn new(py: Python<'_>, prefix: &str, slot: Slot) -> Node {
        let path = format!("{prefix}{}", slot.name);
        let (fields, width) = match &slot.shape {
            Shape::Record(slots) => {
                let prefix = format!("{path}.");
                let nodes =
                    Vec::from_iter(slots.iter().map(|it| Node::new(py, &prefix, it.clone())));
                let width = nodes.iter().map(|node| node.width).sum();
                (nodes, width)
            }
            _ => (Vec::new(), 1),
        };
        Node { name: PyString::intern(py, &slot.name).unbind(), path, slot, fields, width }
    }

    pub fn is_record(&self) -> bool {
        matches!(self.slot.shape, Shape::Record(_))
    }

    /// Visits its scalars and arrays in declared order.
    #[inline]
    pub fn each_leaf<E>(&self, visit: &mut impl FnMut(&Node) -> Result<(), E>) -> Result<(), E> {
        let mut fields = self.fields.iter();
        fields.try_for_each(|it| if it.is_record() { it.each_leaf(visit) } else { visit(it) })
    }

    #[inline(always)]
    fn write(&self, writer: &mut RecordWriter, object: &Bound<'_, PyAny>) -> PyResult<()> {
        match &self.slot.shape {
            _ if !self.slot.is_stored() => Ok(()),
            Shape::Record(_) => self.write_record(writer, object),
            Shape::Array(_) if let Ok(array) = object.cast_exact::<PyUntypedArray>() => {
                self.write_array(writer, array)
            }
            Shape::Array(array)
                if array.is_packed()
                    && let Some(bytes) = raw_bytes(object)? =>
            {
                let written =
                    writer.set_packed(Frame::RECORD, self.slot.offset, array, bytes.as_bytes());
                written.ok_or_else(|| self.misfit(&Problem::new("there are too many bytes")))
            }
            _ => self.write_value(writer, object),
        }
    }

    #[inline(always)]
    fn write_value(&self, writer: &mut RecordWriter, object: &Bound<'_, PyAny>) -> PyResult<()> {
        let value = from_python(object).map_err(|error| self.within(object.py(), error))?;
        set_value(writer, Frame::RECORD, &self.slot, &value).map_err(|it| self.misfit(&it))
    }

    #[inline(never)]
    fn write_array(
        &self,
        writer: &mut RecordWriter,
        array: &Bound<'_, PyUntypedArray>,
    ) -> PyResult<()> {
        let column = as_column(array, 0)?;
        if matches!(column.values, Values::Foreign(_)) {
            return self.write_value(writer, array);
        }
        set_row(writer, Frame::RECORD, &self.slot, &column, 0).map_err(|it| self.misfit(&it))
    }

    fn write_record(&self, writer: &mut RecordWriter, object: &Bound<'_, PyAny>) -> PyResult<()> {
        if let Ok(dict) = object.cast_exact::<PyDict>() {
            self.write_named(writer, dict)
        } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
            self.write_in_order(writer, tuple.iter())
        } else if let Ok(list) = object.cast::<PyList>() {
            self.write_in_order(writer, list.iter())
        } else {
            self.write_unusual(writer, object)
        }
    }

    #[inline(never)]
    fn write_unusual(&self, writer: &mut RecordWriter, object: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = object.py();
        if is_missing(object)? {
            writer.set_value(Frame::RECORD, &self.slot, &Value::Unknown).map_err(bad_input)
        } else if let Some(method) = object.getattr_opt(intern!(py, "_asdict"))? {
            // What has names, as a named tuple and a pandas row do, is never read by position.
            self.write_named(writer, method.call0()?.cast()?)
        } else if object.hasattr(intern!(py, "keys"))? {
            self.write_named(writer, py.get_type::<PyDict>().call1((object,))?.cast()?)
        } else if let Some(plain) = unwrapped(object)?
            && let Ok(list) = plain.cast::<PyList>()
        {
            self.write_in_order(writer, list.iter())
        } else {
            let (path, found) = (&self.path, object.get_type().name()?);
            let cause =
                format!("give the fields of `{path}` as a dict or a sequence, not as a `{found}`");
            Err(bad_input(cause))
        }
    }

    #[inline]
    fn write_named(&self, writer: &mut RecordWriter, dict: &Bound<'_, PyDict>) -> PyResult<()> {
        for (index, (key, item)) in dict.iter().enumerate() {
            let node = match self.fields.get(index) {
                Some(node) if node.is_named(&key) => node,
                _ => self.find(&key)?,
            };
            node.write(writer, &item)?;
        }
        Ok(())
    }

    #[inline]
    fn write_in_order<'py>(
        &self,
        writer: &mut RecordWriter,
        mut items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
    ) -> PyResult<()> {
        if items.len() != self.width {
            let (path, width, found) = (&self.path, self.width, items.len());
            return Err(bad_input(format!(
                "`{path}` has {width} fields, and the sequence {found}"
            )));
        }
        self.each_leaf(&mut |leaf| items.next().map_or(Ok(()), |item| leaf.write(writer, &item)))
    }

    #[inline(always)]
    fn is_named(&self, key: &Bound<'_, PyAny>) -> bool {
        let text = || key.cast_exact::<PyString>().ok()?.to_str().ok();
        self.name.is(key) || text() == Some(&self.slot.name)
    }

    /// By a name that may be dotted.
    fn find(&self, key: &Bound<'_, PyAny>) -> PyResult<&Node> {
        let key = key.cast::<PyString>().map_err(|_| bad_input("a field's name must be a str"))?;
        key.to_str()?.split('.').try_fold(self, |node, name| {
            node.fields.iter().find(|field| field.slot.name == name).ok_or_else(|| {
                let near = suggest(name, &node.fields);
                bad_input(format!("`{}` has no field `{name}`{near}", node.path))
            })
        })
    }

    #[cold]
    fn misfit(&self, problem: &Problem) -> PyErr {
        bad_input(with_hint(format!("in `{}`, {problem}", self.path), &problem.hint))
    }

    #[cold]
    fn within(&self, py: Python<'_>, error: PyErr) -> PyErr {
        if !error.is_instance_of::<InputError>(py) {
            return error;
        }
        self.misfit(&Problem::new(error.value(py).to_string()))
    }
}
