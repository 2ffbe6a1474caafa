//! The list of commands in `engine --help`. It has the same groups as the manual, which clap cannot give it by itself.

use std::fmt::Write;

use clap::Command;

/// Each heading, with the names of its commands.
const GROUPS: [(&str, &[&str]); 5] = [
    ("Get started", &["demo", "scrape", "init", "learn", "doctor"]),
    ("Crawl", &["run", "check", "try", "status", "ui", "replay"]),
    ("Use the results", &["export", "changes", "report", "publish"]),
    ("Leave it running", &["serve", "notify", "repair"]),
    ("Extend", &["plugin", "mcp", "schema", "completions"]),
];

/// Returns `engine` with a help text that lists its commands by what a user wants to do.
pub fn with_grouped_commands(engine: Command) -> Command {
    let styles = engine.get_styles();
    let (heading_style, name_style) = (styles.get_header(), styles.get_literal());
    let width = engine.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or(0);

    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    // Writing to a string cannot fail.
    for (heading, names) in GROUPS {
        _ = writeln!(template, "\n{heading_style}{heading}:{heading_style:#}");
        for name in names {
            let about = engine.find_subcommand(name).and_then(Command::get_about).cloned().unwrap_or_default();
            _ = writeln!(template, "  {name_style}{name:width$}{name_style:#}  {about}");
        }
    }
    _ = write!(template, "\n{heading_style}Options:{heading_style:#}\n{{options}}{{after-help}}");
    engine.help_template(template)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_in_exactly_one_group() {
        let engine = crate::cli::Cli::command();
        let mut commands: Vec<&str> = engine.get_subcommands().map(Command::get_name).collect();
        let mut grouped: Vec<&str> = GROUPS.iter().flat_map(|(_, names)| *names).copied().collect();
        commands.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, commands);
    }
}
