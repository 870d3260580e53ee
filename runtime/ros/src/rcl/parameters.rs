//! The parameters that `-p` and `--params-file` give.

use std::ptr::null_mut;

use super::{Array, Node, Variant, slice, text};
use crate::names::is_node_named;
use crate::{Error, Value};

impl Node {
    /// Those that are meant for this node. Of two with one name, the later counts.
    pub fn parameters(&self) -> Result<Vec<(String, Value)>, Error> {
        let (rcl, mut all, mut own) = (self.core.rcl, null_mut(), Vec::new());
        // SAFETY: a context starts with its arguments. The result is null or a tree of arrays with
        // the lengths that it states, which is read before it is freed.
        unsafe {
            let result = (rcl.rcl_arguments_get_param_overrides)(self.core.context.get(), &mut all);
            rcl.check(result, || "read the parameters".into())?;
            let Some(tree) = all.as_ref() else { return Ok(own) };
            let patterns = slice(tree.node_names, tree.len);
            for (&pattern, node) in patterns.iter().zip(slice(tree.nodes, tree.len)) {
                if is_node_named(&text(pattern), &self.name) {
                    let pairs =
                        slice(node.names, node.len).iter().zip(slice(node.values, node.len));
                    own.extend(pairs.map(|(&name, variant)| (text(name), value(variant))));
                }
            }
            (rcl.rcl_yaml_node_struct_fini)(all);
        }
        Ok(own)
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
