//! A map as one HTML page.

use maud::{Markup, html};
use serde_json::{Value as Json, json};
use wai::schema::Kind;
use wai_page::{Axis, Cell, Circumstances, Ink, Page, data, figures, table};

use crate::change::Change;
use crate::export::space_name;
use crate::map::{Counterexample, Map};
use crate::partition::RISK;
use crate::probe::Class;
use crate::space::Input;

/// The most samples that the page plots.
const MAX_DOTS: usize = 3000;

fn ink(class: Class) -> Ink {
    [Ink::Good, Ink::Doubtful, Ink::Bad][class as usize]
}

fn class_cell(class: Class) -> Cell {
    Cell::from(class.name()).ink(ink(class))
}

/// A share, with enough digits to tell a small one from none.
pub fn percent(share: f64) -> String {
    let percent = 100.0 * share;
    if percent <= 0.0 || percent >= 0.1 {
        format!("{percent:.1}%")
    } else if percent < 1e-6 {
        "under 0.000001%".to_owned()
    } else {
        format!("{percent:.*}%", (1.0 - percent.log10().floor()) as usize)
    }
}

fn code(text: String) -> Cell {
    html! { code { (text) } }.into()
}

fn list(heading: &str, columns: &[&str], rows: impl Iterator<Item = Vec<Cell>>) -> Markup {
    let rows: Vec<_> = rows.collect();
    html! {
        @if !rows.is_empty() {
            h2 { (heading) " (" (rows.len()) ")" }
            div.scroll { (table(columns, rows)) }
        }
    }
}

/// Each value of an input that has few takes up a band around it.
fn axis(input: &Input) -> Json {
    let rim = if input.levels().is_some() { 0.5 } else { 0.0 };
    let axis = Axis::new(&input.name, &input.scalar.unit).range(input.low - rim, input.high + rim);
    match &input.scalar.kind {
        Kind::Bool => axis.levels(["false", "true"]),
        Kind::Enum(names) => axis.levels(names.iter().map(String::as_str)),
        _ => axis,
    }
    .json()
}

impl Map {
    /// One page that needs no other file.
    pub fn html(&self, title: &str, circumstances: &Circumstances) -> String {
        let shares = Class::ALL.map(|class| {
            let share = self.share(|region| region.class == class);
            (class.name(), Cell::from(percent(share)).ink(ink(class)))
        });
        let page = Page::new(title);
        let head = html! {
            @for name in &self.never_checked { p.bad { "The hard check " code { (name) } " was never judged." } }
            @if self.fault_count > 0 { p.bad { "Faults of the controller: " (self.fault_count) } }
            (circumstances)
        };
        if !self.has_judged() {
            return page.render(html! {
                p.bad { "No action was judged, so there is no map." }
                (head)
                (figures([("calls", self.calls.into())]))
                (self.counterexamples())
            });
        }
        let has_changes = self.changes.iter().any(|change| !change.is_of_actions);
        let choice = |label: &str, id: &str, first: usize| {
            html! {
                label { (label) " " select id=(id) {
                    @for (at, input) in self.space.inputs.iter().enumerate() {
                        option selected[at == first] { (input.name) }
                    }
                } } " "
            }
        };
        page.script(include_str!("page.js")).render(html! {
            p {
                "Round " (self.round) ", " (self.ending.name().replace('_', " ")) ". "
                (percent(self.share(|region| region.is_pure))) " of the inputs lie in regions pure to ε = "
                (self.epsilon) ", each with " (percent(1.0 - RISK)) " confidence. "
                "The regions cover only " (self.scope()) "."
            }
            (head)
            (figures([("calls", self.calls.into())].into_iter().chain(shares)))
            div.columns {
                div #view {
                    (choice("Across", "across", 0)) (choice("Up", "up", 1))
                    label { input #dots type="checkbox" checked; " Stimuli" }
                    figure #map {}
                    p.muted { "Where regions overlap in this view, the worse lies on top. Rings are counterexamples." }
                    @if has_changes { h2 { "What changed" } figure #changes {} }
                    @if let Some(sentence) = self.redrawing() { p.muted { "Along their borders " (sentence) "." } }
                }
                div { (self.counterexamples()) (self.lists()) }
            }
            (data("data", &self.plotted()))
        })
    }

    /// Each counterexample and each fault, with what it does.
    fn causes(&self) -> impl Iterator<Item = (String, &Counterexample)> {
        let faults = self.faults.iter();
        let faults =
            faults.map(|(fault, it)| (format!("{}: {}", fault.kind.name(), fault.message), it));
        self.examples.iter().map(|example| (self.headline(example), example)).chain(faults)
    }

    fn counterexamples(&self) -> Markup {
        let examples = self.causes().map(|(cause, example)| {
            let steps = html! { @for step in self.tell(example) { div { code { (step) } } } };
            vec![class_cell(example.class()), cause.into(), steps.into()]
        });
        list("Counterexamples", &["Class", "Cause", "Stimuli and answers"], examples)
    }

    fn lists(&self) -> Markup {
        let changes = self.changes.iter().map(|it| {
            let place = code(self.describe(&it.bounds, it.is_of_actions));
            vec![
                it.name.into(),
                space_name(it.is_of_actions).into(),
                place,
                it.remark().unwrap_or("").into(),
            ]
        });
        let inputs = self.inputs.iter().map(|it| {
            let error = it.error.map_or("unknown".into(), |error| format!("≤{}", percent(error)));
            vec![class_cell(it.class), Cell::number(error), code(self.describe(&it.bounds, false))]
        });
        let actions = self.actions.iter().map(|it| {
            vec![
                class_cell(it.class),
                Cell::number(it.samples),
                code(self.describe(&it.bounds, true)),
            ]
        });
        html! {
            (list("Changes since the last round", &["Change", "Space", "Where", ""], changes))
            (list("Input regions", &["Class", "Error", "Where"], inputs))
            (list("Action regions", &["Class", "Seen", "Where"], actions))
        }
    }

    /// By class and in the unit cube, for `page.js` to show along any two inputs.
    fn plotted(&self) -> Json {
        let classes = Class::ALL.map(|class| {
            let regions = self.inputs.iter().filter(|region| region.class == class);
            let regions = regions.map(|it| json!([it.bounds.0, self.describe(&it.bounds, false)]));
            let dots = self.samples.iter().step_by(self.samples.len() / MAX_DOTS + 1);
            let dots = dots.filter(|sample| sample.class == class).map(|sample| {
                Json::from_iter(sample.point.iter().map(|x| (x * 1e4).round() / 1e4))
            });
            let examples = self.causes().filter(|(_, example)| example.class() == class);
            let examples = examples.map(|(cause, example)| json!([example.last().point, cause]));
            json!({
                "name": class.name(), "ink": ink(class).class(), "regions": Json::from_iter(regions),
                "dots": Json::from_iter(dots), "examples": Json::from_iter(examples),
            })
        });
        let inks = [Ink::Bad, Ink::Good, Ink::Doubtful, Ink::Series(2)];
        // What broke lies on top.
        let changes = Change::NAMES.into_iter().zip(inks).rev().map(|(name, ink)| {
            let regions = self.changes.iter().filter(|it| it.name == name && !it.is_of_actions);
            let regions = regions.map(|it| json!([it.bounds.0, self.describe(&it.bounds, false)]));
            json!({"name": name, "ink": ink.class(), "regions": Json::from_iter(regions)})
        });
        let axes = Json::from_iter(self.space.inputs.iter().map(axis));
        json!({"axes": axes, "classes": classes, "changes": Json::from_iter(changes)})
    }
}
