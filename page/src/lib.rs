//! Self-contained HTML pages and their plots.
//!
//! ```text
//! let plot = Plot::new(Axis::new("time", "s"), Axis::new("speed", "m/s"))
//!     .line("robot 1", Ink::Series(0), [(0.0, 0.1), (1.0, 0.4)])
//!     .limit("top speed", Ink::Bad, 0.3);
//! let page = Page::new("A drive").render(html! {
//!     h2 { "Speed" }
//!     (plot)
//!     (table(&["check", "violated"], [vec!["top_speed".into(), 4u64.into()]]))
//! });
//! ```
//!
//! Whatever goes through [`maud::html!`] is escaped, and only text that is compiled in can be a script or
//! a style. `page.css` has these classes for a page's own markup:
//!
//! | Class | For |
//! |---|---|
//! | `good`, `doubtful`, `bad`, `muted`, `plain`, `series0` to `series5` | the colour of an [`Ink`] |
//! | `badge` | a word on a wash of that colour |
//! | `columns` | children side by side, where there is room |
//! | `scroll` | a box of limited height |

mod circumstances;
mod page;
mod plot;
mod table;

pub use circumstances::Circumstances;
pub use page::{Page, data};
pub use plot::{Axis, Ink, Plot, Shape, number};
pub use table::{Cell, figures, sortable_table, table};
