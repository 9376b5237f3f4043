//! MCP on both transports, against the protocol's reference server.

use std::{
    net::SocketAddr,
    process::Stdio,
    sync::{Arc, Mutex},
};

use agentflow::{
    prelude::*,
    profile::{self, Capability, McpBuilder},
    testing::Step,
    trace::FailureClass,
};
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::{Child, Command},
};

use super::trial::{Trial, able, installed_agents};

pub fn stdio(name: &str) -> McpBuilder<profile::Stdio> {
    McpServer::stdio(name, "mcp-server-everything").arg("stdio")
}

/// The reference server over HTTP, behind a relay that records what it is sent.
struct HttpServer {
    url: String,
    received: Arc<Mutex<String>>,
    _process: Child,
}

impl HttpServer {
    async fn start(trial: &Trial) -> Self {
        let free = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let address = free.local_addr().unwrap();
        drop(free);
        let mut process = Command::new(installed_agents().join("mcp-server-everything"))
            .arg("streamableHttp")
            .env_clear()
            .env("PORT", address.port().to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.as_mut().unwrap()).lines();
        while !log
            .next_line()
            .await
            .unwrap()
            .unwrap()
            .contains("listening")
        {}

        let model = trial.model.address();
        let listener = TcpListener::bind((model.ip(), 0)).await.unwrap();
        let (host, _) = trial.model.base_url().rsplit_once(':').unwrap();
        let url = format!("{host}:{}/mcp", listener.local_addr().unwrap().port());
        let received = Arc::new(Mutex::default());
        let record = Arc::clone(&received);
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, address, Arc::clone(&record)));
            }
        });
        Self {
            url,
            received,
            _process: process,
        }
    }
}

async fn relay(
    client: TcpStream,
    to: SocketAddr,
    record: Arc<Mutex<String>>,
) -> std::io::Result<()> {
    let (mut from_client, mut to_client) = client.into_split();
    let (mut from_server, mut to_server) = TcpStream::connect(to).await?.into_split();
    tokio::spawn(async move { tokio::io::copy(&mut from_server, &mut to_client).await });
    let mut buffer = [0; 8192];
    while let length @ 1.. = from_client.read(&mut buffer).await? {
        *record.lock().unwrap() += &String::from_utf8_lossy(&buffer[..length]).to_lowercase();
        to_server.write_all(&buffer[..length]).await?;
    }
    Ok(())
}

#[tokio::test]
async fn each_server_gets_its_own_secrets_and_tools_get_none() {
    for agent in able(Capability::Mcp) {
        let mut trial = Trial::new([
            Step::mcp_tool("local", "get-env", json!({})),
            Step::mcp_tool("remote", "echo", json!({ "message": "over HTTP" })),
            Step::shell("env"),
        ])
        .await;
        let server = HttpServer::start(&trial).await;
        let local = stdio("local")
            .env("LITERAL", "${HOME} as it is")
            .secret_env("LOCAL_TOKEN", trial.secret("stdio-s3cret"));
        // Claude Code blanks a header that refers to `NPM_TOKEN`.
        let remote = McpServer::streamable_http("remote", &server.url)
            .header("x-team", "$HOME")
            .bearer_token_env_var("NPM_TOKEN")
            .env_http_header("x-tenant", "TENANT")
            .secret_env("NPM_TOKEN", trial.secret("bearer-s3cret"));
        let profile = (trial.profile(agent).mcp(local).mcp(remote))
            .secret_env("TENANT", trial.secret("header-s3cret"))
            .secret_env("FOR_TOOLS", trial.secret("tools-s3cret"))
            .disable_web_search();
        let outcome = trial.ask(profile, "Go.").await;
        assert_eq!(outcome.tool_errors(), [false; 3], "{agent}");

        let results = trial.tool_results();
        let secrets_in = |text: &str| {
            let all = [
                "stdio-s3cret",
                "bearer-s3cret",
                "header-s3cret",
                "tools-s3cret",
                "sk-scripted",
            ];
            Vec::from_iter(all.into_iter().filter(|secret| text.contains(secret)))
        };
        assert_eq!(secrets_in(&results[0]), ["stdio-s3cret"], "{agent}");
        assert!(results[0].contains("${HOME} as it is"), "{agent}");
        assert!(results[1].contains("Echo: over HTTP"), "{agent}");
        assert_eq!(
            secrets_in(results.last().unwrap()),
            ["tools-s3cret"],
            "{agent}"
        );
        let received = server.received.lock().unwrap();
        for header in [
            "authorization: bearer bearer-s3cret",
            "x-tenant: header-s3cret",
            "x-team: $home",
        ] {
            assert!(
                received.contains(&format!("{header}\r\n")),
                "{agent}: {header}"
            );
        }
        assert_eq!(outcome.stored("-s3cret"), [""; 0], "{agent}");
    }
}

#[tokio::test]
async fn a_server_that_does_not_start_fails_the_node() {
    for agent in able(Capability::Mcp) {
        let trial = Trial::new([Step::text("I had no need of it.")]).await;
        // The scripted model answers on this port, and is no MCP server.
        let url = format!("{}/mcp", trial.model.base_url());
        for profile in [
            trial
                .profile(agent)
                .mcp(McpServer::stdio("broken", "no-such-program")),
            trial
                .profile(agent)
                .mcp(McpServer::streamable_http("broken", url)),
        ] {
            let outcome = trial.ask(profile, "Go.").await;
            outcome.assert_failure(FailureClass::Infrastructure, "broken");
        }
    }
}

#[tokio::test]
async fn a_start_up_timeout_ends_the_wait_for_a_server() {
    for agent in able(Capability::McpStartupTimeout) {
        let trial = Trial::new([]).await;
        // It would be ready well within Codex's own timeout.
        let late = ["-c", "sleep 5; exec mcp-server-everything stdio"];
        let mute = McpServer::stdio("mute", "sh")
            .args(late)
            .startup_timeout_sec(0.5);
        let outcome = trial.ask(trial.profile(agent).mcp(mute), "Go.").await;
        outcome.assert_failure(FailureClass::Infrastructure, "mute: timed out");
    }
}

#[tokio::test]
async fn a_tool_timeout_fails_the_call_and_the_turn_goes_on() {
    for agent in able(Capability::McpToolTimeout) {
        // Shorter than either agent's own timeout, so only the profile's can end it.
        let slow = json!({ "duration": 45, "steps": 1 });
        let trial = Trial::new([Step::mcp_tool(
            "slow",
            "trigger-long-running-operation",
            slow,
        )])
        .await;
        let profile = trial
            .profile(agent)
            .mcp(stdio("slow").tool_timeout_sec(1.5));
        let outcome = trial.ask(profile, "Go.").await;
        assert_eq!(outcome.output(), "Done.");
        assert_eq!(outcome.tool_errors(), [true], "{agent}");
        assert!(outcome.tool_output().contains("timed out"), "{agent}");
    }
}
