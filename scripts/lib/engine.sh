# shellcheck shell=bash
# Private Docker engines. Each keeps its socket, state and images in one directory and leaves the
# machine's own engine, firewall and mounts alone.

# shellcheck source=scripts/lib/daemon.sh
source "$repo/scripts/lib/daemon.sh"

engine_install() {
  need_packages dockerd=docker.io iptables=iptables ip=iproute2
  # Debian 13 ships the client apart from the engine.
  need_packages docker=docker-cli
}

# Points the docker CLI, and whatever else honours its variables, at the engine in DIR.
engine_select() {
  unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH
  export DOCKER_HOST=unix://$1/docker.sock
  daemon_await "$1" docker version
}

# engine_spawn DIR WRAPPER… dockerd OPTION…
engine_spawn() {
  local dir=$1
  shift
  echo '{}' >"$dir/daemon.json"
  # A killed engine leaves these, and the next would take the pids for live processes.
  rm -f "$dir/docker.pid" "$dir/run/containerd/containerd.pid"
  daemon_spawn "$dir" unshare --mount --propagation slave "$@" \
    --config-file "$dir/daemon.json" --host "unix://$dir/docker.sock" --pidfile "$dir/docker.pid" \
    --data-root "$dir/data" --exec-root "$dir/run" --shutdown-timeout 1
}

# An engine in a network namespace of its own, from which nothing has a route out.
engine_start_offline() {
  engine_spawn "$1" unshare --net sh -c 'ip link set lo up && exec "$@"' sh dockerd
}

# An engine whose builds use the machine's network, and which sets up none of its own.
engine_start_builder() {
  engine_spawn "$1" dockerd --bridge=none --iptables=false --ip-forward=false --ip-masq=false
}

# Fails with advice unless the user's own engine answers.
engine_require_users() {
  have docker || die "install Docker first: https://docs.docker.com/get-started/get-docker/"
  docker version >/dev/null || die "no Docker engine answers; start yours, or set DOCKER_HOST"
}
