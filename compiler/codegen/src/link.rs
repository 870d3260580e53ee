//! Declares and defines a module's functions in a Cranelift module.

use cranelift_codegen::ir::{AbiParam, Signature, Type, types};
use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::FunctionBuilderContext;
use cranelift_module::{FuncId, Linkage};
use wai_ir::{FunctionId, Layout, Libm, Module, Ty};

use crate::translate::translate;
use crate::{Checks, Error};

pub(crate) const POINTER: Type = types::I64;

pub(crate) fn machine_type(ty: Ty) -> Type {
    match ty {
        Ty::Bool => types::I8,
        Ty::Int => types::I64,
        Ty::Float => types::F64,
    }
}

pub(crate) fn finish_isa(
    isa: &isa::Builder,
    is_pic: bool,
    effort: &[(&str, &str)],
) -> Result<OwnedTargetIsa, Error> {
    let mut flags = settings::builder();
    let [is_pic, verifies] = [is_pic, cfg!(debug_assertions)].map(|flag| flag.to_string());
    for (name, value) in
        [("is_pic", &*is_pic), ("enable_verifier", &*verifies)].iter().chain(effort)
    {
        flags.set(name, value).map_err(|error| Error::Target(error.to_string()))?;
    }
    isa.finish(settings::Flags::new(flags)).map_err(|error| Error::Target(error.to_string()))
}

/// What the code of one function refers to.
pub(crate) struct Links<'a> {
    pub module: &'a Module,
    pub layout: &'a Layout,
    pub checks: Checks,
    /// `None` for a function that nothing calls.
    pub functions: Vec<Option<FuncId>>,
    pub libm: Vec<FuncId>,
}

pub(crate) fn signature(
    target: &dyn cranelift_module::Module,
    params: impl IntoIterator<Item = Type>,
    result: Option<Type>,
) -> Signature {
    let mut signature = target.make_signature();
    signature.params.extend(params.into_iter().map(AbiParam::new));
    signature.returns.extend(result.map(AbiParam::new));
    signature
}

/// Compiles every function that something calls, exports those with a `symbol`, and returns them.
pub(crate) fn define(
    target: &mut dyn cranelift_module::Module,
    module: &Module,
    layout: &Layout,
    checks: Checks,
    symbol: &dyn Fn(FunctionId) -> Option<String>,
) -> Result<Vec<Option<FuncId>>, Error> {
    let mut links = Links { module, layout, checks, functions: Vec::new(), libm: Vec::new() };
    for function in Libm::ALL {
        let signature = signature(target, vec![types::F64; function.arity()], Some(types::F64));
        links.libm.push(target.declare_function(function.name(), Linkage::Import, &signature)?);
    }
    let signatures = module.functions.iter().map(|function| {
        let params =
            [POINTER; 3].into_iter().chain(function.params.iter().copied().map(machine_type));
        signature(target, params, function.result.map(machine_type))
    });
    let signatures: Vec<_> = signatures.collect();
    for (index, (function, signature)) in module.functions.iter().zip(&signatures).enumerate() {
        links.functions.push(match symbol(FunctionId(index as u32)) {
            _ if function.body.is_empty() => None,
            Some(name) => Some(target.declare_function(&name, Linkage::Export, signature)?),
            None => Some(target.declare_anonymous_function(signature)?),
        });
    }

    let (mut context, mut scratch) = (target.make_context(), FunctionBuilderContext::new());
    for ((index, signature), id) in (0..).zip(signatures).zip(&links.functions) {
        let Some(id) = *id else { continue };
        context.func.signature = signature;
        translate(target, &links, FunctionId(index), &mut context.func, &mut scratch);
        target.define_function(id, &mut context)?;
        target.clear_context(&mut context);
    }
    Ok(links.functions)
}
