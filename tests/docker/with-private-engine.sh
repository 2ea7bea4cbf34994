#!/usr/bin/env bash
# Runs a command against a throwaway Docker engine with no network, and with its own data and socket:
#   tests/docker/with-private-engine.sh nox -s docker
# Needs root, and dockerd on PATH or apt-get, which then unpacks Debian's engine without installing it.
set -euo pipefail

engine=$(mktemp -d)
daemon=
finish() {
  if [ -n "$daemon" ]; then
    kill "$daemon" 2>/dev/null || true
    wait "$daemon" || true
  fi
  rm -rf "$engine"
}
trap finish EXIT

engine_path=$PATH
if ! command -v dockerd >/dev/null; then
  (
    cd "$engine"
    packages=(docker.io containerd runc tini)
    apt-get download -qq "${packages[@]}" || { apt-get update -qq && apt-get download -qq "${packages[@]}"; }
    for package in *.deb; do dpkg --extract "$package" programs; done
  ) 2>"$engine/apt.log" || { cat "$engine/apt.log" >&2; exit 2; }
  engine_path=$engine/programs/usr/sbin:$engine/programs/usr/bin:$PATH
fi

export DOCKER_HOST=unix://$engine/docker.sock
echo '{}' >"$engine/daemon.json"
# Its own /run hides any other containerd. A relative cgroup parent keeps containers within the caller's limits.
PATH=$engine_path setsid unshare --net --mount sh -ec '
  mount -t tmpfs tmpfs /run
  mount --make-rshared /
  exec "$@"' sh \
  dockerd --bridge=none --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false \
  --cgroup-parent=. --config-file "$engine/daemon.json" --data-root "$engine/data" \
  --exec-root /run/docker --pidfile "$engine/pid" --host "$DOCKER_HOST" >"$engine/log" 2>&1 &
daemon=$!

for _ in $(seq 600); do
  if grep -q 'API listen on' "$engine/log" || ! kill -0 "$daemon" 2>/dev/null; then break; fi
  sleep 0.1
done
if ! grep -q 'API listen on' "$engine/log"; then
  echo "The private Docker engine did not start:" >&2
  tail -n 20 "$engine/log" >&2
  exit 2
fi

"$@"
