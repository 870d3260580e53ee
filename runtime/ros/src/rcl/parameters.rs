//! The parameters that `-p` and `--params-file` give.

use std::ptr::null_mut;

use super::{Array, Node, Variant, slice, text};
use crate::names::is_node_named;
use crate::{Error, Value};

#[derive(Debug, Default)]
pub struct Overrides {
    /// Those that are meant for this node. Of two with one name, the later counts.
    pub own: Vec<(String, Value)>,
    /// The names of the others, each with the nodes that it is for.
    pub foreign: Vec<(String, String)>,
}

impl Node {
    pub fn parameters(&self) -> Result<Overrides, Error> {
        let (rcl, mut all, mut given) = (self.core.rcl, null_mut(), Overrides::default());
        // SAFETY: a context starts with its arguments. The result is null or a tree of arrays with
        // the lengths that it states, which is read before it is freed.
        unsafe {
            let result = (rcl.rcl_arguments_get_param_overrides)(self.core.context.get(), &mut all);
            rcl.check(result, || "read the parameters".into())?;
            let Some(tree) = all.as_ref() else { return Ok(given) };
            let patterns = slice(tree.node_names, tree.len);
            for (&pattern, node) in patterns.iter().zip(slice(tree.nodes, tree.len)) {
                let (pattern, names) = (text(pattern), slice(node.names, node.len).iter());
                if is_node_named(&pattern, &self.name) {
                    let pairs = names.zip(slice(node.values, node.len));
                    given.own.extend(pairs.map(|(&name, variant)| (text(name), value(variant))));
                } else {
                    given.foreign.extend(names.map(|&name| (text(name), pattern.clone())));
                }
            }
            (rcl.rcl_yaml_node_struct_fini)(all);
        }
        Ok(given)
    }
}

/// # Safety
/// Each pointer in it must be null or valid.
unsafe fn value(variant: &Variant) -> Value {
    unsafe fn list<T: Copy>(array: *const Array<T>, each: fn(T) -> Value) -> Option<Value> {
        // SAFETY: the caller's promise.
        let values = unsafe { array.as_ref().map(|array| slice(array.first, array.len))? };
        Some(Value::List(values.iter().copied().map(each).collect()))
    }
    // SAFETY: the caller's promise.
    unsafe {
        let texts = variant.texts.as_ref().map_or(&[][..], |it| slice(it.first, it.len));
        (variant.bool.as_ref().copied().map(Value::Bool))
            .or_else(|| variant.int.as_ref().copied().map(Value::Int))
            .or_else(|| variant.float.as_ref().copied().map(Value::Float))
            .or_else(|| (!variant.text.is_null()).then(|| Value::Text(text(variant.text))))
            .or_else(|| list(variant.bytes, |byte| Value::Int(byte.into())))
            .or_else(|| list(variant.bools, Value::Bool))
            .or_else(|| list(variant.ints, Value::Int))
            .or_else(|| list(variant.floats, Value::Float))
            .unwrap_or_else(|| Value::List(texts.iter().map(|&it| Value::Text(text(it))).collect()))
    }
}
