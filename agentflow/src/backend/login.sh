# shellcheck shell=sh
# Usage: login.sh LOGIN LINK COMMAND…
# Lends one file of the user's own home to an agent whose home is scoped. It is a link, so that a
# refreshed token reaches the user and no copy is ever stored.
set -eu

ln -sf "$1" "$2"
shift 2
exec "$@"
