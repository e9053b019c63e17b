//! Prompts.

use mcp_fn::prelude::*;
use mcp_fn::{Completion, ResourceContents};

/// A prompt with no arguments.
#[mcp_prompt]
fn test_simple_prompt() -> &'static str {
    "This is a simple prompt for testing."
}

/// A prompt that repeats its arguments.
#[mcp_prompt]
fn test_prompt_with_arguments(
    /// First test argument.
    #[arg(complete = complete_word)]
    arg1: &str,
    /// Second test argument.
    arg2: &str,
) -> String {
    format!("Prompt with arguments: arg1='{arg1}', arg2='{arg2}'")
}

fn complete_word(completion: Completion) -> Vec<String> {
    completion.matching(["paris", "park", "party", "test"])
}

/// A prompt that embeds a resource.
#[mcp_prompt]
fn test_prompt_with_embedded_resource(
    /// URI of the resource to embed.
    #[arg(rename = "resourceUri")]
    uri: &str,
) -> [Message; 2] {
    let text = ResourceContents::text("Embedded resource content for testing.");
    [
        Message::user(Content::resource(uri, text.mime_type("text/plain"))),
        Message::user("Please process the embedded resource above."),
    ]
}

/// A prompt that contains an image.
#[mcp_prompt]
fn test_prompt_with_image() -> [Message; 2] {
    [
        Message::user(Content::image(crate::media::PNG, "image/png")),
        Message::user("Please analyze the image above."),
    ]
}
