# shellcheck shell=sh
# Ends every process in the agent's container but the keeper, then prints the kernel's counters of
# out-of-memory kills for cgroup v2 or v1. Kubernetes only reports those that end a container.

# `kill -9 -1` reaches every process that it can see, so this must never run on a host.
[ "${AGENTFLOW_CONTAINER-}" = 1 ] || exit 70

tries=100000
while kill -9 -1 2>/dev/null && [ "$((tries -= 1))" -gt 0 ]; do :; done

cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null
exit 0
