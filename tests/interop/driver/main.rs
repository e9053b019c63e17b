//! Lets a check use our client: it reads steps as JSON from stdin, and prints each one's outcome.
//!
//! The arguments are a revision or `auto`, and then a URL or a command.

use std::sync::mpsc;

use anyhow::{Context, Result, bail};
use mcp_fn::client::{Answer, Change, Client, Notification, Reference};
use mcp_fn::{LogLevel, Root, Sampled};
use serde_json::{Value, json};

async fn take(client: &Client, step: &Value) -> Result<Value> {
    let word = |at: usize| step[at].as_str().unwrap_or_default();
    Ok(match word(0) {
        "revision" => json!(client.server().revision),
        "tools" => client.tools().await?.into_iter().map(|tool| tool.name).collect(),
        "resources" => client.resources().await?.into_iter().map(|one| one.uri).collect(),
        "templates" => client.resource_templates().await?.into_iter().map(|one| one.uri).collect(),
        "prompts" => client.prompts().await?.into_iter().map(|prompt| prompt.name).collect(),
        "call" => match client.call_tool(word(1), &step[2]).await? {
            result if result.is_error => json!({ "failed": result.text() }),
            result => result.text().into(),
        },
        "value" => client.call(word(1), &step[2]).await?,
        "read" => client.read_resource(word(1)).await?.text().into(),
        "prompt" => client.get_prompt(word(1), &step[2]).await?.text().into(),
        "complete" => {
            client.complete(Reference::Prompt(word(1)), word(2), word(3), ()).await?.values.into()
        }
        "watch" => {
            let mut changes = client.subscribe(word(1)).await?;
            client.call_tool(word(2), ()).await?;
            json!(changes.next().await? == Change::Updated(word(1).into()))
        }
        other => bail!("there is no step {other}"),
    })
}

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [revision, server, rest @ ..] = &arguments[..] else { bail!("too few arguments") };
    let (hear, heard) = mpsc::channel();
    let mut settings = Client::builder()
        .on_progress(|_| {})
        .on_log(LogLevel::Debug, |_| {})
        .on_notification(move |notification| drop(hear.send(notification)))
        .on_form(async |_| Answer::Accept(json!({ "name": "Ada" })))
        .on_sample(async |_| Ok(Sampled::new("none", ["a sampled reply".into()])))
        .on_roots(async || vec![Root { uri: "file:///work".into(), name: None }]);
    if revision != "auto" {
        settings = settings.revision(revision.parse()?);
    }
    let mut command = std::process::Command::new(server);
    command.args(rest);
    let client = match server.contains("://") {
        true => settings.http(server).await?,
        false => settings.spawn(command).await?,
    };
    for step in serde_json::from_reader::<_, Vec<Value>>(std::io::stdin())? {
        let outcome = match step[0] == "progress" {
            true => heard
                .try_iter()
                .filter(|one| matches!(one, Notification::Progress(_)))
                .count()
                .into(),
            false => take(&client, &step).await.with_context(|| step.to_string())?,
        };
        println!("{outcome}");
    }
    client.close().await;
    Ok(())
}
