//! What every command is given: the global flags, and the terminal.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::error::problem;
use crate::report::{Format, Hiding, Report, Severity};
use crate::text::printable;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verbosity {
    Quiet,
    #[default]
    Normal,
    Verbose,
}

#[derive(Debug, Clone, Default)]
pub struct Context {
    /// The package's folder, to which paths on the command line are relative.
    pub dir: PathBuf,
    pub offline: bool,
    pub plain_http: bool,
    /// Warnings fail the run too.
    pub strict: bool,
    pub format: Format,
    pub verbosity: Verbosity,
    /// The Helm that was asked for, if not the one on PATH.
    pub helm: Option<PathBuf>,
    /// A file of settings that many packages share.
    pub settings: Option<PathBuf>,
    pub hiding: Arc<Hiding>,
}

/// How a command that did its work ends. One that could not returns an error, which is exit code 2.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[must_use]
pub enum Outcome {
    Passed,
    Failed,
}

impl Report {
    pub fn outcome(&self, context: &Context) -> Outcome {
        let fails = self.count(Severity::Error) > 0 || (context.strict && self.count(Severity::Warning) > 0);
        if fails { Outcome::Failed } else { Outcome::Passed }
    }

    /// Without what `--baseline` and `--min-severity` hide.
    pub fn less_hidden(mut self, context: &Context) -> Self {
        context.hiding.apply(&mut self, &context.dir);
        self
    }

    /// Writes the report to stdout in the format asked for, in a stable order.
    pub fn print(mut self, context: &Context) -> Result<Outcome> {
        self.findings.sort();
        context.print(&self.render(context.format, context.strict, context.verbose()))?;
        Ok(self.outcome(context))
    }
}

impl Context {
    pub fn path(&self, given: impl AsRef<Path>) -> PathBuf {
        if self.dir == Path::new(".") { given.as_ref().to_owned() } else { self.dir.join(given) }
    }

    pub fn cache_dir(&self) -> Result<PathBuf> {
        std::env::var_os("CRDPACK_CACHE_DIR")
            .filter(|dir| !dir.is_empty())
            .map(PathBuf::from)
            .or_else(|| Some(dirs::cache_dir()?.join("crdpack")))
            .ok_or_else(|| problem("this user has no cache folder", "set CRDPACK_CACHE_DIR"))
    }

    /// For a command whose result is not a report, and so does not come in every format.
    pub fn require_format(&self, formats: &[Format]) -> Result<()> {
        if formats.contains(&self.format) {
            return Ok(());
        }
        let flag = |format: &Format| format!("--format {format:?}").to_lowercase();
        let choices = formats.iter().map(flag).collect::<Vec<_>>().join(" or ");
        Err(problem(
            format!("this command prints no report, so it has no {}", flag(&self.format)),
            format!("use {choices}"),
        ))
    }

    pub fn verbose(&self) -> bool {
        self.verbosity == Verbosity::Verbose
    }

    pub fn shows_progress_bars(&self) -> bool {
        self.verbosity != Verbosity::Quiet && std::io::stderr().is_terminal()
    }

    /// Writes a result to stdout. A reader that has gone away, such as `head`, is no error.
    pub fn print(&self, result: &str) -> Result<()> {
        match anstream::stdout().lock().write_all(result.as_bytes()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
                Err(anyhow::Error::new(error).context("cannot write to standard output"))
            }
            _ => Ok(()),
        }
    }

    /// Progress, as a verb and its object: `Fetching widgets 1.2.0`.
    pub fn status(&self, verb: &str, message: impl AsRef<str>) {
        self.say(Verbosity::Normal, AnsiColor::Green, &format!("{verb:>10}"), message.as_ref());
    }

    /// Progress that only `-v` shows.
    pub fn detail(&self, verb: &str, message: impl AsRef<str>) {
        self.say(Verbosity::Verbose, AnsiColor::Blue, &format!("{verb:>10}"), message.as_ref());
    }

    pub fn note(&self, message: impl AsRef<str>) {
        self.say(Verbosity::Normal, AnsiColor::Cyan, "note:", message.as_ref());
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        self.say(Verbosity::Quiet, AnsiColor::Yellow, "warning:", message.as_ref());
    }

    pub fn error(&self, error: &anyhow::Error) {
        self.say(Verbosity::Quiet, AnsiColor::Red, "error:", &format!("{error:#}"));
        if let Some(help) = crate::error::help_of(error) {
            self.say(Verbosity::Quiet, AnsiColor::Cyan, "  help:", help);
        }
    }

    fn say(&self, from: Verbosity, color: AnsiColor, label: &str, message: &str) {
        if self.verbosity >= from {
            let style = Style::new().bold().fg_color(Some(color.into()));
            let line = format!("{style}{label}{style:#} {}\n", printable(message));
            // There is nowhere left to report a failure to write to stderr.
            let _ = anstream::stderr().lock().write_all(line.as_bytes());
        }
    }
}
