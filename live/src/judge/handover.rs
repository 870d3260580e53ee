//! Carries stops through a reload, a jump of the clock and a restart of the process.

use std::collections::{BTreeMap, BTreeSet};

use wai::program::{Clock, Expr, ExprId, Var};
use wai::{FeedError, Program, Seconds};
use wai_gate::{Halt, LiveGate, VarRow};

use super::dispatch::Sink;
use super::guard::{Duty, Guard};
use super::ledger::Ledger;
use super::words::HALT;
use super::{Judge, Outlet, Succession, refused};
use crate::Error;
use crate::health::{Level, Notice, VERDICT};
use crate::intake::Intake;
use crate::rules::Rules;
use crate::state::{Saved, first_value};

impl Judge {
    /// Before the first message there is no `time`, and no state to carry.
    pub(super) fn reload(
        &mut self,
        time: Option<i64>,
        (rules, succession): (Rules, Succession),
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let (old, mut handover) = (self.rules.program.clone(), Default::default());
        let (mut unknown, mut slices) = (BTreeSet::new(), None);
        let (live, ledger) = if let Some(time) = time {
            handover = self.rules.monitor.handover(&rules.monitor);
            if handover.loses_slices && !self.mode.is_first_format {
                slices = Some(Saved::of(&old, &self.live.all_vars(time).map_err(refused)?));
            }
            let live;
            (live, unknown) = self.live.reload(&rules.monitor)?;
            let is_abandoned = |id| handover.abandoned.contains(&old.schema[id].name);
            self.fall_back(Some("reload"), is_abandoned, outlet)?;
            self.sum_up(false);
            (live, self.ledger.succeed(&rules.program, self.mode))
        } else {
            (rules.monitor.start()?, Ledger::new(&rules.program, self.mode))
        };
        let has_come =
            |name: &str| old.schema.find(name).is_some_and(|id| self.has_come[id.0 as usize]);
        self.has_come = rules.program.schema.events.iter().map(|it| has_come(&it.name)).collect();
        let intake = Intake::new(&rules.program, self.mode.encoding);
        let previous = Guard {
            duty: Duty::OldRules,
            live: std::mem::replace(&mut self.live, live),
            ledger: std::mem::replace(&mut self.ledger, ledger),
            intake: std::mem::replace(&mut self.intake, intake),
            rules: std::mem::replace(&mut self.rules, rules),
        };
        match succession {
            Succession::Joins => self.guards.push(previous),
            // It knows which fields lines have had so far.
            Succession::Extends => self.intake = previous.intake,
            Succession::Replaces => self.guards.clear(),
        }
        outlet.rewire(&self.rules);

        let mut message = "the new rules are in force".to_owned();
        for (names, fate) in [(unknown, "unknown for now"), (handover.afresh, "started afresh")] {
            if !names.is_empty() {
                message += &format!("; {fate}: state of `{}`", Vec::from_iter(names).join("`, `"));
            }
        }
        if self.guards.iter().any(Guard::has_old_rules) {
            message += "; the old rules go on beside them, until SIGUSR2";
        }
        self.say("reloaded", message);
        let Some(time) = time else { return Ok(()) };
        let rows = slices.map(|saved| saved.rows(&self.rules.program).0).unwrap_or_default();
        self.on_each(time, outlet, |turn, sink| {
            if !turn.is_newest {
                return turn.revoke_quietly(time, |name| handover.abandoned.contains(name), sink);
            }
            for row in rows.iter().filter(|row| matches!(row, VarRow::Slice { .. })) {
                // A slice that the new rules cannot have is left out.
                _ = turn.live.set_vars(time, row, &mut *sink);
            }
            if succession == Succession::Joins {
                renew_first_values(turn.live, &old, time, sink)?;
            }
            turn.live.review(time, sink)
        })
    }

    /// The clock now says `time`, and no time has passed. The gates keep all their state, since they
    /// run on a steady clock of their own.
    pub(super) fn jump(
        &mut self,
        time: i64,
        overshoot: i64,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let Some(before) = self.now else { return Ok(()) };
        self.fall_back(Some("restart"), |_| true, outlet)?;
        let message = format!(
            "time jumped from {} s to {} s, so inputs are unknown until they come again",
            Seconds(before),
            Seconds(time)
        );
        self.health.mention(Notice::new(Level::Warning, "restart", "", message));
        if self.mode.is_first_format {
            (self.live, self.now) = (self.live.restart()?, None);
            return Ok(());
        }
        let steady = before + self.offset;
        self.on_each(steady, outlet, |turn, sink| turn.revoke_quietly(steady, |_| true, sink))?;
        (self.offset, self.now) = (steady - time, Some(time));

        let mut awaited = self.inputs_to_await(steady, time < before);
        for guard in self.guards.extract_if(.., |it| matches!(it.duty, Duty::AwaitsInputs(_))) {
            if let Duty::AwaitsInputs(earlier) = guard.duty {
                awaited.extend(earlier.into_iter().filter(|it| it.1 == i64::MAX));
            }
        }
        if !awaited.is_empty() {
            self.post_guard(Duty::AwaitsInputs(awaited), self.live.restart()?);
        }
        let programs = self.guards.iter().map(|guard| &guard.rules).chain([&self.rules]);
        let hold = programs.map(|it| longest_window(&it.program)).max().unwrap_or(0).min(overshoot);
        if hold > 0 {
            let (mut live, mut end) = (self.live.restart()?, steady + hold);
            lock(&mut live, steady)?;
            for guard in self.guards.extract_if(.., |it| matches!(it.duty, Duty::HoldsUntil(_))) {
                if let Duty::HoldsUntil(earlier) = guard.duty {
                    end = end.max(earlier);
                }
            }
            self.post_guard(Duty::HoldsUntil(end), live);
            let message = format!(
                "time had leapt ahead, which cut windows short, so nothing passes for {} s",
                Seconds(hold)
            );
            self.health.tell(Notice::new(Level::Warning, "restart", "", message));
        }
        Ok(())
    }

    /// The inputs whose fields may be out of date, each with the time at which they go stale anyway.
    /// One that never does is in doubt only if the world may have started again.
    fn inputs_to_await(&self, steady: i64, is_backward: bool) -> BTreeMap<String, i64> {
        let program = &self.rules.program;
        let inputs = program.schema.ids().filter(|&id| {
            let event = &program.schema[id];
            self.has_come[id.0 as usize] && !event.is_action && !event.leaves().is_empty()
        });
        let awaited = inputs.filter_map(|id| {
            let stale_at = program.behaviour(id).stale.map(|stale| steady.saturating_add(stale));
            Some((program.schema[id].name.clone(), stale_at.or(is_backward.then_some(i64::MAX))?))
        });
        awaited.collect()
    }

    fn post_guard(&mut self, duty: Duty, live: LiveGate) {
        let (rules, program) = (self.rules.clone(), &self.rules.program);
        let (intake, ledger) =
            (Intake::new(program, self.mode.encoding), Ledger::new(program, self.mode));
        self.guards.push(Guard { duty, rules, live, intake, ledger });
    }

    /// If the newest rules cannot take all of it, the gate is halted until a reset.
    pub(super) fn restore(
        &mut self,
        time: i64,
        saved: &Saved,
        outlet: &mut impl Outlet,
    ) -> Result<(), Error> {
        let misfit = std::cell::Cell::new(None);
        self.on_each(time, outlet, |turn, sink| {
            let (rows, mut cause) = saved.rows(turn.live.gate.program());
            for row in &rows {
                let failure = turn.live.set_vars(time, row, &mut *sink).err();
                cause = cause.or(failure.map(|error| error.to_string()));
            }
            if turn.is_newest {
                misfit.set(cause);
            }
            turn.live.review(time, sink)
        })?;
        if let Some(cause) = misfit.take() {
            lock(&mut self.live, time)?;
            self.health.tell(crate::state::rejection(&cause));
        }
        if self.is_halted()? {
            let message = "halted from the start; a reset ends that".to_owned();
            self.health.hold(Notice::new(Level::Error, VERDICT, HALT, message));
        }
        Ok(())
    }
}

/// A `var` that still has its old first value takes the new one, which may be a tighter limit.
fn renew_first_values(
    live: &mut LiveGate,
    old: &Program,
    time: i64,
    sink: Sink<'_>,
) -> Result<(), FeedError> {
    let program = live.gate.program().clone();
    let had: BTreeMap<_, _> = old.vars.iter().map(|var| (&var.name, first_value(var))).collect();
    let changed = |var: &Var| had.get(&var.name).filter(|&was| *was != first_value(var));
    if !program.vars.iter().any(|var| changed(var).is_some()) {
        return Ok(());
    }
    for mut row in live.all_vars(time)? {
        let (unit, values) = match &mut row {
            VarRow::Shared(_, values) => (None, values),
            VarRow::Slice { slicing, values, .. } => {
                (Some(*slicing), values.get_or_insert_default())
            }
        };
        for (var, value) in program.vars.iter().filter(|var| var.slicing == unit).zip(values) {
            if changed(var) == Some(value) {
                *value = first_value(var);
            }
        }
        live.set_vars(time, &row, &mut *sink)?;
    }
    Ok(())
}

/// Halts the gate until a reset.
fn lock(live: &mut LiveGate, time: i64) -> Result<(), Error> {
    let (halt, values) = live.shared_vars(time).map_err(refused)?;
    let row = VarRow::Shared(Halt { by_host: true, ..halt }, values);
    live.set_vars(time, &row, |_| {}).map_err(refused)
}

/// The furthest that a past operator with a bound in time looks back.
fn longest_window(program: &Program) -> i64 {
    let windows = (0..program.exprs.len() as u32).map(|id| match program.exprs[ExprId(id)] {
        Expr::Past(past) if past.bound().clock == Clock::Nanoseconds => {
            past.bound().to.unwrap_or(past.bound().from)
        }
        _ => 0,
    });
    windows.max().unwrap_or(0)
}
