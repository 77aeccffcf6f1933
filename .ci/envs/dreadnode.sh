#!/usr/bin/env bash
# dreadnode pins litellm and brings some 170 packages, so it lives apart, with agdbg installed beside it.
set -euo pipefail
cd "$(dirname "$0")/../.."

.venv/bin/uv venv -q --allow-existing --python .venv/bin/python .envs/dreadnode
.venv/bin/uv pip install -q --python .envs/dreadnode -r .ci/envs/dreadnode.txt -e .
