//! The IR as C99, with the same state, input and reports as Cranelift's code.

mod statement;
mod value;

use rustc_hash::FxHashSet;
use wai_ir::{Function, FunctionId, Layout, Module, Stmt, Ty, Value};

use crate::Standalone;
use crate::text::{Text, comment};

/// It comes before any function, since GCC inlines only between those compiled alike.
const NO_CONTRACTION: &str = r#"/* A fused multiply-add would round otherwise than the rules say. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif
"#;

/// Writes one function.
struct Writer<'a> {
    out: &'a mut Text,
    module: &'a Module,
    layout: &'a Layout,
    names: &'a [String],
    function: &'a Function,
    used: FxHashSet<Value>,
    /// Whether all that it reports is sure to fit the buffer.
    is_brief: bool,
}

pub(crate) fn source(built: &Standalone) -> String {
    let (module, mut out) = (&built.module, Text::default());
    out.line(comment(&format!("Written by `wai build`; do not edit. See {}.h.", built.name)));
    out.line("");
    out.line(NO_CONTRACTION);
    out.line(format!("#include \"{}.h\"\n", built.name));
    out.line(include_str!("prelude.c"));

    let export = |index: usize| built.export(FunctionId(index as u32));
    let names = (0..module.functions.len())
        .map(|index| export(index).unwrap_or_else(|| format!("function{index}")));
    let (names, layout) = (names.collect::<Vec<_>>(), module.layout());
    let called = || module.functions.iter().enumerate().filter(|(_, it)| !it.body.is_empty());
    for (index, function) in called().filter(|(index, _)| export(*index).is_none()) {
        out.line(format!("static {};", signature(&names[index], function)));
    }
    for (index, function) in called() {
        out.line("");
        out.line(comment(&function.name));
        let linkage = if export(index).is_some() { "" } else { "static " };
        out.open(format!("{linkage}{}", signature(&names[index], function)));
        let used = used_values(function);
        let single = module.single(FunctionId(index as u32));
        let is_brief = single.is_some_and(|single| single.most_reported.is_some());
        Writer { out: &mut out, module, layout: &layout, names: &names, function, used, is_brief }
            .body();
        out.close("");
    }
    out.finish()
}

fn signature(name: &str, function: &Function) -> String {
    let params = function.params.iter().enumerate();
    let params: String = params.map(|(index, &ty)| format!(", {} p{index}", c_type(ty))).collect();
    let result = function.result.map_or("void", c_type);
    format!(
        "{result} {name}(unsigned char *state, const unsigned char *input, wai_host *host{params})"
    )
}

fn c_type(ty: Ty) -> &'static str {
    match ty {
        Ty::Bool => "bool",
        Ty::Int => "int64_t",
        Ty::Float => "double",
    }
}

fn used_values(function: &Function) -> FxHashSet<Value> {
    let mut used = FxHashSet::default();
    function.walk(|statement| function.for_each_need(statement, |value| _ = used.insert(value)));
    used
}

impl Writer<'_> {
    fn body(&mut self) {
        let function = self.function;
        for (index, &ty) in function.locals.iter().enumerate() {
            self.out.line(format!("{} l{index} = 0;", c_type(ty)));
        }
        let params = (0..function.params.len()).map(|index| format!(" (void)p{index};"));
        let locals = (0..function.locals.len()).map(|index| format!(" (void)l{index};"));
        let others: String = params.chain(locals).collect();
        self.out.line(format!("(void)state; (void)input; (void)host;{others}"));
        self.block(&function.body);
        if function.result.is_some() && !matches!(function.body.last(), Some(Stmt::Return(_))) {
            self.out.line("return 0;");
        }
    }

    /// `None` if it does nothing.
    fn callee(&self, FunctionId(index): FunctionId) -> Option<&str> {
        let does_something = !self.module.functions[index as usize].body.is_empty();
        does_something.then(|| self.names[index as usize].as_str())
    }
}
