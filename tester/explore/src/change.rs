//! What has changed between two rounds: where their maps, laid over each other, differ.

use crate::adapt::Saved;
use crate::cover::cover;
use crate::map::{Map, Region};
use crate::partition::locate;
use crate::probe::{Class, Sample};
use crate::space::Bounds;

/// So many stimuli that kept their class show a difference along a border to be one of drawing.
const DOUBTERS: usize = 3;
/// A difference along a border needs a stimulus that changed class if it is less than this, in ε.
const SLIVER: f64 = 0.25;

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
            changes.extend(cover(real.into_iter(), self.slack()).into_iter().map(|cover| {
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
            alike.any(|it| it.1.meets(&piece.bounds))
        });
        let is_slight = volume(area) < SLIVER * self.map.epsilon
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
