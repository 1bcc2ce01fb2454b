# shellcheck shell=bash
# Sourced by deploy/dev.sh and tests/run.sh. Each need_* function leaves a program where it will be
# found: one that is installed already, else conda-forge's, else the system package manager's.
# Failing all three, it says what to install and exits.

if ((EUID == 0)); then
  # For root, PostgreSQL runs as `nobody`, who cannot read root's home.
  tools=${TOOLS_DIR:-/var/cache/hookhaul}
else
  tools=${TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/hookhaul}
fi

say() { printf '==> %s\n' "$*" >&2; }

die() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

have() { command -v "$1" >/dev/null; }

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    printf '%s\n' "$output" >&2
    return 1
  }
}

# cached NAME COMMAND...: has COMMAND fill the folder given as its last argument, unless an earlier
# run did so to the end, and puts the folder's programs on PATH.
cached() {
  local name=$1 folder=$tools/${1//[^A-Za-z0-9.]/-}
  shift
  if [[ ! -e $folder/.complete ]]; then
    say "Installing $name in $folder"
    rm -rf "$folder"
    (umask 022 && mkdir -p "$tools" && quietly "$@" "$folder") || return
    touch "$folder/.complete"
  fi
  export PATH=$folder/bin:$PATH
}

from_conda() {
  local client
  for client in micromamba mamba conda; do
    if have "$client"; then
      cached "$1" "$client" create --yes --override-channels --channel conda-forge "$1" --prefix
      return
    fi
  done
  return 1
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

refresh_apt() {
  [[ ${apt_is_fresh-} ]] || quietly as_root apt-get update || return
  apt_is_fresh=yes
}

from_apt() {
  have apt-get || return
  say "Installing $* with apt-get"
  refresh_apt && quietly as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -o DPkg::Lock::Timeout=300 install --yes --no-install-recommends "$@"
}

from_dnf() {
  have dnf || return
  say "Installing $* with dnf"
  quietly as_root dnf install --assumeyes "$@"
}

from_brew() {
  have brew || return
  brew list "$1" &>/dev/null || { say "Installing $1 with brew" && quietly brew install "$1"; } || return
  local folder
  folder=$(brew --prefix "$1")
  export PATH=$folder/bin:$folder/sbin:$PATH
}

# Debian keeps both servers off PATH; `hookhaul dev` and the tests know where to look.
debian_has_postgres() { compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; }
debian_has_rabbitmq() { [[ -x /usr/lib/rabbitmq/bin/rabbitmq-server ]]; }

conda_postgres=postgresql=18
conda_rabbitmq=rabbitmq-server=4.2

need_servers() {
  have initdb || debian_has_postgres || from_conda $conda_postgres ||
    from_apt postgresql || from_dnf postgresql-server || from_brew postgresql@18 ||
    die "Install PostgreSQL 15 or newer with initdb on PATH, or micromamba, and run this again."
  have rabbitmq-server || debian_has_rabbitmq || from_conda $conda_rabbitmq ||
    from_apt rabbitmq-server || from_dnf rabbitmq-server || from_brew rabbitmq ||
    die "Install RabbitMQ 3.10 or newer with rabbitmq-server on PATH, or micromamba, and run this again."
}

# is_at_least WANTED FOUND, for dotted versions.
is_at_least() { printf '%s\n' "$1" "$2" | sort --version-sort --check=quiet; }

# need_rust CARGO_TOML. Distributions' own compilers are too old to be worth trying.
need_rust() {
  local wanted
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' "$1")
  have cc || from_apt build-essential || from_dnf gcc ||
    die "Install a C compiler (gcc or clang) as cc, and run this again."
  { have cargo && is_at_least "$wanted" "$(cargo --version | cut -d' ' -f2)"; } ||
    from_conda "rust>=$wanted" ||
    die "Install Rust $wanted or newer with rustup, and run this again."
}
