//! Handlers that request input: with `#[ask]` before the handler starts, or through the `Context`.

use mcp_fn::prelude::*;
use mcp_fn::tokio::try_join;
use mcp_fn::{Capability, Sampling};

#[mcp_type]
pub struct Person {
    pub name: String,
}

#[mcp_type]
struct Consent {
    ok: bool,
}

#[mcp_type]
struct Favorite {
    color: String,
}

#[mcp_type]
struct Background {
    context: String,
}

/// Elicits the user's name.
#[mcp_tool]
fn test_input_required_result_elicitation(
    #[ask("What is your name?")] user_name: Person,
) -> String {
    format!("Hello, {}!", user_name.name)
}

/// Elicits the user's name after it has started.
#[mcp_tool]
async fn test_streaming_elicitation(ctx: Context) -> Result<String, ToolError> {
    ctx.progress(1, 2);
    let user: Person = ctx.elicit("user_name", "What is your name?").await?;
    Ok(format!("Hello, {}!", user.name))
}

/// Runs only if the request state is echoed.
#[mcp_tool]
fn test_input_required_result_request_state(#[ask("Please confirm")] confirm: Consent) -> String {
    format!("state-ok, confirmed: {}", confirm.ok)
}

/// Runs only if the request state is echoed unchanged.
#[mcp_tool]
fn test_input_required_result_tampered_state(#[ask("Please confirm")] confirm: Consent) -> bool {
    confirm.ok
}

/// Sends two elicitation requests in sequence.
#[mcp_tool]
async fn test_input_required_result_multi_round(ctx: Context) -> Result<String, ToolError> {
    let user: Person = ctx.elicit("step1", "Step 1: What is your name?").await?;
    let favorite: Favorite = ctx.elicit("step2", "Step 2: What is your favorite color?").await?;
    Ok(format!("{} likes {}.", user.name, favorite.color))
}

/// Sends elicitation, sampling and roots requests concurrently.
#[mcp_tool]
async fn test_input_required_result_multiple_inputs(ctx: Context) -> Result<String, ToolError> {
    let (user, greeting, roots) = try_join!(
        ctx.elicit::<Person>("user_name", "What is your name?"),
        ctx.sample("greeting", Sampling::new("Generate a greeting").max_tokens(50)),
        ctx.roots("client_roots"),
    )?;
    Ok(format!("{} {} has {} roots.", greeting.text(), user.name, roots.len()))
}

/// Passes a prompt to the client's model.
#[mcp_tool]
async fn test_sampling(prompt: String, ctx: Context) -> Result<String, ToolError> {
    let reply = ctx.sample("reply", Sampling::new(prompt).max_tokens(100)).await?;
    Ok(format!("LLM response: {}", reply.text()))
}

/// Sends a fixed sampling request.
#[mcp_tool]
async fn test_input_required_result_sampling(ctx: Context) -> Result<String, ToolError> {
    let request = Sampling::new("What is the capital of France?").max_tokens(100);
    Ok(ctx.sample("capital_question", request).await?.text())
}

/// Fails for a client without the sampling capability.
#[mcp_tool]
async fn test_missing_capability(ctx: Context) -> Result<String, ToolError> {
    test_input_required_result_sampling(ctx).await
}

/// Uses elicitation if the client supports forms, and sampling otherwise.
#[mcp_tool]
async fn test_input_required_result_capabilities(ctx: Context) -> Result<String, ToolError> {
    if ctx.client_supports(Capability::Forms) {
        test_streaming_elicitation(ctx).await
    } else {
        test_input_required_result_sampling(ctx).await
    }
}

/// Lists the client's roots.
#[mcp_tool]
async fn test_input_required_result_list_roots(ctx: Context) -> Result<String, ToolError> {
    let uris: Vec<_> = ctx.roots("client_roots").await?.into_iter().map(|root| root.uri).collect();
    Ok(format!("Roots: {}", uris.join(", ")))
}

/// A prompt that elicits input before it is rendered.
#[mcp_prompt]
fn test_input_required_result_prompt(
    #[ask("What context should the prompt use?")] user_context: Background,
) -> String {
    format!("Answer with this in mind: {}", user_context.context)
}
