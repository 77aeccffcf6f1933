#!/usr/bin/env bash
# deepagents needs other versions of some of the main environment's packages, so it lives apart, with agdbg beside it.
set -euo pipefail
cd "$(dirname "$0")/../.."

.venv/bin/uv venv -q --allow-existing --python .venv/bin/python .envs/deepagents
.venv/bin/uv pip install -q --python .envs/deepagents -r .ci/envs/deepagents.txt -e .
