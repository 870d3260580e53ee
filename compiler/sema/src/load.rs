//! Follows `use` from the root, and sets the database's inputs to the modules that it finds.

mod urdf;

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use salsa::Setter;
use smol_str::SmolStr;
use wai_program::Location;
use wai_syntax::ast::{self, ClauseKind, Item, ItemKind, Name, Namespace};
use wai_syntax::{Code, Problem};

use crate::db::{
    Database, Db, Def, File, Import, Imports, Module, OrderedMap, Overrides, Part, outline,
};
use crate::diagnostic::Diagnostic;
use crate::{INSTALLED, Sources, message, stdlib};

const MAX_IMPORT_DEPTH: usize = 64;
const MAX_INSTANCES: usize = 4096;

/// The inputs that earlier compilations made, to be set again rather than made anew.
#[derive(Default)]
pub(crate) struct Inputs {
    files: FxHashMap<String, File>,
    modules: FxHashMap<InstanceKey, Module>,
}

/// A path, a prefix, and the module whose `with` or `under` makes the instance.
type InstanceKey = (String, String, Option<Module>);

#[derive(Default)]
pub(crate) struct Graph {
    pub files: OrderedMap<String, File>,
    /// The root comes first.
    pub instances: OrderedMap<Module, Instance>,
}

#[derive(Clone)]
pub(crate) struct Instance {
    pub module: Module,
    pub file: u32,
    /// What goes before the names of its items, such as `left.`.
    pub prefix: String,
    /// What goes before its relative topics, such as `robot1/`.
    pub namespace: String,
    /// The prefix of the modules that it uses plainly: its own only under a namespace.
    shared_prefix: String,
    /// The tests of a `std` module are for its default constants, so they are left out.
    pub is_std: bool,
    /// A `std` module without rules has nothing to instantiate, and is checked only where
    /// it is used. The others are like a user's modules.
    pub is_inert: bool,
}

/// What one `use` asks for beyond its path.
struct Request<'a> {
    importer: &'a Instance,
    item: &'a Item,
    /// The name that it gives a module.
    alias: Option<&'a Name>,
}

struct Loader<'a> {
    db: &'a mut Database,
    inputs: &'a mut Inputs,
    sources: &'a dyn Sources,
    graph: Graph,
    /// The files whose `use`s are being followed.
    open: Vec<u32>,
    settings: Vec<Setting>,
    diagnostics: Vec<Diagnostic>,
}

struct Setting {
    name: String,
    item: Arc<Item>,
    is_used: bool,
}

pub(crate) fn load(
    db: &mut Database,
    inputs: &mut Inputs,
    root: &str,
    sources: &dyn Sources,
    overrides: &[(String, String)],
) -> (Graph, Vec<Diagnostic>) {
    let (graph, open, settings, diagnostics) = Default::default();
    let mut loader = Loader { db, inputs, sources, graph, open, settings, diagnostics };
    overrides.iter().for_each(|(name, value)| loader.add_setting(name, value));
    let text = sources.read(root).unwrap_or_else(|error| {
        loader.general_error(Code::Unreadable, format!("cannot read `{root}`: {error}"));
        String::new()
    });
    let file = loader.add_file(root.into(), text);
    let module = loader.module(file, "", None);
    let (prefix, namespace, shared_prefix, is_std, is_inert) = Default::default();
    loader
        .enter(Instance { module, file, prefix, namespace, shared_prefix, is_std, is_inert }, None);
    loader.report_unused_settings();
    (loader.graph, loader.diagnostics)
}

impl Loader<'_> {
    fn general_error(&mut self, code: Code, message: String) -> &mut Diagnostic {
        self.diagnostics.push_mut(Diagnostic::error(code, Location::default(), message))
    }

    fn add_setting(&mut self, name: &str, value: &str) {
        let short = name.rsplit('.').next().unwrap_or(name);
        let mut items = wai_syntax::parse(&format!("const {short} = {value}")).items;
        let cause = match (items.pop(), items.is_empty()) {
            (Some((_, item)), true) if item.problems.is_empty() => {
                return self.settings.push(Setting { name: name.into(), item, is_used: false });
            }
            (Some((_, item)), true) => item.problems[0].message.clone(),
            _ => "expected one value".into(),
        };
        self.general_error(Code::BadOverride, format!("in `--set {name}={value}`: {cause}"));
    }

    fn report_unused_settings(&mut self) {
        for Setting { name, .. } in
            std::mem::take(&mut self.settings).iter().filter(|it| !it.is_used)
        {
            let instances = self.graph.instances.values().filter(|instance| !instance.is_inert);
            let names: Vec<String> = instances
                .flat_map(|it| {
                    constants(self.db, it.module).map(|name| format!("{}{name}", it.prefix))
                })
                .collect();
            let problem = Problem::new(Code::BadOverride, Default::default(), "");
            let help = problem.suggest(name, names.iter().map(String::as_str)).help;
            let message = format!("`--set` names `{name}`, which is no `const`");
            self.general_error(Code::BadOverride, message).help = help;
        }
    }

    fn add_file(&mut self, path: String, text: String) -> u32 {
        let source: fn(&str) -> &str = if urdf::is_urdf(&path) { |_| "" } else { |text| text };
        let file = match self.inputs.files.get(&path) {
            Some(&file) if file.text(self.db) == text => file,
            Some(&file) => {
                let tree = wai_syntax::reparse(
                    file.tree(self.db),
                    source(file.text(self.db)),
                    source(&text),
                );
                file.set_tree(self.db).to(tree);
                file.set_text(self.db).to(text);
                file
            }
            None => {
                let tree = wai_syntax::parse(source(&text));
                *self.inputs.files.entry(path.clone()).or_insert(File::new(self.db, text, tree))
            }
        };
        self.graph.files.insert_full(path, file).0 as u32
    }

    fn path(&self, file: u32) -> &str {
        self.graph.files.get_index(file as usize).map_or("", |entry| entry.0)
    }

    fn module(&mut self, file: u32, prefix: &str, maker: Option<Module>) -> Module {
        let (key, file) =
            ((self.path(file).into(), prefix.into(), maker), self.graph.files[file as usize]);
        let make = || Module::new(self.db, file, Imports::default(), Overrides::default());
        *self.inputs.modules.entry(key).or_insert_with(make)
    }

    /// Adds an instance, and all that it uses.
    fn enter(&mut self, instance: Instance, with: Option<Def>) {
        let module = instance.module;
        self.graph.instances.insert(module, instance.clone());
        let mut overrides = Overrides { with, settings: Vec::new() };
        for setting in self.settings.iter_mut().filter(|_| !instance.is_inert) {
            let own = setting.name.strip_prefix(&instance.prefix);
            if constants(self.db, module).any(|name| Some(&name[..]) == own) {
                setting.is_used = true;
                overrides.settings.push(setting.item.clone());
            }
        }

        let items = outline(self.db, module.file(self.db)).items.iter();
        let uses: Vec<_> =
            items.filter(|it| matches!(it.1.kind, ItemKind::Use { .. })).cloned().collect();
        let mut imports = Imports::default();
        self.open.push(instance.file);
        for (offset, item) in uses {
            for problem in self.follow(&instance, &item, &mut imports) {
                let text = module.file(self.db).text(self.db);
                self.diagnostics.push(Diagnostic::place(problem, instance.file, text, offset));
            }
        }
        self.open.pop();

        if *module.imports(self.db) != imports {
            module.set_imports(self.db).to(imports);
        }
        if *module.overrides(self.db) != overrides {
            module.set_overrides(self.db).to(overrides);
        }
    }

    /// Adds what one `use` brings to `imports`.
    fn follow(&mut self, importer: &Instance, item: &Item, imports: &mut Imports) -> Vec<Problem> {
        let ItemKind::Use { path, imports: wanted } = &item.kind else { return Vec::new() };
        let request = |alias| Request { importer, item, alias };
        let mut problems = Vec::new();
        let named: Vec<(Vec<Name>, &Name, Option<&Name>)> = match wanted {
            ast::Imports::Whole(alias) => {
                path.last().map(|last| (path.clone(), last, alias.as_ref())).into_iter().collect()
            }
            ast::Imports::Some(names) if !names.is_empty() => (names.iter())
                .map(|(name, alias)| {
                    (path.iter().chain([name]).cloned().collect(), name, alias.as_ref())
                })
                .collect(),
            ast::Imports::Some(_) | ast::Imports::All => {
                let found = self.find_module(path, &request(None));
                let found =
                    found.and_then(|module| module.ok_or_else(|| self.not_found(path, path)));
                let module = found.map_err(|problem| problems.push(problem)).ok();
                imports.globs.extend((*wanted == ast::Imports::All).then_some(module));
                Vec::new()
            }
        };
        for (whole, name, alias) in named {
            let import =
                self.import(&whole, &request(alias)).map_err(|problem| problems.push(problem));
            let (name, import) = (alias.unwrap_or(name), import.unwrap_or(Import::Failed));
            let earlier = imports.names.insert(name.text.clone(), import.clone());
            let is_clash = |earlier| earlier != import && earlier != Import::Failed;
            if import != Import::Failed
                && (earlier.is_some_and(is_clash) || self.hides(importer.module, name, &import))
            {
                let message = format!("`{}` already names something else here", name.text);
                let problem = Problem::new(Code::Duplicate, name.span, message);
                problems.push(problem.help("give this one another name with `as`"));
            }
        }
        problems.dedup();
        problems
    }

    /// Whether an item of `module` has the name that an import takes.
    fn hides(&self, module: Module, name: &Name, import: &Import) -> bool {
        let crate::db::Outline { index, items } = outline(self.db, module.file(self.db));
        [Namespace::Value, Namespace::Type].into_iter().any(|namespace| {
            index
                .get(&(Part::Item(namespace), name.text.clone()))
                .is_some_and(|&at| items[at].1.name.text == name.text)
                && matches!(import, Import::Item(home, own) if self.has(*home, namespace, own))
        })
    }

    fn has(&self, module: Module, namespace: Namespace, name: &SmolStr) -> bool {
        crate::db::lookup(self.db, module, namespace, name.clone()).is_some()
    }

    /// A path names a module, an item of one, or a message.
    fn import(&mut self, path: &[Name], request: &Request) -> Result<Import, Problem> {
        let Some((last, parents)) = path.split_last() else { return Ok(Import::Failed) };
        if let Some(module) = self.find_module(path, request)? {
            return Ok(Import::Module(module));
        }
        let request = Request { alias: None, ..*request };
        if let Some(package) = ros_package(parents)
            && let Some(module) = self.find_installed(package, path, &request)?
        {
            return Ok(Import::Item(module, last.text.clone()));
        }
        let Some(module) = self.find_module(parents, &request)? else {
            let module = self.find_message(parents, last, &request)?;
            let module = module.ok_or_else(|| self.not_found(path, parents))?;
            return Ok(Import::Item(module, last.text.clone()));
        };
        let namespaces = [Namespace::Value, Namespace::Type, Namespace::Check];
        if namespaces.iter().any(|&namespace| self.has(module, namespace, &last.text)) {
            return Ok(Import::Item(module, last.text.clone()));
        }
        let names = outline(self.db, module.file(self.db)).index.keys().map(|key| key.1.as_str());
        let message = format!("`{}` has no `{}`", join(parents, "."), last.text);
        Err(Problem::new(Code::UnknownName, last.span, message).suggest(&last.text, names))
    }

    fn not_found(&self, path: &[Name], parents: &[Name]) -> Problem {
        let (dotted, last) = (join(path, "."), &path[path.len() - 1].text);
        let module = if parents.is_empty() { path } else { parents };
        let problem = Problem::new(
            Code::UnknownModule,
            ast::path_span(path),
            format!("cannot find `{dotted}`"),
        );
        let in_library = [Namespace::Type, Namespace::Value]
            .into_iter()
            .find_map(|it| stdlib::path_to(it, last));
        match in_library {
            Some(found) => problem
                .help(format!("did you mean `{found}`?"))
                .replace(ast::path_span(path), found),
            None if ros_package(module).or(ros_package(path)).is_some() => {
                let names = stdlib::STD_MODULES.iter().map(|entry| entry.0);
                let help = "neither the library nor a sourced ROS 2 has that package";
                problem.help(help).suggest(&dotted, names)
            }
            None if path[0].text == "std" => {
                let names = stdlib::STD_MODULES.iter().map(|entry| entry.0);
                let help = format!("the library has {}", Vec::from_iter(names.clone()).join(", "));
                problem.help(help).suggest(&dotted, names)
            }
            None => problem.help(format!(
                "there is no `{0}.wai`, `{0}.urdf` or `{last}.msg` beside this file",
                join(module, "/")
            )),
        }
    }

    fn find_module(&mut self, path: &[Name], request: &Request) -> Result<Option<Module>, Problem> {
        let Some(first) = path.first() else { return Ok(None) };
        let is_std = first.text == "std";
        let file = if is_std {
            let name = format!("<std>/{}.wai", join(&path[1..], "/"));
            let known = self.graph.files.get_index_of(&name).map(|file| file as u32);
            known.or_else(|| {
                let recorded = self.db.is_recorded().then(|| self.sources.read(&name).ok());
                let embedded = || stdlib::source(&join(path, ".")).map(String::from);
                match recorded.flatten().or_else(embedded) {
                    Some(text) => Some(self.add_file(name, text)),
                    None => {
                        let name = format!("{INSTALLED}{}.wai", ros_package(path)?);
                        let text = self.sources.read(&name).ok()?;
                        Some(self.add_file(name, text))
                    }
                }
            })
        } else {
            let relative = [join(path, "/") + ".wai"];
            let file = self.find_file(&relative, path, request, &|_, text| Ok(text))?;
            // The rules for `ur5e.urdf` may well be in `ur5e.wai`.
            if file.is_none_or(|file| file == request.importer.file)
                && let Some(module) = self.find_urdf(path, request)?
            {
                return Ok(Some(module));
            }
            file
        };
        file.map(|file| self.instantiate(file, is_std, path, request)).transpose()
    }

    fn find_message(
        &mut self,
        parents: &[Name],
        name: &Name,
        request: &Request,
    ) -> Result<Option<Module>, Problem> {
        let (package, short) = match parents {
            [] => (None, &name.text),
            [package] | [package, _] if package.text == "std" => return Ok(None),
            [package] => (Some(&package.text[..]), &name.text),
            [package, folder] if folder.text == "msg" => (Some(&package.text[..]), &name.text),
            _ => return Ok(None),
        };
        let folders = package.into_iter().flat_map(|it| [format!("{it}/msg/"), format!("{it}/")]);
        let candidates: Vec<_> = (folders.chain(["msg/".into(), String::new()]))
            .map(|folder| format!("{folder}{short}.msg"))
            .collect();
        let whole = [parents, std::slice::from_ref(name)].concat();
        if let Some(package) = package
            && self.path(request.importer.file).starts_with(INSTALLED)
        {
            return self.find_installed(package, &whole, request);
        }
        let file = self.find_file(&candidates, &whole, request, &|path, text| {
            let folder = path.parent().filter(|folder| folder.ends_with("msg"));
            let package = package.or_else(|| folder?.parent()?.file_name()?.to_str());
            message::to_wai(
                &package.map_or(short.to_string(), |it| format!("{it}/msg/{short}")),
                &text,
            )
        })?;
        match (file, package) {
            (Some(file), _) => self.instantiate(file, false, &whole, request).map(Some),
            (None, Some(package)) => self.find_installed(package, &whole, request),
            (None, None) => Ok(None),
        }
    }

    /// A message of the sourced ROS 2, unless the library has it, and so has its units.
    fn find_installed(
        &mut self,
        package: &str,
        path: &[Name],
        request: &Request,
    ) -> Result<Option<Module>, Problem> {
        let short = &path[path.len() - 1].text;
        if stdlib::has_message(package, short) {
            return Ok(None);
        }
        let name = format!("{package}/msg/{short}");
        let places = [PathBuf::from(format!("{INSTALLED}{name}.msg"))];
        let file = self.read_first(&places, path, &|_, text| message::to_wai(&name, &text))?;
        file.map(|file| self.instantiate(file, false, path, request)).transpose()
    }

    /// The first of the candidates that lies beside the importing file, or beside the root.
    fn find_file(
        &mut self,
        candidates: &[String],
        named: &[Name],
        request: &Request,
        translate: &dyn Fn(&Path, String) -> Result<String, String>,
    ) -> Result<Option<u32>, Problem> {
        let folders = [request.importer.file, 0].map(|file| {
            Path::new(self.path(file)).parent().map(Path::to_path_buf).unwrap_or_default()
        });
        let places = candidates.iter().flat_map(|name| folders.iter().map(move |it| it.join(name)));
        self.read_first(&Vec::from_iter(places), named, translate)
    }

    fn read_first(
        &mut self,
        places: &[PathBuf],
        named: &[Name],
        translate: &dyn Fn(&Path, String) -> Result<String, String>,
    ) -> Result<Option<u32>, Problem> {
        for path in places {
            let name = path.to_string_lossy().into_owned();
            let is_root = tidy(path) == tidy(Path::new(self.path(0)));
            if let Some(file) = is_root.then_some(0).or(self.graph.files.get_index_of(&name)) {
                return Ok(Some(file as u32));
            }
            let text = match self.sources.read(&name) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
                {
                    continue;
                }
                Err(error) => Err(error.to_string()),
                Ok(text) => translate(path, text),
            };
            let text = text.map_err(|cause| {
                let message = format!("cannot read `{name}`: {cause}");
                Problem::new(Code::Unreadable, ast::path_span(named), message)
            })?;
            return Ok(Some(self.add_file(name, text)));
        }
        Ok(None)
    }

    fn instantiate(
        &mut self,
        file: u32,
        is_std: bool,
        path: &[Name],
        request: &Request,
    ) -> Result<Module, Problem> {
        let refuse = |code, message: String| Err(Problem::new(code, ast::path_span(path), message));
        if let Some(start) = self.open.iter().position(|&open| open == file) {
            let cycle: Vec<_> =
                self.open[start..].iter().chain([&file]).map(|&it| self.path(it)).collect();
            return refuse(Code::Cycle, format!("modules use each other: {}", cycle.join(" -> ")));
        }
        let (importer, clauses) = (request.importer, &request.item.clauses);
        let under = clauses.iter().find_map(|clause| match &clause.kind {
            ClauseKind::Under(namespace) => Some(namespace.text.as_str()),
            _ => None,
        });
        let is_inert =
            is_std && !stdlib::holds_rules(self.graph.files[file as usize].text(self.db));
        let maker = (!clauses.is_empty()).then_some(importer.module);
        let prefix = match request.alias.or(path.last()) {
            Some(name) if maker.is_some() => format!("{}{}.", importer.prefix, name.text),
            _ if is_inert => String::new(),
            _ => importer.shared_prefix.clone(),
        };
        let module = self.module(file, &prefix, maker);
        if self.graph.instances.contains_key(&module) {
            return Ok(module);
        }
        if self.open.len() > MAX_IMPORT_DEPTH || self.graph.instances.len() > MAX_INSTANCES {
            let message =
                format!("a program has at most {MAX_INSTANCES} modules, {MAX_IMPORT_DEPTH} deep");
            return refuse(Code::Limit, message);
        }
        let (namespace, shared_prefix) = match under {
            Some(under) => {
                let outer = if under.starts_with('/') { "" } else { &importer.namespace };
                let slash = if under.is_empty() || under.ends_with('/') { "" } else { "/" };
                (format!("{outer}{under}{slash}"), prefix.clone())
            }
            None => (importer.namespace.clone(), importer.shared_prefix.clone()),
        };
        let with = maker.map(|module| Def {
            module,
            part: Part::Use,
            name: SmolStr::new(&request.item.text),
        });
        self.enter(
            Instance { module, file, prefix, namespace, shared_prefix, is_std, is_inert },
            with,
        );
        self.require_replaceable(module, path, request.item).map(|()| module)
    }

    /// Checks that the module has each item that a `with` gives it.
    fn require_replaceable(
        &self,
        module: Module,
        path: &[Name],
        item: &Item,
    ) -> Result<(), Problem> {
        let entries = item.clauses.iter().flat_map(|clause| match clause.kind {
            ClauseKind::With(id) => match &item[id].kind {
                ast::ExprKind::Record(_, entries) => &entries[..],
                _ => &[],
            },
            _ => &[],
        });
        let replaceable = || {
            let items = outline(self.db, module.file(self.db)).items.iter().map(|it| &it.1);
            let items = items.filter(|it| {
                matches!(
                    it.kind,
                    ItemKind::Const(_)
                        | ItemKind::Type(_)
                        | ItemKind::Let(_)
                        | ItemKind::Event { .. }
                )
            });
            items.map(|item| item.name.text.as_str())
        };
        let mut names = entries.map(|entry| &entry.0[0]);
        names.find(|name| !replaceable().any(|own| own == name.text)).map_or(Ok(()), |name| {
            let message = format!("`{}` has no `const {}`", join(path, "."), name.text);
            let problem = Problem::new(Code::BadOverride, name.span, message);
            Err(problem.suggest(&name.text, replaceable()))
        })
    }
}

pub(crate) fn constants(db: &Database, module: Module) -> impl Iterator<Item = &SmolStr> {
    let items = outline(db, module.file(db)).items.iter();
    items.filter(|it| matches!(it.1.kind, ItemKind::Const(_))).map(|it| &it.1.name.text)
}

/// `pkg` of `std.ros.pkg`.
fn ros_package(path: &[Name]) -> Option<&str> {
    match path {
        [std, ros, package] if std.text == "std" && ros.text == "ros" => Some(&package.text),
        _ => None,
    }
}

fn join(path: &[Name], sign: &str) -> String {
    path.iter().map(|name| name.text.as_str()).collect::<Vec<_>>().join(sign)
}

fn tidy(path: &Path) -> PathBuf {
    path.components().filter(|part| *part != Component::CurDir).collect()
}
