//! Tables, and a row of headline figures.

use maud::{Markup, Render, html};

use crate::plot::Ink;

/// Made with `into` from text, a count or markup.
#[derive(Clone, Debug)]
pub struct Cell {
    content: Markup,
    is_number: bool,
    ink: Option<Ink>,
}

impl Cell {
    /// Aligned right, as is its column's heading if it is in the first row.
    pub fn number(content: impl Render) -> Cell {
        Cell { is_number: true, ..content.render().into() }
    }

    pub fn ink(self, ink: Ink) -> Cell {
        Cell { ink: Some(ink), ..self }
    }
}

impl From<Markup> for Cell {
    fn from(content: Markup) -> Cell {
        Cell { content, is_number: false, ink: None }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Cell {
        text.render().into()
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Cell {
        text.render().into()
    }
}

impl From<u64> for Cell {
    fn from(count: u64) -> Cell {
        Cell::number(count)
    }
}

pub fn table(headings: &[impl Render], rows: impl IntoIterator<Item = Vec<Cell>>) -> Markup {
    grid(headings, rows.into_iter().collect(), None, false)
}

/// A table that its headings sort. The total stays below.
pub fn sortable_table(
    headings: &[impl Render],
    rows: impl IntoIterator<Item = Vec<Cell>>,
    total: Option<Vec<Cell>>,
) -> Markup {
    grid(headings, rows.into_iter().collect(), total, true)
}

fn grid(
    headings: &[impl Render],
    rows: Vec<Vec<Cell>>,
    total: Option<Vec<Cell>>,
    is_sortable: bool,
) -> Markup {
    let is_number =
        |at| rows.first().and_then(|row| row.get(at)).is_some_and(|c: &Cell| c.is_number);
    let line = |row: &[Cell]| {
        html! {
            tr { @for cell in row {
                td.(cell.ink.map_or("", Ink::class)).number[cell.is_number] { (cell.content) }
            } }
        }
    };
    html! {
        div.table {
            table class=[is_sortable.then_some("sortable")] {
                thead { tr {
                    @for (at, heading) in headings.iter().enumerate() {
                        th.number[is_number(at)] {
                            @if is_sortable { button { (heading) } } @else { (heading) }
                        }
                    }
                } }
                tbody { @for row in &rows { (line(row)) } }
                @if let Some(total) = &total { tfoot { (line(total)) } }
            }
        }
    }
}

/// Large figures side by side, each over its name.
pub fn figures<'a>(figures: impl IntoIterator<Item = (&'a str, Cell)>) -> Markup {
    html! {
        dl.figures {
            @for (name, cell) in figures {
                div { dt { (name) } dd.(cell.ink.map_or("", Ink::class)) { (cell.content) } }
            }
        }
    }
}
