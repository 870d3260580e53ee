//! Every place where a program names an event, a field or a `var` by its position.

use super::{Expr, FieldId, Op, Program, Trigger, Verb};

pub enum Reference<'a> {
    Event(&'a mut usize),
    Field(&'a mut FieldId),
    Var(&'a mut usize),
}

impl Program {
    /// Every expression that is no part of another.
    pub fn roots_mut(&mut self) -> Vec<&mut Expr> {
        let of_events = self.events.iter_mut().flat_map(|event| {
            let of_query = event.query.iter_mut().flat_map(|it| [&mut it.columns, &mut it.clauses]);
            event.fallback.iter_mut().chain(of_query).flatten()
        });
        let of_items = self.items.iter_mut().flat_map(|item| {
            let args = item.effects.iter_mut().flat_map(|effect| &mut effect.args);
            std::iter::once(&mut item.formula).chain(args)
        });
        of_items.chain(of_events).collect()
    }

    pub fn for_each_reference(&mut self, visit: &mut impl FnMut(Reference<'_>)) {
        self.roots_mut().into_iter().for_each(|root| in_expr(root, visit));
        for item in &mut self.items {
            if let Some(Trigger::Event(event) | Trigger::Proposal(event)) = &mut item.schedule {
                visit(Reference::Event(event));
            }
            for effect in &mut item.effects {
                match &mut effect.verb {
                    Verb::SetVar(var) => visit(Reference::Var(var)),
                    Verb::SetField(field) | Verb::Limit(field) => visit(Reference::Field(field)),
                    Verb::Scale(event) | Verb::Emit(event) => visit(Reference::Event(event)),
                    Verb::Halt | Verb::Resume => {}
                }
            }
        }
    }
}

fn in_expr(expr: &mut Expr, visit: &mut impl FnMut(Reference<'_>)) {
    use Op::*;
    match &mut expr.op {
        Var(var) => visit(Reference::Var(var)),
        Occurs(event) | Age(event) | Dt(event) | Stream(_, event) | Tag(_, event) => {
            visit(Reference::Event(event))
        }
        Field(field)
        | Previous(field)
        | Element(field)
        | Len(field)
        | IndexOf(field)
        | Reduce(_, field)
        | Column(_, field) => visit(Reference::Field(field)),
        _ => {}
    }
    expr.args.iter_mut().for_each(|arg| in_expr(arg, visit));
}
