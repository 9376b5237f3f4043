use agentflow::prelude::*;

fn main() {
    let _ = AgentProfile::builder("p", Pi).mcp(McpServer::stdio("files", "mcp-files")); // here
}
