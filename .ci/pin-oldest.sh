#!/usr/bin/env bash
# Writes constraints-oldest.txt again. Run it after changing a dependency's lower bound in pyproject.toml.
set -euo pipefail
cd "$(dirname "$0")/.."

compile() { .venv/bin/uv pip compile -q --no-annotate --no-header --python .venv/bin/python pyproject.toml "$@"; }

# In two steps, since the test tools have no lower bounds, and their first releases are of no use.
pins=$(compile --resolution lowest-direct | compile --extra test -c -)
printf '%s\n' "# The oldest dependencies that agdbg declares, and test tools that suit them. Made by pin-oldest.sh." "$pins" \
  >.ci/constraints-oldest.txt
