//! The `install` and `uninstall` commands.

mod entry;
mod file;
mod hosts;
mod json;
mod json_layout;
mod launch;
mod toml;
mod values;

use std::fmt::Display;
use std::io::Write;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;
use clap::{Arg, ArgAction, ArgMatches, Command};

use self::entry::{EditResult, Entry, ServerConfig};
use self::file::ConfigFile;
use self::hosts::{HOSTS, Host, Syntax};
pub use self::launch::LaunchSettings;
use crate::builder::Builder;
use crate::console::print_to_stderr;
use crate::error::{CommandError, CommandResult};
use crate::flags::{create_switch, get_value, get_values};

pub(crate) fn create_commands() -> [Command; 2] {
    let common_args = [
        Arg::new("host")
            .value_name("HOST")
            .required(true)
            .value_parser(HOSTS.map(|host| host.name)),
        create_switch("project", "Use the current directory's file, in place of the user's"),
        (Arg::new("name").long("name").value_name("NAME"))
            .value_parser(NonEmptyStringValueParser::new())
            .help("The entry's name, in place of the server's"),
        create_switch("force", "Proceed even if the name belongs to another program"),
        create_switch("dry-run", "Print what would change, and write nothing"),
    ];
    let install =
        Command::new("install").about("Add this server to a host").args(&common_args).args([
            (Arg::new("env").long("env").value_name("KEY[=VALUE]").action(ArgAction::Append))
                .help("Set a variable for the server. A bare KEY takes its value from this shell"),
            create_switch("expand", "Let the host replace ${VARIABLES} in the values"),
            (Arg::new("arguments").value_name("ARGUMENT").num_args(1..).last(true))
                .help("What the host passes to the server"),
        ]);
    [install, Command::new("uninstall").about("Remove this server from a host").args(common_args)]
}

pub(crate) fn run_install(builder: Builder, matches: &ArgMatches) -> CommandResult {
    // Building reports configuration errors, which a host would show only as a disconnection.
    let server = builder.build()?;
    let launch = server.state::<LaunchSettings>();
    let mut entry = create_current_program_entry()?;
    if let Some(launch) = &launch {
        entry.arguments = [&launch.source_arguments[..], &launch.arguments].concat();
        entry.variables.clone_from(&launch.variables);
    }
    entry.arguments.extend(get_values(matches, "arguments").map(String::from));
    for text in get_values(matches, "env") {
        entry.variables.push(parse_variable(text)?);
    }
    let target = InstallTarget::open(&server.info().name, matches)?;
    let InstallTarget { host, name, path, .. } = &target;
    let is_project = matches.get_flag("project");
    if launch.is_none() {
        let [install_command, _] = create_commands();
        values::reject_dropped_arguments(&install_command, host, &entry)?;
    }
    if !matches.get_flag("expand") {
        values::reject_variable_references(host, &entry, is_project)?;
    }
    let mut config = target.parse_config(target.file.text())?;
    let previous_command = target.add_path_context(config.find_command(name))?;
    let source_arguments = launch.as_ref().map_or(&[][..], |launch| &launch.source_arguments);
    let existing_entry = target.classify_entry(
        &*config,
        &entry,
        source_arguments,
        "replace it, with all its settings",
    )?;
    if existing_entry == ExistingEntry::OtherProgram {
        target.add_path_context(config.remove_entry(name))?;
        config = target.parse_config(&config.to_text())?;
    }
    target.add_path_context(config.merge_entry(name, &entry))?;

    let path = path.display();
    let text = config.to_text();
    if target.file.has_contents(&text) {
        print_line(format!("{name} is already in {path}."))?;
    } else if target.is_dry_run {
        let mut preview = target.parse_config("")?;
        target.add_path_context(preview.merge_entry(name, &entry.with_redacted_values()))?;
        print_line(format!("Would set this in {path}:\n{}", preview.to_text().trim()))?;
    } else {
        target.write_config(&text)?;
        let verb = if existing_entry == ExistingEntry::None { "Added" } else { "Updated" };
        print_line(format!("{verb} {name} in {path}.\n{}", host.next_step))?;
    }
    if let Some(previous_command) = previous_command
        && existing_entry == ExistingEntry::SameProgram
        && previous_command != entry.command
    {
        print_line(format!("This program replaces {previous_command}, with the same settings."))?;
    }
    target.print_warnings(&entry, is_project);
    Ok(())
}

pub(crate) fn run_uninstall(builder: &Builder, matches: &ArgMatches) -> CommandResult {
    let target = InstallTarget::open(&builder.info().name, matches)?;
    let name = &target.name;
    let path = target.path.display();
    let mut config = target.parse_config(target.file.text())?;
    if target.classify_entry(&*config, &create_current_program_entry()?, &[], "remove it")?
        == ExistingEntry::None
    {
        return print_line(format!("There is no {name} in {path}."));
    }
    target.add_path_context(config.remove_entry(name))?;
    if target.is_dry_run {
        return print_line(format!("Would remove {name} from {path}."));
    }
    target.write_config(&config.to_text())?;
    print_line(format!("Removed {name} from {path}."))
}

/// The entry name and the configuration file that a command edits.
struct InstallTarget {
    host: &'static Host,
    name: String,
    path: PathBuf,
    file: ConfigFile,
    is_forced: bool,
    is_dry_run: bool,
}

/// The program that the entry with this name starts.
#[derive(PartialEq)]
enum ExistingEntry {
    None,
    SameProgram,
    OtherProgram,
}

impl InstallTarget {
    fn open(server: &str, matches: &ArgMatches) -> CommandResult<Self> {
        let host = HOSTS.iter().find(|host| Some(host.name) == get_value(matches, "host"));
        let host = host.expect("the parser accepts only the hosts' names");
        let name = get_value(matches, "name").unwrap_or(server).to_owned();
        if !crate::inspect::is_portable_name(&name) {
            return Err(CommandError::Usage(format!(
                "hosts reject the name {name:?}. Give --name one with only letters, digits, _ and -"
            )));
        }
        let path = if matches.get_flag("project") {
            host.get_project_config_path()
        } else {
            host.get_user_config_path()
        }?;
        let file = ConfigFile::read(&path).map_err(|error| create_edit_error(&path, error))?;
        let is_forced = matches.get_flag("force");
        let is_dry_run = matches.get_flag("dry-run");
        Ok(Self { host, name, path, file, is_forced, is_dry_run })
    }

    fn parse_config(&self, text: &str) -> CommandResult<Box<dyn ServerConfig>> {
        Ok(match self.host.syntax {
            Syntax::Toml => {
                Box::new(self.add_path_context(toml::Toml::open(text, self.host.servers_key))?)
            }
            _ => Box::new(self.add_path_context(json::Json::open(text, self.host))?),
        })
    }

    fn classify_entry(
        &self,
        config: &dyn ServerConfig,
        entry: &Entry,
        source_arguments: &[String],
        action: &str,
    ) -> CommandResult<ExistingEntry> {
        let has_same_source = config.find_arguments(&self.name).starts_with(source_arguments);
        match self.add_path_context(config.find_command(&self.name))? {
            None => Ok(ExistingEntry::None),
            Some(command) if entry.is_started_by(&command) && has_same_source => {
                Ok(ExistingEntry::SameProgram)
            }
            Some(_) if self.is_forced => Ok(ExistingEntry::OtherProgram),
            Some(command) => {
                let difference = if entry.is_started_by(&command) {
                    "has another source"
                } else {
                    "is another program"
                };
                self.add_path_context(Err(format!(
                    "its server {} {difference}. Choose another --name, or add --force to {action}",
                    self.name
                )))
            }
        }
    }

    fn add_path_context<T>(&self, result: EditResult<T>) -> CommandResult<T> {
        result.map_err(|cause| create_edit_error(&self.path, cause))
    }

    fn write_config(&self, text: &str) -> CommandResult {
        self.file.replace(text).map_err(|error| create_edit_error(&self.path, error))
    }

    fn print_warnings(&self, entry: &Entry, is_project: bool) {
        let host = self.host.name;
        let path = self.path.display();
        if self.host.syntax == Syntax::Json
            && let Err(message) = json::validate_strict_json(self.file.text())
        {
            print_to_stderr(format!(
                "warning: {host} reads only plain JSON. Before this edit, {path} had: {message}"
            ));
        }
        if !entry.variables.is_empty() && is_project {
            print_to_stderr(format!(
                "warning: {path} holds the --env values. Do not commit secrets."
            ));
        }
        if !entry.variables.is_empty() && self.file.is_readable_by_others() {
            print_to_stderr(format!(
                "warning: others can read {path}. To stop that, `chmod 600` it."
            ));
        }
        values::warn_of_relative_paths(entry);
        if entry.is_in_build_directory() {
            print_to_stderr(format!(
                "note: the host runs {}, so it gets each new build, and `cargo clean` removes it. \
                 For a lasting copy, `cargo install` it and run that one's `install {host}`.",
                entry.command
            ));
        }
    }
}

fn create_edit_error(path: &std::path::Path, cause: impl Display) -> CommandError {
    CommandError::Failed(format!("{} was left as it is: {cause}", path.display()))
}

fn print_line(text: String) -> CommandResult {
    Ok(writeln!(std::io::stdout(), "{text}")?)
}

fn create_current_program_entry() -> CommandResult<Entry> {
    let command = std::env::current_exe()?.into_os_string().into_string().map_err(|path| {
        CommandError::Failed(format!("the path {path:?} is not UTF-8. Move the program"))
    })?;
    Ok(Entry { command, arguments: Vec::new(), variables: Vec::new() })
}

fn parse_variable(text: &str) -> CommandResult<(String, String)> {
    let (key, value) = match text.split_once('=') {
        Some((key, value)) => (key, Some(value.into())),
        None => (text, std::env::var(text).ok()),
    };
    // The text is not echoed, since it may be a secret whose key was omitted.
    let message = "--env takes KEY=VALUE, or a KEY that is set in this shell";
    let value = value.filter(|_| !key.is_empty()).ok_or(CommandError::Usage(message.into()))?;
    Ok((key.into(), value))
}
