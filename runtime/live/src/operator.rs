//! What the operator asks for by signal, and the reloads that are prepared away from the gate.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{fs, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXFSZ};
use wai::program::Location;
use wai::trace::Options;
use wai::{Program, SourceFile};

use crate::rules::Rules;
use crate::{Error, Settings};

const PERIOD: Duration = Duration::from_millis(100);

/// Says why the second program is not shown to be as strict as the first.
pub type Comparison = fn(&Program, &Program) -> Result<(), String>;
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

    #[cfg(feature = "ros2")]
    pub fn raise(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::Relaxed)
    }
}

pub(crate) struct Operator {
    pub stop: Flag,
    pub reset: Flag,
    /// Rules to put in force, or why they were refused.
    pub reloads: Receiver<Result<Rules, String>>,
}

impl Operator {
    pub fn new(rules: &Rules, settings: &Settings, fits: Fitting) -> Result<Operator, Error> {
        // Once this is caught, a write past a limit on file size fails like any other.
        Flag::on(&[SIGXFSZ])?;
        let (sender, reloads) = mpsc::channel();
        let reloader = Reloader {
            asked: Flag::on(&[SIGHUP])?,
            forced: Flag::on(&[SIGUSR2])?,
            current: rules.clone(),
            settings: settings.clone(),
            fits,
        };
        thread::spawn(move || reloader.serve(&sender));
        let (stop, reset) = (Flag::on(&[SIGINT, SIGTERM, SIGQUIT])?, Flag::on(&[SIGUSR1])?);
        Ok(Operator { stop, reset, reloads })
    }
}

struct Reloader {
    asked: Flag,
    forced: Flag,
    current: Rules,
    settings: Settings,
    fits: Fitting,
}

impl Reloader {
    fn serve(mut self, sender: &Sender<Result<Rules, String>>) {
        let mut watched = self.current.files.clone();
        watched.retain(|file| fs::exists(&file.path).unwrap_or(false));
        let mut is_being_written = false;
        loop {
            thread::sleep(PERIOD);
            // A file counts as saved once it has stayed the same for a period.
            let has_changed = self.settings.watches && reread(&mut watched);
            let is_saved = std::mem::replace(&mut is_being_written, has_changed) && !has_changed;
            let is_forced = self.forced.take();
            if !(self.asked.take() || is_forced || is_saved) {
                continue;
            }
            let prepared = self.prepare(is_forced || self.settings.forces_reloads);
            if let Ok(rules) = &prepared {
                self.current = rules.clone();
                watched.clone_from(&rules.files);
                watched.retain(|file| fs::exists(&file.path).unwrap_or(false));
            }
            if sender.send(prepared).is_err() {
                return;
            }
        }
    }

    fn prepare(&self, is_forced: bool) -> Result<Rules, String> {
        let Settings { overrides, topics, .. } = &self.settings;
        let loaded = wai::load(&self.current.files[0].path, overrides)
            .map_err(|error| format!("they do not compile\n{}", error.to_string().trim_end()))?;
        let next = Rules::new(loaded, topics).map_err(|error| error.to_string())?;
        (self.fits)(&next, &self.settings)?;
        if !is_forced && meaning(&next.program) != meaning(&self.current.program) {
            self.require_as_strict(&next, topics)
                .map_err(|cause| format!("{cause}; SIGUSR2 loads them all the same"))?;
        }
        Ok(next)
    }

    fn require_as_strict(&self, next: &Rules, topics: &Options) -> Result<(), String> {
        let (old, new) = (&self.current.program, &next.program);
        let wiring = |event: &wai::schema::Event| (topics.topic(event), event.to.clone());
        for event in &old.schema.events {
            if new
                .schema
                .find(&event.name)
                .is_some_and(|id| wiring(&new.schema[id]) != wiring(event))
            {
                return Err(format!("they put `{}` on another topic", event.name));
            }
        }
        let handover = self.current.monitor.handover(&next.monitor);
        if let Some(name) = handover.afresh.first() {
            return Err(format!("they change `{name}`, which would forget what it has seen"));
        }
        if !handover.is_complete {
            return Err("they drop state, or change what it means".into());
        }
        (self.settings.compare)(old, new)
    }
}

/// The program without what comments and layout can change.
fn meaning(program: &Program) -> Program {
    let mut bare = Program { tests: Vec::new(), ..program.clone() };
    bare.behaviours.iter_mut().for_each(|it| it.location = Location::default());
    bare.vars.iter_mut().for_each(|var| var.location = Location::default());
    let items = (bare.checks.iter_mut().chain(&mut bare.claims).map(|check| &mut check.item))
        .chain(bare.rules.iter_mut().map(|rule| &mut rule.item))
        .chain(bare.queries.iter_mut().map(|query| &mut query.item));
    for item in items {
        (item.location, item.doc, item.watches) = Default::default();
    }
    bare
}

/// Says whether any has changed.
fn reread(files: &mut [SourceFile]) -> bool {
    let changed = files.iter_mut().filter_map(|file| {
        let text = fs::read_to_string(&file.path).ok().filter(|text| *text != file.text)?;
        file.text = text;
        Some(())
    });
    changed.count() > 0
}
