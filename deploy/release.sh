#!/usr/bin/env bash
# Builds hookhaul-<version>-<platform>.tar.gz and its checksum, and prints the tarball's path.
#   deploy/release.sh [FOLDER]    default: target/dist
# With HOOKHAUL_BIN set, packs that binary instead of building one.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:-$source/target/dist}

binary=${HOOKHAUL_BIN:-}
if [[ -z $binary ]]; then
  cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$source/target"
  binary=$source/target/release/hookhaul
fi
version=$("$binary" --version)
name=hookhaul-${version#hookhaul }-$(rustc --print host-tuple)

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
"$source/deploy/collect-licenses.sh" "$stage/$name"
install -s "$binary" "$stage/$name/hookhaul"
tar -c -C "$source" README.md docs deploy/helm | tar -x -C "$stage/$name"

mkdir -p "$folder"
cd "$folder"
tar -czf "$name.tar.gz" --owner=0 --group=0 -C "$stage" "$name"
sha256sum "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$PWD/$name.tar.gz"
