#!/usr/bin/env bash
# LangGraph's development server pins its own versions of many packages, so it lives apart, with agdbg beside it.
set -euo pipefail
cd "$(dirname "$0")/../.."

.venv/bin/uv venv -q --allow-existing --python .venv/bin/python .envs/langgraph-dev
.venv/bin/uv pip install -q --python .envs/langgraph-dev -r .ci/envs/langgraph-dev.txt -e .
