//! The source keeps the layers that docs/architecture.md describes.

use std::path::Path;

use regex::Regex;
use walkdir::WalkDir;

use super::read;
use crate::support::tools;

/// Each Rust file under `folder`, by its path in `src`.
fn sources(folder: &str) -> Vec<(String, String)> {
    let top = tools::repository().join("src");
    let files = WalkDir::new(top.join(folder)).into_iter().map(|entry| entry.unwrap().into_path());
    let named = |path: &Path| path.strip_prefix(&top).unwrap().display().to_string();
    let files = files.filter(|path| path.extension().is_some_and(|ending| ending == "rs"));
    files.map(|path| (named(&path), std::fs::read_to_string(&path).unwrap())).collect()
}

/// The modules of the table in lib.rs, from the top layer down.
fn layers() -> Vec<String> {
    let rows = read("src/lib.rs");
    let names = rows.lines().filter_map(|line| line.strip_prefix("//! | `")?.split(" |").next());
    names.flat_map(|cell| cell.split(", ")).map(|name| name.trim_matches('`').to_owned()).collect()
}

#[test]
fn a_module_uses_only_those_below_it() {
    let (layers, used) = (layers(), Regex::new(r"\bcrate::(?:\{([\w, ]*)|(\w+))").unwrap());
    let rank =
        |module: &str| layers.iter().position(|it| it == module).unwrap_or_else(|| panic!("lib.rs lacks {module}"));
    for (path, text) in sources("").iter().filter(|(path, _)| !matches!(path.as_str(), "lib.rs" | "main.rs")) {
        let own = rank(path.split(['/', '.']).next().unwrap());
        for found in used.captures_iter(text) {
            for module in found.get(1).or(found.get(2)).unwrap().as_str().split(", ") {
                assert!(rank(module) >= own, "{path} uses {module}, which is above it");
            }
        }
    }
}

#[test]
fn a_command_imports_no_other() {
    let commands = sources("ops");
    assert!(!commands.is_empty());
    for (path, text) in &commands {
        let code = text.split("#[cfg(test)]").next().unwrap();
        assert!(!code.contains("super::") && !code.contains("crate::ops"), "{path} imports another command");
    }
}
