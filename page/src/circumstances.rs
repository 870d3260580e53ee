//! What a reader must know of how a result came about.

use maud::{Markup, Render, html};

/// Rendered as the warnings, and then a line of the options.
#[derive(Clone, Debug, Default)]
pub struct Circumstances {
    pub warnings: Vec<String>,
    /// Each as it is typed, such as `--seed 0`.
    pub options: Vec<String>,
}

impl Render for Circumstances {
    fn render(&self) -> Markup {
        html! {
            @for warning in &self.warnings { p.doubtful { "Warning: " (warning) } }
            @if !self.options.is_empty() {
                p.muted { "Options:" @for option in &self.options { " " code { (option) } } }
            }
        }
    }
}
