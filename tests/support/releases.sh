# shellcheck shell=bash
# The binaries of earlier releases, built from this repository's history and kept with the tools.

release_commits() { grep -o '^[0-9a-f]\{40\}' tests/releases/releases.txt; }

need_history() {
  local commit
  for commit in $(release_commits); do
    git cat-file -e "$commit^{commit}" 2>/dev/null ||
      die "tests/releases needs release ${commit:0:7} from the git history, which is not here." \
        "In a shallow clone, run 'git fetch --unshallow'."
  done
}

# Cargo would take one release's crates for another's if they shared a target folder, because it
# tells them apart by name and time alone. So a release gets a copy of the dependencies.
copy_dependencies() {
  local from=${CARGO_TARGET_DIR:-target}
  mkdir -p "$1" || return
  [[ -d $from/debug ]] || return 0
  tar -C "$from" --format=posix --exclude='*hookhaul*' --exclude=incremental -cf - debug | tar -C "$1" -xf -
}

# build_release COMMIT SOURCE FOLDER: builds in SOURCE, and leaves only the binary, in FOLDER.
build_release() {
  copy_dependencies "$2/target" &&
    git archive "$1" | tar -C "$2" -xf - &&
    (cd "$2" && CARGO_INCREMENTAL=0 cargo build --locked --quiet --target-dir target) &&
    mkdir "$3" && cp "$2/target/debug/hookhaul" "$3" && rm -rf "$2"
}

# build_releases SCRATCH: builds each that no variable names and no earlier run has built.
build_releases() {
  local commit variable
  for commit in $(release_commits); do
    variable=HOOKHAUL_BIN_${commit:0:7}
    [[ ${!variable-} ]] || cached "release-$commit" build_release "$commit" "$1/$commit" || return
  done
}

export_releases() {
  local commit variable
  for commit in $(release_commits); do
    variable=HOOKHAUL_BIN_${commit:0:7}
    export "$variable=${!variable:-${tools:?}/release-$commit/hookhaul}"
  done
}
