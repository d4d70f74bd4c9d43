//! Commands that describe crdpack to shells, `man` and editors.

use anyhow::Result;
use clap::CommandFactory;

use super::Cli;
use crate::package::Kptfile;
use crate::report::Format;
use crate::util::context::{Context, Outcome};

#[derive(Debug, clap::Subcommand)]
pub enum ManualCommand {
    /// Print a shell's completion script
    #[command(
        after_help = "For example:\n  crdpack completions bash > ~/.local/share/bash-completion/completions/crdpack"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the man page, or write one for each command to a folder
    Man {
        /// A folder such as /usr/local/share/man/man1
        #[arg(long, value_name = "DIR")]
        out: Option<std::path::PathBuf>,
    },
    /// Print the JSON Schema of kptfile, for editors
    Schema,
}

impl ManualCommand {
    pub fn run(self, context: &Context) -> Result<Outcome> {
        context.require_format(if matches!(self, Self::Schema) {
            &[Format::Text, Format::Json]
        } else {
            &[Format::Text]
        })?;
        let mut text = Vec::new();
        match self {
            Self::Completions { shell } => clap_complete::generate(shell, &mut Cli::command(), "crdpack", &mut text),
            Self::Man { out: None } => clap_mangen::Man::new(Cli::command()).render(&mut text)?,
            Self::Man { out: Some(out) } => {
                fs_err::create_dir_all(context.path(&out))?;
                clap_mangen::generate_to(Cli::command(), context.path(out))?;
            }
            Self::Schema => text = format!("{:#}\n", schemars::schema_for!(Kptfile).as_value()).into_bytes(),
        }
        context.print(&String::from_utf8_lossy(&text))?;
        Ok(Outcome::Passed)
    }
}
