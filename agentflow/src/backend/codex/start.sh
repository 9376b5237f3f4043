# shellcheck shell=sh
# Usage: start.sh COMMAND…
# Codex loads a workspace's skills even when it does not trust the workspace, and can only be told
# to leave out one path at a time. The paths are not known before now.
set -eu

disable_skills() {
  [ -d "$1" ] || return 0
  # shellcheck disable=SC2016
  find -L "$PWD/$1" -name SKILL.md -exec sh -c '
    for skill; do
      case $skill in
        *[\"\\[:cntrl:]]*)
          echo "rename the skill at $skill: its path has a quote, a backslash or a control character" >&2
          exit 1
          ;;
      esac
      printf "[[skills.config]]\npath = \"%s\"\nenabled = false\n" "$skill"
    done' sh {} +
}

{
  disable_skills .agents/skills
  disable_skills .codex/skills
} >"$CODEX_HOME/config.toml"
mkdir -p "${TMPDIR:-/tmp}"
exec "$@"
