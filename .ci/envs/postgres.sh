#!/usr/bin/env bash
# Saved threads are tested on a real Postgres, which the tests start on loopback in a temporary folder.
set -euo pipefail
cd "$(dirname "$0")/../.."

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends postgresql
fi
.venv/bin/uv venv -q --allow-existing --python .venv/bin/python .envs/postgres
.venv/bin/uv pip install -q --compile-bytecode --python .envs/postgres -r .ci/envs/postgres.txt -e .
