//! Reductions. One of a known length is written out. Any other is an atom, with one index at which
//! it gets its value; and it is then held to the element at each index that the sketch speaks of.

use rustc_hash::{FxHashMap, FxHashSet};
use wai_program::{Comparison, Constant, Expr, ExprId, Reduction, Ty, fold};

use super::{Frame, Place, Sketch};

/// The longest reduction that is written out, and the most elements of all that are.
const MAX_WRITTEN_LEN: i64 = 64;
const MAX_WRITTEN: i64 = 4096;
/// An element may hold further reductions, and each round looks into those of the round before.
const ROUNDS: usize = 3;
const MAX_INSTANCES: usize = 600;

#[derive(Default)]
pub(super) struct Reductions {
    /// The lengths of arrays on the canvas, each with the declared one.
    arrays: FxHashMap<ExprId, Option<u32>>,
    /// The length of an array, and an index into it.
    indices: Vec<(ExprId, ExprId)>,
    open: Vec<Open>,
    /// Whether an array has a known element, by its length and its element.
    inhabited: FxHashMap<(ExprId, Place), ExprId>,
    written: i64,
    /// Each `index_of`, by what it makes of the element at `any_index`.
    searches: FxHashMap<[ExprId; 4], ExprId>,
    any_index: Option<ExprId>,
}

#[derive(Clone)]
struct Open {
    expr: ExprId,
    frame: Frame,
    len: ExprId,
    /// The length of the array that it runs over, or else its own.
    array: ExprId,
    /// For `all` and `any`, whether some element decides it. For the rest, their value.
    total: ExprId,
    is_inhabited: ExprId,
}

/// How much of a sketch had been drawn at some point.
#[derive(Clone, Copy)]
pub(crate) struct Mark {
    open: usize,
    indices: usize,
}

impl Reductions {
    pub fn note_array(&mut self, len: ExprId, fixed: Option<u32>) {
        self.arrays.insert(len, fixed);
    }

    pub fn note_index(&mut self, array: ExprId, index: ExprId) {
        if Some(index) != self.any_index && !self.indices.contains(&(array, index)) {
            self.indices.push((array, index));
        }
    }
}

impl Sketch<'_> {
    pub(super) fn reduction(&mut self, expr: ExprId, frame: &Frame) -> ExprId {
        let ty = self.program.exprs.ty(expr);
        let Expr::Reduce { op, len, .. } = self.program.exprs[expr] else {
            return self.canvas.atom(ty);
        };
        let len = self.value(len, frame);
        if let Some(Constant::Int(count @ 0..=MAX_WRITTEN_LEN)) = self.if_known(len, 8)
            && self.reductions.written + count <= MAX_WRITTEN
        {
            self.reductions.written += count;
            return self.written_out(expr, frame, len, count);
        }
        if op == Reduction::IndexOf {
            // Checks that look up one name write it differently, and have to get one index.
            let any = *self.reductions.any_index.get_or_insert_with(|| self.canvas.atom(Ty::Int));
            if let Some(key) = self.search_key(expr, frame, len, any) {
                let known = self.reductions.searches.get(&key).copied();
                let index = known.unwrap_or_else(|| self.open(expr, frame, len));
                self.reductions.searches.insert(key, index);
                return index;
            }
        }
        self.open(expr, frame, len)
    }

    /// What an `index_of` looks for, unless that could be taken for something else.
    fn search_key(
        &mut self,
        expr: ExprId,
        frame: &Frame,
        len: ExprId,
        any: ExprId,
    ) -> Option<[ExprId; 4]> {
        let Expr::Reduce { index, element, filter, body, .. } = self.program.exprs[expr] else {
            return None;
        };
        let is_flat = [filter, body].iter().all(|&it| !self.program.exprs.facts(it).has_reduction);
        let parts = [element.filter(|_| is_flat)?, filter, body];
        let [element, filter, body] = parts.map(|it| self.value(it, &inside(frame, index, any)));
        Some([len, element, filter, body])
    }

    fn open(&mut self, expr: ExprId, frame: &Frame, len: ExprId) -> ExprId {
        let ty = self.program.exprs.ty(expr);
        let Expr::Reduce { op, element, .. } = self.program.exprs[expr] else {
            return self.canvas.atom(ty);
        };
        let zero = self.canvas.int(0);
        let is_long = self.canvas.compare(zero, Comparison::Less, len);
        let is_inhabited = element.map_or(is_long, |element| {
            let key = (len, self.place(element, &inside(frame, self.number(expr), zero)));
            let flag = *self.reductions.inhabited.entry(key).or_insert_with(|| self.canvas.flag());
            self.canvas.all([flag, is_long])
        });
        let (total, array) = (self.canvas.atom(ty), self.array_in(len, 8).unwrap_or(len));
        self.reductions.open.push(Open {
            expr,
            frame: frame.clone(),
            len,
            array,
            total,
            is_inhabited,
        });
        match op {
            Reduction::Any => self.canvas.only_if(is_inhabited, total),
            Reduction::All => {
                let all = self.canvas.not(total);
                self.canvas.only_if(is_inhabited, all)
            }
            _ => {
                let is_known = self.canvas.known(total);
                self.canvas.note(&[is_known], is_inhabited);
                if op == Reduction::Count {
                    let is_possible = self.canvas.between(zero, total, len);
                    self.canvas.note(&[is_known], is_possible);
                }
                total
            }
        }
    }

    fn number(&self, expr: ExprId) -> u32 {
        if let Expr::Reduce { index, .. } = self.program.exprs[expr] { index } else { 0 }
    }

    /// A guess at a length, which takes each array to have its declared one.
    fn if_known(&self, len: ExprId, depth: u32) -> Option<Constant> {
        let of = |operand| self.if_known(operand, depth.checked_sub(1)?);
        match self.canvas.exprs[len] {
            _ if let Some(fixed) = self.reductions.arrays.get(&len) => {
                fixed.map(|fixed| Constant::Int(fixed.into()))
            }
            Expr::Const(constant) => Some(constant),
            Expr::If(_, value, _) => of(value),
            Expr::Pick { ref options, .. } => of(*options.first()?),
            ref node => fold::apply(node, &of),
        }
    }

    fn array_in(&self, len: ExprId, depth: u32) -> Option<ExprId> {
        let mut found = self.reductions.arrays.contains_key(&len).then_some(len);
        self.canvas.exprs[len].for_each_operand(|operand| {
            found = found.or_else(|| self.array_in(operand, depth.checked_sub(1)?));
        });
        found
    }

    /// The same reduction over lists of `count` values, for the case that `len` is that.
    fn written_out(&mut self, expr: ExprId, frame: &Frame, len: ExprId, count: i64) -> ExprId {
        let ty = self.program.exprs.ty(expr);
        let Expr::Reduce { op, index: number, element, filter, body, .. } =
            self.program.exprs[expr]
        else {
            return self.canvas.atom(ty);
        };
        let (index, fixed) = (self.canvas.add(Expr::Index(0), Ty::Int), self.canvas.int(count));
        let is_unfiltered = self.is_true(filter);
        let mut listed = |part: ExprId| {
            let options = (0..count).map(|at| {
                let at = self.canvas.int(at);
                self.value(part, &inside(frame, number, at))
            });
            let options = options.collect();
            self.canvas.add(Expr::Pick { index, options }, self.program.exprs.ty(part))
        };
        let (element, filter, body) = (element.map(&mut listed), listed(filter), listed(body));
        let canvas = &mut self.canvas;
        let mut whole = match count {
            0 => canvas.add(Expr::Const(Constant::Unknown), ty),
            _ => canvas.add(Expr::Reduce { op, index: 0, len: fixed, element, filter, body }, ty),
        };
        // No part of a sum exceeds it unless another is negative, which a solver is slow to see.
        if let (Reduction::Sum, Expr::Pick { options, .. }, true) =
            (op, canvas.exprs[body].clone(), is_unfiltered)
        {
            let zero = if ty == Ty::Int { canvas.int(0) } else { canvas.float(0.0) };
            // As an atom, since a fact that arithmetic makes true would never be called on.
            let exact = std::mem::replace(&mut whole, canvas.atom(ty));
            let is_exact = canvas.compare(whole, Comparison::Equal, exact);
            let [is_known, has_value] = [whole, exact].map(|it| canvas.known(it));
            [is_known, has_value].into_iter().for_each(|it| canvas.note(&[it], is_exact));
            let mut premises = vec![is_known];
            premises
                .extend(options.iter().map(|&it| canvas.compare(zero, Comparison::LessEqual, it)));
            for &part in &options {
                let is_within = canvas.compare(part, Comparison::LessEqual, whole);
                canvas.note(&premises, is_within);
            }
        }
        let (is_as_guessed, other) =
            (canvas.compare(len, Comparison::Equal, fixed), canvas.atom(ty));
        let (is_known, value) =
            (canvas.known(len), canvas.add(Expr::If(is_as_guessed, whole, other), ty));
        canvas.only_if(is_known, value)
    }

    pub fn mark(&self) -> Mark {
        Mark { open: self.reductions.open.len(), indices: self.reductions.indices.len() }
    }

    /// Adds what reductions say of single elements, for the arrays that had been read by `mark`.
    /// Says whether there was anything to add.
    pub fn look_into_arrays(&mut self, mark: Mark) -> bool {
        let Reductions { open, indices, .. } = &self.reductions;
        let read = open[..mark.open].iter().map(|it| it.array);
        let mut arrays: FxHashSet<_> =
            read.chain(indices[..mark.indices].iter().map(|it| it.0)).collect();
        let (mut explained, mut instances) = (Vec::<usize>::new(), FxHashSet::default());
        for _ in 0..ROUNDS {
            let before = self.mark();
            for at in 0..before.open {
                let open = self.reductions.open[at].clone();
                if arrays.contains(&open.array) && !explained.contains(&at) {
                    self.explain(&open);
                    for &other in &explained {
                        self.compare_counts(&open, &self.reductions.open[other].clone());
                    }
                    explained.push(at);
                }
            }
            // The first indices are those of the conclusion, so the limit spares them.
            for (array, index) in self.reductions.indices.clone() {
                for &at in &explained {
                    let open = self.reductions.open[at].clone();
                    if open.array == array
                        && instances.len() < MAX_INSTANCES
                        && instances.insert((at, index))
                    {
                        self.hold_to_element(&open, index);
                    }
                }
            }
            arrays.extend(self.reductions.open[before.open..].iter().map(|it| it.array));
        }
        !instances.is_empty()
    }

    /// At this index, whether the element is included and its body. Where the body is a bool,
    /// the first is whether it counts, or decides an `any` or an `all`.
    fn element(&mut self, open: &Open, index: ExprId) -> (Reduction, ExprId, ExprId) {
        let Expr::Reduce { op, index: number, filter, body, .. } = self.program.exprs[open.expr]
        else {
            unreachable!("only reductions are open")
        };
        let [filter, body] =
            [filter, body].map(|it| self.value(it, &inside(&open.frame, number, index)));
        let counts = match op {
            Reduction::All => self.canvas.not(body),
            Reduction::Any | Reduction::Count | Reduction::IndexOf => body,
            _ => return (op, filter, body),
        };
        (op, self.canvas.all([filter, counts]), body)
    }

    fn op(&self, open: &Open) -> Option<Reduction> {
        if let Expr::Reduce { op, .. } = self.program.exprs[open.expr] { Some(op) } else { None }
    }

    /// Some element accounts for its value.
    fn explain(&mut self, open: &Open) {
        let index = match self.op(open) {
            None | Some(Reduction::Sum | Reduction::Average) => return,
            Some(Reduction::IndexOf) => open.total,
            _ => self.canvas.atom(Ty::Int),
        };
        self.reductions.note_index(open.array, index);
        let ((op, counts, body), canvas) = (self.element(open, index), &mut self.canvas);
        let (is_inside, is_known) = (canvas.is_below(index, open.len), canvas.known(open.total));
        let is_hit = canvas.all([is_inside, counts]);
        match op {
            Reduction::All | Reduction::Any => {
                let [may_be_decided, may_count] =
                    [open.total, counts].map(|it| canvas.possibly(it));
                let may_be_hit = canvas.all([is_inside, may_count]);
                canvas.note(&[open.total], is_hit);
                canvas.note(&[may_be_decided], may_be_hit);
            }
            Reduction::Count => {
                let zero = canvas.int(0);
                let has_any = canvas.compare(zero, Comparison::Less, open.total);
                canvas.note(&[has_any], is_hit);
            }
            Reduction::Min | Reduction::Max => {
                let is_it = canvas.compare(body, Comparison::Equal, open.total);
                [is_hit, is_it].into_iter().for_each(|it| canvas.note(&[is_known], it));
            }
            _ => canvas.note(&[is_known], is_hit),
        }
    }

    /// Where one count is greater than another, it counts an element that the other does not.
    fn compare_counts(&mut self, a: &Open, b: &Open) {
        if a.len != b.len || [a, b].iter().any(|it| self.op(it) != Some(Reduction::Count)) {
            return;
        }
        for (more, fewer) in [(a, b), (b, a)] {
            let index = self.canvas.atom(Ty::Int);
            let [counted, other] = [more, fewer].map(|it| self.element(it, index).1);
            let canvas = &mut self.canvas;
            let (is_inside, left_out) = (canvas.is_below(index, a.len), canvas.not(other));
            let is_more = canvas.compare(fewer.total, Comparison::Less, more.total);
            let shows = canvas.all([is_inside, counted, left_out]);
            canvas.note(&[is_more], shows);
        }
    }

    fn hold_to_element(&mut self, open: &Open, index: ExprId) {
        let is_inside = self.canvas.is_below(index, open.len);
        if let Expr::Reduce { element: Some(element), index: number, .. } =
            self.program.exprs[open.expr]
        {
            let element = self.value(element, &inside(&open.frame, number, index));
            let is_known = self.canvas.known(element);
            self.canvas.note(&[is_inside, is_known], open.is_inhabited);
        }
        let ((op, counts, body), canvas) = (self.element(open, index), &mut self.canvas);
        let (may_count, is_known) = (canvas.possibly(counts), canvas.known(open.total));
        let conclusion = match op {
            Reduction::All | Reduction::Any => {
                let may_be_decided = canvas.possibly(open.total);
                canvas.note(&[is_inside, counts], open.total);
                return canvas.note(&[is_inside, may_count], may_be_decided);
            }
            Reduction::Count => {
                let zero = canvas.int(0);
                let has_any = canvas.compare(zero, Comparison::Less, open.total);
                canvas.all([counts, has_any])
            }
            Reduction::Min => canvas.compare(open.total, Comparison::LessEqual, body),
            Reduction::Max => canvas.compare(body, Comparison::LessEqual, open.total),
            Reduction::IndexOf => canvas.compare(open.total, Comparison::LessEqual, index),
            Reduction::Sum | Reduction::Average => return,
        };
        canvas.note(&[is_inside, may_count, is_known], conclusion);
    }
}

fn inside(frame: &Frame, number: u32, index: ExprId) -> Frame {
    let outer = frame.indices.iter().copied().filter(|it| it.0 != number);
    Frame { viewpoint: frame.viewpoint, indices: outer.chain([(number, index)]).collect() }
}
