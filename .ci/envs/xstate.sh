#!/usr/bin/env bash
# XState 5 and 6 with both of Stately's inspector clients. Needs Node 20 or later.
set -euo pipefail
cd "$(dirname "$0")/../.."

mkdir -p .envs/xstate
cp .ci/envs/xstate/package.json .ci/envs/xstate/package-lock.json .envs/xstate/
npm ci --prefix .envs/xstate --ignore-scripts --no-audit --no-fund --loglevel=error
