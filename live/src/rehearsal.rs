//! The gate of [`crate::stdio`] on simulated time, driven by calls in place of a pipe and signals.

use std::cell::RefCell;
use std::io::{self, Write};
use std::rc::Rc;
use std::time::Instant;

use wai::Loaded;

use crate::console::Console;
use crate::intake::Encoding;
use crate::judge::{Order, Succession};
use crate::operator::Operator;
use crate::reload::policy;
use crate::rules::Rules;
use crate::session::Session;
use crate::stdio::Lines;
use crate::{Error, Settings, Style};

#[derive(Clone, Default)]
struct Shared(Rc<RefCell<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For tests, which need many more runs than processes could give them.
pub struct Rehearsal {
    lines: Lines,
    out: Shared,
}

impl Rehearsal {
    pub fn new(loaded: Loaded, settings: Settings) -> Result<Rehearsal, Error> {
        let (rules, out) =
            (Rules::new(loaded, &settings.overrides, &settings.topics)?, Shared::default());
        let console =
            Console { style: Style::Json, out: Box::new(out.clone()), err: Box::new(io::sink()) };
        let session = Session::with(rules, settings, Encoding::Json, Operator::absent(), console)?;
        Ok(Rehearsal { lines: Lines::new(session, false), out })
    }

    pub fn send(&mut self, line: &str) -> Result<(), Error> {
        self.lines.take(line.as_bytes(), Instant::now())
    }

    pub fn reset(&mut self) -> Result<(), Error> {
        self.lines.session.reset(self.lines.time(), &mut ()).map(drop)
    }

    /// The inner error is why the rules are refused.
    pub fn reload(&mut self, loaded: Loaded, is_forced: bool) -> Result<Result<(), String>, Error> {
        let (time, session) = (self.lines.time().unwrap_or(0), &mut self.lines.session);
        let (old, topics) = (&session.judge.rules, &session.settings.topics);
        let new = Rules::new(loaded, &old.overrides, topics)?;
        let succession = match is_forced {
            true => Ok(Succession::Replaces),
            false => policy::succession(
                (old, &new),
                policy::demands_all(&old.program, &new.program),
                topics,
            ),
        };
        match succession {
            Ok(succession) => {
                session.obey(time, Order::Reload(new.into(), succession), &mut ()).map(Ok)
            }
            Err(cause) => Ok(Err(cause)),
        }
    }

    /// The JSON lines since the last call.
    pub fn output(&mut self) -> String {
        String::from_utf8_lossy(&self.out.0.take()).into_owned()
    }

    /// Runs `work` as the gate's loop, shuts the gate down and gives the last lines.
    pub fn end_after(
        mut self,
        work: impl FnOnce() -> Result<(), Error>,
    ) -> (String, Result<(), Error>) {
        let ended = self.lines.run_to_the_end(|_| work());
        (self.output(), ended.map(drop))
    }
}
