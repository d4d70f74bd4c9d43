//! What every command is given: the global flags, and the terminal.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use anyhow::Result;

use crate::k8s::ObjectRef;
use crate::report::{CheckId, Finding, Format, Hiding, Mask, Report, Severity};
use crate::util::error::{help_of, problem};
use crate::util::text::printable;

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
    /// The secrets that this run has seen.
    pub mask: Arc<Mask>,
    /// The files and folders among the command's arguments, the last first.
    pub inputs: Vec<PathBuf>,
    /// Set once the command has printed a result, or has said that its result is no report.
    pub is_stdout_taken: Arc<AtomicBool>,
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
        // A baseline holds masked findings.
        context.mask.hide_in(&mut self);
        context.hiding.apply(&mut self, &context.dir);
        self
    }

    /// Writes the report to stdout in the format asked for, in a stable order.
    pub fn print(mut self, context: &Context) -> Result<Outcome> {
        context.mask.hide_in(&mut self);
        if matches!(context.format, Format::Sarif | Format::Codequality) {
            self.anchor(&context.inputs, &context.dir);
        }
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
        self.is_stdout_taken.store(true, Ordering::Relaxed);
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
        self.is_stdout_taken.store(true, Ordering::Relaxed);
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
        if let Some(help) = help_of(error) {
            self.say(Verbosity::Quiet, AnsiColor::Cyan, "  help:", help);
        }
    }

    /// A pipeline uploads these formats even after a failure, so they must not be left empty.
    pub fn report_unfinished(&self, error: &anyhow::Error) {
        let is_uploaded = matches!(self.format, Format::Sarif | Format::Junit | Format::Codequality);
        if !is_uploaded || self.is_stdout_taken.load(Ordering::Relaxed) {
            return;
        }
        let input = ObjectRef::other("Package", &self.inputs.first().unwrap_or(&self.dir).display().to_string());
        let finding = Finding::error(CheckId::PackageUnverified, input, format!("{error:#}"));
        let findings = vec![finding.help(help_of(error).unwrap_or_default())];
        // The error is on stderr already, and the exit code is 2 either way.
        let _ = Report { findings, is_unfinished: true, ..Report::default() }.print(self);
    }

    fn say(&self, from: Verbosity, color: AnsiColor, label: &str, message: &str) {
        if self.verbosity >= from {
            let style = Style::new().bold().fg_color(Some(color.into()));
            let line = format!("{style}{label}{style:#} {}\n", printable(&self.mask.hide(message)));
            // There is nowhere left to report a failure to write to stderr.
            let _ = anstream::stderr().lock().write_all(line.as_bytes());
        }
    }
}
