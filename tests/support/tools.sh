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

need_schemathesis() {
  local package=schemathesis==4.32.5
  have schemathesis && return
  python3 -c 'import ensurepip' 2>/dev/null || from_conda python=3.12 || from_apt python3-venv || true
  cached $package pip_install $package || die "Install $package with pip, and run this again."
}

# With it, a test gives the binary host names of its own.
need_nss_wrapper() {
  [[ ! $(LD_PRELOAD=libnss_wrapper.so env true 2>&1) ]] || from_apt libnss-wrapper ||
    from_dnf nss_wrapper || die "Install nss_wrapper, and run this again."
}

need_kubernetes() {
  need helm kubernetes-helm=4 ""
  need kube-apiserver kubernetes-server=1.34 ""
  need etcd etcd=3 etcd-server
}

need_tools_of() {
  case $1 in
    lint) need shellcheck shellcheck shellcheck ;;
    licenses) need cargo-deny cargo-deny=0.19 "" ;;
    api) need_schemathesis ;;
    delivery) need_nss_wrapper ;;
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
      need python3 python=3.12 python3
      ;;
  esac
}
