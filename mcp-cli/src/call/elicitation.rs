//! Handles the server's elicitation requests by prompting on the terminal.

use std::sync::Arc;

use mcp_fn_client::{Answer, Form, Visit};
use mcp_fn_core::protocol::JsonObject;
use serde_json::{Number, Value};
use tokio::sync::oneshot;

use super::terminal::{LineReader, Terminal};
use crate::console::print_to_stderr;
use crate::schema::{Field, format_unquoted, list_choices, list_fields};

pub(super) async fn elicit_form(terminal: Arc<Terminal>, form: Form) -> Answer {
    run_elicitation(terminal, form.message, move |mut reader| {
        let fields = list_fields(&form.schema);
        let mut content = JsonObject::new();
        if fields.is_empty() {
            return read_confirmation(&mut reader, "Continue?");
        }
        for field in &fields {
            let value = read_field(&mut reader, field)?;
            if !value.is_null() {
                content.insert(field.name.into(), value);
            }
        }
        Some(Answer::Accept(content.into()))
    })
    .await
}

pub(super) async fn elicit_url(terminal: Arc<Terminal>, visit: Visit) -> Answer {
    let message = format!("{}\n  {}", visit.message, visit.url);
    run_elicitation(terminal, message, |mut reader| {
        read_confirmation(&mut reader, "Have you opened that page?")
    })
    .await
}

/// The end of input cancels the elicitation. With no terminal, it is declined.
async fn run_elicitation(
    terminal: Arc<Terminal>,
    message: String,
    read_response: impl FnOnce(LineReader) -> Option<Answer> + Send + 'static,
) -> Answer {
    let (sender, receiver) = oneshot::channel();
    // Not `spawn_blocking`: at exit, a runtime waits for its blocking threads to finish reading.
    let spawn_result = std::thread::Builder::new().spawn(move || {
        sender.send(terminal.prompt_user(&message, read_response).unwrap_or_else(|| {
            terminal.print_message(&format!(
                "The server asks: {message}\nThere is no terminal to answer on, so this was declined."
            ));
            Some(Answer::Decline)
        }))
    });
    if let Err(error) = spawn_result {
        print_to_stderr(format!(
            "cannot start a thread to read the answer, so it was cancelled: {error}"
        ));
    }
    receiver.await.ok().flatten().unwrap_or(Answer::Cancel)
}

fn read_confirmation(reader: &mut LineReader, label: &str) -> Option<Answer> {
    let line = reader.prompt_line(&format!("  {label} (y/N)"))?;
    Some(if parse_boolean(&line) == Some(true) { Answer::yes() } else { Answer::Decline })
}

/// Prompts until the value is valid. An empty line selects the default, or null if the
/// field is optional.
fn read_field(reader: &mut LineReader, field: &Field) -> Option<Value> {
    let default = &field.schema["default"];
    let hint = match (field.schema["type"].as_str(), default.as_bool()) {
        (Some("boolean"), Some(true)) => "Y/n".into(),
        (Some("boolean"), Some(false)) => "y/N".into(),
        (Some("boolean"), None) => "y/n".into(),
        (Some("array"), _) => format!("{}, with commas between", field.format_summary()),
        _ => field.format_summary(),
    };
    if let Some(description) = field.description() {
        print_to_stderr(format!("  {description}"));
    }
    let label = format!("  {} ({hint})", field.schema["title"].as_str().unwrap_or(field.name));
    loop {
        let line = reader.prompt_line(&label)?;
        let value = if line.is_empty() {
            (!field.is_required || !default.is_null()).then(|| default.clone())
        } else {
            parse_field_value(&line, field.schema)
        };
        match value {
            Some(value) => return Some(value),
            None => print_to_stderr("  That does not fit. Try again, or press Ctrl-D to cancel."),
        }
    }
}

fn parse_field_value(text: &str, schema: &Value) -> Option<Value> {
    let choices = list_choices(schema);
    if !choices.is_empty() {
        return choices.into_iter().find(|choice| format_unquoted(choice) == text.trim()).cloned();
    }
    let is_in_range = |value: f64, min_keyword: &str, max_keyword: &str| {
        schema[min_keyword].as_f64().is_none_or(|min| value >= min)
            && schema[max_keyword].as_f64().is_none_or(|max| value <= max)
    };
    match schema["type"].as_str() {
        Some("boolean") => parse_boolean(text).map(Value::from),
        Some(type_name @ ("integer" | "number")) => {
            let number: Number = text.trim().parse().ok()?;
            let has_expected_type = type_name == "number" || !number.is_f64();
            (has_expected_type && is_in_range(number.as_f64()?, "minimum", "maximum"))
                .then(|| number.into())
        }
        Some("array") => {
            text.split(',').map(|item| parse_field_value(item.trim(), &schema["items"])).collect()
        }
        _ => {
            is_in_range(text.chars().count() as f64, "minLength", "maxLength").then(|| text.into())
        }
    }
}

fn parse_boolean(text: &str) -> Option<bool> {
    match text.trim().to_lowercase().as_str() {
        "y" | "yes" | "true" => Some(true),
        "n" | "no" | "false" => Some(false),
        _ => None,
    }
}
