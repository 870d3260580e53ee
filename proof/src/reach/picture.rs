//! A run as text: what each step changes, and a grid of each state where agents have coordinates.

use wai_model::{Failure, Finite};
use wai_program::Var;
use wai_schema::{Kind, Value};

use crate::reach::lift::{Path, Step};
use crate::reach::symmetry::{AXES, Place};

const WIDTH: usize = 96;
const MAX_SIDE: u64 = 32;
/// Of a longer run, half as many steps are drawn at each end.
const MAX_STEPS: usize = 200;
/// Each agent is one of these.
const MARKS: &str = "0123456789abcdefghijklmnopqrstuvwxyz";
const ARROWS: [([&str; 2], char); 4] = [
    (["North", "Up"], '↑'),
    (["East", "Right"], '→'),
    (["South", "Down"], '↓'),
    (["West", "Left"], '←'),
];

/// Something that stands on the grid.
struct Piece {
    mark: char,
    /// The slots of its column and its row.
    cell: [usize; 2],
    /// A slot, and the arrow for each of its values.
    heading: Option<(usize, Vec<char>)>,
}

struct Grid {
    pieces: Vec<Piece>,
    columns: Vec<i64>,
    /// From the top.
    rows: Vec<i64>,
    legend: String,
}

/// `atoms` has a bit for each to show, if a `let` names it.
pub fn draw(finite: &Finite, path: &Path, atoms: u64) -> Vec<String> {
    let count = path.steps.len();
    let is_shown = |at: &usize| *at < MAX_STEPS / 2 || count - at <= MAX_STEPS / 2;
    let shown: Vec<_> = (0..count).filter(is_shown).collect();
    let (mut lines, mut facts) = (Vec::new(), Facts::new(finite, atoms));
    if let Some(grid) = Grid::of(finite) {
        lines.push(grid.legend.clone());
        let frames = shown.iter().filter(|&&at| has_state(&path.steps[at])).map(|&at| {
            let title =
                if path.loop_start == Some(at) { format!("{at}, loop") } else { at.to_string() };
            grid.frame(format!("step {title}"), &path.steps[at].state)
        });
        let frames: Vec<_> = frames.collect();
        let width = frames.iter().flatten().map(|line| line.chars().count() + 2).max().unwrap_or(1);
        for row in frames.chunks((WIDTH / width).max(1)) {
            let line =
                |at: usize| row.iter().map(|frame| format!("{:width$}", frame[at])).collect();
            lines.extend([String::new()].into_iter().chain((0..=grid.rows.len()).map(line)));
        }
        lines.push(String::new());
    }
    for (position, &at) in shown.iter().enumerate() {
        let step = &path.steps[at];
        let follows = at > 0 && shown[position - 1] == at - 1;
        if at > 0 && !follows {
            lines.push(format!("... {} steps ...", count - shown.len()));
        }
        let before = if follows { facts.of(&path.steps[at - 1]) } else { Vec::new() };
        let changes = facts.of(step).into_iter().filter(|fact| !before.contains(fact));
        let changes: Vec<_> = changes.collect();
        let mut parts: Vec<_> =
            changes.chunk_by(|a, b| owner(&a.0) == owner(&b.0)).map(record).collect();
        if parts.is_empty() && has_state(step) {
            parts.push("no change".into());
        }
        let made = step.chosen.iter().filter(|_| at > 0 || !has_state(step)).map(|&index| {
            let draw = &finite.model().draws()[index];
            let value = finite.model().value_of(index, step.drawn[index]);
            let value = wai_output::show::quantity(&value, &draw.scalar);
            format!("{} = {value}", draw.name)
        });
        let made: Vec<_> = made.collect();
        parts.extend((!made.is_empty()).then(|| format!("drawing {}", made.join(", "))));
        wrap(format!("step {at}:"), &parts, &mut lines);
        if path.loop_start == Some(at) {
            lines.push("and then, again and again:".into());
        }
    }
    lines
}

fn has_state(step: &Step) -> bool {
    !matches!(step.failure, Some(Failure::VarUnknown(_)))
}

/// `robots[0]` of `robots[0].x`, and all of a name with no field.
fn owner(name: &str) -> &str {
    name.rsplit_once('.').map_or(name, |(owner, _)| owner)
}

/// Values with one owner, as `robots[0] { x: 1, y: 2 }`.
fn record(facts: &[(String, String)]) -> String {
    let owner = owner(&facts[0].0);
    if let [(name, value)] = facts {
        return format!("{name} = {value}");
    }
    let fields = facts
        .iter()
        .map(|(name, value)| format!("{}: {value}", name[owner.len()..].trim_start_matches('.')));
    format!("{owner} {{ {} }}", fields.collect::<Vec<_>>().join(", "))
}

fn wrap(heading: String, parts: &[String], lines: &mut Vec<String>) {
    let (indent, mut line) = (heading.len(), heading);
    for (at, part) in parts.iter().enumerate() {
        if at > 0 && line.len() + part.len() + 2 > WIDTH {
            lines.push(std::mem::replace(&mut line, " ".repeat(indent)));
        }
        line += &format!(" {part}{}", if at + 1 < parts.len() { ";" } else { "" });
    }
    lines.push(line);
}

/// Reads the values that a picture shows.
struct Facts<'a> {
    finite: &'a Finite,
    stepper: Option<wai_model::Stepper>,
    atoms: Vec<(usize, &'a str)>,
}

impl<'a> Facts<'a> {
    fn new(finite: &'a Finite, atoms: u64) -> Facts<'a> {
        let program = finite.model().program();
        let lets = program.model.iter().flat_map(|model| &model.values);
        let lets = lets.filter(|value| program.vars.iter().all(|var| var.name != value.label));
        let named = wai_replay::bits(atoms).filter_map(|atom| {
            Some((atom, lets.clone().find(|it| it.expr == finite.atoms()[atom])?.label.as_str()))
        });
        Facts { finite, stepper: finite.stepper().ok(), atoms: named.collect() }
    }

    /// Names and values. It leaves out the `var`s that nothing ever sets.
    fn of(&mut self, step: &Step) -> Vec<(String, String)> {
        let Some(stepper) = self.stepper.as_mut().filter(|_| has_state(step)) else {
            return Vec::new();
        };
        let (truths, unknown) = (stepper.atoms(&step.state), stepper.unknown_atoms());
        let program = self.finite.model().program();
        let vars = (0..).map(wai_program::VarId).zip(&program.vars).zip(&step.state);
        let vars = vars.filter(|((id, _), _)| !crate::reach::is_fixed(program, *id));
        let vars = vars.map(|((_, var), &slot)| (var.name.clone(), shown(self.finite, var, slot)));
        let atoms = self.atoms.iter().map(|&(atom, name)| {
            let truth = (truths >> atom & 1 == 1).to_string();
            (name.to_owned(), if unknown >> atom & 1 == 1 { "unknown".into() } else { truth })
        });
        vars.chain(atoms).collect()
    }
}

fn shown(finite: &Finite, var: &Var, slot: i64) -> String {
    let value = match &var.scalar.kind {
        Kind::Bool => Value::Bool(slot != 0),
        Kind::Int { .. } => Value::Int(slot),
        Kind::F32 | Kind::F64 => Value::Float(f64::from_bits(slot as u64)),
        Kind::Enum(names) => names.get(slot as usize).cloned().map_or(Value::Unknown, Value::Text),
        Kind::String => {
            let text = finite.model().program().symbols.text(wai_schema::Symbol(slot as u64));
            text.map_or(Value::Unknown, |text| Value::Text(text.to_string()))
        }
    };
    wai_output::show::quantity(&value, &var.scalar)
}

impl Grid {
    fn of(finite: &Finite) -> Option<Grid> {
        let (vars, slots) = (&finite.model().program().vars, finite.slots());
        let places: Vec<_> =
            vars.iter().map(|var| Place::new(&var.name, Vec::new(), true)).collect();
        let is_axis = |at: usize, name: &str| {
            places[at].field() == name
                && matches!(vars[at].scalar.kind, Kind::Int { .. })
                && slots[at].high.abs_diff(slots[at].low) < MAX_SIDE
        };
        let beside = |at: usize| {
            (0..vars.len()).filter(|&it| places[it].is_beside(&places[at])).collect::<Vec<_>>()
        };
        let cells_of = |[across, along]: [&str; 2]| -> Vec<_> {
            let columns = (0..vars.len()).filter(|&at| is_axis(at, across));
            columns
                .filter_map(|at| Some([at, beside(at).into_iter().find(|&it| is_axis(it, along))?]))
                .collect()
        };
        let (axes, cells) =
            AXES.into_iter().map(|it| (it, cells_of(it))).find(|it| !it.1.is_empty())?;
        let span = |axis: usize| -> Option<Vec<_>> {
            let ends = cells.iter().map(|cell| &slots[cell[axis]]);
            let (low, high) = (ends.clone().map(|it| it.low).min()?, ends.map(|it| it.high).max()?);
            (high.abs_diff(low) < MAX_SIDE).then(|| (low..=high).collect())
        };
        let (columns, mut rows, rises) = (span(0)?, span(1)?, axes[1] == "y");
        if rises {
            rows.reverse();
        }
        (cells.len() <= MARKS.len()).then_some(())?;
        let pieces = MARKS.chars().zip(cells).map(|(mark, cell)| {
            let heading = beside(cell[0]).into_iter().find_map(|at| Some((at, arrows(&vars[at])?)));
            Piece { mark, cell, heading }
        });
        let pieces: Vec<_> = pieces.collect();
        let names =
            pieces.iter().map(|it| format!("{} is {}", it.mark, owner(&vars[it.cell[0]].name)));
        let names = names.collect::<Vec<_>>().join(", ");
        let way = if rises { "up" } else { "down" };
        let legend = format!("{names}; {} runs to the right, and {} {way}", axes[0], axes[1]);
        Some(Grid { pieces, columns, rows, legend })
    }

    fn frame(&self, title: String, state: &[i64]) -> Vec<String> {
        let cell = |at: [i64; 2]| {
            let mut here = self.pieces.iter().filter(|it| it.cell.map(|slot| state[slot]) == at);
            match (here.next(), here.next()) {
                (None, _) => ".  ".to_owned(),
                (Some(_), Some(_)) => "*  ".to_owned(),
                (Some(Piece { mark, heading, .. }), None) => {
                    let arrow =
                        heading.as_ref().map(|(slot, arrows)| arrows[state[*slot] as usize]);
                    format!("{mark}{} ", arrow.unwrap_or(' '))
                }
            }
        };
        let rows =
            self.rows.iter().map(|&row| self.columns.iter().map(|&it| cell([it, row])).collect());
        [title].into_iter().chain(rows).collect()
    }
}

/// For an enum whose variants all name directions.
fn arrows(var: &Var) -> Option<Vec<char>> {
    let Kind::Enum(names) = &var.scalar.kind else { return None };
    names
        .iter()
        .map(|name| Some(ARROWS.iter().find(|it| it.0.contains(&name.as_str()))?.1))
        .collect()
}
