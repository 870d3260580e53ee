//! A program that is reset and stepped over JSON Lines, as a simulator. The gate judges what it says.

mod answer;
mod line;
mod plotted;

use std::sync::Arc;

use serde_json::Value as Json;
use wai::model::{Judged, ModelError};
use wai::trace::JsonDecoder;
use wai::trace::json::write_value;
use wai::{Batch, CheckId, Detail, EventId, Monitor, Program, Seconds, Value, Verdict, What};
use wai_gate::{Interests, ModelGate, ModelMonitor};
use wai_harness::Controller;
use wai_model::Menu;

use self::answer::{Answer, Distribution};
use self::line::Line;
use crate::diary::{Diarist, Diary, Drawn, Series};
use crate::goal::{Goal, Goals, Sighting, State, Wanted, validator};
use crate::search::{Noise, Run, Simulator, Step};
use crate::{Error, law};

/// The gate, and room for its answers.
struct Referee {
    gate: ModelGate,
    answer: Vec<f64>,
}

impl State for Referee {
    fn take_margin(&mut self, check: CheckId) -> Option<f64> {
        self.gate.gate.take_margin(check)
    }

    fn judge(&mut self, proposal: &Batch) -> Result<Judged, Error> {
        Ok(self.gate.judge(proposal, &mut self.answer).ok_or(ModelError::CannotJudge)?)
    }
}

/// A simulator that has answered its first reset, which says what it draws and offers.
pub struct Greeting<'a> {
    line: Line<'a>,
    text: Vec<u8>,
    answer: Answer,
}

impl<'a> Greeting<'a> {
    pub fn new(simulator: &'a mut dyn Controller) -> Result<Greeting<'a>, Error> {
        let mut line = Line::new(simulator);
        let text = line.reset()?;
        let answer = Answer::read(&text).map_err(|why| line.garbage(&why, &text))?;
        Ok(Greeting { line, text, answer })
    }

    pub fn plan(&self, program: &Arc<Program>, wanted: &Wanted) -> Result<Goals, Error> {
        let offered = self.answer.available.as_ref().map(|list| Menu::read(program, list));
        let offered = offered.transpose().map_err(|why| self.line.garbage(&why, &self.text))?;
        Goals::new(program, wanted, offered, |_| true)
    }
}

pub struct Outside<'a> {
    line: Line<'a>,
    program: &'a Program,
    referee: Referee,
    decoder: JsonDecoder,
    goals: &'a [Goal],
    goal: &'a Goal,
    /// In the order of the alphabet.
    names: Vec<String>,
    noises: Vec<Noise>,
    /// For the next step.
    laws: Vec<Option<Distribution>>,
    /// What it last said is available, if it is one that says so.
    offered: Option<(Json, Menu)>,
    validator: Monitor,
    /// What the gate released in the last step, by action.
    released: Vec<(String, Value)>,
    time: Option<i64>,
    /// For each event, whether any run has had it or offered it.
    has_come: Vec<bool>,
    diary: Option<Diary>,
}

impl<'a> Outside<'a> {
    pub fn new(
        program: &'a Arc<Program>,
        plan: &'a Goals,
        greeting: Greeting<'a>,
    ) -> Result<Outside<'a>, Error> {
        let Greeting { mut line, text, answer } = greeting;
        let noises = answer.draws.iter().map(|(name, law)| {
            let why = || format!("the draw `{name}` needs a distribution at a reset");
            law.as_ref().map(Distribution::noise).ok_or_else(|| line.garbage(&why(), &text))
        });
        let noises: Vec<_> = noises.collect::<Result<_, _>>()?;
        // That reset was the search's first call.
        line.replay(&text);
        let monitor =
            ModelMonitor::compile(program.clone(), Detail::Margins, &Interests::default());
        let gate = monitor.and_then(|monitor| monitor.start()).map_err(Error::cannot_judge)?;
        Ok(Outside {
            line,
            program,
            referee: Referee { gate, answer: Vec::new() },
            decoder: JsonDecoder::new(&program.schema),
            goals: &plan.goals,
            goal: &plan.goals[0],
            names: answer.draws.into_iter().map(|(name, _)| name).collect(),
            laws: vec![None; noises.len()],
            noises,
            offered: answer.available.map(|_| Default::default()),
            validator: validator(program)?,
            released: Vec::new(),
            time: None,
            has_come: vec![false; program.schema.events.len()],
            diary: None,
        })
    }

    /// The declared events and actions that the simulator never sent, and no rule emits.
    pub fn never_sent(&self) -> impl Iterator<Item = EventId> {
        let schema = &self.program.schema;
        schema.ids().filter(|&id| !self.has_come[id.0 as usize] && !schema[id].is_emitted)
    }

    fn take(&mut self, text: &[u8], cost: f64, drawn: Vec<Drawn>) -> Result<Step, Error> {
        let read = Answer::read(text).and_then(|answer| {
            self.learn(&answer)?;
            Ok((answer.is_done, self.decode(answer)?))
        });
        let (is_done, batch) = read.map_err(|why| self.line.garbage(&why, text))?;

        let program = self.program;
        let mut sighting = Sighting::new(self.goal);
        self.released.clear();
        let mut sink = |verdict: &Verdict<'_>| {
            sighting.note(program, verdict);
            let (action, record) = match verdict.what {
                What::Action(it) => (&program.schema[it.action], it.released()),
                What::Revoke(it) => (&program.schema[it.action], it.released()),
                _ => return,
            };
            let fields = record.map_or(Value::Unknown, |it| Value::Record(it.to_values(action)));
            self.released.retain(|(name, _)| *name != action.name);
            self.released.push((action.name.clone(), fields));
        };
        if let Some(time) = self.time {
            let gate = &mut self.referee.gate.gate;
            let fed = gate.feed(&batch, &mut sink).and_then(|()| gate.advance(time, sink));
            fed.map_err(|error| self.line.garbage(&error.to_string(), text))?;
        }
        let menu = self.offered.as_ref().map(|(_, menu)| menu).or(self.goal.menu());
        let step =
            sighting.conclude(&mut self.referee, menu.filter(|_| self.time.is_some()), cost)?;
        if let Some(diary) = &mut self.diary {
            diary.menu = menu.cloned();
            self.time.inspect(|&time| diary.note_step(time, drawn, step.margin));
        }
        Ok(Step { is_last: step.is_last || is_done, ..step })
    }

    /// Takes in what it says of the next draws and of the available actions.
    fn learn(&mut self, answer: &Answer) -> Result<(), String> {
        for (name, law) in &answer.draws {
            let column = self.names.binary_search(name);
            let column =
                column.map_err(|_| format!("the draw `{name}` was not named at the reset"))?;
            if law.as_ref().is_some_and(|law| law.noise() != self.noises[column]) {
                return Err(format!(
                    "the draw `{name}` has changed its kind or its number of weights"
                ));
            }
            self.laws[column].clone_from(law);
        }
        match (&answer.available, &mut self.offered) {
            (Some(_), None) => return Err("`available` was not given at the reset".into()),
            (Some(list), Some(offered)) if *list != offered.0 => {
                let menu = Menu::read(self.program, list)?.refuse_invalid(&self.validator)?;
                *offered = (list.clone(), menu);
                offered.1.actions().iter().for_each(|id| self.has_come[id.0 as usize] = true);
            }
            _ => {}
        }
        Ok(())
    }

    /// Decodes as `wai run` does, so that the trace replays to the same verdicts.
    fn decode(&mut self, mut answer: Answer) -> Result<Batch, String> {
        let mut batch = Batch::new();
        let Some(stamp) = answer.time else {
            let is_bare_reset = self.line.is_at_reset() && answer.records.is_empty();
            return if is_bare_reset { Ok(batch) } else { Err("it has no `time`".into()) };
        };
        let schema = &self.program.schema;
        // Each in its declared place, but the actions after the events that they answer.
        let place = |record: &Json| {
            Some(schema.find(record["event"].as_str()?)?).map(|id| (schema[id].is_action, id))
        };
        answer.records.sort_by_cached_key(place);
        if answer.records.is_empty() {
            // An undeclared event only tells the time.
            answer.records.push(serde_json::json!({ "event": "(clock)" }));
        }
        let before = self.time;
        for mut record in answer.records {
            record["time"] = stamp.clone();
            let line = format!("{record}\n");
            let decoded = self
                .decoder
                .decode(line.as_bytes(), None, &mut batch)
                .map_err(wai::trace::Problem::in_one_line)?;
            if let Some(event) = decoded.event {
                self.decoder.require_read(event).map_err(wai::trace::Problem::in_one_line)?;
                self.has_come[event.0 as usize] = true;
            }
            self.time = Some(decoded.time);
            if let Some(diary) = &mut self.diary {
                diary.trace.extend(line.as_bytes());
                diary.time = decoded.time;
                plotted::note(diary, schema, &record);
            }
        }
        match before.filter(|_| self.time <= before) {
            Some(before) => Err(format!("`time` must go on from {} s", Seconds(before))),
            None => Ok(batch),
        }
    }
}

impl Simulator for Outside<'_> {
    fn noises(&self) -> &[Noise] {
        &self.noises
    }

    fn reset(&mut self, goal: usize) -> Result<Step, Error> {
        (self.goal, self.time) = (&self.goals[goal], None);
        self.referee.gate.reset().map_err(Error::cannot_judge)?;
        let text = self.line.reset()?;
        self.take(&text, 0.0, Vec::new())
    }

    fn step(&mut self, noise: &mut [f64]) -> Result<Step, Error> {
        let (mut cost, mut drawn, mut values) = (0.0, Vec::new(), Vec::new());
        for (column, (noise, distribution)) in noise.iter_mut().zip(&self.laws).enumerate() {
            let Some(distribution) = distribution else {
                *noise = 0.0;
                continue;
            };
            let (number, price) = law::draw(&distribution.law(), noise);
            let value = distribution.value_of(number);
            cost += price;
            if self.diary.is_some() {
                drawn.push(Drawn::new(column, &distribution.law(), *noise, value.clone()));
            }
            values.push((self.names[column].clone(), value));
        }
        let mut call = vec![("draws".to_owned(), Value::Record(values))];
        if !self.released.is_empty() {
            call.push(("released".to_owned(), Value::Record(std::mem::take(&mut self.released))));
        }
        let mut line = Vec::new();
        write_value(&mut line, &Value::Record(call));
        line.push(b'\n');
        let text = self.line.step(&line)?;
        self.take(&text, cost, drawn)
    }

    fn transcript(&self) -> &[u8] {
        &self.line.transcript
    }

    fn recall(&mut self, run: &Run) {
        self.line.replay(&run.transcript);
    }
}

impl Diarist for Outside<'_> {
    fn open_diary(&mut self) {
        self.diary =
            Some(Diary::new(self.names.iter().map(|name| Series::new(name, None)).collect()));
    }

    fn close_diary(&mut self) -> Diary {
        self.diary.take().unwrap_or_default()
    }
}
