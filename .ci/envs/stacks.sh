#!/usr/bin/env bash
# The packages for tests/stacks. CrewAI and Strands need older releases of mcp and openai than the rest, so there are two.
set -euo pipefail
cd "$(dirname "$0")/../.."

for name in stacks-general stacks-crews; do
  .venv/bin/uv venv -q --allow-existing --python .venv/bin/python ".envs/$name"
  .venv/bin/uv pip install -q --python ".envs/$name" -r ".ci/envs/$name.txt" -e .
done
