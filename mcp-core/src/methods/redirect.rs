//! Rewrites the call of a redirecting tool, before middleware sees it.

use super::arguments::read_arguments;
use crate::json;
use crate::server::handler::Context;
use crate::server::registry::Kind;
use crate::uri_template::Variables;

/// Leaves the request unchanged on any failure, which the redirecting tool then reports.
pub(super) async fn apply_redirect(ctx: &Context) -> Option<()> {
    let call = ctx.call();
    let name = call.request().target()?;
    let redirect = call.server().registry().get(Kind::Tool, name)?.item.redirect.clone()?;
    let entry = call.find_item(Kind::Tool, name).ok()?;
    let ctx = ctx.for_item(&entry);
    let slots = read_arguments(&ctx, &entry, &Variables::default()).ok()?;
    let target = redirect(entry.signature.run_extractors(slots, &ctx).await.ok()?).ok()?;
    let name = json::quote(&target.name);
    let params = [("name", name.as_str()), ("arguments", target.arguments_json.as_str())];
    call.redirect(call.request().replace_params(&params, call.server().limits().nesting).ok()?);
    Some(())
}
