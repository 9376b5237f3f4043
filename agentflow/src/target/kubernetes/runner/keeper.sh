# shellcheck shell=sh
# The first process of both of a Pod's containers. It lives as long as the runner's session, which
# holds a pipe open, so the Pod of a runner that died ends by itself.

cd /agentflow || exit
trap 'exit 0' TERM

# A runner can also die before it connects.
patience=300
until [ -p lifeline ]; do
  [ -e container ] || [ "$((patience -= 1))" -gt 0 ] || exit 0
  sleep 1 &
  wait
done

# Without a writer for a moment, opening the pipe would block if the session is already over.
exec 4<>lifeline
exec 3<lifeline 4>&-

# The launcher is done when no other process is left in its container. So this shell starts none
# from here on, and it wakes to reap each orphan.
trap 'woken=1' CHLD
woken=1
while [ "$woken" ]; do
  woken=
  wait
  read -r _ <&3
done
exit 0
