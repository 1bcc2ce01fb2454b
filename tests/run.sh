#!/usr/bin/env bash
set -euo pipefail

usage() {
  cat <<USAGE
Usage: tests/run.sh [--servers debian|conda-forge] [PART...]

Gets whatever is missing, runs the checks and tests, and leaves nothing running. With no PART it
runs them all. A PART is one of

  rust       cargo fmt, clippy and the unit tests
  lint       eslint, prettier, tsc, ruff and shellcheck
  licenses   the licences of the crates
  AREA       the end-to-end tests in tests/AREA: ${areas[*]}
  FILE       one of their files, such as delivery/retries.test.js

  --servers  whose PostgreSQL and RabbitMQ to use; by default, whichever are installed

HOOKHAUL_BIN names a binary to test instead of building one, and HOOKHAUL_BIN_13f8af0 and the like
that of an earlier release. TEST_JOBS is how many test files run side by side, and TOOLS_DIR is where
downloads and earlier releases are kept.
USAGE
}

cd "$(dirname "${BASH_SOURCE[0]}")/.."
source deploy/prerequisites.sh
source tests/support/tools.sh
source tests/support/releases.sh

read_arguments() {
  mapfile -t areas < <(printf '%s\n' tests/*/*.test.js | cut -d/ -f2 | uniq)
  servers=any parts=() checks=() files=()
  while (($#)); do
    case $1 in
      -h | --help) usage && exit ;;
      --servers) servers=${2:?takes debian or conda-forge} && shift ;;
      *) parts+=("${1#tests/}") ;;
    esac
    shift
  done
  ((${#parts[@]})) || parts=(lint licenses rust "${areas[@]}")

  for part in "${parts[@]%/}"; do
    if [[ $part =~ ^(rust|lint|licenses)$ ]]; then
      checks+=("$part")
    elif [[ " ${areas[*]} " == *" $part "* ]]; then
      files+=("tests/$part"/*.test.js)
    elif [[ -f tests/$part ]]; then
      files+=("tests/$part")
    else
      die "There is no part called '$part'; see --help."
    fi
  done
}

check_rust() {
  cargo fmt --all --check &&
    cargo clippy --locked --quiet --all-targets -- -D warnings &&
    cargo test --locked --quiet
}

check_lint() {
  npm --prefix tests run --silent lint &&
    ruff check --no-cache --quiet tests && ruff format --no-cache --quiet --check tests &&
    shellcheck --external-sources .ci/run deploy/*.sh tests/*.sh tests/support/*.sh
}

check_licenses() { deploy/check-licenses.sh; }

run_checks() {
  local status=0
  # They use the processor time that the end-to-end tests spend waiting, and no more.
  renice -n 19 -p $BASHPID >/dev/null
  for check in "${checks[@]}"; do
    say "Checking: $check"
    "check_$check" || { say "Failed: $check" && status=1; }
  done
  return $status
}

# The tests get a copy, because `cargo test` may link the binary anew while they run.
build() {
  cargo build --locked --quiet
  cp "${CARGO_TARGET_DIR:-target}/debug/hookhaul" "$scratch/hookhaul"
}

run_end_to_end() {
  HOOKHAUL_BIN=${HOOKHAUL_BIN:-$scratch/hookhaul} node tests/support/with-servers.js \
    node --test --test-timeout=600000 --test-reporter=spec --test-reporter-destination=stdout \
    --test-reporter=./tests/support/crash-reporter.js --test-reporter-destination="$scratch/crashes.log" \
    --test-concurrency="${TEST_JOBS:-$(($(nproc) + 1))}" "${files[@]}"
}

# Each job is a process group, so that all of it can be ended.
in_background() {
  set -m
  "$@" </dev/null &
  set +m
}

clean_up() {
  for job in $(jobs -pr); do kill -- "-$job"; done
  wait
  rm -rf "$scratch"
}

get_tools() {
  need_node
  for part in "${parts[@]}"; do need_tools_of "${part%%/*}"; done
  if ((${#files[@]})); then
    need_servers_of "$servers"
    need openssl openssl openssl
    need ps "" procps
  fi
}

read_arguments "$@"
scratch=$(mktemp -d)
trap clean_up EXIT
failed=()

need_rust Cargo.toml
if ((${#files[@]})) && [[ ! ${HOOKHAUL_BIN-} ]]; then
  say "Building"
  in_background build
  building=$!
fi
get_tools
[[ ! ${building-} ]] || wait "$building" || die "The build failed."
if [[ " ${files[*]}" == *" tests/releases/"* ]]; then
  in_background build_releases "$scratch"
  wait $! || die "An earlier release did not build."
  export_releases
fi

in_background run_checks &>"$scratch/checks.log"
checking=$!
if ((${#files[@]})); then
  say "Running ${#files[@]} end-to-end test files, $SECONDS s after the start"
  in_background run_end_to_end
  wait $! || failed+=("end-to-end tests")
fi
tail -n +1 --follow --pid="$checking" "$scratch/checks.log"
wait "$checking" || failed+=("checks")
((${#files[@]} == 0)) || cat "$scratch/crashes.log"

((${#failed[@]} == 0)) || die "Failed after $SECONDS s: ${failed[*]}"
say "Passed in $SECONDS s"
