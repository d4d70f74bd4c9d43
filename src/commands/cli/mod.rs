//! Flags, to one command.

mod cluster;
mod help;
mod manuals;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::{ArgMatches, ColorChoice, CommandFactory, FromArgMatches, Parser};

use crate::commands;
use crate::package::finding_flags::FindingFlags;
use crate::package::fleet::{AllFlag, View};
use crate::package::init::InitOptions;
use crate::package::target::RenderFlags;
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

const HEALTH_EXAMPLES: &str = "\
Examples:
  crdpack health --for argocd > patch.yaml && kubectl -n argocd patch configmap argocd-cm --patch-file patch.yaml
  crdpack health crds/ --for flux";

const STATUS_EXAMPLES: &str = "\
Examples:
  crdpack status --wait --timeout 10m
  crdpack status --print-role --service-account ci/deployer
  kubectl get certificates -A -o yaml | crdpack status --objects -";

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Start a package from an upstream chart, or adopt the one in chart/
    Init(InitOptions),
    /// Make chart/ and kptfile.lock match kptfile
    Sync(commands::sync::SyncFlags),
    /// Check and verify the package, then write its archive, image list and SBOM
    Package {
        #[command(flatten)]
        scope: AllFlag,
        #[command(flatten)]
        options: commands::package::PackageOptions,
        #[command(flatten)]
        findings: FindingFlags,
    },
    /// Write each CRD of any chart or bundle to a file of its own
    Extract(commands::extract::ExtractOptions),
    /// List the packages under a folder; with --format json, for a CI matrix
    List,
    /// Check the webhooks, certificates and CRDs of a package, a chart or rendered YAML
    Verify(commands::verify::VerifyFlags),
    /// Say what a check finds, why that matters and how to fix it
    Explain {
        /// A check's id, such as cert-san [default: list them all]
        check: Option<String>,
    },
    /// Say what an upgrade between two releases breaks, deletes or changes; or show a fork's edits
    Diff(commands::diff::DiffFlags),
    /// Move upstream, a dependency or an image to a new version, with all that follows
    Bump(commands::bump::BumpOptions),
    /// List newer releases of upstream and of the chart's other dependencies
    Outdated {
        /// List only upstream releases in this range, by Helm's rules: '~1.3', or '>=0-0' for pre-releases too
        #[arg(long)]
        range: Option<String>,
        /// Also ask each image's registry for newer tags of the same flavour
        #[arg(long)]
        images: bool,
        #[command(flatten)]
        scope: AllFlag,
    },
    /// Publish the package's archive to an OCI registry, and print its digest for signing
    Push(commands::push::PushOptions),
    /// Copy every locked source to a folder, for a build with no network
    #[command(after_help = "On the other machine:\n  CRDPACK_CACHE_DIR=DIR crdpack sync --offline --locked")]
    Export {
        /// Where to copy them; several packages can share one folder
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Say what installing or upgrading to a package would do to a cluster; changes nothing
    Preflight(cluster::Preflight),
    /// Apply a package's CRDs to a cluster, and hand them to the Helm release; deletes nothing
    Apply(cluster::Apply),
    /// Install or upgrade a chart with real Helm on a throwaway control plane; needs no cluster
    Rehearse(commands::rehearse::RehearseOptions),
    /// Write health checks for a chart's custom resources, for Argo CD or Flux
    #[command(after_help = HEALTH_EXAMPLES)]
    Health(commands::health::HealthOptions),
    /// Judge a live release or saved objects; exit 1 unless all are healthy
    #[command(after_help = STATUS_EXAMPLES)]
    Status(crate::health::status::StatusOptions),
    /// Print the package's entry for a Big Bang umbrella's `packages:`
    Entry {
        /// A chart's folder or archive [default: the package's chart]
        chart: Option<PathBuf>,
        #[command(flatten)]
        source: commands::entry::EntryFlags,
        #[command(flatten)]
        render: RenderFlags,
    },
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
            Self::Init(options) => commands::init::run(context, &options),
            Self::Sync(options) => commands::sync::run(context, &options),
            Self::Package { scope, options, findings } => {
                scope.run(&findings.add_to(context)?, |context| commands::package::run(context, &options))
            }
            Self::Extract(options) => commands::extract::run(context, &options),
            Self::List => commands::list::run(context),
            Self::Verify(options) => commands::verify::run(context, &options),
            Self::Explain { check } => commands::explain::run(context, check.as_deref()),
            Self::Diff(options) => commands::diff::run(context, &options),
            Self::Bump(options) => commands::bump::run(context, &options),
            Self::Outdated { range, images, scope } => scope
                .run_as(context, View::OneTable, |context| commands::outdated::run(context, range.as_deref(), images)),
            Self::Push(options) => commands::push::run(context, &options),
            Self::Export { folder } => commands::export::run(context, &folder),
            Self::Preflight(command) => command.run(context),
            Self::Apply(command) => command.run(context),
            Self::Rehearse(options) => commands::rehearse::run(context, &options),
            Self::Health(options) => commands::health::run(context, &options),
            Self::Status(options) => commands::status::run(context, &options),
            Self::Entry { chart, source, render } => commands::entry::run(context, chart.as_deref(), &source, &render),
            Self::Manuals(command) => command.run(context),
        }
    }
}
