# shellcheck shell=sh
# Runs in the container that holds a network namespace.

# show FILE: prints the file, or nothing if there is none, and then NUL.
show() {
  if [ -r "$1" ]; then
    while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done <"$1"
  fi
  printf '\000'
}
