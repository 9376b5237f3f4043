# shellcheck shell=sh
# Ends the Local target's processes if the orchestrator dies. Reads the ids of process groups, one
# a line, and the end of its standard input is that death.

groups=
while read -r group; do groups="$groups $group"; done

alive=
for group in $groups; do kill -15 "-$group" && alive="$alive $group"; done
[ -z "$alive" ] || sleep 1
for group in $alive; do kill -9 "-$group"; done
