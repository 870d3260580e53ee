//! The error of the tools that search for failures.

use wai_model::ModelError;

/// Why a search cannot start or go on. `code` is that of its diagnostic.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct SearchError {
    pub code: &'static str,
    pub message: String,
    pub help: Option<String>,
}

impl SearchError {
    pub fn new(code: &'static str, message: impl ToString) -> SearchError {
        SearchError { code, message: message.to_string(), help: None }
    }

    pub fn cannot_judge(cause: impl ToString) -> SearchError {
        SearchError::new("cannot-judge", cause)
    }

    pub fn help(self, help: impl ToString) -> SearchError {
        SearchError { help: Some(help.to_string()), ..self }
    }
}

impl From<ModelError> for SearchError {
    fn from(error: ModelError) -> SearchError {
        SearchError::new("bad-model", error)
    }
}
