# shellcheck shell=bash
# The images that tests use. Each is kept under a tag made from its inputs, so it is built once
# however many checkouts ask for it, and `latest` follows the checkout that asked last.

# shellcheck source=scripts/lib/bases.sh
source "$repo/scripts/lib/bases.sh"

images=(agentflow-busybox agentflow-agents agentflow-agents-mcp)
images_label=agentflow.testbed

image_exists() { docker image inspect "$1" &>/dev/null; }

# image_pinned NAME: prints NAME:FINGERPRINT.
image_pinned() {
  local inputs=("$repo"/agentflow/image/*)
  case $1 in
    agentflow-busybox) inputs=("$repo/scripts/images/busybox.Dockerfile") ;;
    agentflow-agents-mcp) inputs+=("$repo/scripts/images/mcp.Dockerfile") ;;
  esac
  echo "$1:$(cat "${inputs[@]}" "$repo/scripts/lib/bases.sh" | fingerprint)"
}

# image_build NAME OPTION…: builds NAME on the current engine, unless it is there already.
image_build() {
  local name=$1 pinned
  shift
  pinned=$(image_pinned "$name")
  if ! image_exists "$pinned"; then
    say "building $name"
    set -- docker build --force-rm --label "$images_label=1" --tag "$pinned" "$@"
    case $name in
      agentflow-agents) "$@" "$repo/agentflow/image" ;;
      agentflow-agents-mcp) "$@" - <"$repo/scripts/images/mcp.Dockerfile" ;;
      agentflow-busybox) "$@" - <"$repo/scripts/images/busybox.Dockerfile" ;;
    esac >&2
  fi
  docker tag "$pinned" "$name"
}

# Builds the images on an engine that is the user's, where an image of theirs keeps its name.
images_build_for_user() {
  local name ours
  for name in "${images[@]}"; do
    if ours=$(docker image inspect --format "{{index .Config.Labels \"$images_label\"}}" "$name" 2>/dev/null) &&
      [[ $ours != 1 ]]; then
      say "using your own image $name as it is"
    else
      image_build "$name"
    fi
  done
}

# images_export IMAGE…: builds on the private builder, and prints the named images as a tar stream.
images_export() (
  daemon_use "$cache/builder" engine_start_builder engine_select
  export DOCKER_BUILDKIT=0
  base=$(base_import busybox)
  image_build agentflow-busybox --build-arg "BASE=$base"
  options=(--network host)
  if have micromamba; then
    base=$(base_import node)
    options+=(--build-arg "BASE=$base")
  else
    say "pulling the base image; with micromamba installed it is made without a registry"
  fi
  image_build agentflow-agents "${options[@]}"
  image_build agentflow-agents-mcp --network host
  docker save "$@"
)

# Brings the images into an engine that has no route out, and so can't build them.
images_load() {
  local name pinned missing=()
  for name in "${images[@]}"; do
    pinned=$(image_pinned "$name")
    docker tag "$pinned" "$name" 2>/dev/null || missing+=("$pinned")
  done
  ((${#missing[@]})) || return 0
  images_export "${missing[@]}" | docker load --quiet >&2
  for pinned in "${missing[@]}"; do docker tag "$pinned" "${pinned%:*}"; done
}

# Copies the agents out of the image, for tests of the Local target, and prints where they are.
images_unpack_agents() {
  local pinned dir staging program
  pinned=$(image_pinned agentflow-agents-mcp)
  dir=$cache/agents/${pinned#*:}
  if [[ ! -d $dir ]]; then
    say "copying the agents out of the image"
    mkdir -p "$cache/agents"
    staging=$(mktemp -d "$dir.XXXXXX")
    chmod 755 "$staging"
    docker run --rm --network none --log-driver none agentflow-agents-mcp \
      tar -C / -c opt usr/local/bin usr/local/lib/node_modules | tar -C "$staging" -x
    mkdir "$staging/bin"
    ln -s ../usr/local/bin/node "$staging/bin/node"
    # The wrappers put the image's Node first, whatever PATH a test runs them with.
    for program in codex claude pi mcp-server-everything; do
      # shellcheck disable=SC2016
      printf '#!/bin/sh\nPATH=%q:$PATH exec %q "$@"\n' "$dir/bin" "$dir/usr/local/bin/$program" \
        >"$staging/bin/$program"
      chmod 755 "$staging/bin/$program"
    done
    mv "$staging" "$dir"
  fi
  echo "$dir/bin"
}
