#!/usr/bin/env bash
# Prints the path of a Python of this version, such as 3.14: from PATH, else from pyenv, else from conda-forge.
set -euo pipefail
cd "$(dirname "$0")/.."

# A pyenv shim is on PATH even when it refuses to run.
if "python$1" -c 'import sys; print(sys.executable)' 2>/dev/null; then
  exit
elif prefix=$(pyenv prefix "$1" 2>/dev/null); then
  echo "$prefix/bin/python"
else
  micromamba create -q -y -p "$PWD/.envs/python$1" -c conda-forge "python=$1" >&2
  echo "$PWD/.envs/python$1/bin/python"
fi
