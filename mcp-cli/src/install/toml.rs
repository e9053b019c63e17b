//! Editing TOML, with its comments and layout.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::entry::{EditResult, Entry, ServerConfig};
use super::file::get_line_number;

pub(super) struct Toml {
    original: String,
    /// The original as the library prints it: with other line ends, and dotted keys in groups.
    reprinted: String,
    document: DocumentMut,
    key: &'static str,
}

impl Toml {
    pub fn open(text: &str, key: &'static str) -> EditResult<Self> {
        // The error's own text quotes the line, which may hold a secret.
        let document: DocumentMut = text.parse().map_err(|error: toml_edit::TomlError| {
            let line = get_line_number(text.as_bytes(), error.span().unwrap_or_default().start);
            format!("line {line}: {}", error.message())
        })?;
        Ok(Self { original: text.into(), reprinted: document.to_string(), document, key })
    }

    fn get_or_insert_servers(&mut self) -> EditResult<&mut Item> {
        let mut implicit_table = Table::new();
        implicit_table.set_implicit(true);
        get_or_insert_table(self.document.as_table_mut(), self.key, implicit_table.into())
    }
}

impl ServerConfig for Toml {
    fn find_command(&self, name: &str) -> EditResult<Option<String>> {
        let server = self.document.get(self.key).and_then(|servers| servers.get(name));
        Ok(server.map(|server| server.get("command").and_then(Item::as_str).unwrap_or("").into()))
    }

    fn find_arguments(&self, name: &str) -> Vec<String> {
        let server = self.document.get(self.key).and_then(|servers| servers.get(name));
        let arguments = server.and_then(|server| server.get("args")?.as_array());
        arguments
            .into_iter()
            .flatten()
            .map_while(|argument| argument.as_str().map(Into::into))
            .collect()
    }

    fn merge_entry(&mut self, name: &str, entry: &Entry) -> EditResult {
        let servers = self.get_or_insert_servers()?;
        let empty_table =
            if servers.is_table() { Table::new().into() } else { InlineTable::new().into() };
        let server = as_table_mut(get_or_insert_table(as_table_mut(servers), name, empty_table)?);
        set_value(server, "command", entry.command.as_str().into());
        if !entry.arguments.is_empty() {
            set_value(server, "args", Array::from_iter(&entry.arguments).into());
        }
        for (key, value) in &entry.variables {
            set_value(
                as_table_mut(get_or_insert_table(server, "env", InlineTable::new().into())?),
                key,
                value.into(),
            );
        }
        Ok(())
    }

    fn remove_entry(&mut self, name: &str) -> EditResult {
        // A comment above the entry may be about anything, such as a server that is commented out.
        let servers = as_table_mut(self.get_or_insert_servers()?);
        let key_prefix = servers.key(name).and_then(|key| key.leaf_decor().prefix()).cloned();
        let removed = servers.remove(name);
        let table = removed.as_ref().and_then(Item::as_table);
        let prefix = table.and_then(|table| table.decor().prefix()).or(key_prefix.as_ref());
        let Some(comments) = prefix.and_then(|raw| raw.as_str()).filter(|text| text.contains('#'))
        else {
            return Ok(());
        };
        let mut edited = self.document.to_string();
        let comments = comments.replace('\r', "");
        let start = self.reprinted.find(&comments).unwrap_or(usize::MAX);
        let has_same_prefix = self
            .reprinted
            .get(..start)
            .is_some_and(|preceding_text| edited.starts_with(preceding_text));
        edited.insert_str(if has_same_prefix { start } else { edited.len() }, &comments);
        self.document = edited.parse().map_err(|_| "its comments could not be kept")?;
        Ok(())
    }

    /// Splices the changed lines into the original text, so that all other lines are preserved.
    fn to_text(&self) -> String {
        let edited = self.document.to_string();
        let old_lines = Vec::from_iter(self.reprinted.lines());
        let new_lines = Vec::from_iter(edited.lines());
        let prefix_length = old_lines
            .iter()
            .zip(&new_lines)
            .take_while(|(old_line, new_line)| old_line == new_line)
            .count();
        let reversed_pairs =
            old_lines[prefix_length..].iter().rev().zip(new_lines[prefix_length..].iter().rev());
        let suffix_length =
            reversed_pairs.take_while(|(old_line, new_line)| old_line == new_line).count();

        let line_end = if self.original.contains("\r\n") { "\r\n" } else { "\n" };
        let terminate_line =
            |line: &&str| format!("{line}{}", if line.ends_with('\n') { "" } else { line_end });
        let original = Vec::from_iter(self.original.split_inclusive('\n'));
        let changed = &new_lines[prefix_length..new_lines.len() - suffix_length];
        let original_suffix = &original[original.len().saturating_sub(suffix_length)..];
        let mut spliced: String = original
            .iter()
            .take(prefix_length)
            .chain(changed)
            .chain(original_suffix)
            .map(terminate_line)
            .collect();
        if !self.original.is_empty() && !self.original.ends_with('\n') {
            spliced.truncate(spliced.trim_end_matches(['\r', '\n']).len());
        }
        // Lines do not pair up if the edit is among dotted keys that the library has moved.
        let round_trips = spliced.parse::<DocumentMut>().is_ok_and(|document| {
            document.to_string().trim_end().lines().eq(edited.trim_end().lines())
        });
        if round_trips { spliced } else { new_lines.iter().map(terminate_line).collect() }
    }
}

/// The table with this name. `empty_table` is inserted if it is missing.
fn get_or_insert_table<'a>(
    parent: &'a mut dyn TableLike,
    name: &str,
    empty_table: Item,
) -> EditResult<&'a mut Item> {
    let item = parent.entry(name).or_insert(empty_table);
    if item.is_table_like() { Ok(item) } else { Err(format!("{name:?} must be a table")) }
}

fn as_table_mut(child: &mut Item) -> &mut dyn TableLike {
    child.as_table_like_mut().expect("`get_or_insert_table` returns only tables")
}

/// Preserves the formatting of an unchanged value, and the trailing comment of a changed one.
fn set_value(table: &mut dyn TableLike, key: &str, mut new_value: Value) {
    fn list_strings(value: &Value) -> Vec<Option<&str>> {
        value
            .as_array()
            .map_or(vec![value.as_str()], |list| list.iter().map(Value::as_str).collect())
    }
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old_value)
            if old_value.is_array() == new_value.is_array()
                && list_strings(old_value) == list_strings(&new_value) => {}
        Some(old_value) => {
            *new_value.decor_mut() = old_value.decor().clone();
            *old_value = new_value;
        }
        None => {
            table.insert(key, new_value.into());
        }
    }
}
