//! A program as it is proved: with its claims among its checks, lowered with probes.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use wai_program::{Looks, Past};

use rustc_hash::FxHashSet;
use wai_ir::report::Detail;
use wai_lower::{Conditions, Error, Probed, lower_with_probes};
use wai_program::{
    Bound, Check, CheckId, Clock, Constant, Expr, ExprId, Exprs, Formula, Program, Reduction,
    Severity, Ty,
};
use wai_schema::EventId;

pub(crate) struct Model {
    pub program: Program,
    pub probed: Probed,
    /// One for each of the program's claims, unless it cannot be judged.
    pub claims: Vec<Result<ClaimChecks, String>>,
    conditions: Conditions,
    /// In the first of those that are proved together, the stand-ins of them all.
    stand_ins: OnceCell<Option<Vec<Model>>>,
}

#[derive(Clone, Copy)]
pub(crate) struct ClaimChecks {
    /// Is reported where the claim fails.
    pub check: CheckId,
    /// Is reported as unknown where unknown inputs leave the claim open at a release.
    pub blind: Option<CheckId>,
}

/// The simpler programs that are asked first, if there are any.
pub(crate) fn stand_ins(models: &[Model]) -> Option<&[Model]> {
    let lower = |model: &Model| {
        let mut program = crate::stand_in::simpler(&model.program)?;
        let (own, conditions) = (conditions(&mut program), model.conditions.clone());
        let conditions = Conditions { of_checks: own.of_checks, ..conditions };
        let probed = lower_with_probes(&program, Detail::Holds, &conditions).ok()?;
        Some(Model::of(program, probed, conditions))
    };
    models[0].stand_ins.get_or_init(|| models.iter().map(lower).collect()).as_deref()
}

impl Model {
    fn of(program: Program, probed: Probed, conditions: Conditions) -> Model {
        Model { program, probed, claims: Vec::new(), conditions, stand_ins: OnceCell::new() }
    }

    /// A program as it is, whose claims are left out.
    pub fn plain(mut program: Program) -> Result<Model, Error> {
        let conditions = conditions(&mut program);
        let probed = lower_with_probes(&program, Detail::Holds, &conditions)?;
        Ok(Model::of(program, probed, conditions))
    }

    /// For a comparison with another.
    pub fn compared(program: &Program) -> Result<Model, Error> {
        Model::without_claims(program, Detail::Holds, true)
    }

    /// For a game, which follows future operators by itself.
    pub fn without_obligations(program: &Program) -> Result<Model, Error> {
        let mut program = Program { tests: Vec::new(), ..program.clone() };
        let conditions = Conditions { leaves_obligations: true, ..conditions(&mut program) };
        let probed = lower_with_probes(&program, Detail::Holds, &conditions)?;
        Ok(Model::of(program, probed, conditions))
    }

    fn without_claims(
        program: &Program,
        detail: Detail,
        has_outputs: bool,
    ) -> Result<Model, Error> {
        let mut program = Program { tests: Vec::new(), ..program.clone() };
        let conditions =
            Conditions { has_outputs, of_rewrites: Default::default(), ..conditions(&mut program) };
        let probed = lower_with_probes(&program, detail, &conditions)?;
        Ok(Model::of(program, probed, conditions))
    }

    pub fn new(program: &Program) -> Result<Model, Error> {
        let mut problems = vec![None; program.claims.len()];
        Model::with(program, &problems).or_else(|_| {
            // One claim that cannot be compiled must not keep the rest from being proved.
            let none = vec![Some(String::new()); problems.len()];
            Model::with(program, &none)?;
            for (index, problem) in problems.iter_mut().enumerate() {
                let mut alone = none.clone();
                alone[index] = None;
                *problem = Model::with(program, &alone).err().map(|it| it.to_string());
            }
            Model::with(program, &problems)
        })
    }

    fn with(original: &Program, problems: &[Option<String>]) -> Result<Model, Error> {
        let mut program = Program { tests: Vec::new(), ..original.clone() };
        let conditions = conditions(&mut program);
        let assumed = assumed(&mut program);
        let claims = original.claims.iter().zip(problems).map(|(claim, problem)| {
            // That no finite trace violates it would not show that it holds.
            let waits = claim.formula.roots().iter().any(|&it| original.exprs.facts(it).has_future);
            let endless = waits
                .then(|| "it looks ahead, which only a search of a finite model decides".into());
            endless
                .or(problem.clone())
                .map_or_else(|| Ok(add_claim(&mut program, claim.clone(), assumed)), Err)
        });
        let claims = claims.collect();
        let probed = lower_with_probes(&program, Detail::Holds, &conditions)?;
        Ok(Model { claims, ..Model::of(program, probed, conditions) })
    }

    /// A program whose proposals also report their cost.
    pub fn with_costs(program: &Program) -> Result<Model, Error> {
        Model::without_claims(program, Detail::Costs, false)
    }

    /// The same module, which also reports the values that items read.
    pub fn with_values(&self) -> Result<Probed, Error> {
        lower_with_probes(&self.program, Detail::Values, &self.conditions)
    }
}

/// The formula, if its inputs are the latest records and `var`s and it has a truth at each step.
pub(crate) fn plain_formula(program: &Program, check: &Check) -> Option<ExprId> {
    match check.formula {
        Formula::Expr(expr)
            if check.item.slicing.is_none() && !program.exprs.facts(expr).has_future =>
        {
            Some(expr)
        }
        _ => None,
    }
}

fn conditions(program: &mut Program) -> Conditions {
    let shown = crate::closed::shown(program).iter().map(|watch| watch.expr).collect();
    let mut conditions = Conditions { shown, ..Conditions::default() };
    let always = program.exprs.add(Expr::Const(Constant::Bool(true)), Ty::Bool);
    for (id, index) in (0..).map(CheckId).zip(0..program.checks.len()) {
        let formula = plain_formula(program, &program.checks[index]);
        let is_claim = program.checks[index].severity == Severity::Claim;
        for &action in program.checks[index].gates.iter().filter(|_| !is_claim) {
            let known = all_known(&mut program.exprs, formula.as_slice(), Some(action), true);
            let premise = match formula.map(|formula| &program.exprs[formula]) {
                Some(&Expr::Implies(premise, _)) => premise,
                _ => always,
            };
            conditions.of_checks.insert((id, action), [known, premise]);
        }
    }
    for (action, behaviour) in program.schema.ids().zip(&program.behaviours) {
        let mut roots = Vec::new();
        behaviour.fallback.iter().for_each(|data| data.for_each_expr(&mut |expr| roots.push(expr)));
        conditions.of_fallbacks.insert(action, all_known(&mut program.exprs, &roots, None, false));
        let rewriters = program.rules.iter().filter(|rule| rule.rewrites(action));
        if rewriters.clone().next().is_some() {
            roots.clear();
            for rule in rewriters.filter(|rule| rule.item.slicing.is_none()) {
                rule.for_each_expr(|expr| roots.push(expr));
            }
            let known = all_known(&mut program.exprs, &roots, Some(action), true);
            conditions.of_rewrites.insert(action, known);
        }
    }
    conditions
}

/// That no assumption about the present values is false.
fn assumed(program: &mut Program) -> ExprId {
    let is_about_values = |&formula: &ExprId| {
        let facts = program.exprs.facts(formula);
        let has_action = facts.reads.iter().any(|&event| program.schema[event].is_action);
        !has_action && !facts.has_past && !facts.moves_with_time && facts.occurs.is_empty()
    };
    let assumptions = program.checks.iter().filter(|check| check.severity == Severity::Assumption);
    let formulas = assumptions.filter_map(|check| plain_formula(program, check));
    let all = Expr::And(formulas.filter(is_about_values).collect());
    let [all, always] =
        [all, Expr::Const(Constant::Bool(true))].map(|expr| program.exprs.add(expr, Ty::Bool));
    program.exprs.add(Expr::OrElse(all, always), Ty::Bool)
}

fn add_claim(program: &mut Program, mut claim: Check, assumed: ExprId) -> ClaimChecks {
    let check = CheckId(program.checks.len() as u32);
    let Formula::Expr(formula) = claim.formula else { unreachable!("a claim is a condition") };
    let exprs = &mut program.exprs;
    let known = all_known(exprs, &[formula], None, false);
    let has_past = exprs.facts(formula).has_past;
    let has_held = exprs.contains(formula, |node| node.looks(Looks::AtAllTimes));
    let mut add = |expr| exprs.add(expr, Ty::Bool);
    // It may be unknown only because of an input that was.
    let excuse = if has_held {
        // It also looks between steps, where `once` does not.
        add(Expr::Const(Constant::Bool(true)))
    } else if has_past {
        let ever = Bound { clock: Clock::Steps, from: 0, to: None };
        let once = Expr::Past(Past::Since(
            ever,
            add(Expr::Const(Constant::Bool(true))),
            add(Expr::Not(known)),
        ));
        add(once)
    } else {
        add(Expr::Const(Constant::Bool(false)))
    };
    let premise =
        if claim.item.slicing.is_none() { add(Expr::And([known, assumed].into())) } else { known };
    let is_true = add(Expr::OrElse(formula, excuse));
    claim.formula = Formula::Expr(add(Expr::Implies(premise, is_true)));
    program.checks.push(claim.clone());

    if has_past || claim.gates.len() != 1 || claim.item.slicing.is_some() {
        return ClaimChecks { check, blind: None };
    }
    claim.formula = Formula::Expr(formula);
    claim.item.name.push('?');
    claim.item.watches.clear();
    claim.item.steps =
        wai_program::Steps { events: claim.gates.clone(), is_explicit: true, ..Default::default() };
    program.checks.push(claim);
    ClaimChecks { check, blind: Some(CheckId(check.0 + 1)) }
}

/// That the inputs of the expressions are known, apart from the fields of `action`. An input under
/// `known` or `??` counts only if `is_strict`, and then not where it is an earlier value.
pub(crate) fn all_known(
    exprs: &mut Exprs,
    roots: &[ExprId],
    action: Option<EventId>,
    is_strict: bool,
) -> ExprId {
    let mut finder = Inputs { exprs, action, is_strict, seen: FxHashSet::default() };
    let mut found = BTreeSet::new();
    roots.iter().for_each(|&root| finder.find(root, false, &mut found));
    found.retain(|&known| exprs.facts(known).free_indices == 0);
    exprs.add(Expr::And(found.into_iter().collect()), Ty::Bool)
}

struct Inputs<'a> {
    exprs: &'a mut Exprs,
    action: Option<EventId>,
    is_strict: bool,
    seen: FxHashSet<(ExprId, bool)>,
}

impl Inputs<'_> {
    fn find(&mut self, expr: ExprId, is_handled: bool, found: &mut BTreeSet<ExprId>) {
        if is_handled && !self.is_strict || !self.seen.insert((expr, is_handled)) {
            return;
        }
        let (node, facts) = (self.exprs[expr].clone(), self.exprs.facts(expr));
        let is_context = self.action.is_none_or(|action| !facts.fields.contains(&action));
        let is_of_one_record = facts.names.len() == 1 && facts.vars.is_empty() && !facts.has_past;
        let is_input = match node {
            Expr::Previous(..) | Expr::Dt(_) if is_handled => return,
            Expr::Previous(..) | Expr::Dt(_) | Expr::Var(_) => true,
            Expr::Field(..) | Expr::Len(..) => is_context,
            Expr::AsOf(..) | Expr::Unpack { .. } => true,
            // What a loop reads has no meaning outside it.
            Expr::Iterate { .. } if !is_context => return,
            Expr::Iterate { .. } | Expr::Part(..) => is_context,
            Expr::Reduce { .. } => is_context && is_of_one_record && facts.recalls.is_empty(),
            _ => false,
        };
        if is_input {
            found.insert(self.exprs.add(Expr::Known(expr), Ty::Bool));
            return;
        }
        let (mut operands, mut inner) = (Vec::new(), BTreeSet::new());
        node.for_each_operand(|operand| operands.push(operand));
        let handles = matches!(node, Expr::Known(_) | Expr::OrElse(..));
        for (index, operand) in operands.into_iter().enumerate() {
            self.find(operand, is_handled || handles && index == 0, &mut inner);
        }
        if let Expr::Reduce { index, len, .. } = node {
            let is_bound = |known: &ExprId| self.exprs.facts(*known).free_indices >> index & 1 == 1;
            let each: Box<[_]> = inner.extract_if(.., is_bound).collect();
            if !each.is_empty() {
                let [body, filter] = [Expr::And(each), Expr::Const(Constant::Bool(true))]
                    .map(|expr| self.exprs.add(expr, Ty::Bool));
                let all =
                    Expr::Reduce { op: Reduction::All, index, len, element: None, filter, body };
                // With no element, none is unknown.
                let all = Expr::OrElse(self.exprs.add(all, Ty::Bool), filter);
                inner.insert(self.exprs.add(all, Ty::Bool));
            }
        }
        found.append(&mut inner);
    }
}
