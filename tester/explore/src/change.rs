//! What has changed between two rounds: where their maps, laid over each other, differ.

use crate::adapt::Saved;
use crate::cover::{are_near, cover};
use crate::map::{Map, Region};
use crate::partition::locate;
use crate::probe::{Class, Sample};
use crate::space::{Bounds, DIGITS, Space};

/// So many stimuli that kept their class show a difference along a border to be one of drawing.
const DOUBTERS: usize = 3;
/// A difference along a border needs a stimulus that changed class if it is less than this, in ε.
/// One for the better needs it up to ε, since a region errs on the worse side.
const SLIVER: f64 = 0.25;

/// The share of its width that what broke is taken to reach further, summed over a box's sides.
const RIM: f64 = 0.24;

#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// One of [`Change::NAMES`].
    pub name: &'static str,
    pub is_of_actions: bool,
    pub bounds: Bounds,
    /// Stimuli in it that were sent in both rounds and changed class.
    pub replayed: usize,
}

impl Change {
    pub const NAMES: [&str; 4] = ["broken", "mended", "lost", "gained"];

    /// Words for a change that no stimulus of both rounds shows.
    pub fn remark(&self) -> Option<&'static str> {
        (self.replayed == 0 && !self.is_of_actions).then_some("or the earlier round missed it")
    }
}

fn name_of(was: Class, is: Class) -> Option<&'static str> {
    Some(match (was, is) {
        _ if was == is => return None,
        (Class::Unpermissible, _) => "mended",
        (_, Class::Unpermissible) => "broken",
        (Class::Efficient, _) => "lost",
        _ => "gained",
    })
}

/// What an old region and a new one have in common.
struct Piece {
    name: &'static str,
    is: Class,
    bounds: Bounds,
}

/// The two rounds. `replays` pair an old class with the new sample.
struct Rounds<'a> {
    saved: &'a Saved,
    map: &'a Map,
    replays: &'a [(Class, Sample)],
}

impl Map {
    /// Fills in the changes since `saved`, and the share that was only redrawn.
    pub(crate) fn compare(&mut self, saved: &Saved, replays: &[(Class, Sample)]) {
        if !self.has_judged() || self.has_other_rules {
            return;
        }
        let rounds = Rounds { saved, map: self, replays };
        let (mut changes, mut redrawn) = (Vec::new(), 0.0);
        let mut pieces = rounds.pieces();
        pieces.sort_by_key(|piece| piece.name);
        for alike in pieces.chunk_by(|a, b| a.name == b.name) {
            let (name, mut real) = (alike[0].name, Vec::new());
            for area in connected(alike) {
                if rounds.is_redrawn(&area) {
                    redrawn += volume(&area);
                } else {
                    real.extend(area.iter().map(|piece| &piece.bounds));
                }
            }
            // The two rounds' cuts part one change into many pieces, which are joined again.
            changes.extend(cover(real.into_iter(), self.slack()).into_iter().map(|mut cover| {
                if name == "broken" && rounds.is_ragged(&cover.bounds) {
                    add_rim(&mut cover.bounds, &self.space);
                }
                let is_in = |sample: &&Sample| cover.bounds.contains(&sample.point);
                let replayed = rounds.replayed(Some(name)).filter(is_in).count();
                Change { name, is_of_actions: false, bounds: cover.bounds, replayed }
            }));
        }
        changes.extend(rounds.among_actions());
        (self.changes, self.redrawn) = (changes, redrawn);
    }
}

impl Rounds<'_> {
    /// The stimuli of both rounds that made this change, or none.
    fn replayed(&self, name: Option<&str>) -> impl Iterator<Item = &Sample> {
        let replays = self.replays.iter();
        replays.filter(move |(was, now)| name_of(*was, now.class) == name).map(|it| &it.1)
    }

    fn pieces(&self) -> Vec<Piece> {
        let (old, new) = (&self.saved.inputs, &self.map.inputs);
        // A region has the worst class that was seen in it, so a stimulus can show it to have had
        // or to have another as well.
        let mut had: Vec<_> = old.iter().map(|it| vec![it.0]).collect();
        let mut has: Vec<_> = new.iter().map(|it| vec![it.class]).collect();
        for (was, now) in self.replays.iter().filter(|(was, now)| *was != now.class) {
            let before = locate(old.iter().map(|it| (it.0, &it.1)), *was, &now.point);
            let after = locate(new.iter().map(|it| (it.class, &it.bounds)), now.class, &now.point);
            if let Some((before, after)) = before.zip(after) {
                had[before].push(*was);
                has[after].push(now.class);
            }
        }
        for classes in had.iter_mut().chain(&mut has) {
            classes.sort();
            classes.dedup();
        }
        let mut pieces = Vec::new();
        for ((own, before), had) in old.iter().zip(&had) {
            for (Region { class, bounds: after, .. }, has) in new.iter().zip(&has) {
                let is_wide = |both: &Bounds| {
                    let sides = both.0.iter().zip(before.0.iter().zip(&after.0));
                    sides
                        .into_iter()
                        .all(|(it, (a, b))| it[1] > it[0] || a[0] == a[1] || b[0] == b[1])
                };
                let Some(both) = before.intersection(after).filter(is_wide) else { continue };
                let pairs = had.iter().map(|&was| (was, *class));
                let mut names = Vec::new();
                for (was, is) in pairs.chain(has.iter().map(|&is| (*own, is))) {
                    if let Some(name) = name_of(was, is).filter(|it| !names.contains(it)) {
                        names.push(name);
                        pieces.push(Piece { name, is, bounds: both.clone() });
                    }
                }
            }
        }
        pieces
    }

    /// Whether a stimulus well within the box did not break, so that no box fits what did.
    fn is_ragged(&self, bounds: &Bounds) -> bool {
        let is_within = |sample: &Sample| {
            let mut sides = bounds.0.iter().zip(&sample.point);
            sides.all(|(&[low, high], x)| (x - low.midpoint(high)).abs() <= 0.49 * (high - low))
        };
        let permissible = self.map.samples.iter().filter(|it| it.class != Class::Unpermissible);
        permissible.chain(self.replayed(None)).any(is_within)
    }

    /// Two maps of one controller differ too, since each cuts a border in its own way.
    fn is_redrawn(&self, area: &[&Piece]) -> bool {
        let holds = |sample: &&Sample| area.iter().any(|it| it.bounds.contains(&sample.point));
        if self.replayed(Some(area[0].name)).any(|sample| holds(&sample)) {
            return false;
        }
        let shows = |sample: &Sample| {
            area.iter().any(|it| it.is == sample.class && it.bounds.contains(&sample.point))
        };
        let is_at_border = area.iter().any(|piece| {
            let mut alike = self.saved.inputs.iter().filter(|it| it.0 == piece.is);
            alike.any(|it| are_near(&it.1, &piece.bounds))
        });
        let sliver = if matches!(area[0].name, "mended" | "gained") { 1.0 } else { SLIVER };
        let is_slight = volume(area) < sliver * self.map.epsilon
            || self.replayed(None).filter(holds).count() >= DOUBTERS;
        is_at_border && is_slight || !self.map.samples.iter().any(shows)
    }

    fn among_actions(&self) -> Vec<Change> {
        let (before, mut changes) = (&self.saved.actions, Vec::new());
        let now = Vec::from_iter(self.map.actions.iter().map(|it| (it.class, it.bounds.clone())));
        for (these, those, names) in
            [(before, &now, ["lost", "mended"]), (&now, before, ["gained", "broken"])]
        {
            for (class, bounds) in these.iter().filter(|_| self.map.is_retested && !now.is_empty())
            {
                if !those.iter().any(|it| it.0 == *class && it.1.intersection(bounds).is_some()) {
                    let name = names[usize::from(*class == Class::Unpermissible)];
                    let bounds = bounds.clone();
                    changes.push(Change { name, is_of_actions: true, bounds, replayed: 0 });
                }
            }
        }
        changes
    }
}

/// Both maps place a border only as well as their stimuli let them, and to miss what broke is the
/// worse mistake. So each side moves out a little, to a round number.
fn add_rim(bounds: &mut Bounds, space: &Space) {
    let share = RIM / (2 * space.inputs.len()).min(8) as f64;
    for (ends, input) in bounds.0.iter_mut().zip(&space.inputs).filter(|it| it.1.levels().is_none())
    {
        let rim = share * (ends[1] - ends[0]);
        let digits = (1..DIGITS).find(|&digits| input.resolution(digits) <= rim).unwrap_or(DIGITS);
        let [low, high] =
            [ends[0] - rim, ends[1] + rim].map(|end| input.snap(end.clamp(0.0, 1.0), digits));
        *ends = [low.clamp(0.0, ends[0]), high.clamp(ends[1], 1.0)];
    }
}

fn volume(area: &[&Piece]) -> f64 {
    area.iter().map(|piece| piece.bounds.volume()).sum()
}

/// The pieces, in groups that hang together.
fn connected(pieces: &[Piece]) -> Vec<Vec<&Piece>> {
    let (mut left, mut areas) = (Vec::from_iter(pieces), Vec::new());
    while let Some(first) = left.pop() {
        let (mut area, mut done) = (vec![first], 0);
        while let Some(&piece) = area.get(done) {
            area.extend(left.extract_if(.., |it| it.bounds.meets(&piece.bounds)));
            done += 1;
        }
        areas.push(area);
    }
    areas
}
