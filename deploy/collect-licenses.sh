#!/usr/bin/env bash
# Puts our licence in FOLDER, and under it those of the crates we build with,
# which ask to travel with the binary.
set -euo pipefail
folder=$(mkdir -p "${1:?usage: $0 FOLDER}" && cd "$1" && pwd)
cd "$(dirname "$0")/.."

cp LICENSE "$folder"
cargo metadata --locked --format-version 1 --filter-platform "$(rustc --print host-tuple)" |
  grep -o '"manifest_path":"[^"]*"' | cut -d '"' -f 4 | grep -F /registry/src/ |
  while read -r manifest; do
    crate=$(dirname "$manifest")
    notices=$folder/third-party/$(basename "$crate")
    mkdir -p "$notices"
    # Some crates ship no licence file, and state their terms only here.
    grep '^license' "$manifest" >"$notices/TERMS"
    find "$crate" -maxdepth 1 \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
      -exec cp -R {} "$notices" \;
  done
