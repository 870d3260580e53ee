//! Errors as the exceptions of `wai.errors`.

use std::fmt::Display;

use pyo3::{PyErr, import_exception};

import_exception!(wai.errors, Error);
import_exception!(wai.errors, CompileError);
import_exception!(wai.errors, InputError);

pub fn failure(error: impl Display) -> PyErr {
    Error::new_err(error.to_string())
}

pub fn bad_input(cause: impl Display) -> PyErr {
    InputError::new_err(cause.to_string())
}

pub fn bad_source(error: wai::CompileError) -> PyErr {
    let mut lines = Vec::new();
    error.diagnostics.iter().for_each(|it| wai::json::diagnostic(&mut lines, it, &error.files));
    CompileError::new_err((reworded(&error.to_string()), reworded(&text(lines))))
}

pub fn with_hint(message: impl Display, hint: &Option<String>) -> String {
    match hint {
        Some(hint) => format!("{message}\n  help: {}", reworded(hint)),
        None => message.to_string(),
    }
}

/// Names the package's arguments where a message names the command's flags.
fn reworded(text: &str) -> String {
    let reword = |quoted: &str| {
        let (flag, value) = quoted.split_once(' ').unwrap_or((quoted, ""));
        let (argument, sign) = match flag {
            "--remap" => ("remap", ":="),
            "--set" => ("constants", "="),
            "--time-unit" => return format!("time_unit='{value}'"),
            "--merge" => return "replay([...])".to_owned(),
            _ => return quoted.to_owned(),
        };
        match value.split_once(sign) {
            Some((key, value)) => format!("{argument}={{'{key}': '{value}'}}"),
            None => argument.to_owned(),
        }
    };
    Vec::from_iter(text.split('`').map(reword)).join("`")
}

/// JSON that the crate `wai` wrote.
pub fn text(json: Vec<u8>) -> String {
    String::from_utf8_lossy(&json).into_owned()
}
