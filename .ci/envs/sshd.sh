#!/usr/bin/env bash
# `attach --via` is tested through the real ssh, to an sshd that the test starts on loopback with its own keys.
set -euo pipefail

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

if [ ! -x /usr/sbin/sshd ] || ! command -v ssh >/dev/null; then
  as_root apt-get update -qq
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends openssh-client openssh-server
fi
# An sshd that root starts needs this folder, which only the system's own service would make.
if [ "$(id -u)" = 0 ]; then mkdir -p /run/sshd; fi
