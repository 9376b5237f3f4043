# shellcheck shell=sh
# Ends the Local target's processes if the orchestrator dies. The end of standard input is that
# death, and standard output is a file with the ids of the process groups.

read -r _
groups=
while read -r line; do groups="$groups $line"; done <&1

alive=
for group in $groups; do kill -15 "-$group" && alive="$alive $group"; done
[ -z "$alive" ] || sleep 1
for group in $alive; do kill -9 "-$group"; done
