//! Forward chaining must end, and soon: it all happens at one instant.

use rustc_hash::FxHashMap;
use wai_program::Effect;
use wai_syntax::Code;

use super::{Home, Linker};

/// The most steps that one event or tick may lead to.
const MAX_FAN_OUT: u64 = 10_000;

#[derive(Clone, Copy)]
enum Visit {
    Unseen,
    Open,
    /// With the steps that it leads to, its own included.
    Done(u64),
}

impl Linker<'_> {
    pub(super) fn refuse_emit_cycles(&mut self) {
        let (program, events) = (&self.program, self.events.len());
        // For each event, and last for ticks: what it makes rules emit, and which rule does.
        let mut emits: Vec<Vec<(usize, usize)>> = vec![Vec::new(); events + 1];
        let mut proposed = FxHashMap::default();
        for (at, judged) in self.judged.iter().enumerate() {
            let Home::Rule(rule) = judged.home else { continue };
            let steps = &program.rules[rule].item.steps;
            for effect in judged.home.effects(program) {
                let Effect::Emit(event, _) = *effect else { continue };
                let causes = steps.events.iter().chain(&*steps.proposals).map(|it| it.0 as usize);
                for cause in causes.chain((!steps.periods.is_empty()).then_some(events)) {
                    // However many rules emit an action at a step, it is proposed once.
                    if !program.schema[event].is_action
                        || proposed.insert((cause, event), ()).is_none()
                    {
                        emits[cause].push((event.0 as usize, at));
                    }
                }
            }
        }

        for (at, query) in program.queries.iter().enumerate() {
            for cause in query.item.steps.events.iter() {
                let rows = query.rows.iter().map(|row| (row.0.0 as usize, self.judged.len() + at));
                emits[cause.0 as usize].extend(rows);
            }
        }
        let mut visits = vec![Visit::Unseen; events + 1];
        for start in 0..=events {
            // Each open event, with its next edge and the steps counted so far.
            let mut path = vec![(start, 0, 1)];
            while let Some(&mut (event, ref mut edge, ref mut total)) = path.last_mut() {
                visits[event] = Visit::Open;
                let Some(&(next, rule)) = emits[event].get(*edge) else {
                    visits[event] = Visit::Done(*total);
                    path.pop();
                    continue;
                };
                let source = self
                    .judged
                    .get(rule)
                    .map_or_else(|| self.queries[rule - self.judged.len()], |it| it.source);
                match visits[next] {
                    Visit::Unseen => path.push((next, 0, 1)),
                    Visit::Done(steps) if *total + steps <= MAX_FAN_OUT => {
                        (*edge, *total) = (*edge + 1, *total + steps);
                    }
                    Visit::Done(_) => {
                        let message = format!("one step may emit more than {MAX_FAN_OUT} others");
                        let help = "each emitted event is a step, which emits in its turn";
                        return self.diagnostics.push(source.error(Code::Limit, message, help));
                    }
                    Visit::Open => {
                        let cycle = path.iter().map(|open| open.0).skip_while(|&open| open != next);
                        let names: Vec<_> = cycle
                            .chain([next])
                            .map(|at| &program.schema.events[at].name[..])
                            .collect();
                        return self.diagnostics.push(source.error(
                            Code::EmitCycle,
                            format!(
                                "`{}` closes a cycle of `emit`: {}",
                                source.name(),
                                names.join(" -> ")
                            ),
                            "a rule runs at each event that it or a writer of its `var`s reads; \
                             give it other steps with `on` or `every`",
                        ));
                    }
                }
            }
        }
    }
}
