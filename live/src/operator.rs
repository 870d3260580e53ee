//! What the operator asks for, by signal or through the transport.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};

use crate::reload::{Answer, News, Reloader};
use crate::rules::{Overrides, Rules};
use crate::{Error, Settings};

/// Says why a transport cannot carry these rules.
pub(crate) type Fitting = fn(&Rules, &Settings) -> Result<(), String>;

#[derive(Clone, Default)]
pub(crate) struct Flag(Arc<AtomicBool>);

impl Flag {
    fn on(signals: &[i32]) -> Result<Flag, Error> {
        let flag = Flag::default();
        for &signal in signals {
            signal_hook::flag::register(signal, flag.0.clone())
                .map_err(|error| Error::Refused(format!("cannot handle signals: {error}")))?;
        }
        Ok(flag)
    }

    /// A flag that the signals which stop the gate raise.
    pub fn on_shutdown() -> Result<Flag, Error> {
        Flag::on(&[SIGINT, SIGTERM, SIGQUIT])
    }

    pub fn is_raised(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

pub(crate) struct Operator {
    pub stop: Flag,
    pub reset: Flag,
    pub reloads: Receiver<News>,
    constants: Sender<(Overrides, Answer)>,
}

impl Operator {
    pub fn new(rules: &Rules, settings: &Settings, fits: Fitting) -> Result<Operator, Error> {
        // Once this is caught, a write past a limit on file size fails like any other.
        Flag::on(&[SIGXFSZ])?;
        let ((sender, reloads), (constants, requests)) = (mpsc::channel(), mpsc::channel());
        let reloader = Reloader {
            asked: Flag::on(&[SIGHUP])?,
            forced: Flag::on(&[SIGUSR2])?,
            constants: requests,
            current: rules.clone(),
            old_rules: 0,
            settings: settings.clone(),
            fits,
        };
        thread::spawn(move || reloader.serve(&sender));
        Ok(Operator {
            stop: Flag::on_shutdown()?,
            reset: Flag::on(&[SIGUSR1])?,
            reloads,
            constants,
        })
    }

    /// One who asks for nothing.
    pub fn absent() -> Operator {
        let (stop, reset) = Default::default();
        Operator { stop, reset, reloads: mpsc::channel().1, constants: mpsc::channel().0 }
    }

    /// Reloads the rules in force with these `const`s changed, for later reloads too. The answer
    /// comes once they are in force or refused.
    #[cfg_attr(not(feature = "ros2"), expect(dead_code, reason = "only the node has parameters"))]
    pub fn set(&self, changes: Overrides) -> Receiver<Result<(), String>> {
        let (answer, answers) = mpsc::channel();
        // If the reloader has gone, so has the answer's sender, which its receiver sees.
        let _ = self.constants.send((changes, answer));
        answers
    }
}
