//! Constraint classes.

use wai_program::{Arithmetic, Class, Expr, ExprId, Formula, Program, Ty};

pub(super) fn classify(program: &mut Program) {
    let exprs = &program.exprs;
    let varies = |id| !matches!(exprs[id], Expr::Const(_));
    let mut classes: Vec<Class> = Vec::with_capacity(exprs.len());
    for id in (0..exprs.len() as u32).map(ExprId) {
        let mut class = match (&exprs[id], exprs.ty(id)) {
            (Expr::Const(_), _) | (_, Ty::Bool) => Class::Sat,
            (&Expr::Arithmetic(Arithmetic::Multiply, a, b), _) if varies(a) && varies(b) => {
                Class::Nl
            }
            (&Expr::Arithmetic(Arithmetic::Divide | Arithmetic::Remainder, _, b), _)
                if varies(b) =>
            {
                Class::Nl
            }
            (Expr::Arithmetic(Arithmetic::Remainder, ..), Ty::Float) => Class::Nl,
            (Expr::Math(..) | Expr::ToInt(_) | Expr::Unpack { .. }, _) => Class::Nl,
            (_, Ty::Int | Ty::Text) => Class::Fd,
            (_, Ty::Float) => Class::Lr,
        };
        exprs[id].for_each_operand(|operand| class = class.max(classes[operand.0 as usize]));
        classes.push(class);
    }
    for check in program.checks.iter_mut().chain(&mut program.claims) {
        let roots = match check.formula {
            Formula::Query(query) => program.queries[query.0 as usize].roots(),
            ref formula => formula.roots().to_vec(),
        };
        check.class = roots.iter().map(|root| classes[root.0 as usize]).max().unwrap_or(Class::Sat);
    }
}
