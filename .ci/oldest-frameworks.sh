#!/usr/bin/env bash
# Runs the conformance suite on the oldest release in each adapter's range.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
install() {
  .venv/bin/uv venv -q --python .venv/bin/python "$scratch/$1"
  .venv/bin/uv pip install -q --python "$scratch/$1" -r ".ci/oldest-frameworks/$1.txt" -e . "${@:2}"
}
install dreadnode
grep -iE '^(pytest|hypothesis|uv==)' .ci/constraints.txt >"$scratch/tools.txt"
install main -r "$scratch/tools.txt"
install openai -r "$scratch/tools.txt"
unset PYTHONDONTWRITEBYTECODE
export TEST_DREADNODE_PYTHON="$scratch/dreadnode/bin/python"
"$scratch/main/bin/pytest" -n auto tests/conformance \
  -k 'langgraph or pydantic_ai or openai_agents or anthropic or transitions or statemachine or dreadnode'
"$scratch/openai/bin/pytest" -n auto tests/conformance -k openai-
