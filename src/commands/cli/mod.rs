//! Flags, to one command.

mod cluster;
mod compare;
mod findings;
mod health;
mod help;
mod manuals;
mod package;
mod supply;
mod umbrella;
mod verify;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgMatches, ColorChoice, CommandFactory, FromArgMatches, Parser};

use crate::report::Format;
use crate::util::context::{Context, Outcome, Verbosity};
use crate::util::error::problem;

/// Repackage an upstream Helm chart: pin it, extract its CRDs, verify its webhooks, build it reproducibly
#[derive(Debug, Parser)]
#[command(name = "crdpack", version, max_term_width = 110, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: GlobalFlags,
}

const AFTER_HELP: &str = "\
Start with:
  crdpack init CHART --repo URL --version VERSION
  crdpack package

Exit codes: 0 fine; 1 an error-level finding (with --strict, a warning too); 2 could not do the work.";

#[derive(Debug, clap::Subcommand)]
enum Command {
    #[command(flatten)]
    Package(package::PackageCommand),
    #[command(flatten)]
    Verify(verify::VerifyCommand),
    #[command(flatten)]
    Compare(compare::CompareCommand),
    #[command(flatten)]
    Supply(supply::SupplyCommand),
    #[command(flatten)]
    Cluster(cluster::ClusterCommand),
    #[command(flatten)]
    Health(Box<health::HealthCommand>),
    #[command(flatten)]
    Umbrella(umbrella::UmbrellaCommand),
    #[command(flatten)]
    Manuals(manuals::ManualCommand),
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Global options", next_display_order = 100)]
struct GlobalFlags {
    /// Work in this folder
    #[arg(
        short = 'C',
        long = "directory",
        global = true,
        value_name = "DIR",
        default_value = ".",
        hide_default_value = true
    )]
    dir: PathBuf,
    /// Use the cache and local files, never the network
    #[arg(long, global = true)]
    offline: bool,
    /// Talk to OCI registries without TLS
    #[arg(long, global = true)]
    plain_http: bool,
    /// Exit 1 on warnings too
    #[arg(long, global = true)]
    strict: bool,
    /// How to print results
    #[arg(long, global = true, value_enum, default_value_t)]
    format: Format,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t)]
    color: ColorChoice,
    /// Print no progress
    #[arg(short, long, global = true, conflicts_with = "verbose")]
    quiet: bool,
    /// Print more
    #[arg(short, long, global = true)]
    verbose: bool,
    /// The Helm 3 or 4 to render with [default: helm on PATH]
    #[arg(long, global = true, env = "HELM_BIN", hide_env_values = true, value_name = "PROGRAM")]
    helm: Option<std::ffi::OsString>,
}

pub fn main() -> ExitCode {
    let mut program = help::grouped(Cli::command());
    let matches = program.get_matches_mut();
    let Cli { command, global } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match global.color {
        ColorChoice::Auto => {}
        ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
        ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
    }
    crate::util::cleanup::sweep();
    let mut context = global.into_context();
    context.inputs = inputs(&program, &matches, &context);
    match command.run(&context) {
        Ok(Outcome::Passed) => ExitCode::SUCCESS,
        Ok(Outcome::Failed) => ExitCode::from(1),
        Err(error) => {
            context.error(&error);
            context.report_unfinished(&error);
            ExitCode::from(2)
        }
    }
}

fn inputs(program: &clap::Command, matches: &ArgMatches, context: &Context) -> Vec<PathBuf> {
    let Some((name, given)) = matches.subcommand() else { return Vec::new() };
    let positionals = program.find_subcommand(name).into_iter().flat_map(clap::Command::get_positionals);
    let values = positionals.filter_map(|argument| given.get_raw(argument.get_id().as_str())).flatten();
    let mut paths: Vec<PathBuf> = values.map(|value| context.path(value)).filter(|path| path.exists()).collect();
    paths.reverse();
    paths
}

impl GlobalFlags {
    fn into_context(self) -> Context {
        Context {
            dir: self.dir,
            offline: self.offline,
            plain_http: self.plain_http,
            strict: self.strict,
            format: self.format,
            verbosity: match (self.quiet, self.verbose) {
                (true, _) => Verbosity::Quiet,
                (_, true) => Verbosity::Verbose,
                _ => Verbosity::Normal,
            },
            helm: self.helm.filter(|program| !program.is_empty()).map(PathBuf::from),
            ..Context::default()
        }
    }
}

impl Command {
    fn run(self, context: &Context) -> Result<Outcome> {
        if !context.dir.is_dir() {
            bail!(problem(format!("{} is not a folder", context.dir.display()), "give -C a folder that exists"));
        }
        match self {
            Self::Package(command) => command.run(context),
            Self::Umbrella(command) => command.run(context),
            Self::Manuals(command) => command.run(context),
            Self::Verify(command) => command.run(context),
            Self::Compare(command) => command.run(context),
            Self::Supply(command) => command.run(context),
            Self::Cluster(command) => command.run(context),
            Self::Health(command) => command.run(context),
        }
    }
}
