#!/usr/bin/env bash
# Gets whatever is missing, builds Hookhaul, and runs `hookhaul dev` with this script's arguments.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=deploy/prerequisites.sh
source "$root/deploy/prerequisites.sh"

need_rust "$root/Cargo.toml"
need_servers
exec cargo run --locked --manifest-path "$root/Cargo.toml" -- dev "$@"
