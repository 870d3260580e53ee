//! Declarations and items.

use super::expr::Scope;
use super::{Feature, Generator};
use crate::model::{
    Effect, Event, Expr, Item, KEYS, Keys, Kind, Op, Place, Plan, Role, Shape, Trigger, Ty, Val,
    Verb,
};

impl Generator<'_> {
    pub(super) fn make_program(&mut self) {
        self.declare();
        let checks = self.rng.usize(1..=4);
        let rules = if self.verbs().is_empty() { 0 } else { self.rng.usize(1..=5) };
        while self.program.items.len() < checks + rules {
            // The letter sets the order of names apart from that of the source.
            let name = format!("{}_{}", self.rng.char('p'..='t'), self.program.items.len());
            self.keys = self.any_keys();
            let item = if self.program.items.len() < rules && !self.verbs().is_empty() {
                self.rule(name)
            } else {
                self.check(name)
            };
            self.program.items.push(item);
            if !Plan::of(&self.program).is_well_formed(&self.program) {
                self.program.items.pop();
            }
        }
        self.keys = &[];
        self.rng.shuffle(&mut self.program.items);
    }

    fn any_keys(&mut self) -> Keys {
        match self.sometimes(Feature::Slices, 3) {
            true => self.pick(&[&KEYS[..1], &KEYS[..1], &KEYS[..1], &KEYS[1..], KEYS]),
            false => &[],
        }
    }

    /// Gives most events the first key, and some the second.
    fn declare_keys(&mut self) {
        let kinds = [Kind::Int, self.pick(&[Kind::Bool, Kind::Mode, Kind::Text])];
        for event in 0..self.program.events.len() {
            for ((name, kind), odds) in KEYS.iter().zip(kinds).zip([3, 1]) {
                if self.rng.u32(..5) < odds + u32::from(event == 0) {
                    let key = Place { domain: None, ..self.place(name.to_string(), kind) };
                    self.program.events[event].fields.push(key);
                }
            }
        }
    }

    pub(super) fn kinds(&self) -> Vec<Kind> {
        let kinds = [
            (Feature::Floats, Kind::F64),
            (Feature::F32, Kind::F32),
            (Feature::Ints, Kind::Int),
            (Feature::Ints, Kind::I8),
            (Feature::Names, Kind::Mode),
            (Feature::Names, Kind::Text),
            (Feature::Rewrites, Kind::Position),
        ];
        let allowed = kinds.into_iter().filter(|(feature, _)| self.has(*feature));
        allowed.map(|(_, kind)| kind).chain([Kind::Bool]).collect()
    }

    fn unitless_kind(&mut self) -> Kind {
        Some(self.pick(&self.kinds())).filter(|&kind| kind != Kind::Position).unwrap_or(Kind::Bool)
    }

    fn declare(&mut self) {
        // `every` refuses a period of nanoseconds.
        let grains = [1, 1, 1_000, 100_000_000];
        self.program.grain = self.pick(&grains[if self.has(Feature::Schedules) { 2 } else { 0 }..]);
        // The first event has every kind, so that there is something to read of each type.
        self.event("odom", false, self.kinds());
        let others = [
            ("bump", false, !self.one_in(4)),
            ("warn", false, self.has(Feature::Emits)),
            ("alert", false, self.sometimes(Feature::Emits, 2)),
            ("cmd", true, self.has(Feature::Actions)),
            ("arm", true, self.sometimes(Feature::Actions, 4)),
        ];
        for (name, is_action, _) in others.into_iter().filter(|(_, _, is_wanted)| *is_wanted) {
            let mut kinds = vec![self.kinds()[0]];
            kinds.extend((0..self.rng.usize(..3)).map(|_| self.pick(&self.kinds())));
            self.event(name, is_action, kinds);
        }
        if self.has(Feature::Arrays) {
            for index in 0..self.rng.usize(1..=2) {
                let shape = Shape::Array(self.one_in(5).then(|| self.rng.usize(1..=9)));
                let kind = self.unitless_kind();
                let array =
                    Place { shape, initial: None, ..self.place(format!("xs{index}"), kind) };
                self.program.events[0].fields.push(Place { domain: None, ..array });
            }
        }
        if self.has(Feature::Slices) {
            self.declare_keys();
        }
        for index in 0..if self.has(Feature::Vars) { self.rng.usize(1..=3) } else { 0 } {
            let kind = self.unitless_kind();
            let var = self.place(format!("state{index}"), kind);
            self.program.vars.push(var.clone());
            self.program.vars[index].initial = Some(self.fitting(&var));
            self.program.vars[index].keys = self.any_keys();
        }
        for action in self.actions() {
            if self.has(Feature::Fallbacks) && !self.one_in(6) {
                let fields = self.program.events[action].fields.clone();
                let is_last_known = self.sometimes(Feature::LastKnown, 2);
                self.program.events[action].is_last_known = is_last_known;
                let value = |field: &Place| match self.one_in(if is_last_known { 2 } else { 6 })
                    && !(is_last_known && field.kind == Kind::F32)
                {
                    true => self.expr(field.kind.ty(), 0, &Scope::TIMELESS),
                    false => Expr::literal(field.kind.ty(), self.fitting(field)),
                };
                self.program.events[action].fallback = Some(fields.iter().map(value).collect());
            }
            self.program.events[action].is_repaired = self.sometimes(Feature::Repair, 3);
        }
        for index in 0..if self.has(Feature::Queries) { self.rng.usize(..=3) } else { 0 } {
            let rows = self.query(format!("rows{index}"));
            self.program.events.push(rows);
        }
    }

    fn event(&mut self, name: &str, is_action: bool, kinds: Vec<Kind>) {
        let field = |(index, kind)| {
            let place = self.place(format!("x{index}"), kind);
            Place { initial: (!is_action && self.one_in(6)).then(|| self.fitting(&place)), ..place }
        };
        let fields = kinds.into_iter().enumerate().map(field).collect();
        let patience = if self.has(Feature::Plausible) { 3 } else { 1 };
        let stale = self.sometimes(Feature::Stale, 2).then(|| patience * self.duration());
        let event = Event { name: name.into(), is_action, fields, stale, ..Event::default() };
        self.program.events.push(event);
    }

    pub(super) fn place(&mut self, name: String, kind: Kind) -> Place {
        let domain = match kind {
            _ if !self.one_in(if self.has(Feature::Plausible) { 10 } else { 4 }) => None,
            Kind::Int | Kind::I8 => Some((Val::Int(-1), Val::Int(3))),
            Kind::F32 | Kind::F64 => {
                Some((Val::Float(self.pick(&[-1.0, -0.3, 0.0])), Val::Float(1.5)))
            }
            _ => None,
        };
        Place { name, kind, shape: Shape::Scalar, domain, initial: None, keys: &[] }
    }

    /// A constant within the place's domain.
    pub(super) fn fitting(&mut self, place: &Place) -> Val {
        let value = self.ordinary(place.kind);
        if place.admit(value).is_known() { value } else { self.fitting(place) }
    }

    pub(super) fn actions(&self) -> Vec<usize> {
        (0..self.program.events.len())
            .filter(|&event| self.program.events[event].is_action)
            .collect()
    }

    fn schedule(&mut self) -> Option<Trigger> {
        let rarity = if self.has(Feature::Plausible) { 6 } else { 2 };
        self.sometimes(Feature::Schedules, rarity).then(|| match self.one_in(2) {
            true => Trigger::Tick(self.duration() + self.program.grain),
            false => Trigger::Event(self.rng.usize(..self.program.events.len())),
        })
    }

    /// A formula about the context. A plausible one is mostly about one event, query or `var`.
    pub(super) fn condition(&mut self, depth: u32) -> Expr {
        if !self.has(Feature::Plausible) || self.one_in(8) {
            return self.expr(Ty::Bool, depth, &Scope::ITEM);
        }
        if let Some(var) = self.rng.choice(self.vars()).filter(|_| self.one_in(3)) {
            return self.test_of(Expr::new(self.program.vars[var].kind.ty(), Op::Var(var), []));
        }
        let events = 0..self.program.events.len();
        let context: Vec<_> = events.filter(|&it| !self.program.events[it].is_action).collect();
        let event = self.pick(&context);
        match self.rng.u32(..4) {
            0 => self.test_of_field(event),
            1 if self.has(Feature::TimeBounds) => {
                let (bound, filter) = (self.bound(true), self.test_of_field(event));
                Expr::new(
                    Ty::Bool,
                    Op::Once(bound),
                    [Expr::new(Ty::Bool, Op::Occurs(event), [filter])],
                )
            }
            _ => self.expr(Ty::Bool, depth.min(2), &Scope { focus: Some(event), ..Scope::ITEM }),
        }
    }

    /// A formula about the action.
    pub(super) fn demand(&mut self, action: usize) -> Expr {
        match self.has(Feature::Plausible) && !self.one_in(3) {
            true => self.test_of_field(action),
            false => self.expr(Ty::Bool, 1, &Scope { focus: Some(action), ..Scope::ITEM }),
        }
    }

    fn item(&mut self, name: String, role: Role, formula: Expr, effects: Vec<Effect>) -> Item {
        let (schedule, keys) = (self.schedule(), self.keys);
        let mut item = Item { name, schedule, role, formula, effects, keys, capacity: None };
        if item.is_property() || !keys.is_empty() {
            item.capacity = self.capacity();
        }
        item
    }

    fn check(&mut self, name: String) -> Item {
        let rarity = if self.has(Feature::Plausible) { 12 } else { 3 };
        let role = match self.one_in(4) {
            _ if self.sometimes(Feature::Assumptions, rarity) => Role::Assumption,
            true => Role::Soft { weight: self.pick(&[1.0, 2.0, 0.5]) },
            false => Role::Hard,
        };
        if role != Role::Assumption && self.sometimes(Feature::Patterns, 5) {
            let pattern = self.pattern();
            return Item { schedule: None, ..self.item(name, role, pattern, Vec::new()) };
        }
        if role != Role::Assumption && self.sometimes(Feature::Futures, 4) {
            let obligation = self.obligation();
            return self.item(name, role, obligation, Vec::new());
        }
        let depth = self.rng.u32(1..=3);
        let mut formula = self.condition(depth);
        // A way out that reads an action makes the check gate it, and lets more proposals through.
        if self.has(Feature::Actions) && !self.one_in(3) {
            let action = self.pick(&self.actions());
            let escape = self.demand(action);
            formula = Expr::new(Ty::Bool, self.pick(&[Op::Or, Op::Implies]), [formula, escape]);
        }
        self.item(name, role, formula, Vec::new())
    }

    fn rule(&mut self, name: String) -> Item {
        let verbs = self.verbs();
        let mut effects: Vec<Effect> = Vec::new();
        for _ in 0..self.pick(&[1, 1, 1, 2]) {
            let family = &verbs[self.rng.usize(..verbs.len())];
            let verb = match self.pick(family) {
                // A halt ends most of what there is to see.
                Verb::Halt if self.has(Feature::Plausible) && !self.one_in(3) => {
                    self.pick(&verbs[0])
                }
                verb => verb,
            };
            let clashes = |other: &Effect| {
                other.verb == verb || other.verb.rewrites().is_some() && verb.rewrites().is_some()
            };
            if !effects.iter().any(clashes) {
                effects.push(Effect { verb, args: self.arguments(verb) });
            }
        }
        let rewrites = effects.iter().any(|effect| effect.verb.rewrites().is_some());
        let (priority, depth) = (self.rng.i64(0..=2), self.rng.u32(0..=2));
        let formula = self.condition(depth);
        let rule = self.item(name, Role::Production { priority }, formula, effects);
        Item { schedule: rule.schedule.filter(|_| !rewrites), ..rule }
    }

    /// The effects that the features allow, in families that are equally likely.
    fn verbs(&self) -> Vec<Vec<Verb>> {
        let (program, mut rewrites) = (&self.program, Vec::new());
        for action in self.actions() {
            for (index, field) in program.events[action].fields.iter().enumerate() {
                rewrites.push(Verb::SetField((action, index)));
                if matches!(field.kind.ty(), Ty::Float | Ty::Int) {
                    rewrites.extend([Verb::Limit((action, index)); 2]);
                }
                if field.is_speed() {
                    rewrites.push(Verb::Scale(action));
                }
            }
        }
        let is_emitted = |&event: &usize| {
            let declared = &program.events[event];
            !declared.is_sensor() && declared.query.is_none()
        };
        let families = [
            (Feature::Vars, self.vars().into_iter().map(Verb::SetVar).collect()),
            (Feature::Rewrites, rewrites),
            (
                Feature::Emits,
                (0..program.events.len()).filter(is_emitted).map(Verb::Emit).collect(),
            ),
            (Feature::Halts, vec![Verb::Halt, Verb::Resume]),
        ];
        families
            .into_iter()
            .filter(|(feature, verbs)| self.has(*feature) && !verbs.is_empty())
            .map(|(_, verbs)| verbs)
            .collect()
    }

    fn arguments(&mut self, verb: Verb) -> Vec<Expr> {
        let constants =
            |ty, values: &[Val]| values.iter().map(|&value| Expr::literal(ty, value)).collect();
        let places = match verb {
            Verb::SetVar(var) => vec![self.program.vars[var].clone()],
            Verb::SetField(field) => vec![self.program.field(field).clone()],
            Verb::Emit(event) => self.program.events[event].fields.clone(),
            Verb::Scale(_) if self.one_in(2) => {
                return constants(Ty::Float, &[Val::Float(self.pick(&[0.0, 0.3, 0.5, 1.0]))]);
            }
            Verb::Scale(_) => return vec![self.expr(Ty::Float, 1, &Scope::ITEM)],
            Verb::Limit(field) => {
                let ty = self.program.field(field).kind.ty();
                let mut ends: Vec<Expr> = match (ty, self.rng.usize(..4)) {
                    (Ty::Int, at) => {
                        constants(ty, &[[-1, 1], [0, 2], [2, 3], [0, 0]][at].map(Val::Int))
                    }
                    (_, at) => {
                        let ends = [[-0.5, 0.5], [-0.3, 0.2], [0.25, 1.0], [-1.0, 0.0]][at];
                        constants(ty, &ends.map(Val::Float))
                    }
                };
                if self.one_in(3) {
                    ends[self.rng.usize(..2)] = self.expr(ty, 1, &Scope::ITEM);
                }
                return ends;
            }
            Verb::Halt | Verb::Resume => Vec::new(),
        };
        let value = |place: &Place| match self.rng.u32(..4) {
            3 => Expr::literal(place.kind.ty(), self.fitting(place)),
            1 | 2 if self.has(Feature::Plausible) && !self.one_in(4) => {
                Expr::literal(place.kind.ty(), self.fitting(place))
            }
            depth => self.expr(place.kind.ty(), depth, &Scope::ITEM),
        };
        places.iter().map(value).collect()
    }
}
