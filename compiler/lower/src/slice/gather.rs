//! Sums up what the slices of a rule do to things outside them.

use wai_emit::{Emitter, Truth, Val};
use wai_ir::{Binary, Place, Value};
use wai_program::{Arithmetic, Effect, RuleId, SlicingId};

use super::Slices;
use crate::expr::number;
use crate::record::type_of;
use crate::step::Firing;
use crate::{Lowering, slice};

/// One effect over all slices: first where it certainly fires, then where it only may.
pub(super) struct Gathered<'p> {
    rule: RuleId,
    effect: &'p Effect,
    sums: [Sum; 2],
}

struct Sum {
    any_fires: Place,
    vals: Vec<[Place; 2]>,
    key: Vec<[Place; 2]>,
}

/// Makes room for the effects that `is_wanted`, other than those on the slices' own `var`s.
pub(super) fn gathering<'p>(
    cx: &mut Lowering<'p>,
    id: SlicingId,
    mut is_wanted: impl FnMut(&mut Lowering<'p>, RuleId, &Effect) -> bool,
) -> Vec<Gathered<'p>> {
    let (program, mut gathered) = (cx.program, Vec::new());
    for &rule in
        cx.analysis.rules_by_name.iter().filter(|&&rule| program[rule].item.slicing == Some(id))
    {
        for (_, effect) in &program[rule].effects {
            let values = match *effect {
                _ if !is_wanted(cx, rule, effect) => continue,
                Effect::Emit(..) => continue,
                Effect::SetVar(var, _) if program[var].slicing.is_some() => continue,
                Effect::SetVar(_, value)
                | Effect::SetField(_, _, value)
                | Effect::Scale(_, value) => vec![value],
                Effect::Limit { low, high, .. } => vec![low, high],
                Effect::Halt | Effect::Resume => Vec::new(),
            };
            let sums = [(); 2].map(|()| Sum {
                any_fires: cx.b.local(Value::FALSE),
                vals: values.iter().map(|&value| unknown_local(cx, cx.ty(value))).collect(),
                key: program[id]
                    .keys
                    .iter()
                    .map(|key| unknown_local(cx, type_of(&key.1)))
                    .collect(),
            });
            gathered.push(Gathered { rule, effect, sums });
        }
    }
    gathered
}

fn unknown_local(e: &mut Emitter<impl Sized>, ty: wai_ir::Ty) -> [Place; 2] {
    let unknown = e.unknown(ty);
    [unknown.value, unknown.flag].map(|value| e.b.local(value))
}

fn read_val(e: &mut Emitter<impl Sized>, [value, flag]: [Place; 2]) -> Val {
    Val::new(e.b.read(value), e.b.read(flag))
}

fn write_val(e: &mut Emitter<impl Sized>, [value, flag]: [Place; 2], val: Val) {
    e.b.write(value, val.value);
    e.b.write(flag, val.flag);
}

/// With `is_in_doubt`, a slice that could not be looked at may have fired, with any value.
pub(super) fn gathered<'p>(
    e: &mut Emitter<impl Sized>,
    gathered: Vec<Gathered<'p>>,
    is_in_doubt: Value,
) -> Vec<Firing<'p>> {
    let mut firings = Vec::new();
    for Gathered { rule, effect, sums } in gathered {
        e.update(sums[1].any_fires, Binary::Or, is_in_doubt);
        let is_sure = e.b.not(is_in_doubt);
        for (sum, is_certain) in sums.into_iter().zip([Value::TRUE, Value::FALSE]) {
            let (any_fires, is_known) = (e.b.read(sum.any_fires), e.b.or(is_certain, is_sure));
            let fires = Truth::new(e.b.and(any_fires, is_certain), e.b.not(any_fires));
            let [vals, key] = [sum.vals, sum.key]
                .map(|all| all.into_iter().map(|places| read_val(e, places)).collect::<Vec<_>>());
            let vals = vals.into_iter().map(|val| e.only_if(val, is_known)).collect();
            firings.push(Firing { rule, effect, fires, vals, key });
        }
    }
    firings
}

impl Slices {
    /// Adds the firings of the present slice, if it `counts`. Only one with every key may `resume`.
    pub(super) fn gather(
        &self,
        cx: &mut Lowering<'_>,
        gathered: &[Gathered<'_>],
        firings: &[Firing<'_>],
        counts: Value,
    ) {
        let is_whole = slice::is_whole_slice(cx);
        for firing in firings {
            let Some(Gathered { sums, .. }) =
                gathered.iter().find(|it| std::ptr::eq(it.effect, firing.effect))
            else {
                continue;
            };
            let counts = if *firing.effect == Effect::Resume { is_whole } else { counts };
            let is_known = cx.is_known(firing.fires.val());
            for (sum, fires) in sums.iter().zip([firing.fires.yes, cx.b.not(is_known)]) {
                let fires = cx.b.and(fires, counts);
                cx.when(fires, |cx| self.add_firing(cx, sum, firing));
            }
        }
    }

    fn add_firing(&self, cx: &mut Lowering<'_>, sum: &Sum, firing: &Firing<'_>) {
        let is_not_first = cx.b.read(sum.any_fires);
        for (index, (&places, &new)) in sum.vals.iter().zip(&firing.vals).enumerate() {
            let old = read_val(cx, places);
            let merged = match (firing.effect, index) {
                (Effect::Limit { .. }, 0) => number::arithmetic(cx, Arithmetic::Max, old, new),
                (Effect::Limit { .. } | Effect::Scale(..), _) => {
                    number::arithmetic(cx, Arithmetic::Min, old, new)
                }
                _ => cx.common(old, new),
            };
            let val = cx.choose(is_not_first, merged, new);
            write_val(cx, places, val);
        }
        sum.key
            .iter()
            .zip(slice::present_key(cx, self.id))
            .for_each(|(&places, val)| write_val(cx, places, val));
        cx.b.write(sum.any_fires, Value::TRUE);
    }
}
