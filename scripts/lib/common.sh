# shellcheck shell=bash
# What every script here starts from.
# shellcheck disable=SC2034 # not every script uses every variable

set -euo pipefail
shopt -s inherit_errexit 2>/dev/null || true # macOS's bash 3.2 lacks it

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

say() { echo "${0##*/}: $*" >&2; }
die() { say "$@"; exit 1; }
have() { command -v "$1" >/dev/null; }

# Whether the scripts can install packages and run daemons in namespaces of their own.
is_debian_root() { [[ $EUID -eq 0 && -f /etc/debian_version ]]; }
can_start_cluster() { is_debian_root && have micromamba; }

# All checkouts on a machine share one cache.
if is_debian_root; then
  cache=${AGENTFLOW_TESTBED_CACHE:-/var/cache/agentflow-testbed}
else
  cache=${AGENTFLOW_TESTBED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/agentflow-testbed}
fi

# need_packages PROGRAM=PACKAGE…: installs the Debian package of each program that is missing.
need_packages() {
  local pair missing=()
  for pair; do have "${pair%=*}" || missing+=("${pair#*=}"); done
  ((${#missing[@]})) || return 0
  is_debian_root || die "install these first: ${missing[*]}"
  say "installing Debian's ${missing[*]}"
  apt-get update -qq >&2
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
    -o DPkg::Lock::Timeout=600 "${missing[@]}" >&2 </dev/null
}

# A short name for the bytes on stdin.
fingerprint() { sha256sum | cut -c1-16; }

# need_venv NAME REQUIREMENTS: sets $venv to a Python environment that has them installed.
need_venv() {
  need_packages python3=python3
  venv=$cache/$1-$(fingerprint <"$2")
  [[ ! -e $venv/installed ]] || return 0
  python3 -c 'import ensurepip' 2>/dev/null || need_packages python3-venv=python3-venv
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install --quiet --requirement "$2"
  touch "$venv/installed"
}

# cargo_executable ARGUMENT…: builds one target and prints its path. It takes the same packages and
# features as scripts/test, so that they share what they compile.
cargo_executable() {
  have cargo || die "install Rust first: https://rustup.rs"
  cargo build --manifest-path "$repo/Cargo.toml" --workspace --all-features "$@" \
    --message-format json-render-diagnostics | sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}
