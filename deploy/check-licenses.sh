#!/usr/bin/env bash
# Fails if a dependency's licence is not among those in deny.toml. Needs cargo-deny.
set -euo pipefail
cd "$(dirname "$0")/.."
exec cargo deny --locked check --config deploy/deny.toml licenses sources
