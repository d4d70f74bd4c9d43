//! GitHub and GitLab show a finding only at a file, by its path from where the command ran.

use std::path::{Path, PathBuf};

use super::{IN_ARCHIVE, Location, Report};

/// The files that stand for a folder, the most telling first.
const MAIN_FILES: [&str; 4] = ["kptfile", "Chart.yaml", "chart/Chart.yaml", "kustomization.yaml"];

impl Report {
    /// Starts each finding's locations with a file. `inputs` are the files and folders that the command was given,
    /// and `dir` is its working folder.
    pub fn anchor(&mut self, inputs: &[PathBuf], dir: &Path) {
        for finding in &mut self.findings {
            let package = finding.package.as_ref().map(|package| dir.join(package));
            let roots: Vec<&Path> = package.iter().chain(inputs).map(PathBuf::as_path).chain([dir]).collect();
            for location in &mut finding.locations {
                if !is_on_disk(location)
                    && let Some(path) = roots.iter().find_map(|root| within(root, &location.file))
                {
                    location.file = shown(&path);
                }
            }
            if !finding.locations.first().is_some_and(is_on_disk) {
                let main_file = roots.iter().find_map(|root| main_file(root));
                if main_file.is_some() || finding.locations.is_empty() {
                    finding.locations.insert(0, Location::file(shown(main_file.as_deref().unwrap_or(dir))));
                }
            }
        }
    }
}

/// A file that is missing from its folder counts, since that may be the fault.
fn is_on_disk(location: &Location) -> bool {
    let path = Path::new(location.file.split(IN_ARCHIVE).next().unwrap_or_default());
    path.exists() || path.parent().is_some_and(Path::is_dir)
}

/// A comparison names a file as Helm does, from the top of its chart.
fn within(root: &Path, file: &str) -> Option<PathBuf> {
    [root.join(file), root.join("chart").join(file)].into_iter().find(|path| path.is_file())
}

fn main_file(root: &Path) -> Option<PathBuf> {
    if root.is_file() {
        return Some(root.to_owned());
    }
    MAIN_FILES.iter().map(|name| root.join(name)).find(|path| path.is_file())
}

fn shown(path: &Path) -> String {
    let parts: PathBuf = path.components().filter(|part| part.as_os_str() != ".").collect();
    if parts.as_os_str().is_empty() { ".".to_owned() } else { parts.display().to_string() }
}
