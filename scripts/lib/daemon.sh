# shellcheck shell=bash
# A daemon that lives in a directory and runs for as long as anyone uses it.
#
# Locks hold all the state, because the kernel releases them however their holder ends:
#   alive.lock   is held while the daemon runs, so a stale pid file is never believed
#   users.lock   is shared by the users, and whoever gets it alone stops the daemon
#   setup.lock   lets one user at a time start the daemon and fill it

daemon_runs() { ! flock --shared --nonblock "$1/alive.lock" true; }

# daemon_spawn DIR COMMAND…: runs COMMAND detached from the caller's terminal, signals and locks.
daemon_spawn() {
  local dir=$1
  shift
  rm -f "$dir/pid"
  # shellcheck disable=SC2016
  setsid --fork flock --close "$dir/alive.lock" sh -c 'echo $$ >"$0/pid" && exec "$@"' "$dir" "$@" \
    </dev/null >"$dir/log" 2>&1 8>&- 9>&-
  until [[ -s $dir/pid ]]; do sleep 0.02; done
}

# daemon_await DIR CHECK…: waits until CHECK succeeds.
daemon_await() {
  local dir=$1 deadline=$((SECONDS + 300))
  shift
  until "$@" >/dev/null 2>&1; do
    if ! daemon_runs "$dir" || ((SECONDS > deadline)); then
      tail -n 20 "$dir/log" >&2
      die "the daemon in $dir did not become ready; the end of its log is above"
    fi
    sleep 0.1
  done
}

# daemon_stop DIR [SIGNAL]: returns once the daemon has ended.
daemon_stop() {
  if daemon_runs "$1"; then kill -s "${2:-TERM}" "$(<"$1/pid")"; fi
  flock --shared "$1/alive.lock" true
}

# daemon_use DIR START SETUP: makes this shell a user of the daemon until it exits. Runs
# `START DIR` unless the daemon is up, and then `SETUP DIR`.
daemon_use() {
  local dir=$1 start=$2 setup=$3
  mkdir -p "$dir"
  exec 9>"$dir/users.lock" 8>"$dir/setup.lock"
  flock --shared 9
  # shellcheck disable=SC2064
  trap "if flock --nonblock 9; then daemon_stop ${dir@Q}; fi" EXIT
  flock --nonblock 8 || { say "waiting for another run to finish setting up" && flock 8; }
  if ! daemon_runs "$dir"; then
    # This stops the daemon when its last user is killed and so runs no trap.
    setsid --fork flock "$dir/users.lock" \
      bash -c "$(declare -f daemon_runs daemon_stop); daemon_stop ${dir@Q}" \
      </dev/null &>/dev/null 8>&- 9>&-
    "$start" "$dir"
  fi
  "$setup" "$dir"
  exec 8>&-
}

# daemon_serve COMMAND…: runs a user's command. It holds none of our locks, so nothing that it leaves
# behind keeps a daemon up, and it ends if this shell is killed.
daemon_serve() { setpriv --pdeathsig TERM "$@" 9>&-; }
