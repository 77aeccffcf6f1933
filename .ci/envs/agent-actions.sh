#!/usr/bin/env bash
# agent-actions asks for sentence-transformers, and so for gigabytes of PyTorch that a run never imports.
# The pins are everything else that it needs, and `--no-deps` keeps to them.
set -euo pipefail
cd "$(dirname "$0")/../.."

.venv/bin/uv venv -q --allow-existing --python .venv/bin/python .envs/agent-actions
.venv/bin/uv pip install -q --python .envs/agent-actions --no-deps -r .ci/envs/agent-actions.txt
.venv/bin/uv pip install -q --python .envs/agent-actions -c .ci/envs/agent-actions.txt -e .
