//! The manual, with one module for each page. Start with [`concepts`] and [`tools`].

/// Declares a module for each page. Its samples are doctests if their `feature` is enabled.
macro_rules! include_pages {
    ($($module:ident: $file:literal $(if $feature:literal)?,)*) => {$(
        $(#[cfg(any(not(doctest), feature = $feature))])?
        #[doc = include_str!(concat!("../docs/", $file))]
        // Pages link to each other by file name, as in `limits.md#tasks`, which needs rewriting.
        #[doc = r#"
<script>
for (const link of document.querySelectorAll(".docblock a[href]")) {
  const match = /^([a-z-]+)\.md(#.*)?$/.exec(link.getAttribute("href"));
  if (match) link.href = `../${match[1].replaceAll("-", "_")}/index.html${match[2] ?? ""}`;
}
</script>"#]
        pub mod $module {}
    )*};
}

include_pages! {
    apps: "apps.md",
    asking: "asking.md",
    attributes: "attributes.md",
    authorization: "authorization.md" if "auth",
    changes: "changes.md",
    client: "client.md" if "client",
    client_oauth: "client-oauth.md" if "client-oauth",
    command_line: "command-line.md" if "cli",
    completion: "completion.md",
    composition: "composition.md",
    concepts: "concepts.md",
    context: "context.md",
    from_rmcp: "from-rmcp.md",
    gateway: "gateway.md",
    hosts: "hosts.md",
    http: "http.md" if "http",
    limits: "limits.md",
    middleware: "middleware.md",
    openapi: "openapi.md" if "openapi",
    performance: "performance.md",
    proxy: "proxy.md" if "proxy",
    replicas: "replicas.md" if "redis",
    schemas: "schemas.md",
    services: "services.md" if "client",
    tasks: "tasks.md",
    testing: "testing.md" if "client",
    tool_search: "tool-search.md" if "tool-search",
    tools: "tools.md",
    tracing: "tracing.md",
}

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
mod readme {}
