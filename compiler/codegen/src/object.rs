//! Writes generated code as an object file.

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::Configurable;
use cranelift_object::{ObjectBuilder, ObjectModule};
use wai_ir::{FunctionId, Module};

use crate::{Checks, Error, link};

/// SSE4.2 and the like, which processors have had since 2009 and which the vector code wants.
const DEFAULT_X86_CPU: &str = "x86-64-v2";

/// A processor and a system to compile for.
pub struct Target(OwnedTargetIsa);

impl Target {
    /// `triple` is this machine's by default. `cpu` is `native`, or a level or a model of x86-64.
    pub fn new(triple: Option<&str>, cpu: Option<&str>) -> Result<Target, Error> {
        let refuse = |why: &str| {
            Error::Unbuildable(format!(
                "{why}; objects are for Linux on x86-64 or aarch64, such as `aarch64-unknown-linux-gnu`, \
                 and `--emit c` serves any other target"
            ))
        };
        let native = cranelift_native::builder().map_err(refuse)?;
        let wanted = match triple {
            Some(text) => {
                text.parse().map_err(|_| refuse(&format!("`{text}` is not a known target")))?
            }
            None => native.triple().clone(),
        };
        let (name, architecture) = (wanted.to_string(), wanted.architecture.to_string());
        let is_supported = matches!(&*architecture, "x86_64" | "aarch64")
            && wanted.operating_system.to_string() == "linux"
            && wanted.binary_format.to_string() == "elf"
            && wanted.pointer_width().is_ok_and(|width| width.bits() == 64);
        let is_native = wanted.architecture == native.triple().architecture;
        let mut isa = (is_supported.then(|| isa::lookup(wanted).ok()).flatten())
            .ok_or_else(|| refuse(&format!("no object can be built for `{name}`")))?;
        match cpu.or((architecture == "x86_64").then_some(DEFAULT_X86_CPU)) {
            None => {}
            Some("native") if is_native => {
                cranelift_native::infer_native_flags(&mut isa).map_err(refuse)?
            }
            Some(cpu) => isa.enable(cpu).map_err(|_| {
                Error::Unbuildable(format!(
                    "`{cpu}` is not a processor for `{name}`; x86-64 has `x86-64-v2` to `x86-64-v4`, \
                     and this machine's architecture has `native`"
                ))
            })?,
        }
        // Cranelift's levels of x86-64 have AVX2 and leave out AVX, which it takes to encode either.
        let flags = link::finish_isa(&isa, true, &[])?.isa_flags();
        if flags.iter().any(|flag| flag.name == "has_avx2" && flag.as_bool() == Some(true)) {
            isa.enable("has_avx").map_err(|error| Error::Target(error.to_string()))?;
        }
        link::finish_isa(&isa, true, &[("opt_level", "speed")]).map(Target)
    }
}

/// Position-independent code that exports each function that has a `symbol`.
pub fn object(
    module: &Module,
    target: &Target,
    symbol: &dyn Fn(FunctionId) -> Option<String>,
) -> Result<Vec<u8>, Error> {
    let builder =
        ObjectBuilder::new(target.0.clone(), "wai", cranelift_module::default_libcall_names());
    let mut object = ObjectModule::new(builder?);
    link::define(&mut object, module, &module.layout(), Checks::None, symbol)?;
    object.finish().emit().map_err(|error| Error::Faulty(error.to_string()))
}
