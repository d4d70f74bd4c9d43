//! Stops the real binary at a chosen system call, with strace.

use std::collections::HashMap;
use std::path::PathBuf;

use super::CRDPACK;
use crate::support::{Project, Run, tools};

const CHANGES_THE_DISK: &str = "/^(open|mkdir|rename|unlink|rmdir|write$|fchmod|fdatasync|flock)";

/// The `nth` time that the main thread, which does the writing, makes a system call.
#[derive(Debug, Clone)]
pub struct Point {
    pub call: String,
    nth: usize,
    /// The call with its arguments.
    pub line: String,
}

impl Point {
    pub fn needs_room(&self) -> bool {
        !["unlink", "rmdir", "flock"].iter().any(|call| self.call.starts_with(call))
    }
}

pub struct Faults<'a> {
    strace: PathBuf,
    project: &'a Project,
    args: &'a [&'a str],
}

impl<'a> Faults<'a> {
    pub fn new(project: &'a Project, args: &'a [&'a str]) -> Option<Self> {
        Some(Self { strace: tools::program("strace")?, project, args })
    }

    /// Runs the command to its end, and lists where it changes the project, the cache or the temporary folder.
    pub fn points(&self) -> Vec<Point> {
        self.run(&["--decode-fds=path", &format!("--trace={CHANGES_THE_DISK}")]).ok();
        let root = self.project.path("../").canonicalize().unwrap().display().to_string();
        let mut made = HashMap::<String, usize>::new();
        let mut points = Vec::new();
        for line in self.project.read("../trace").lines() {
            let Some((call, _)) = line.split_once('(') else { continue };
            let nth = made.entry(call.to_owned()).or_default();
            *nth += 1;
            let matters = match call {
                "write" => line.contains(&format!("<{root}")),
                "open" | "openat" => line.contains("O_CREAT"),
                _ => true,
            };
            points.extend(matters.then(|| Point { call: call.to_owned(), nth: *nth, line: line.to_owned() }));
        }
        points
    }

    /// The call is not made.
    pub fn kill_at(&self, point: &Point) {
        let run = self.inject(point, "signal=KILL", "");
        assert_eq!(run.code, None, "it was not killed at {}: {run}", point.line);
    }

    /// That call fails, and each later one of its kind, except that files can still be opened and errors printed.
    pub fn fill_disk_at(&self, point: &Point) -> Run {
        self.inject(
            point,
            "error=ENOSPC",
            if point.call == "write" || point.call.starts_with("open") { "" } else { "+" },
        )
    }

    fn inject(&self, Point { call, nth, .. }: &Point, fault: &str, onward: &str) -> Run {
        self.run(&[&format!("--trace={call}"), &format!("--inject={call}:{fault}:when={nth}{onward}")])
    }

    fn run(&self, options: &[&str]) -> Run {
        let mut command = self.project.command(&self.strace);
        Run::of(command.arg("--output").arg(self.project.path("../trace")).args(options).arg(CRDPACK).args(self.args))
    }
}
