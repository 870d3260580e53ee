//! How each expression touches the sensors that it names.

use rustc_hash::FxHashMap;
use wai_program::{Expr, ExprId, IdSet, Program};
use wai_schema::EventId;

#[derive(Clone, Debug, Default)]
pub(super) struct Contact {
    /// It reads their fields outside `??` and `known`.
    pub read: IdSet<EventId>,
    /// It reads their fields inside `??` or `known`.
    pub defaulted: IdSet<EventId>,
    /// It says what their silence means: the `defaulted`, and those in `age`.
    pub said: IdSet<EventId>,
    /// It keeps something of them that does not turn unknown when they go stale.
    pub recalled: IdSet<EventId>,
}

impl Contact {
    fn guarded(&self) -> Contact {
        let mut guarded = Contact { read: IdSet::default(), ..self.clone() };
        guarded.defaulted.extend(&self.read);
        guarded.said.extend(&self.read);
        guarded
    }

    fn of_all(parts: &[Contact]) -> Contact {
        let all = |set: fn(&Contact) -> &IdSet<EventId>| {
            parts.iter().flat_map(|part| set(part).iter().copied()).collect()
        };
        Contact {
            read: all(|it| &it.read),
            defaulted: all(|it| &it.defaulted),
            said: all(|it| &it.said),
            recalled: all(|it| &it.recalled),
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Contacts {
    /// Only for expressions that name a sensor.
    by_expr: FxHashMap<ExprId, Contact>,
    none: Contact,
}

impl Contacts {
    pub fn of(program: &Program) -> Contacts {
        let (exprs, mut contacts) = (&program.exprs, Contacts::default());
        let names_sensor =
            |&expr: &ExprId| exprs.facts(expr).names.iter().any(|&it| program.is_sensor(it));
        for expr in (0..exprs.len() as u32).map(ExprId).filter(names_sensor) {
            let contact = contacts.work_out(program, expr);
            contacts.by_expr.insert(expr, contact);
        }
        contacts
    }

    /// Operands come before what uses them, so theirs are known.
    fn work_out(&self, program: &Program, expr: ExprId) -> Contact {
        let sensors = |events: &[EventId]| -> IdSet<EventId> {
            events.iter().copied().filter(|&event| program.is_sensor(event)).collect()
        };
        let mut parts = Vec::new();
        program.exprs[expr].for_each_operand(|operand| parts.push(self[operand].clone()));
        if let Expr::Known(_) | Expr::OrElse(..) = program.exprs[expr] {
            parts[0] = parts[0].guarded();
        }
        let mut contact = Contact::of_all(&parts);
        match program.exprs[expr] {
            Expr::Field(event, _) | Expr::Len(event, _) => contact.read.extend(&sensors(&[event])),
            Expr::Previous(event, _) => {
                let others = contact.read.iter().copied().filter(|&other| other != event);
                contact.recalled.extend(&others.collect());
                contact.read = sensors(&[event]);
            }
            Expr::AsOf(event, _) => {
                contact = Contact { read: sensors(&[event]), ..Contact::default() }
            }
            Expr::Age(event) => contact.said.extend(&sensors(&[event])),
            Expr::Dt(event) => contact.recalled.extend(&sensors(&[event])),
            Expr::Past(_) => {
                contact.recalled.extend(&contact.read.clone());
                contact.recalled.extend(&sensors(&program.exprs.facts(expr).occurs));
            }
            _ => {}
        }
        contact
    }
}

impl std::ops::Index<ExprId> for Contacts {
    type Output = Contact;

    fn index(&self, expr: ExprId) -> &Contact {
        self.by_expr.get(&expr).unwrap_or(&self.none)
    }
}
