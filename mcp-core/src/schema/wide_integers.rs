//! Finds 128-bit integers in positions that serde buffers, where it cannot read them.
//!
//! The schema does not show which positions those are, so a sample is deserialized for each one.

use super::experiment::Attempt;
use super::number::Number;
use super::shape::{Kind, NodeId, Record, Shape};
use crate::json;

/// Samples are nested no deeper than this.
const MAX_DEPTH: usize = 8;

/// A JSON value that holds one 128-bit integer.
struct Sample {
    path: String,
    json: String,
}

impl Shape {
    /// The path of each 128-bit integer below node `node_id` that `parse` rejects whatever its value.
    pub(crate) fn find_unreadable_integers<T>(
        &self,
        node_id: NodeId,
        parse: fn(&str) -> serde_json::Result<T>,
    ) -> Vec<String> {
        let is_unreadable = |sample: &Sample| {
            let cause = Attempt::capture(parse(&sample.json).err()).describe_cause();
            cause.is_some_and(|cause| cause.contains("128 is not supported"))
        };
        let samples = self.create_samples(node_id, &mut Vec::new());
        samples.into_iter().filter(is_unreadable).map(|sample| sample.path).collect()
    }

    fn create_samples(&self, node_id: NodeId, ancestors: &mut Vec<NodeId>) -> Vec<Sample> {
        let mut samples = Vec::new();
        if ancestors.len() == MAX_DEPTH || ancestors.contains(&node_id) {
            return samples;
        }
        ancestors.push(node_id);
        for kind in self.get_node(node_id).iter_kinds() {
            match kind {
                Kind::Number(range) => {
                    let max_64_bit = Number::Integer(u64::MAX.into());
                    if range.capacity.is_some_and(|(_, max)| max > max_64_bit) {
                        samples.push(Sample { path: String::new(), json: "1".into() });
                    }
                }
                Kind::List(list) => {
                    for Sample { path, json } in
                        self.create_samples(list.get_item_node(0), ancestors)
                    {
                        samples
                            .push(Sample { path: format!("[0]{path}"), json: format!("[{json}]") });
                    }
                }
                Kind::Record(record) => {
                    let fields = record.fields.iter().map(|field| (&*field.name, field.node));
                    for (key, child) in fields.chain(record.rest.map(|values| ("0", values))) {
                        for Sample { path, json } in self.create_samples(child, ancestors) {
                            let json = self.create_object(record, Some((key, &json)), 0);
                            samples.push(Sample { path: format!(".{key}{path}"), json });
                        }
                    }
                }
                _ => {}
            }
        }
        ancestors.pop();
        samples
    }

    /// An object with `first_member`, followed by a placeholder for each other required field.
    fn create_object(
        &self,
        record: &Record,
        first_member: Option<(&str, &str)>,
        depth: usize,
    ) -> String {
        let format_member = |key: &str, value: &str| format!("{}:{value}", json::quote(key));
        let mut members =
            Vec::from_iter(first_member.map(|(key, value)| format_member(key, value)));
        for field in record.fields.iter().filter(|field| field.required) {
            if first_member.is_none_or(|(key, _)| key != field.name) {
                members
                    .push(format_member(&field.name, &self.create_placeholder(field.node, depth)));
            }
        }
        format!("{{{}}}", members.join(","))
    }

    fn create_placeholder(&self, node_id: NodeId, depth: usize) -> String {
        match self.get_node(node_id).iter_kinds().next() {
            Some(Kind::Boolean) => "true".into(),
            Some(Kind::Number(_)) => "1".into(),
            Some(Kind::Text(text)) => json::quote(
                text.format.as_ref().and_then(|format| format.get_example()).unwrap_or("1"),
            ),
            Some(Kind::Choice(values)) => values.first().cloned().unwrap_or_default().to_string(),
            Some(Kind::List(_)) => "[]".into(),
            Some(Kind::Record(record)) if depth < MAX_DEPTH => {
                self.create_object(record, None, depth + 1)
            }
            _ => "null".into(),
        }
    }
}
