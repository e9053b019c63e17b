//! Reads the tools and the annotated tasks of a LiveMCPBench checkout.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Context;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Dataset {
    /// Each definition has its server's name as a prefix, since names repeat between servers.
    pub tools: Vec<Value>,
    /// The original name of each prefixed name.
    pub original_names: BTreeMap<String, String>,
    pub tasks: Vec<Task>,
}

pub struct Task {
    pub question: String,
    pub steps: Vec<String>,
    /// The original names of the tools that the task needs, if they are in the tool set.
    pub expected_tools: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Package {
    tools: BTreeMap<String, ServerTools>,
}

#[derive(Deserialize)]
struct ServerTools {
    tools: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Annotation {
    question: String,
    #[serde(rename = "Annotator Metadata")]
    metadata: Metadata,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Metadata {
    steps: String,
    tools: String,
}

fn read_json<T: DeserializeOwned>(path: &Path) -> anyhow::Result<T> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(serde_json::from_slice(&bytes)?)
}

/// The entries of a numbered list.
fn split_entries(list: &str) -> impl Iterator<Item = String> {
    let is_numbering = |character: char| character.is_ascii_digit() || ". ".contains(character);
    let entries = list.lines().map(move |line| line.trim_start_matches(is_numbering));
    entries.map(str::trim).filter(|entry| !entry.is_empty()).map(String::from)
}

impl Dataset {
    pub fn read(directory: &Path) -> anyhow::Result<Self> {
        let packages: Vec<Package> = read_json(&directory.join("tools/LiveMCPTool/tools.json"))?;
        let mut tools = Vec::new();
        let mut original_names = BTreeMap::new();
        for (server, server_tools) in packages.into_iter().flat_map(|package| package.tools) {
            let prefix = server.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            for mut tool in server_tools.tools {
                let name = tool["name"].as_str().context("a tool has no name")?.to_owned();
                let prefixed_name = format!("{prefix}_{name}");
                tool["name"] = prefixed_name.as_str().into();
                if original_names.insert(prefixed_name, name).is_none() {
                    tools.push(tool);
                }
            }
        }
        let known_names: BTreeSet<_> = original_names.values().collect();
        let annotations: Vec<Annotation> =
            read_json(&directory.join("annotated_data/all_annotations.json"))?;
        let tasks = annotations.into_iter().map(|Annotation { question, metadata }| Task {
            question,
            steps: split_entries(&metadata.steps).collect(),
            expected_tools: split_entries(&metadata.tools)
                .filter(|name| known_names.contains(name))
                .collect(),
        });
        let tasks = tasks.filter(|task| !task.expected_tools.is_empty()).collect();
        Ok(Self { tools, original_names, tasks })
    }
}
