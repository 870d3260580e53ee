//! Refuses the future formulas that cannot be monitored, and finds what the others demand now.

use wai_program::{Formula, MAX_CARRIED, Outlook, Severity, Unmonitorable};
use wai_syntax::Code;

use super::{Home, Linker};

pub(super) fn refuse_unmonitorable(linker: &mut Linker<'_>) {
    for judged in linker.judged.iter().filter(|judged| judged.facts.has_future) {
        let Home::Check(at) = judged.home else { continue };
        let Formula::Expr(formula) = linker.program.checks[at].formula else { continue };
        let check = &mut linker.program.checks[at];
        if check.severity == Severity::Hard {
            check.implied = linker.program.exprs.present_demand(formula, &check.gates);
        }
        let Err(reason) = Outlook::of(&linker.program.exprs, formula) else { continue };
        let (reason, help) = explain(reason);
        let message = format!("`{}` cannot be monitored: {reason}", judged.source.name());
        linker.diagnostics.push(judged.source.error(Code::BadTemporal, message, help));
    }
}

fn explain(reason: Unmonitorable) -> (String, &'static str) {
    match reason {
        Unmonitorable::FutureInPast => (
            "a past operator needs the value of its operand at once, and a future operator has none yet".into(),
            "move it outside: for `once (a and next b)`, write `once (prev a and b) or (a and next b)`",
        ),
        Unmonitorable::EndlessInBounded => (
            "an operator with no end stands inside a bounded one, whose steps would be kept for ever".into(),
            "give the inner operator an end, as in `eventually[:5 s] always[:1 min] p`",
        ),
        Unmonitorable::LateStart => (
            "a bound with a start and no end is kept in bounded memory only as the one future operator of a property".into(),
            "give it an end or a property of its own; for `eventually[2:] p`, write `next next eventually p`",
        ),
        Unmonitorable::TooManyEndless => (
            format!("more than {MAX_CARRIED} of its future operators may stay open for ever"),
            "split it into several properties, or give some of the operators an end",
        ),
    }
}
