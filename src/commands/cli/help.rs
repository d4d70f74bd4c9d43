//! `--help`, with the commands grouped by job.

use clap::Command;

/// A command that is in no group comes last.
const GROUPS: [(&str, &[&str]); 5] = [
    ("Everyday commands", &["init", "package", "bump", "sync"]),
    ("Check a chart or an upgrade", &["verify", "diff", "rehearse", "outdated", "explain"]),
    ("Work with a cluster", &["preflight", "apply", "status"]),
    ("Write files for other tools", &["extract", "health", "entry"]),
    ("Publish", &["push", "export"]),
];

pub fn grouped(program: Command) -> Command {
    let names = program.get_subcommands().map(Command::get_name);
    let others: Vec<&str> = names.filter(|name| GROUPS.iter().all(|(_, group)| !group.contains(name))).collect();
    let (heading, literal) = (program.get_styles().get_header(), program.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS.into_iter().chain([("Other commands", &others[..])]) {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for command in names.iter().filter_map(|name| program.find_subcommand(name)) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            template += &format!("  {literal}{:<13}{literal:#}{about}\n", command.get_name());
        }
    }
    template += &format!("\n{heading}Options:{heading:#}\n{{options}}{{after-help}}");
    program.help_template(template)
}
