//! The top level of `--help`, with the commands grouped by task.

use clap::{Command, builder::StyledStr};

const GROUPS: [(&str, &str); 7] = [
    ("Set up", "init validate pause install uninstall demo completions"),
    ("Answer", "inbox show answer hold console top"),
    ("Run agents", "run status log diff undo merge send stop bind clean"),
    ("Rules and projects", "policy check grant budget project"),
    ("The record", "decisions audit usage price prune backup restore"),
    ("Teams", "login logout token people"),
    ("Server and hooks", "serve shutdown hook"),
];

/// clap lists all commands under one heading, so the list goes into the template.
pub fn grouped(root: Command) -> Command {
    let (heading, literal) = (*root.get_styles().get_header(), *root.get_styles().get_literal());
    let mut template = "{about-with-newline}\n{usage-heading} {usage}\n\n".to_owned();
    for (title, names) in GROUPS {
        template += &format!("{heading}{title}:{heading:#}\n");
        for command in names.split(' ').filter_map(|name| root.find_subcommand(name)) {
            let about = command.get_about().map(StyledStr::to_string).unwrap_or_default();
            template += &format!("  {literal}{:<13}{literal:#}{about}\n", command.get_name());
        }
        template.push('\n');
    }
    root.help_template(format!("{template}{heading}Options:{heading:#}\n{{options}}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_is_in_one_group() {
        let root = crate::Cli::command();
        let shown = root.get_subcommands().filter(|command| !command.is_hide_set());
        let mut shown = Vec::from_iter(shown.map(clap::Command::get_name));
        let mut grouped =
            Vec::from_iter(super::GROUPS.iter().flat_map(|(_, names)| names.split(' ')));
        shown.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, shown);
    }
}
