//! Which submodules a `server!()` serves without their being named.

use mcp_fn::{ServerBuilder, mcp_tool, module, server};

#[mcp_tool]
fn status() {}

mod reports {
    #[mcp_fn::mcp_tool]
    fn report() {}

    /// A test module's own server does not take its parent's items away.
    pub mod tests {
        pub fn create_builder() -> mcp_fn::ServerBuilder {
            mcp_fn::server!(super)
        }
    }
}

mod admin {
    #[mcp_fn::mcp_tool]
    fn restart() {}

    mod users {
        #[mcp_fn::mcp_tool]
        fn ban() {}
    }

    pub mod keys {
        #[mcp_fn::mcp_tool]
        fn rotate() {}

        pub fn create_builder() -> mcp_fn::ServerBuilder {
            mcp_fn::server!()
        }
    }

    pub fn create_builder() -> mcp_fn::ServerBuilder {
        mcp_fn::server!()
    }
}

mod sales {
    #[mcp_fn::mcp_tool]
    fn forecast() {}
}

/// Its name starts with that of a module that has a server.
mod administration {
    #[mcp_fn::mcp_tool]
    fn invoice() {}
}

fn list_tool_names(builder: ServerBuilder) -> Vec<String> {
    builder.build().unwrap().tools().into_iter().map(|tool| tool.name).collect()
}

#[test]
fn a_module_with_its_own_server_is_not_served_by_its_parent() {
    assert_eq!(list_tool_names(server!()), ["invoice", "report", "status"]);
    assert_eq!(list_tool_names(admin::create_builder()), ["ban", "restart"]);
    assert_eq!(list_tool_names(reports::tests::create_builder()), ["report"]);
}

#[test]
fn mounting_or_naming_a_module_does_not_serve_the_servers_below_it() {
    let expected = ["ban", "invoice", "report", "restart", "status"];
    assert_eq!(list_tool_names(server!().mount(admin::create_builder())), expected);
    assert_eq!(list_tool_names(server!().mount(module!(admin))), expected);
    assert_eq!(list_tool_names(server!(admin)), expected);
}

#[test]
fn a_nested_server_is_served_once_it_is_mounted() {
    let admin = admin::create_builder().mount_as("keys", admin::keys::create_builder());
    let names = list_tool_names(ServerBuilder::new("outer", "1").mount_as("admin", admin));
    assert_eq!(names, ["admin_ban", "admin_keys_rotate", "admin_restart"]);
}

#[test]
fn a_conditionally_mounted_module_is_served_only_when_it_is_mounted() {
    fn create_builder(has_sales: bool) -> ServerBuilder {
        let builder = server!();
        match has_sales.then(|| module!(sales)) {
            Some(sales) => builder.mount_as("sales", sales),
            None => builder,
        }
    }
    let expected = ["invoice", "report", "sales_forecast", "status"];
    assert_eq!(list_tool_names(create_builder(true)), expected);
    assert_eq!(list_tool_names(create_builder(false)), ["invoice", "report", "status"]);
}
