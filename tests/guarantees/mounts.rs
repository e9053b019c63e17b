//! A module that `module!` names is served only when it is mounted, wherever that macro stands.

use mcp_fn::{ServerBuilder, module, server};

mod app {
    #[mcp_fn::mcp_tool]
    fn status() {}

    pub mod admin {
        #[mcp_fn::mcp_tool]
        fn restart() {}
    }

    pub mod audit {
        #[mcp_fn::mcp_tool]
        fn export_log() {}

        pub fn get_module() -> mcp_fn::Module {
            mcp_fn::module!(self)
        }
    }

    pub fn create_builder() -> mcp_fn::ServerBuilder {
        mcp_fn::server!()
    }
}

fn mount_optional_modules(builder: ServerBuilder, is_enabled: bool) -> ServerBuilder {
    if is_enabled {
        builder.mount(module!(app::admin)).mount(app::audit::get_module())
    } else {
        builder
    }
}

fn list_tool_names(builder: ServerBuilder) -> Vec<String> {
    builder.build().unwrap().tools().into_iter().map(|tool| tool.name).collect()
}

#[test]
fn a_module_that_a_helper_function_mounts_is_served_only_when_it_is_mounted() {
    for create_builder in [app::create_builder, || server!(app)] {
        assert_eq!(list_tool_names(mount_optional_modules(create_builder(), false)), ["status"]);
        assert_eq!(
            list_tool_names(mount_optional_modules(create_builder(), true)),
            ["export_log", "restart", "status"]
        );
    }
}

#[test]
fn naming_such_a_module_serves_it() {
    assert_eq!(list_tool_names(server!(app, app::admin)), ["restart", "status"]);
}
