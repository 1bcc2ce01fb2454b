# shellcheck shell=bash
# What each part of tests/run.sh needs, on top of deploy/prerequisites.sh.

# need PROGRAM CONDA_PACKAGE DEBIAN_PACKAGE, with "" where there is no such package.
need() {
  have "$1" || { [[ $2 ]] && from_conda "$2"; } || { [[ $3 ]] && from_apt "$3"; } ||
    die "Install $1${2:+ (conda-forge: $2)}${3:+ (Debian: $3)}, and run this again."
}

need_node() {
  { have node && is_at_least v20.19 "$(node --version)"; } || from_conda "nodejs=22" ||
    die "Install Node.js 20.19 or newer, and run this again."
  npm --prefix tests ls &>/dev/null || {
    say "Installing the tests' npm packages"
    quietly npm --prefix tests ci
  }
}

need_servers_of() {
  case $1 in
    any) need_servers ;;
    conda-forge)
      { from_conda "${conda_postgres:?}" && from_conda "${conda_rabbitmq:?}"; } ||
        die "conda-forge's servers take micromamba, mamba or conda."
      ;;
    debian)
      { debian_has_postgres && debian_has_rabbitmq; } || from_apt postgresql rabbitmq-server ||
        die "Install Debian's postgresql and rabbitmq-server, and run this again."
      PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | tail -n 1):/usr/lib/rabbitmq/bin:$PATH
      ;;
    *) die "--servers is debian or conda-forge, not '$1'." ;;
  esac
}

# Installing Debian's package would start a service, and conda-forge's has no promtool.
unpack_prometheus() {
  mkdir "$1" && cd "$1" && apt-get download prometheus || return
  # Newer releases have promtool in a package of its own.
  apt-get download promtool || true
  for package in *.deb; do dpkg --extract "$package" . && rm "$package" || return; done
  ln -s usr/bin bin
}

need_prometheus() {
  { have prometheus && have promtool; } ||
    { have apt-get && cached prometheus unpack_prometheus 2>/dev/null; } ||
    { have apt-get && refresh_apt && cached prometheus unpack_prometheus; } ||
    die "Install prometheus and promtool, and run this again."
}

pip_install() { python3 -m venv "$2" && "$2/bin/pip" install "$1"; }

# need_from_pypi PROGRAM PACKAGE [INSTALLER]
need_from_pypi() {
  have "$1" && return
  python3 -c 'import ensurepip' 2>/dev/null || from_conda python=3.12 || from_apt python3-venv || true
  cached "$2" "${3:-pip_install}" "$2" || die "Install $2 with pip, and run this again."
}

need_moto() { need_from_pypi moto_server 'moto[sqs,server]==5.2.7'; }

# A Python that has Svix's library, under a name of its own. tests/package.json has the other major version.
install_svix_python() {
  pip_install "$1" "$2/venv" && mkdir "$2/bin" &&
    printf '#!/bin/sh\nexec "%s" "$@"\n' "$2/venv/bin/python" >"$2/bin/svix-python" && chmod +x "$2/bin/svix-python"
}

# Transaction pooling takes 1.21. Debian 12 has 1.18 and no backport, and conda-forge has none, so it is
# built from Debian 13's source, on the system's mirror.
# apt gets lists of its own for that, and the system's stay as they are.
build_pgbouncer() {
  local keys=/usr/share/keyrings/debian-archive-keyring.gpg work=$1/work mirror
  # shellcheck disable=SC2016  # apt expands it.
  mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -v security | sed -n 1p)
  local apt=(apt-get -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
  mkdir -p "$work/lists/partial" "$1/bin" && cd "$work" || return
  echo "deb-src [signed-by=$keys] $mirror trixie main" >sources.list
  "${apt[@]}" update && "${apt[@]}" source --download-only pgbouncer &&
    tar --extract --strip-components=1 --file pgbouncer_*.orig.tar.gz &&
    ./configure --without-openssl --without-cares CFLAGS=-O0 && make pgbouncer &&
    mv pgbouncer "$1/bin" && rm -r "$work"
}

need_pgbouncer() {
  have pgbouncer && is_at_least 1.21 "$(pgbouncer --version | awk 'NR == 1 { print $2 }')" && return
  { have make && pkg-config --exists libevent; } 2>/dev/null || from_apt libevent-dev make pkg-config || true
  { have apt-get && cached pgbouncer build_pgbouncer; } ||
    die "Install PgBouncer 1.21 or later, and run this again."
}

need_kubernetes() {
  need helm kubernetes-helm=4 ""
  need kube-apiserver kubernetes-server=1.34 ""
  need etcd etcd=3 etcd-server
}

need_tools_of() {
  case $1 in
    lint)
      need shellcheck shellcheck shellcheck
      need_from_pypi ruff ruff==0.17.8
      ;;
    svix) need_from_pypi svix-python svix==2.9.1 install_svix_python ;;
    licenses) need cargo-deny cargo-deny=0.19 "" ;;
    api) need_from_pypi schemathesis schemathesis==4.32.5 ;;
    destinations) need_moto ;;
    rust) need openssl openssl openssl ;;
    delivery) need curl curl curl ;;
    database)
      need_pgbouncer
      need faketime "" faketime
      ;;
    docs | cli)
      need curl curl curl
      need jq jq jq
      ;;
    deploy)
      need_kubernetes
      need docker-compose docker-compose=5 ""
      need_prometheus
      ;;
    releases)
      need git git git
      need_history
      need_kubernetes
      ;;
    portal)
      need chromium "" chromium
      need curl curl curl
      need python3 python=3.12 python3
      need_moto
      ;;
  esac
}
