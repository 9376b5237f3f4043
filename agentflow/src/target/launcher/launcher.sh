# shellcheck shell=sh
# The container's side of a runner. It needs nothing but a POSIX shell and its builtins.
#
# The runner starts `sh -s` and sends it this file and one group of calls. It sends nothing after
# that, so the same standard input then serves as a lifeline. Both output streams carry
#
#     RECORDS marker OUTPUT marker EXIT_CODE marker
#
# where the records, each ended by NUL, are the secrets or the reason for not starting.

# `kill -9 -1` reaches every process that it can see, so this must never run on a host.
if [ "${AGENTFLOW_CONTAINER-}" != 1 ]; then
  echo "the launcher runs only in a container that sets AGENTFLOW_CONTAINER=1" >&2
  exit 70
fi

# What `begin` is told. The prefix keeps these apart from the variables of the image and the agent.
agentflow_marker=
agentflow_largest=

# begin MARKER LARGEST_SECRET DIRECTORY
begin() {
  agentflow_marker=$1 agentflow_largest=$2
  cd "$3" || exit 70
  # The image's /etc/passwd seldom has the invoking user, and programs ask these first.
  export USER="${USER:-agent}" LOGNAME="${LOGNAME:-agent}"
}

# say FORMAT: prints on both streams. An agent may leave a full pipe in non-blocking mode.
say() {
  # shellcheck disable=SC2059 # The format holds only the marker and a number.
  until printf "$1"; do :; done
  # shellcheck disable=SC2059
  until printf "$1" >&4; do :; done
}
exec 4>&2

# refuse REASON
refuse() {
  printf '%s\000' "$1"
  say "$agentflow_marker"
  exit 70
}

# secret FILE [VARIABLE]: hands the file's value to the runner's mask, and exports it.
secret() {
  [ -e "$1" ] || refuse missing
  [ -f "$1" ] || refuse not-a-file
  [ -r "$1" ] || refuse unreadable

  agentflow_value=
  while IFS= read -r agentflow_line || [ -n "$agentflow_line" ]; do
    agentflow_value="$agentflow_value$agentflow_line
"
    [ "${#agentflow_value}" -le "$((agentflow_largest + 1))" ] || refuse too-large
  done <"$1"

  agentflow_value=${agentflow_value#"$(printf '\357\273\277')"}
  agentflow_return=$(printf '\r')
  while :; do
    case $agentflow_value in
      *"$agentflow_return" | *"
") agentflow_value=${agentflow_value%?} ;;
      *) break ;;
    esac
  done
  case $agentflow_value in
    "$(printf '\377\376')"* | "$(printf '\376\377')"*) refuse not-text ;;
    *[![:space:]]*) ;;
    *) refuse empty ;;
  esac

  printf '=%s\000' "$agentflow_value"
  [ $# -lt 2 ] || export "$2=$agentflow_value"
}

# run STDIN PROGRAM [ARGUMENT…]
run() {
  agentflow_stdin=$1
  shift
  command -v "$1" >/dev/null || refuse no-program

  # Scripts clean up with `kill 0`, which reaches this shell too. A trap, unlike an ignored
  # signal, is not passed on to the agent.
  trap : HUP INT QUIT TERM USR1 USR2 ALRM
  exec 3<&0
  (
    trap '' HUP TERM USR1 USR2 ALRM
    read -r agentflow_line <&3
    kill -9 -1
  ) >/dev/null 2>&1 4>&- &

  say "$agentflow_marker"
  # The shell's own remarks about signals are not the agent's output. The agent runs in the
  # foreground because a background job would start with SIGINT ignored.
  exec 2>/dev/null
  (exec "$@" 2>&4 3<&- 4>&- <"$agentflow_stdin")
  agentflow_code=$?

  # The kill fails once no process is left. The bound is for an init that reaps no orphans.
  agentflow_tries=100000
  while kill -9 -1 && [ "$((agentflow_tries -= 1))" -gt 0 ]; do wait; done
  say "$agentflow_marker$agentflow_code$agentflow_marker"
  # Docker discards what is still unread two seconds after a container ends.
  read -r agentflow_line <&3
  exit "$agentflow_code"
}
