//! A model as a simulator.

use std::sync::Arc;

use wai::model::{self, Judged, Model};
use wai::program::DrawKind;
use wai::{Batch, CheckId, Program};

use crate::diary::{Diarist, Diary, Drawn, Series};
use crate::goal::{Goal, Goals, Sighting, State};
use crate::search::{Noise, Simulator, Step};
use crate::{Error, law};

pub struct Closed<'a> {
    model: Model,
    run: model::Run,
    noises: Vec<Noise>,
    goals: &'a [Goal],
    goal: &'a Goal,
    /// A start that has draws takes a row of noise, as a step does.
    pub has_drawn_start: bool,
    /// Whether any step has met the assumptions, and whether any has not.
    pub has_stepped: bool,
    pub was_stopped: bool,
    diary: Option<Diary>,
}

impl State for model::Run {
    #[inline]
    fn take_margin(&mut self, check: CheckId) -> Option<f64> {
        model::Run::take_margin(self, check)
    }

    #[inline]
    fn judge(&mut self, proposal: &Batch) -> Result<Judged, Error> {
        Ok(model::Run::judge(self, proposal)?)
    }
}

/// The `var`s and `let`s that are not just a draw.
fn states(program: &Program) -> Vec<Series> {
    let Some(model) = &program.model else { return Vec::new() };
    let is_drawn =
        |label: &str| model.draws.iter().any(|draw| !draw.is_initial && draw.name == label);
    let values = model.values.iter().filter(|value| !is_drawn(&value.label));
    let plotted = values.filter(|value| value.scalar.kind != wai::schema::Kind::String);
    plotted.take(Series::MOST).map(|value| Series::new(&value.label, Some(&value.scalar))).collect()
}

impl<'a> Closed<'a> {
    pub fn new(program: &Arc<Program>, plan: &'a Goals) -> Result<Closed<'a>, Error> {
        let observe = states(program).into_iter().map(|series| series.name).collect();
        let options = model::Options { observe, margins: true, ..model::Options::default() };
        let model = Model::compile(program.clone(), &options)?;
        let noises = model.draws().iter().map(|draw| match &draw.kind {
            DrawKind::Normal | DrawKind::Binomial => Noise::Normal,
            DrawKind::Uniform => Noise::Flat,
            DrawKind::Bernoulli => Noise::Rank(2),
            DrawKind::Categorical => Noise::Rank(draw.parameters.len() as u32),
            DrawKind::Choice(options) => Noise::Rank(options.len() as u32),
        });
        Ok(Closed {
            noises: noises.collect(),
            run: model.run()?,
            goals: &plan.goals,
            goal: &plan.goals[0],
            has_drawn_start: model.draws().iter().any(|draw| draw.is_initial),
            has_stepped: false,
            was_stopped: false,
            diary: None,
            model,
        })
    }

    /// Takes a step, and shows `witness` each draw: its column, its law, its noise and its value.
    #[inline(always)]
    fn advance(
        &mut self,
        noise: &mut [f64],
        mut witness: impl FnMut(usize, &model::Law<'_>, f64, f64),
    ) -> Result<Step, Error> {
        let (program, mut cost, mut made) = (&**self.model.program(), 0.0, 0);
        let mut sighting = Sighting::new(self.goal);
        let draw = |column: usize, law: &model::Law<'_>| {
            let (value, price) = law::draw(law, &mut noise[column]);
            (cost, made) = (cost + price, made + 1);
            witness(column, law, noise[column], value);
            value
        };
        let stepped = self.run.step(draw, |verdict| sighting.note(program, verdict))?;
        if made < noise.len() {
            let unmade = noise.iter_mut().zip(self.run.drawn()).filter(|(_, drawn)| drawn.is_nan());
            unmade.for_each(|(noise, _)| *noise = 0.0);
        }
        sighting.is_excluded |= !stepped.is_possible;
        self.was_stopped |= sighting.is_excluded;
        self.has_stepped |= !sighting.is_excluded && self.run.steps() > 1;
        sighting.conclude(&mut self.run, self.goal.menu(), cost)
    }

    #[cold]
    fn advance_and_note(&mut self, noise: &mut [f64]) -> Result<Step, Error> {
        let (model, mut drawn) = (self.model.clone(), Vec::new());
        let taken = self.advance(noise, |column, law, noise, value| {
            drawn.push(Drawn::new(column, law, noise, model.value_of(column, value)));
        })?;
        let Some(diary) = &mut self.diary else { return Ok(taken) };
        let step = self.run.steps() - 1;
        self.model.write_line(&mut diary.trace, step, self.run.drawn());
        diary.note_step(step as i64 * self.model.period(), drawn, taken.margin);
        let seconds = diary.seconds();
        for (series, &value) in diary.states.iter_mut().zip(self.run.observe()) {
            series.points.push((seconds, value));
        }
        Ok(taken)
    }
}

impl Simulator for Closed<'_> {
    fn noises(&self) -> &[Noise] {
        &self.noises
    }

    fn reset(&mut self, goal: usize) -> Result<Step, Error> {
        self.goal = &self.goals[goal];
        self.run.reset()?;
        if self.has_drawn_start {
            return Ok(Step::IDLE);
        }
        self.step(&mut [])
    }

    #[inline]
    fn step(&mut self, noise: &mut [f64]) -> Result<Step, Error> {
        if self.diary.is_some() {
            self.advance_and_note(noise)
        } else {
            self.advance(noise, |_, _, _, _| {})
        }
    }
}

impl Diarist for Closed<'_> {
    fn open_diary(&mut self) {
        let draws =
            self.model.draws().iter().map(|draw| Series::new(&draw.name, Some(&draw.scalar)));
        self.diary =
            Some(Diary { states: states(self.model.program()), ..Diary::new(draws.collect()) });
    }

    fn close_diary(&mut self) -> Diary {
        self.diary.take().unwrap_or_default()
    }
}
