# shellcheck shell=sh
# Usage: login.sh LOGIN LINK COMMAND…
# Lends one file of the user's own home to an agent whose home is scoped. It is a link, so that a
# refreshed token reaches the user and no copy is ever stored.
set -eu

if [ ! -f "$1" ]; then
  echo "inherit_credentials found no login at $1; log in, or give the profile a key" >&2
  exit 77
fi
ln -sf "$1" "$2"
shift 2
exec "$@"
