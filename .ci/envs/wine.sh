#!/usr/bin/env bash
# Windows is tested with a real Windows Python, which Wine runs. This needs micromamba, for conda-forge's build.
set -euo pipefail
cd "$(dirname "$0")/../.."

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-ld >/dev/null; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends \
    binutils-mingw-w64-x86-64 wine wine64
fi

root=$PWD/.envs/wine
rm -rf "$root"
micromamba create -q -y -p "$root/python" --platform win-64 -c conda-forge -f .ci/envs/wine-conda.txt
# Packages without compiled code go to a second `lib`, and Wine would not know which of the two is meant.
rm -rf "$root/python/lib"
packages=$root/python/Lib/site-packages
.venv/bin/uv pip install -q --python-platform x86_64-pc-windows-msvc --python-version 3.12 --target "$packages" \
  -r .ci/envs/wine.txt -e .

# Wine 8 lacks what `_wmi` and `os.getppid` need.
rm "$root/python/DLLs/_wmi.pyd"
echo 'import os; os.getppid = lambda: 0' >"$packages/wine.pth"
# It also lacks the library from which Rust's extensions take random bytes. This one forwards to an older function.
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$root/random.def"
x86_64-w64-mingw32-ld --shared --entry 0 -o "$root/python/bcryptprimitives.dll" "$root/random.def"

export WINEPREFIX=$root/prefix WINEDLLOVERRIDES="mscoree,mshtml=;ucrtbase=b" WINEDEBUG=-all
wine winecfg -v win10 2>/dev/null
wineserver -w
