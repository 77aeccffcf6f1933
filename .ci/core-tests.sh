#!/usr/bin/env bash
# Runs the tests that need no framework, Node or sshd, in a new environment.
#   .ci/core-tests.sh PYTHON CONSTRAINTS [PYTEST OPTIONS]
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
.venv/bin/uv venv -q --python "$1" "$scratch"
.venv/bin/uv pip install -q --compile-bytecode --python "$scratch" -c "$2" -e '.[test]'
"$scratch/bin/pytest" "${@:3}" \
  --ignore tests/conformance \
  --ignore tests/formats/test_adapter_recordings_replay.py \
  --ignore tests/hook/adapters \
  --ignore tests/stacks
