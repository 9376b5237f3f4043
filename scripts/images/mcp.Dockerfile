# The agents' image plus the MCP project's reference server, which only tests need.
FROM agentflow-agents
USER root
RUN HOME=/root npm install --global --prefix /usr/local --cache /tmp/npm --no-audit --no-fund \
      @modelcontextprotocol/server-everything@2026.8.31 \
 && rm -rf /tmp/*
USER 1000:1000
