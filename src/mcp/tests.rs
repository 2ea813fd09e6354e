use serde_json::json;
use tokio::io::AsyncReadExt;

use super::*;
use crate::config::{McpServerConfig, McpServerTable};
use crate::workspace::Workspace;

const SERVER_SCRIPT: &str = include_str!("test_server.py");

fn build_stdio_table(command: &str, args: &[&str]) -> McpServerTable {
    let args = args.iter().map(ToString::to_string).collect();
    McpServerTable { command: Some(command.into()), args, ..McpServerTable::default() }
}

fn build_test_server_table(variant: &str) -> McpServerTable {
    build_stdio_table("python3", &["-c", SERVER_SCRIPT, variant])
}

fn build_http_table(url: &str) -> McpServerTable {
    McpServerTable { url: Some(url.into()), ..McpServerTable::default() }
}

fn create_servers<const N: usize>(tables: [(&str, McpServerTable); N]) -> McpServers {
    let configs =
        tables.map(|(name, table)| (name.into(), McpServerConfig::try_from(table).unwrap()));
    let workspace = Workspace::open(&std::env::temp_dir()).unwrap();
    McpServers::new(configs.into(), ServerEnvironment { workspace, key_variables: Vec::new() })
}

#[tokio::test]
async fn paginated_tools_have_unique_names_and_whole_schemas() {
    let servers = create_servers([("a b", build_test_server_table(""))]);
    let (tools, warnings) = servers.list_tools().await;
    assert_eq!((tools.len(), warnings), (7, vec![]));
    assert_eq!(tools[1].name, "mcp__a_b__say_it");
    let output = servers.call_tool(&tools[2].name, r#"{"word": "庭"}"#).await.unwrap();
    assert_eq!(output.text, "say/it 庭");
    let schema = &tools[0].parameters;
    assert_eq!(schema["properties"]["tree"], json!({"$ref": "#/$defs/tree"}));
    assert!(schema["type"] == "object" && schema["$defs"]["tree"].is_object(), "{schema:?}");
}

#[tokio::test]
async fn server_without_initialize_is_discovered() {
    let servers = create_servers([("s", build_test_server_table("stateless"))]);
    let output = servers.call_tool("mcp__s__echo", r#"{"word": "x"}"#).await.unwrap();
    assert_eq!(output.text, "echo x");
}

#[tokio::test]
async fn tool_filter_selects_by_pattern_and_reports_unmatched_patterns() {
    let table = McpServerTable {
        tools: Some(vec!["say*".into(), "echo".into(), "ehco".into()]),
        exclude_tools: vec!["say/it".into()],
        ..build_test_server_table("")
    };
    let (tools, warnings) = create_servers([("s", table)]).list_tools().await;
    let names = Vec::from_iter(tools.iter().map(|tool| &tool.name));
    assert_eq!(names, ["mcp__s__echo", "mcp__s__say_it"]);
    assert!(matches!(&warnings[..], [warning] if warning.contains("matches ehco")), "{warnings:?}");
}

#[tokio::test]
async fn arguments_reach_the_server_unchanged() {
    let servers = create_servers([("s", build_test_server_table(""))]);
    // The server echoes its arguments in the format of Python's `json.dumps`.
    for arguments in [
        r#"{"tree": null, "note": "", "id": "7", "tags": [], "version": "1.10"}"#,
        r#"{"id": 18446744073709551615, "offset": -3, "ratio": 1.0}"#,
        r#"{"points": [{"x": 51.248178375505404}, 0.30000000000000004, 1e-07]}"#,
    ] {
        let result = servers.call_tool("mcp__s__echo", arguments).await.unwrap();
        assert_eq!(result.text, format!("echo {arguments}"));
    }
    assert_eq!(servers.call_tool("mcp__s__echo", "null").await.unwrap().text, "echo {}");
}

#[test]
fn only_numbers_that_would_be_rounded_are_rejected() {
    let parse_number = |literal| arguments::parse_arguments(&format!(r#"{{"a": [{literal}]}}"#));
    for literal in ["1.10", "0.0", "-0", "1E3", "0.00120", "100.0"] {
        assert!(parse_number(literal).is_ok(), "{literal}");
    }
    for literal in ["18446744073709551617", "0.12345678901234567890123", "1e-999"] {
        let error = parse_number(literal).unwrap_err().to_string();
        assert!(error.contains(&format!("{literal} cannot be sent without rounding")), "{error}");
    }
}

#[tokio::test]
async fn server_remains_usable_after_failed_call() {
    let servers = create_servers([("s", build_test_server_table(""))]);
    for (tool, arguments, expected) in [
        ("mcp__s__die", "{}", "s closed the connection before responding"),
        ("mcp__s__refuse", r#"{"word": "no"}"#, "reported an error: refuse no"),
        ("mcp__s__echo", "[]", "must be a JSON object"),
        ("mcp__s__nothing", "{}", "no MCP server offers"),
    ] {
        let error = servers.call_tool(tool, arguments).await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
        assert_eq!(
            servers.call_tool("mcp__s__echo", r#"{"word": "x"}"#).await.unwrap().text,
            "echo x"
        );
    }
}

#[tokio::test]
async fn failing_servers_are_reported_once_and_others_are_listed() {
    let servers = create_servers([
        ("1", build_stdio_table("/no/such/server", &[])),
        ("2", McpServerTable { timeout_seconds: Some(1), ..build_stdio_table("sleep", &["60"]) }),
        ("3", build_stdio_table("sh", &["-c", "echo '<html>'; echo 'no license' >&2"])),
        ("4", build_test_server_table("endless")),
        ("5", build_http_table("nowhere")),
        ("6", build_test_server_table("")),
    ]);
    let (tools, warnings) = servers.list_tools().await;
    let expected =
        ["could not be started", "within 1 s", "did not connect", "pages", "invalid `url`"];
    assert_eq!((tools.len(), warnings.len()), (7, expected.len()), "{warnings:?}");
    for (warning, expected) in warnings.iter().zip(expected) {
        assert!(warning.contains(expected), "{warning}");
    }
    assert_eq!(json!(servers.list_tools().await), json!([tools, []]));
}

#[tokio::test]
async fn http_request_has_headers_and_its_error_omits_url_and_type_names() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp?key=bilberry", listener.local_addr().unwrap());
    let request_head = tokio::spawn(async move {
        let (mut connection, _) = listener.accept().await.unwrap();
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(connection.read_u8().await.unwrap());
        }
        String::from_utf8(head).unwrap()
    });
    let headers = [("X-Team".into(), "${SURETY_TEST_UNSET:-garden}".into())].into();
    let servers = create_servers([("s", McpServerTable { headers, ..build_http_table(&url) })]);
    let warning = servers.list_tools().await.1.concat();
    assert!(request_head.await.unwrap().contains("x-team: garden\r\n"));
    assert!(warning.contains("s did not connect"), "{warning}");
    assert!(!warning.contains("bilberry") && !warning.contains("::"), "{warning}");
}
