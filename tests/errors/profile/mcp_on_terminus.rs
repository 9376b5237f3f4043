use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Terminus).mcp(McpServer::stdio("files", "mcp-files")); // here
}
