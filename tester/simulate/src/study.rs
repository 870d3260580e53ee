//! An experiment as it applies to one setting: the program with the questions in it, and what to record.

use std::sync::Arc;

use wai::model::ModelError;
use wai::program::{Expr, Model, Severity, Watch};
use wai::schema::{Domain, Kind as Type, MAX_TIME};
use wai::{CheckId, Program, Seconds, SourceFile};

use crate::outcome::{Kind, Measure};
use crate::{Course, Error, Experiment, Horizon};

const MAX_STEPS: u64 = 1_000_000_000;
/// The most times, by the number of measures, at which there are estimates.
const MAX_ESTIMATES: u64 = 1_000_000;
const FINE_POINTS: u64 = 200;
/// With no question, this many of the `var`s are shown.
const MAX_DEFAULTS: usize = 16;

pub(crate) struct Study {
    pub program: Arc<Program>,
    pub period: i64,
    /// The labels of the model's values that are read.
    pub observed: Vec<String>,
    /// For each of those, whether it reads the draws of a step.
    pub reads_draws: Vec<bool>,
    pub measures: Vec<(Measure, Source)>,
    /// The steps after which there are estimates, ending with the last. None with no horizon.
    pub points: Vec<u64>,
}

#[derive(Clone, Copy)]
pub(crate) enum Source {
    Check(CheckId),
    /// An index into what is observed. One that reads draws has no value at the start.
    Ever(usize),
    /// With the ends of its domain, if it has one.
    Value(usize, Option<[f64; 2]>),
}

struct Question<'p> {
    option: &'static str,
    text: &'p str,
    /// Of the `let` that holds it.
    name: String,
}

impl Study {
    pub fn new(
        files: &[SourceFile],
        experiment: &Experiment,
        setting: &[(String, String)],
    ) -> Result<Study, Error> {
        let (program, questions) = compile(files, experiment, setting)?;
        let model = program.model.as_ref().ok_or(ModelError::NoModel)?;
        let checks = (0..).map(CheckId).zip(&program.checks[..model.written_checks]);
        let checks =
            checks.filter(|(_, it)| it.severity != Severity::Assumption).map(|(id, it)| {
                let kind = Kind::Check {
                    is_hard: it.severity == Severity::Hard,
                    gates: !it.gates.is_empty(),
                };
                let name = it.item.name.clone();
                let unit = String::new();
                (Measure { kind, name, unit, is_asked: false, extreme: None }, Source::Check(id))
            });
        let (measures, period) = (checks.collect(), model.period);
        let mut study = Study {
            program: program.clone(),
            period,
            observed: vec![],
            reads_draws: vec![],
            measures,
            points: vec![],
        };
        for question in &questions {
            study.ask(model, question)?;
        }
        if questions.is_empty() {
            let is_plain_var = |value: &&Watch| {
                !value.label.contains('[')
                    && !matches!(value.scalar.kind, Type::String | Type::Enum(_))
                    && matches!(program.exprs[value.expr], Expr::Var(id) if program[id].name == value.label)
            };
            for value in model.values.iter().filter(is_plain_var).take(MAX_DEFAULTS) {
                study.observe(model, value, value.label.clone(), None);
            }
        }
        study.points = study.points(experiment)?;
        Ok(study)
    }

    /// A record or an array gives a measure for each of its parts.
    fn ask(&mut self, model: &Model, question: &Question<'_>) -> Result<(), Error> {
        let Question { option, text, name } = question;
        let refuse = |reason| Err(Error::Experiment(format!("in `--{option} {text}`: {reason}")));
        let parts = model.values.iter().filter_map(|it| Some((it, it.label.strip_prefix(name)?)));
        let before = self.measures.len();
        for (value, part) in parts {
            match value.scalar.kind {
                Type::Bool => {}
                _ if *option == "ever" => return refuse("write a condition, such as `x > 0`"),
                Type::String | Type::Enum(_) => return refuse("compare it with one of its values"),
                _ => {}
            }
            self.observe(model, value, format!("{text}{part}"), Some(*option == "ever"));
        }
        if self.measures.len() == before {
            return refuse(
                "only present values can be asked about; write a check for anything else",
            );
        }
        Ok(())
    }

    /// The label of each observed value, and its name for the user.
    pub fn observed_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.measures.iter().filter_map(|(measure, source)| match *source {
            Source::Ever(at) | Source::Value(at, _) => Some((&*self.observed[at], &*measure.name)),
            Source::Check(_) => None,
        })
    }

    /// If it is asked for, `asked` says whether with `ever`.
    fn observe(&mut self, model: &Model, value: &Watch, name: String, asked: Option<bool>) {
        let domain = match self.program.exprs[value.expr] {
            Expr::Var(var) => self.program[var].scalar.domain,
            _ => None,
        };
        let domain = domain.map(|domain| match domain {
            Domain::Int(low, high) => [low as f64, high as f64],
            Domain::Float(low, high) => [low, high],
        });
        let index = self.observed.len();
        let (kind, source) = match asked {
            Some(true) => (Kind::Ever, Source::Ever(index)),
            _ if value.scalar.kind == Type::Bool => (Kind::At, Source::Value(index, None)),
            _ => {
                (Kind::Mean, Source::Value(index, domain.filter(|it| (it[1] - it[0]).is_finite())))
            }
        };
        let unit = value.scalar.unit.clone();
        self.observed.push(value.label.clone());
        self.reads_draws.push(self.program.exprs.facts(value.expr).reads.contains(&model.step));
        self.measures
            .push((Measure { kind, name, unit, is_asked: asked.is_some(), extreme: None }, source));
    }

    fn points(&self, experiment: &Experiment) -> Result<Vec<u64>, Error> {
        let period = Seconds(self.period);
        let in_steps = |option, time: i64| match time % self.period {
            0 => Ok((time / self.period) as u64),
            _ => Err(Error::Experiment(format!(
                "--{option} must be a whole number of steps of {period} s"
            ))),
        };
        let last = match experiment.horizon {
            Horizon::Steps(steps) => steps,
            Horizon::Nanoseconds(time) => in_steps("until", time)?,
            Horizon::Forever => {
                let fault = match (experiment.exact_within, experiment.course) {
                    (None, _) => "no run goes on for ever, so `--until forever` needs --exact",
                    (_, Course::Every(_)) => "--every needs a horizon, not `--until forever`",
                    _ => return Ok(Vec::new()),
                };
                return Err(Error::Experiment(fault.into()));
            }
        };
        let most = MAX_STEPS.min((MAX_TIME / self.period) as u64);
        if last > most {
            return Err(Error::Experiment(format!(
                "a run of this model may have at most {most} steps"
            )));
        }
        let stride = match experiment.course {
            Course::EndOnly => return Ok(vec![last]),
            Course::Fine => last.div_ceil(FINE_POINTS),
            Course::Every(time) => in_steps("every", time)?,
        };
        let stride = stride.max(1);
        if (last / stride).saturating_mul(self.measures.len().max(1) as u64) > MAX_ESTIMATES {
            let message =
                format!("that is more than {MAX_ESTIMATES} estimates; give a longer --every");
            return Err(Error::Experiment(message));
        }
        Ok((0..last).step_by(stride as usize).chain([last]).collect())
    }
}

/// Each question becomes a `let` at the end of the first file.
fn compile<'p>(
    files: &[SourceFile],
    experiment: &'p Experiment,
    setting: &[(String, String)],
) -> Result<(Arc<Program>, Vec<Question<'p>>), Error> {
    let (mut files, overrides) = (files.to_vec(), [&experiment.overrides, setting].concat());
    let mut stem = "asked".to_owned();
    while files.iter().any(|file| file.text.contains(&stem)) {
        stem.push('_');
    }
    let asked = [("ever", &experiment.ever), ("expect", &experiment.expect)].into_iter();
    let asked = asked.flat_map(|(option, all)| all.iter().map(move |text| (option, text.trim())));
    let (mut questions, mut starts) = (Vec::new(), Vec::new());
    for ((option, text), number) in asked.zip(0..) {
        let name = format!("{stem}{number}_");
        // Only one expression parses within either kind of bracket, so no item can come with it.
        let alone = wai::format(&format!("let {name} = [{text}\n]"));
        alone.map_err(|it| Error::Experiment(format!("in `--{option} {text}`: {}", it.message)))?;
        starts.push(files[0].text.len());
        files[0].text += &format!("\nlet {name} = ({text}\n)");
        questions.push(Question { option, text, name });
    }
    let error = match wai::compile_files(&files, &overrides) {
        Ok(loaded) => return Ok((loaded.program, questions)),
        Err(error) => error,
    };
    let errors = error.diagnostics.iter().filter(|it| it.severity == wai::Severity::Error);
    let in_question = errors.filter(|it| it.location.file == 0).find_map(|diagnostic| {
        let at = starts.iter().rposition(|&start| start < diagnostic.location.bytes.start)?;
        let Question { option, text, .. } = &questions[at];
        let help = diagnostic.help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
        Some(format!("in `--{option} {text}`: {}{help}", diagnostic.message))
    });
    Err(in_question.map_or(Error::Compile(error), Error::Experiment))
}
