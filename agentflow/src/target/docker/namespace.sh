# shellcheck shell=sh
# Runs in the container that holds a network namespace. Prints, and ends with NUL, all that a node
# can leave there for the next: the files that the engine shares along with the namespace, and TCP
# connections, which outlive their process and keep its port taken.

for file in /etc/hosts /etc/hostname /etc/resolv.conf /proc/net/tcp /proc/net/tcp6; do
  [ -r "$file" ] || continue
  [ -w "$file" ] && echo writable
  [ -x "$file" ] && echo executable
  # A node may have filled the file with anything.
  lines=100
  while [ "$((lines -= 1))" -gt 0 ] && { IFS= read -r line || [ -n "$line" ]; }; do
    printf '%s\n' "$line"
  done <"$file"
  [ "$lines" -gt 0 ] || exit
done
printf '\000'
