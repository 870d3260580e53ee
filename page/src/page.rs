//! The shell of every page.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value as Json;

/// A page loads nothing and sends nothing.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; \
    img-src data:; base-uri 'none'; form-action 'none'";

/// plotly.js as `build.rs` packed it, and its notice of copyright.
const PLOTLY: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.base64"));
const PLOTLY_BANNER: &str = include_str!(concat!(env!("OUT_DIR"), "/plotly.banner"));
const SCRIPT: &str = concat!(
    include_str!("script/base.js"),
    include_str!("script/chart.js"),
    include_str!("script/linked.js"),
    include_str!("script/plot.js"),
    include_str!("script/table.js"),
);

#[derive(Clone, Debug)]
pub struct Page {
    title: String,
    styles: Vec<&'static str>,
    scripts: Vec<&'static str>,
}

impl Page {
    /// The title is the page's heading too.
    pub fn new(title: impl Into<String>) -> Page {
        Page { title: title.into(), styles: vec![include_str!("page.css")], scripts: Vec::new() }
    }

    pub fn style(mut self, css: &'static str) -> Page {
        self.styles.push(css);
        self
    }

    /// Runs as a module once the body is there. It can call `readData(id)` for what [`data`]
    /// embedded, `showPlot(element, plot)` to fill an element with what [`crate::Plot::json`]
    /// gives, `groupOf(name)` for the range and the cursor of linked plots, and all of `base.js`.
    pub fn script(mut self, javascript: &'static str) -> Page {
        self.scripts.push(javascript);
        self
    }

    pub fn render(&self, body: Markup) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    // Without an icon of its own, a browser asks the server for one.
                    link rel="icon" href="data:,";
                    title { (self.title) }
                    @for css in &self.styles { style { (PreEscaped(css)) } }
                }
                body {
                    h1 { (self.title) }
                    noscript { p.doubtful { "The plots need JavaScript." } }
                    (body)
                    script #plotly type="text/plain" { (PreEscaped(PLOTLY)) }
                    script { (PreEscaped(SCRIPT)) (PreEscaped(PLOTLY_BANNER)) }
                    @for module in &self.scripts { script type="module" { (PreEscaped(module)) } }
                }
            }
        };
        page.into_string()
    }
}

/// Embeds JSON for a script's `readData(id)`, or for [`crate::Plot::shared`].
pub fn data(id: &str, json: &Json) -> Markup {
    html! { script type="application/json" id=(id) { (script_text(json)) } }
}

/// In a script element only `<` can start markup, and JSON has it only in strings.
pub(crate) fn script_text(json: &Json) -> PreEscaped<String> {
    PreEscaped(json.to_string().replace('<', "\\u003c"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Axis, Ink, Plot, table};

    #[test]
    fn text_stays_text_wherever_it_goes() {
        let text = "</script></title><!--<img src=x>\"";
        let plot = Plot::new(Axis::new(text, text), Axis::new(text, text));
        let page = Page::new(text).render(html! {
            (plot.line(text, Ink::Bad, [(0.0, 1.0)]))
            (table(&[text], [vec![text.into()]]))
            (data(text, &text.into()))
        });
        assert!(!page.contains("<img") && !page.contains("<!--"));
        assert_eq!(page.matches("<script").count(), page.matches("</script").count());
        assert_eq!(serde_json::from_str::<Json>(&script_text(&text.into()).0).unwrap(), text);
    }
}
