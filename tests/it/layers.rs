//! Checks the source's imports against the layers of `docs/architecture.md`, and rejects import cycles between files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree, Visibility};

/// A module may use itself and the modules before it.
const LAYERS: [&str; 16] = [
    "error", "units", "schedule", "os", "runtime", "scan", "input", "table", "output", "format", "engine", "query",
    "fields", "sim", "lab", "jobs",
];

/// Pairs that the order of `LAYERS` allows, but in which the first module must not use the second.
const FORBIDDEN_USES: [(&str, &str); 6] = [
    ("scan", "runtime"),
    ("sim", "runtime"),
    ("sim", "engine"),
    ("lab", "query"),
    ("jobs", "schedule"),
    ("jobs", "lab"),
];

/// A path such as `forseti::scan::words`. The command's crate is named `bin`.
type ItemPath = Vec<String>;
/// For each file's module, the modules that define the items which it uses.
type ImportGraph = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

/// The paths in one file, outside its tests.
#[derive(Default)]
struct FilePaths {
    used: Vec<ItemPath>,
    /// The path behind each name that a `use` declaration binds.
    bindings: BTreeMap<String, ItemPath>,
    /// Whether the visitor is inside an inline module, where `super` is this file.
    is_in_inline_module: bool,
}

impl FilePaths {
    fn add_use_tree(&mut self, tree: &UseTree, mut path: ItemPath, is_reexport: bool) {
        let (segment, name) = match tree {
            UseTree::Path(tree) if self.is_in_inline_module && path.is_empty() && tree.ident == "super" => {
                if let UseTree::Path(rest) = &*tree.tree
                    && rest.ident == "super"
                {
                    self.add_use_tree(&rest.tree, vec!["super".to_owned()], is_reexport);
                }
                return;
            }
            UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use_tree(&tree.tree, path, is_reexport);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_use_tree(tree, path.clone(), is_reexport));
            }
            UseTree::Glob(_) => return self.used.push(path),
            UseTree::Name(tree) => (&tree.ident, &tree.ident),
            UseTree::Rename(tree) => (&tree.ident, &tree.rename),
        };
        path.extend((segment != "self").then(|| segment.to_string()));
        self.used.extend((!is_reexport).then(|| path.clone()));
        if !self.is_in_inline_module {
            self.bindings.insert(if name == "self" { path.last().unwrap().clone() } else { name.to_string() }, path);
        }
    }
}

impl Visit<'_> for FilePaths {
    fn visit_item(&mut self, item: &Item) {
        let is_test = |attribute: &Attribute| {
            attribute
                .meta
                .require_list()
                .is_ok_and(|list| list.tokens.to_string().split(['(', ' ', ',']).any(|token| token == "test"))
        };
        match item {
            Item::Mod(module) if module.attrs.iter().any(is_test) => {}
            Item::Mod(_) => {
                let was_inside = std::mem::replace(&mut self.is_in_inline_module, true);
                visit::visit_item(self, item);
                self.is_in_inline_module = was_inside;
            }
            Item::Use(item) if item.attrs.iter().any(is_test) => {}
            Item::Use(item) => self.add_use_tree(&item.tree, Vec::new(), !matches!(item.vis, Visibility::Inherited)),
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.used.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_visibility(&mut self, _: &Visibility) {}
}

/// The module that defines the item which `module` calls `path`, or `None` if it is in another package.
fn resolve_path(files: &BTreeMap<ItemPath, FilePaths>, module: &[String], path: &[String]) -> Option<ItemPath> {
    let mut current = module.to_vec();
    for (index, segment) in path.iter().enumerate() {
        let child = [&current[..], std::slice::from_ref(segment)].concat();
        match (segment.as_str(), files[&current].bindings.get(segment)) {
            ("crate", _) => current.truncate(1),
            ("forseti", _) if index == 0 => current = vec![segment.clone()],
            ("super", _) => drop(current.pop()),
            ("self", _) => {}
            _ if files.contains_key(&child) => current = child,
            (_, Some(target)) if target.len() > 1 && (target[0] != *segment || index > 0) => {
                return resolve_path(files, &current, &[target, &path[index + 1..]].concat());
            }
            _ => return (index > 0).then_some(current),
        }
    }
    Some(current)
}

fn build_graph(sources: impl IntoIterator<Item = (ItemPath, String)>) -> ImportGraph {
    let parse = |(module, source): (ItemPath, String)| {
        let mut paths = FilePaths::default();
        paths.visit_file(&syn::parse_file(&source).unwrap());
        (module, paths)
    };
    let files: BTreeMap<_, _> = sources.into_iter().map(parse).collect();
    let list_imports = |module: &ItemPath| {
        let imports = files[module].used.iter().filter_map(|path| resolve_path(&files, module, path));
        imports.filter(|import| import != module).collect()
    };
    files.keys().map(|module| (module.clone(), list_imports(module))).collect()
}

fn read_sources(directory: &Path, module: &[&str], sources: &mut Vec<(ItemPath, String)>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        let module = match path.file_stem().unwrap().to_str().unwrap() {
            "bin" | "tests" | "fuzz" => continue,
            "lib" | "main" | "mod" => module.to_vec(),
            name => [module, &[name]].concat(),
        };
        if path.is_dir() {
            read_sources(&path, &module, sources);
        } else if path.extension() == Some("rs".as_ref()) {
            sources.push((module.into_iter().map(String::from).collect(), fs::read_to_string(&path).unwrap()));
        }
    }
}

fn build_project_graph() -> ImportGraph {
    let (root, mut sources) = (Path::new(env!("CARGO_MANIFEST_DIR")), Vec::new());
    read_sources(&root.join("src"), &["forseti"], &mut sources);
    read_sources(&root.join("jobs"), &["forseti", "jobs"], &mut sources);
    read_sources(&root.join("src/bin/forseti"), &["bin"], &mut sources);
    build_graph(sources)
}

/// Each import that closes a cycle in a depth-first search, as the modules on that cycle.
fn find_cycles(graph: &ImportGraph) -> Vec<String> {
    fn search<'a>(
        graph: &'a ImportGraph,
        module: &'a ItemPath,
        stack: &mut Vec<String>,
        visited: &mut BTreeSet<&'a ItemPath>,
    ) -> Vec<String> {
        let name = module.join("::");
        if let Some(start) = stack.iter().position(|other| *other == name) {
            return vec![format!("{} -> {name}", stack[start..].join(" -> "))];
        }
        if !visited.insert(module) {
            return Vec::new();
        }
        stack.push(name);
        let cycles = graph[module].iter().flat_map(|import| search(graph, import, stack, visited)).collect();
        stack.pop();
        cycles
    }
    let mut visited = BTreeSet::new();
    graph.keys().flat_map(|module| search(graph, module, &mut Vec::new(), &mut visited)).collect()
}

#[test]
fn find_cycles_follows_reexports_and_ignores_tests() {
    let find = |source_of_b: &str| {
        let sources = [
            ("x", "mod a; mod b; pub use a::A; pub use b::B;"),
            ("x::a", "use std::fmt; use crate::{B}; pub struct A(B);"),
            ("x::b", source_of_b),
        ];
        find_cycles(&build_graph(
            sources.map(|(module, source)| (module.split("::").map(String::from).collect(), source.to_owned())),
        ))
    };
    assert_eq!(find("pub struct B; #[cfg(test)] mod tests { use crate::A; }"), [""; 0]);
    assert_eq!(find("pub struct B(Box<super::A>);"), ["x::a -> x::b -> x::a"]);
}

#[test]
fn files_have_no_import_cycle() {
    assert_eq!(find_cycles(&build_project_graph()), [""; 0]);
}

#[test]
fn modules_use_only_earlier_layers() {
    let get_rank =
        |layer: &str| LAYERS.iter().position(|name| *name == layer).unwrap_or_else(|| panic!("{layer} is not a layer"));
    let mut violations = Vec::new();
    for (module, imports) in build_project_graph().iter().filter(|(module, _)| module[0] == "forseti") {
        for import in imports {
            if let (Some(user), Some(used)) = (module.get(1), import.get(1))
                && (get_rank(used) > get_rank(user) || FORBIDDEN_USES.contains(&(user, used)))
            {
                violations.push(format!("{} uses {}", module.join("::"), import.join("::")));
            }
        }
    }
    assert_eq!(violations, [""; 0]);
}
