//! Paths within an archive, a repository or a set of files, which have `/` between their parts.

/// `path` from `folder`, without `.` and `..`. None if it is absolute, or leaves the top folder.
pub fn join(folder: &str, path: &str) -> Option<String> {
    if path.starts_with('/') {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => parts.truncate(parts.len().checked_sub(1)?),
            name => parts.push(name),
        }
    }
    Some(parts.join("/"))
}

#[test]
fn a_path_stays_below_the_top() {
    assert_eq!(join("a/b/", "./../c//d").as_deref(), Some("a/c/d"));
    assert_eq!(join("a", "..").as_deref(), Some(""));
    assert_eq!([join("a", "../../a"), join("a", "/b"), join("..", "a")], [None, None, None]);
}
