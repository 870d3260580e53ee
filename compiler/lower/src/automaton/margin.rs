//! The margin of a pattern: the further steps that a violation takes at least, plus a fraction for
//! how far a filter of the present step is from saving one.

use std::collections::VecDeque;

use wai_automata::{Finite, Move};
use wai_emit::{Emitter, Table, bits_for};
use wai_ir::{Binary, Unary, Value};
use wai_program::{CheckId, Machine, Pattern};

use super::finite::FiniteMonitor;
use super::{Monitor, Reading};
use crate::automaton::Automata;
use crate::expr::{Env, Margins};
use crate::{Lowering, expr};

/// For each channel, by combination and then by state, the steps that a violation takes after it.
pub(crate) struct Course(Vec<Table>);

/// For each state, the fewest steps that end in a violation, or more than there are states.
fn steps_to_violation(finite: &Finite) -> Vec<u64> {
    let states = finite.moves.len();
    let (mut steps, mut sources) = (vec![states as u64 + 1; states], vec![Vec::new(); states]);
    let mut reached = VecDeque::new();
    for (from, moves) in finite.moves.iter().enumerate() {
        moves.iter().for_each(|it| sources[it.to].push(from));
        if moves.iter().any(|it| it.violates) {
            steps[from] = 1;
            reached.push_back(from);
        }
    }
    while let Some(to) = reached.pop_front() {
        for &from in &sources[to] {
            if steps[from] > steps[to] + 1 {
                steps[from] = steps[to] + 1;
                reached.push_back(from);
            }
        }
    }
    steps
}

impl Course {
    pub fn new(cx: &mut Lowering<'_>, pattern: &Pattern) -> Option<Course> {
        let Machine::Finite(finite) = &pattern.automaton.machine else { return None };
        let steps = cx.has_margins().then(|| steps_to_violation(finite))?;
        let after = |it: Move| if it.violates { 0 } else { steps[it.to] };
        let tables = (0..pattern.events.len()).map(|channel| {
            let entries = (finite.alphabet.of_channel(channel))
                .flat_map(|symbol| finite.moves.iter().map(move |row| after(row[symbol])));
            Table::new(cx, "course", bits_for(steps.len() as u64 + 1), &Vec::from_iter(entries))
        });
        Some(Course(tables.collect()))
    }
}

impl<'p> Automata<'p> {
    pub fn margin(&'p self, cx: &mut Lowering<'p>, env: &mut Env, id: CheckId) -> Value {
        let Some(reading) = self.reading(cx, env, id) else { return cx.b.float(f64::INFINITY) };
        let (letters, mut memo) = (&reading.automaton.pattern.letters, Margins::default());
        // By letter. One with no filter fits whatever the values are.
        let mut fits = vec![cx.b.float(f64::INFINITY); letters.len()];
        for &letter in reading.fits.keys() {
            fits[letter] = env.signed_margin(cx, letters[letter], &mut memo);
        }
        match &reading.automaton.monitor {
            Monitor::Finite(monitor) => {
                let Some(course) = &reading.automaton.course else {
                    return cx.b.float(f64::INFINITY);
                };
                monitor.margin(cx, &course.0[reading.index], &reading, &fits)
            }
            Monitor::Stack(monitor) => {
                let (expected, none) = (monitor.expected(cx), cx.b.float(f64::NEG_INFINITY));
                let best = reading.channel.letters().fold(none, |best, letter| {
                    let is_expected = cx.has_bit(expected, letter as u32);
                    let fit = cx.b.select(is_expected, fits[letter], none);
                    cx.b.max(best, fit)
                });
                expr::margin::as_fraction(cx, best)
            }
        }
    }
}

impl FiniteMonitor {
    /// Tries the combinations that differ from the step's in one group of letters.
    fn margin(
        &self,
        e: &mut Emitter<impl Sized>,
        course: &Table,
        reading: &Reading,
        fits: &[Value],
    ) -> Value {
        let (zero, far) = (e.b.int(0), e.b.float(f64::INFINITY));
        let (mut place, mut others) = (self.present_state(e), Vec::new());
        for (group, stride) in reading.channel.digits() {
            let offsets = (1..).map(|digit| (digit * stride * self.states) as i64);
            let (mut own, mut to_leave, mut to_enter) = (zero, far, far);
            let mut entered = Vec::new();
            for (offset, letter) in offsets.zip(group) {
                let (offset, does_fit) = (e.b.int(offset), reading.fits[letter].yes);
                let away = e.b.unary(Unary::Abs, fits[*letter]);
                let if_out = e.b.select(does_fit, far, away);
                own = e.b.select(does_fit, offset, own);
                to_leave = e.b.select(does_fit, away, to_leave);
                to_enter = e.b.min(to_enter, if_out);
                entered.push((offset, if_out));
            }
            // Where another letter starts as this one ends, no value fits neither.
            let has_gap = e.b.less(to_leave, to_enter);
            entered.push((zero, e.b.select(has_gap, to_leave, far)));
            others.extend(entered.into_iter().map(|(to, away)| (e.b.subtract(to, own), away)));
            place = e.b.add(place, own);
        }
        let steps = course.look_up(e, place);
        let violates = e.b.with(Binary::Equal, steps, 0);
        let (mut holding, mut failing) = (e.b.unary(Unary::IntToFloat, steps), e.b.float(-1.0));
        for (by, away) in others {
            let other = e.b.add(place, by);
            let (other, fraction) = (course.look_up(e, other), expr::margin::as_fraction(e, away));
            let whole = e.b.unary(Unary::IntToFloat, other);
            let (total, is_in_reach) = (e.b.add(whole, fraction), e.b.less(away, far));
            let total = e.b.select(is_in_reach, total, far);
            holding = e.b.min(holding, total);
            let (is_safe, escape) =
                (e.b.with(Binary::NotEqual, other, 0), expr::margin::opposite(e, fraction));
            let escape = e.b.select(is_safe, escape, failing);
            failing = e.b.max(failing, escape);
        }
        e.b.select(violates, failing, holding)
    }
}
