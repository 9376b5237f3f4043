# The agents that agentflow drives, each at the version that its adapter is tested against.
#
#   docker build --tag agentflow-agents agentflow/image
#   docker build --tag agentflow-agents --build-arg AGENTS="codex pi" agentflow/image
#
# Everything goes under /usr/local, which is on the PATH that a login shell resets to.

# Any Debian 13 image with Node 22.19 or later will do, such as one that trusts a company's proxy.
ARG BASE=node:22.22.3-trixie-slim
FROM ${BASE}

# Pi's grep and find tools run `rg` and `fd`, and Terminus works in tmux. A workspace's directory
# need not belong to the container's user, which git would otherwise take for an attack.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      ca-certificates curl fd-find git procps python-is-python3 python3-pip ripgrep tmux \
 && rm -rf /var/lib/apt/lists/* \
 && ln -s /usr/bin/fdfind /usr/local/bin/fd \
 && git config --system safe.directory '*' \
 && install -d -m 1777 /home/agent

# The agents to install, separated by spaces or commas.
ARG AGENTS="codex claude pi terminus"

RUN set -eu; \
    for agent in $(echo "$AGENTS" | tr , ' '); do \
      case $agent in \
        codex) package=@openai/codex@0.177.4 ;; \
        claude) package=@anthropic-ai/claude-code@2.1.358 ;; \
        pi) package=@earendil-works/pi-coding-agent@1.11.0 ;; \
        terminus) continue ;; \
        *) echo "AGENTS names '$agent'; choose from codex, claude, pi and terminus" >&2; exit 1 ;; \
      esac; \
      npm install --global --prefix /usr/local --cache /tmp/npm --no-audit --no-fund "$package"; \
      HOME=/tmp/npm "$agent" --version; \
    done; \
    rm -rf /tmp/*

# Harbor accepts any recent LiteLLM, but LiteLLM decides what a model request holds.
COPY harbor.lock.json /usr/local/share/agentflow/
RUN set -eu; \
    case " $(echo "$AGENTS" | tr , ' ') " in *" terminus "*) ;; *) exit 0 ;; esac; \
    locked() { node --print "require('/usr/local/share/agentflow/harbor.lock.json').$1"; }; \
    pip download --no-cache-dir --no-deps --only-binary :all: --dest /tmp "harbor==$(locked version)"; \
    echo "$(locked wheel_sha256)  $(echo /tmp/harbor-*.whl)" | sha256sum --check; \
    pip install --no-cache-dir --break-system-packages --ignore-installed --root-user-action ignore \
      /tmp/harbor-*.whl litellm==1.115.1; \
    rm -rf /tmp/*

# Any uid works, with or without a passwd entry: the agents only need a home that they can write.
ENV HOME=/home/agent LANG=C.UTF-8
USER 1000:1000
ENTRYPOINT []
CMD ["bash"]
