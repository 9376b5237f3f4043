# shellcheck shell=sh
# Moves files in and out of a Pod. It runs in the `files` container, out of the agent's reach.
#
# Each line of standard input calls one of these functions. The reply has the launcher's form:
#
#     marker OUTPUT marker EXIT_CODE ERRORS marker

marker=$1

# put LENGTH [PATH…]: unpacks the archive that follows the request. A PATH is removed first, unless
# it ends in a slash and is a directory, so that no link that the agent left there is followed.
put() {
  length=$1
  shift
  for path; do
    if [ -L "${path%/}" ] || [ "$path" = "${path%/}" ] || [ ! -d "$path" ]; then
      rm -rf "${path%/}"
    fi
  done
  # Busybox's tar applies the umask even with -p.
  umask 0
  head -c "$length" | {
    tar -x -p -f -
    code=$?
    cat >/dev/null
    exit "$code"
  } || return
  if [ -s agentflow/locks ]; then
    xargs -0 -n 2 chmod <agentflow/locks && rm agentflow/locks
  fi
}

# get DIRECTORY [PATH…]: prints an archive of the PATHs that exist and lead through no link, or of
# the whole directory.
get() {
  cd "$1" || return
  shift
  if [ $# -eq 0 ]; then
    set -- .
  else
    for path; do
      shift
      if [ -e "./$path" ] && [ "$(readlink -f "./$path")" = "$PWD/$path" ]; then
        set -- "$@" "./$path"
      fi
    done
    [ $# -gt 0 ] || return 0
  fi
  find "$@" -type d ! -perm -500 -exec chmod u+rx {} \; -o -type f ! -perm -400 -exec chmod u+r {} \;
  tar -c -f - "$@"
}

cd / || exit
# Pods lack the files by which programs tell that they are in Docker or Podman.
: >agentflow/container
# The keepers must not see the pipe before it has a writer.
mkfifo agentflow/pipe || exit
exec 3<>agentflow/pipe 4>&1
mv agentflow/pipe agentflow/lifeline || exit

while IFS= read -r request; do
  printf %s "$marker"
  errors=$(eval "$request" 2>&1 >&4 3>&-)
  printf '%s%s %.2000s%s' "$marker" "$?" "$errors" "$marker"
done
