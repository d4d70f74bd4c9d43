//! The source keeps the layers that docs/architecture.md describes.

use std::collections::BTreeMap;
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
    let layers = layers();
    let find = |module: &str| layers.iter().position(|it| it == module);
    let rank = |top: &str, inner: &str| {
        find(&format!("{top}::{inner}")).or(find(top)).unwrap_or_else(|| panic!("lib.rs lacks {top}"))
    };
    let used = Regex::new(r"\bcrate::(\w+)(?:::(\w+|\{[^}]*))?").unwrap();
    for (path, text) in sources("").iter().filter(|(path, _)| !matches!(path.as_str(), "lib.rs" | "main.rs")) {
        let parts: Vec<&str> = path.split(['/', '.']).collect();
        let own = rank(parts[0], parts[1]);
        for found in used.captures_iter(text) {
            for item in found.get(2).map_or("", |it| it.as_str()).split(',').filter(|it| !it.ends_with('\n')) {
                let inner = item.trim_start_matches('{').trim().split("::").next().unwrap();
                assert!(rank(&found[1], inner) >= own, "{path} uses {}::{inner}, which is above it", &found[1]);
            }
        }
    }
}

#[test]
fn one_name_means_one_type() {
    let definition = Regex::new(r"(?m)^(?:pub\S* )?(?:struct|enum|type|trait) (\w+)").unwrap();
    let mut defined = BTreeMap::new();
    for (path, text) in sources("") {
        for found in definition.captures_iter(&text) {
            let other = defined.insert(found[1].to_owned(), path.clone());
            assert_eq!(other, None, "{path} defines {} too", &found[1]);
        }
    }
}

#[test]
fn a_command_imports_no_other() {
    let mut commands = sources("commands");
    commands.retain(|(path, _)| !path.starts_with("commands/cli/"));
    assert!(!commands.is_empty());
    for (path, text) in &commands {
        let code = text.split("#[cfg(test)]").next().unwrap();
        assert!(!code.contains("super::") && !code.contains("crate::commands"), "{path} imports another command");
    }
}
