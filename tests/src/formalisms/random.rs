//! Seeded patterns and traces.

use fastrand::Rng;

use super::model::*;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Follows,
    Never,
    /// With up to this many states.
    Fsm(usize),
    Cfg,
}

struct Generator<'a> {
    rng: &'a mut Rng,
    pool: Vec<Letter>,
    used: Vec<Letter>,
}

impl Generator<'_> {
    fn letter(&mut self) -> Letter {
        let letter = self.pool[self.rng.usize(..self.pool.len())];
        self.used.push(letter);
        letter
    }

    fn ere(&mut self, leaves: usize) -> Ere {
        let ere = match (leaves, self.rng.u8(..10)) {
            (1, 0) => Ere::Any,
            (1, 1) if self.rng.bool() => Ere::Empty,
            (1, _) => Ere::Letter(self.letter()),
            (_, choice) => {
                let left = self.rng.usize(1..leaves);
                let both = Box::new([self.ere(left), self.ere(leaves - left)]);
                [Ere::And, Ere::Or, Ere::Or, Ere::Then][usize::from(choice.min(3))](both)
            }
        };
        let wrappers = [Ere::Star, Ere::Star, Ere::Plus, Ere::Maybe, Ere::Not];
        match wrappers.get(self.rng.usize(..12)) {
            Some(wrap) => wrap(Box::new(ere)),
            None => ere,
        }
    }

    fn fsm(&mut self, states: usize) -> Pattern {
        let state = |at: usize| {
            let transitions = (0..self.rng.usize(2..6)).map(|_| {
                let on = (self.rng.u8(..6) > 0).then(|| self.letter());
                (on, if self.rng.bool() { (at + 1) % states } else { self.rng.usize(..states) })
            });
            transitions.collect()
        };
        Pattern::Fsm((0..states).map(state).collect())
    }

    fn cfg(&mut self) -> Pattern {
        let count = self.rng.usize(1..4);
        let mut grammar = vec![vec![Vec::new(); 3]; count];
        for bodies in &mut grammar {
            bodies.truncate(self.rng.usize(2..4));
            for (at, body) in bodies.iter_mut().enumerate() {
                // The first body has no nonterminal, so each one ends.
                for _ in 0..if at == 0 { self.rng.usize(..2) } else { self.rng.usize(1..5) } {
                    body.push(match at > 0 && self.rng.u8(..5) < 2 {
                        true => Part::Nonterminal(self.rng.usize(..count)),
                        false => Part::Letter(self.letter()),
                    });
                }
            }
        }
        Pattern::Cfg(grammar)
    }
}

pub fn property(rng: &mut Rng, kind: Kind, keys: usize) -> Property {
    let filters = [Filter::Is(0), Filter::Is(1), Filter::Above(0), Filter::Above(1)];
    let mut pool: Vec<_> = (0..EVENTS.len()).map(|event| Letter { event, filter: None }).collect();
    for _ in 0..rng.usize(..4) {
        pool.push(Letter { event: rng.usize(..EVENTS.len()), filter: rng.choice(filters) });
    }
    let size = rng.usize(2..5);
    let mut generator = Generator { rng, pool, used: Vec::new() };
    let pattern = match kind {
        Kind::Follows => Pattern::Follows(generator.ere(size)),
        Kind::Never => Pattern::Never(generator.ere(size)),
        Kind::Fsm(most) => generator.fsm(most * size / 4),
        Kind::Cfg => generator.cfg(),
    };
    let mut letters = generator.used;
    letters.sort();
    letters.dedup();
    let mut binds = [(); 3].map(|()| rng.u8(..1 << keys));
    (0..keys).for_each(|key| binds[rng.usize(..3)] |= 1 << key);
    let roles = [Role::Event, Role::Event, Role::Action, Role::ActionWithFallback];
    let role = roles[rng.usize(..if keys == 0 { 4 } else { 3 })];
    Property { pattern, letters, is_hard: rng.u8(..4) > 0, role, keys, binds }
}

pub fn trace(rng: &mut Rng, property: &Property, len: usize) -> Vec<Step> {
    let mut unknowns = rng.usize(..3);
    let step = |_| {
        let event = rng.usize(..EVENTS.len());
        // An action with an unknown field is blocked whatever the pattern says.
        let is_event = event != ACTION || property.role == Role::Event;
        let is_unknown = is_event && unknowns > 0 && rng.u8(..4) == 0;
        unknowns -= usize::from(is_unknown);
        let binding = std::array::from_fn(|key| {
            (property.binds[event] >> key & 1 == 1).then(|| rng.i64(..) & 1)
        });
        Step { event, x: (!is_unknown).then(|| rng.i64(0..3)), binding }
    };
    (0..len).map(step).collect()
}
