//! The standard library, which is part of the binary.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use smol_str::SmolStr;
use wai_syntax::ast::Namespace;

/// Each module's dotted name, such as `std.lidar`, and its source.
pub const STD_MODULES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/stdlib.rs"));

pub(crate) fn source(module: &str) -> Option<&'static str> {
    STD_MODULES.iter().find(|entry| entry.0 == module).map(|entry| entry.1)
}

/// Whether `std.ros` has this message of a ROS package.
pub fn has_message(package: &str, name: &str) -> bool {
    let declaration = format!("\ntype {name} from \"{package}/msg/{name}\"");
    source(&format!("std.ros.{package}")).is_some_and(|text| text.contains(&declaration))
}

/// Whether the source of a `std` module declares events and rules. Any `use` puts those in force,
/// so its items are never offered as imports.
pub fn holds_rules(source: &str) -> bool {
    source.contains("\nevent ")
}

/// The path that a `use` needs to bring in `name`, an item or a module.
pub(crate) fn path_to(namespace: Namespace, name: &SmolStr) -> Option<String> {
    static HOMES: LazyLock<FxHashMap<(Namespace, SmolStr), &str>> = LazyLock::new(|| {
        let mut homes = FxHashMap::default();
        for (module, text) in STD_MODULES.iter().filter(|entry| !holds_rules(entry.1)) {
            for (_, item) in wai_syntax::parse(text).items {
                if let Some(namespace) = item.kind.namespace() {
                    homes.entry((namespace, item.name.text.clone())).or_insert(*module);
                }
            }
        }
        homes
    });
    let module = || STD_MODULES.iter().find(|entry| entry.0.rsplit('.').next() == Some(name));
    let home = HOMES.get(&(namespace, name.clone()));
    home.map(|home| format!("{home}.{name}")).or_else(|| module().map(|entry| entry.0.into()))
}
