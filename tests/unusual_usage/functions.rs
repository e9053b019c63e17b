//! Unusual functions and return types.

use std::rc::Rc;

use mcp_fn::prelude::*;
use mcp_fn::{IntoToolResult, Server};

use crate::{call_text, call_tool, send_request};

fn server() -> Server {
    mcp_fn::server!().build().unwrap()
}

#[test]
fn a_function_inside_another_is_served() {
    #[mcp_tool]
    fn nested() -> &'static str {
        "inside"
    }
    assert_eq!(call_text(&server(), "nested", json!({})), "inside");
}

#[test]
fn functions_made_by_a_macro_are_served() {
    macro_rules! tool {
        ($name:ident($param:ident: $ty:ty = $default:expr) -> $output:ty, $title:literal, $body:expr) => {
            #[mcp_tool(title = $title)]
            async fn $name(
                #[arg(default = $default)] $param: $ty,
                suffix: Option<&str>,
            ) -> $output {
                format!("{}{}", $body, suffix.unwrap_or_default())
            }
        };
    }
    tool!(shout(word: &str = "hey") -> String, "Shout", word.to_uppercase());
    tool!(twice(number: u8 = 2) -> String, "Twice", number * 2);
    assert_eq!(call_text(&server(), "shout", json!({ "suffix": "!" })), "HEY!");
    assert_eq!(call_text(&server(), "twice", json!({})), "4");
}

#[test]
fn cfg_chooses_between_functions() {
    #[mcp_tool]
    #[cfg(not(test))]
    fn chosen(missing: NoSuchType) {}
    #[mcp_tool]
    #[cfg(test)]
    fn chosen() -> bool {
        true
    }
    assert_eq!(call_text(&server(), "chosen", json!({})), "true");
}

#[test]
fn a_const_function_stays_const() {
    #[mcp_tool]
    const fn square(side: u16) -> u16 {
        side * side
    }
    assert_eq!(
        call_text(&server(), "square", json!({ "side": 3 })),
        const { square(3) }.to_string()
    );
}

#[test]
fn a_deprecated_function_is_served_with_no_warning() {
    #[deprecated]
    #[mcp_tool]
    fn old() -> u8 {
        1
    }
    assert_eq!(call_text(&server(), "old", json!({})), "1");
}

#[test]
fn a_plain_function_may_hold_and_return_what_is_not_send() {
    #[mcp_tool]
    fn local(text: &str) -> Result<usize, Box<dyn std::error::Error>> {
        let shared = Rc::new(text.parse::<usize>()?);
        Ok(*shared + Rc::strong_count(&shared))
    }
    assert_eq!(call_text(&server(), "local", json!({ "text": "4" })), "5");
}

#[test]
fn an_opaque_return_type_is_chosen_by_its_traits() {
    #[mcp_tool]
    fn opaque_text(text: &str) -> impl IntoToolResult {
        text.trim()
    }
    #[mcp_tool]
    async fn opaque_data() -> impl serde::Serialize + schemars::JsonSchema {
        [1, 2]
    }
    assert_eq!(call_text(&server(), "opaque_text", json!({ "text": " a " })), "a");
    let data = call_tool(&server(), "opaque_data", json!({}));
    assert_eq!(data["structuredContent"], json!({ "result": [1, 2] }));
}

#[test]
fn a_function_may_never_return() {
    #[mcp_tool]
    fn crash() -> ! {
        panic!("on purpose")
    }
    #[mcp_tool]
    async fn crash_later(_why: Option<&str>) -> ! {
        panic!("on purpose")
    }
    for name in ["crash", "crash_later"] {
        assert_eq!(call_tool(&server(), name, json!({}))["isError"], true);
    }
}

#[test]
fn each_of_several_attributes_sees_the_options_of_the_parameters() {
    #[mcp_tool]
    #[mcp_prompt]
    #[mcp_resource(uri = "greeting://everyone{?who}")]
    fn greet(
        /// Whom to greet.
        #[arg(default = "world")]
        who: &str,
    ) -> String {
        format!("Hello, {who}")
    }
    let server = server();
    assert_eq!(call_text(&server, "greet", json!({})), "Hello, world");
    let prompt = send_request(&server, "prompts/get", json!({ "name": "greet" }));
    assert_eq!(prompt["messages"][0]["content"]["text"], "Hello, world");
    assert_eq!(json!(server.prompts())[0]["arguments"][0]["description"], "Whom to greet.");
    let resource = send_request(&server, "resources/read", json!({ "uri": "greeting://everyone" }));
    assert_eq!(resource["contents"][0]["text"], "Hello, world");
}
