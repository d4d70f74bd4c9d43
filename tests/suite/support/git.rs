//! A real git repository beside a project.

use std::path::PathBuf;

use super::Project;

pub struct GitRepo<'a> {
    project: &'a Project,
    pub path: PathBuf,
}

impl<'a> GitRepo<'a> {
    /// `folder` is relative to the project, such as `../upstream`.
    pub fn init(project: &'a Project, folder: &str) -> Self {
        let repo = Self { project, path: project.path(folder) };
        std::fs::create_dir_all(&repo.path).unwrap();
        repo.git(&["init", "--initial-branch=main"]);
        repo
    }

    pub fn url(&self) -> String {
        format!("file://{}", self.path.display())
    }

    pub fn git(&self, args: &[&str]) -> String {
        let setup = ["-C", self.path.to_str().unwrap(), "-c", "user.name=test", "-c", "user.email=test@example.com"];
        self.project.exec("git", &[&setup, args].concat()).ok().stdout.trim().to_owned()
    }

    /// Empties the work tree, for a release that replaces it.
    pub fn clear(&self) {
        self.git(&["rm", "-rqf", "--ignore-unmatch", "."]);
    }

    /// Commits the work tree and puts `tag` on it, moving the tag if it exists. Gives the commit.
    pub fn release(&self, tag: &str) -> String {
        self.git(&["add", "--all", "--force"]);
        self.git(&["commit", "--allow-empty", "-m", tag]);
        self.git(&["tag", "--force", tag]);
        self.git(&["rev-parse", "HEAD"])
    }
}
