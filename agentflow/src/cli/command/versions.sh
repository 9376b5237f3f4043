# shellcheck shell=sh
# Prints one line for each program that is installed: its name, then what it says of its version.

for agent in codex claude pi; do
  if command -v "$agent" >/dev/null; then
    echo "$agent $("$agent" --version 2>&1 | tr '\n' ' ')"
  fi
done
if command -v tmux >/dev/null; then
  tmux -V
fi
for library in harbor litellm; do
  python3 -c 'import importlib.metadata as m, sys; print(sys.argv[1], m.version(sys.argv[1]))' \
    "$library" 2>/dev/null
done
exit 0
