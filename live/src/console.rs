//! Standard output and standard error.

use std::io::{self, Write};

use wai::Seconds;
use wai::json::{Name, Object};

use crate::health::{Notice, VERDICT};

/// What goes to standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// A line in words whenever what the gate does changes.
    Text,
    /// A JSON line for each verdict and each notice.
    Json,
}

pub(crate) struct Console {
    pub style: Style,
    pub out: Box<dyn Write>,
    pub err: Box<dyn Write>,
}

impl Console {
    /// `lines` are the verdicts as JSON. The notices that they lack are added to them.
    pub fn show(
        &mut self,
        time: i64,
        lines: &mut Vec<u8>,
        news: &mut Vec<Notice>,
    ) -> io::Result<()> {
        let mut result = Ok(());
        for Notice { level, code, subject, message } in news.drain(..) {
            if code == VERDICT {
                if self.style == Style::Text {
                    let text = format!("{} s  {message}\n", Seconds(time));
                    result = result.and(self.out.write_all(text.as_bytes()));
                }
                continue;
            }
            Object::line(lines, "diagnostic")
                .put("time", Seconds(time))
                .put("severity", Name(level.name()))
                .put("code", code)
                .put_some("subject", Some(subject.as_str()).filter(|text| !text.is_empty()))
                .put("message", message.as_str());
            // There is nowhere left to report a failure of standard error.
            let _ = self.err.write_all(format!("{}: {message}\n", level.name()).as_bytes());
        }
        if self.style == Style::Json {
            result = result.and(self.out.write_all(lines));
        }
        result
    }
}
