//! Prints a result, and saves its binary content.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use mcp_fn_core::json::{self, Members};
use mcp_fn_core::protocol::{
    Content, ContentBlock, Data, PromptResult, ResourceContents, ResourceResult, Role, ToolResult,
};
use serde_json::value::RawValue;

use crate::console::{Console, print_to_stderr};
use crate::error::{CommandError, CommandResult};
use crate::flags::get_value;

pub(super) struct Output<'a> {
    console: &'a Console,
    is_json: bool,
    output_directory: Option<&'a Path>,
    /// The prefix of saved files' names. It contains no text from the server.
    file_stem: String,
}

impl<'a> Output<'a> {
    /// Creates the output directory, so that an invalid path fails before the tool runs.
    pub fn new(console: &'a Console, matches: &'a ArgMatches, target: &str) -> CommandResult<Self> {
        let output_directory = get_value(matches, "save").map(Path::new);
        if let Some(output_directory) = output_directory {
            fs::create_dir_all(output_directory)
                .map_err(|error| create_save_error(output_directory, &error))?;
        }
        let words =
            target.split(|character: char| !character.is_ascii_alphanumeric() && character != '_');
        let mut file_stem = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-");
        file_stem.truncate(64);
        Ok(Self { console, is_json: matches.get_flag("json"), output_directory, file_stem })
    }

    /// The text of an error is left to the caller, since it does not belong on stdout.
    pub fn print_tool_result(&self, result: &ToolResult, raw_json: &str) -> CommandResult {
        self.print_raw_json(raw_json)?;
        let structured = result.structured_json().filter(|_| !result.is_error);
        if let Some(json) = structured.filter(|_| result.content.is_empty()) {
            return self.print_text(json);
        }
        for content in &result.content {
            match content.as_text() {
                Some(_) if result.is_error => {}
                Some(text) if structured.is_some() && self.console.is_terminal() => {
                    self.print_text(&format_json(text))?;
                }
                _ => self.print_content(content)?,
            }
        }
        Ok(())
    }

    pub fn print_resource_result(&self, result: &ResourceResult, raw_json: &str) -> CommandResult {
        self.print_raw_json(raw_json)?;
        // As with `cat`, a single resource is written unchanged to a file or a pipe.
        if let [single_item] = &result.contents[..]
            && !(self.is_json || self.console.is_terminal() || self.output_directory.is_some())
        {
            return Ok(self.console.write_bytes(match &single_item.data {
                Data::Text(text) => text.as_bytes(),
                Data::Bytes(bytes) => bytes,
            })?);
        }
        result.contents.iter().try_for_each(|contents| self.print_resource_contents(contents))
    }

    pub fn print_prompt_result(&self, result: &PromptResult, raw_json: &str) -> CommandResult {
        self.print_raw_json(raw_json)?;
        let shows_roles =
            !matches!(&result.messages[..], [single_item] if single_item.role == Role::User);
        for message in &result.messages {
            if shows_roles {
                self.print_text(if message.role == Role::User { "[user]" } else { "[assistant]" })?;
            }
            self.print_content(&message.content)?;
        }
        Ok(())
    }

    fn print_raw_json(&self, raw_json: &str) -> io::Result<()> {
        if self.is_json { self.console.print(&format_json(raw_json)) } else { Ok(()) }
    }

    fn print_text(&self, text: &str) -> CommandResult {
        if self.is_json { Ok(()) } else { Ok(self.console.print(text)?) }
    }

    fn print_content(&self, content: &Content) -> CommandResult {
        match &content.block {
            ContentBlock::Text(text) => self.print_text(text),
            ContentBlock::Image { data, mime_type } | ContentBlock::Audio { data, mime_type } => {
                self.report_binary_content(data, mime_type)
            }
            ContentBlock::Link(resource) => self.print_text(&resource.uri),
            ContentBlock::Resource(contents) => self.print_resource_contents(contents),
            _ => self.print_text("[content of another kind: see it with --json]"),
        }
    }

    fn print_resource_contents(&self, contents: &ResourceContents) -> CommandResult {
        match &contents.data {
            Data::Text(text) => self.print_text(text),
            Data::Bytes(bytes) => self.report_binary_content(
                bytes,
                contents.mime_type.as_deref().unwrap_or("application/octet-stream"),
            ),
        }
    }

    fn report_binary_content(&self, bytes: &[u8], mime_type: &str) -> CommandResult {
        let description = format!("{} bytes of {mime_type}", bytes.len());
        match self.output_directory {
            Some(output_directory) => {
                let save_result =
                    self.save_file(output_directory, bytes, get_file_extension(mime_type));
                let path =
                    save_result.map_err(|error| create_save_error(output_directory, &error))?;
                print_to_stderr(format!("Saved {description} as {}", path.display()));
            }
            None if self.is_json => {}
            None => print_to_stderr(format!(
                "The result has {description}. To keep them, add --save FOLDER"
            )),
        }
        Ok(())
    }

    /// Uses the first unused file number, so that no file is overwritten.
    fn save_file(
        &self,
        output_directory: &Path,
        bytes: &[u8],
        extension: &str,
    ) -> io::Result<PathBuf> {
        let mut file_number = 1;
        loop {
            let path =
                output_directory.join(format!("{}-{file_number}.{extension}", self.file_stem));
            match File::create_new(&path) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => file_number += 1,
                file => return file?.write_all(bytes).map(|()| path),
            }
        }
    }
}

fn create_save_error(output_directory: &Path, error: &io::Error) -> CommandError {
    CommandError::Failed(format!("cannot save in {}: {error}", output_directory.display()))
}

/// Such as `png` for `image/png`, and `svg` for `image/svg+xml`.
fn get_file_extension(mime_type: &str) -> &str {
    let subtype = mime_type.split(['/', '+', ';']).nth(1).unwrap_or_default();
    let is_valid_extension = (1..=8).contains(&subtype.len())
        && subtype.bytes().all(|byte| byte.is_ascii_alphanumeric());
    if is_valid_extension { subtype } else { "bin" }
}

/// Pretty-prints JSON, preserving key order and number precision. Other text is unchanged.
fn format_json(raw_json: &str) -> String {
    let mut buffer = String::with_capacity(raw_json.len());
    write_indented_json(&mut buffer, raw_json, "\n");
    buffer
}

fn write_indented_json(buffer: &mut String, raw_json: &str, line_start: &str) {
    const MAX_DEPTH: usize = 128;
    let child_line_start = format!("{line_start}  ");
    let (open, children, close): (_, Vec<_>, _) = match raw_json.trim_start().chars().next() {
        Some('{') => {
            let Members(members) = json::parse(raw_json).unwrap_or_default();
            ('{', members.into_iter().map(|(key, value)| (key, ": ", value)).collect(), '}')
        }
        Some('[') => {
            let elements: Vec<&RawValue> = json::parse(raw_json).unwrap_or_default();
            ('[', elements.iter().map(|element| ("", "", element.get())).collect(), ']')
        }
        _ => return buffer.push_str(raw_json),
    };
    if children.is_empty() || child_line_start.len() > 2 * MAX_DEPTH {
        return buffer.push_str(raw_json);
    }
    for (index, (key, colon, value)) in children.into_iter().enumerate() {
        buffer.push(if index == 0 { open } else { ',' });
        buffer.extend([&child_line_start, key, colon]);
        write_indented_json(buffer, value, &child_line_start);
    }
    buffer.push_str(line_start);
    buffer.push(close);
}
