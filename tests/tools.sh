#!/usr/bin/env bash
# Installs pinned copies of the programs that the tests use, and prints the directory that holds
# a link to each. Usage: tests/tools.sh TOOL...
#
# Copies are kept in $BYLEAVE_TEST_CACHE (default: target/test-tools). Needs npm and micromamba.
set -euo pipefail

cache=${BYLEAVE_TEST_CACHE:-$(dirname "$0")/../target/test-tools}
mkdir -p "$cache/bin"
cache=$(cd "$cache" && pwd -P)

from_npm() {
  npm install --prefix "$1" --no-audit --no-fund --no-package-lock "$2@$3" "${@:4}"
  ln -s node_modules/.bin "$1/bin"
}

# For a package that names no program: the fourth argument is the file to link, and the fifth its name.
file_from_npm() {
  npm install --prefix "$1" --no-audit --no-fund --no-package-lock "$2@$3"
  mkdir "$1/bin"
  ln -s "../node_modules/$2/$4" "$1/bin/$5"
}

from_conda() {
  micromamba create --quiet --yes --prefix "$1" --override-channels --channel conda-forge "$2=$3"
}

from_pypi() {
  from_conda "$1" python 3.13
  "$1/bin/python" -m pip install --quiet --root-user-action=ignore "$2==$3" "${@:4}"
}

# For a library, which a test puts on the pinned Python's path. The fourth argument is its name here.
library_from_pypi() {
  "$(readlink "$("$0" python)/python")" -m pip install --quiet --root-user-action=ignore \
    --target "$1/bin/$4" "$2==$3"
}

# The package is only unpacked, since installing it would start its service.
from_debian() {
  ((EUID != 0)) || apt-get update -qq
  mkdir "$1"
  (cd "$1" && apt-get download -qq "$2=$3*" && dpkg-deb --extract ./*.deb . && rm ./*.deb)
  ln -s usr/bin "$1/bin"
}

from_crates() {
  cargo install --quiet --locked --root "$1" "$2@$3"
}

# pin PROGRAM SOURCE PACKAGE VERSION [OTHER_PACKAGE...]
pin() {
  local prefix=$cache/$1-$4
  # The marker is written last, so an interrupted install starts again.
  if [[ ! -e $prefix/.complete ]]; then
    echo "installing $3 $4" >&2
    rm -rf "$prefix"
    "$2" "$prefix" "${@:3}" >&2
    touch "$prefix/.complete"
  fi
  ln -sfn "$prefix/bin/$1" "$cache/bin/$1"
}

# from_system "PACKAGE..." PROGRAM...: the system's own. Where they are missing, root installs Debian's.
from_system() {
  local packages
  read -ra packages <<<"$1"
  if ! command -v "${@: -1}" >/dev/null && ((EUID == 0)); then
    { apt-get update -qq && apt-get install -qq --no-install-recommends "${packages[@]}"; } >&2
  fi
  for program in "${@:2}"; do
    ln -sfn "$(command -v "$program" || echo "install $program first" >&2)" "$cache/bin/$program"
  done
}

for tool in "$@"; do
  case $tool in
    claude) pin claude from_npm @anthropic-ai/claude-code 2.1.358 ;;
    codex) pin codex from_npm @openai/codex 0.177.3 ;;
    gemini) pin gemini from_npm @google/gemini-cli 0.72.0 ;;
    pi) pin pi from_npm @earendil-works/pi-coding-agent 1.10.0 ;;
    opencode) pin opencode from_npm opencode-ai 1.19.5 ;;
    node) pin node from_conda nodejs 26.8.2 ;;
    rg) pin rg from_conda ripgrep 15.1.0 ;;
    grpcurl) pin grpcurl from_conda grpcurl 1.9.3 ;;
    buf) pin buf from_conda buf 1.66.0 ;;
    curl) pin curl from_conda curl 8.23.0 ;;
    jq) pin jq from_conda jq 1.8.2 ;;
    shellcheck) pin shellcheck from_conda shellcheck 0.11.0 ;;
    biome) pin biome from_npm @biomejs/biome 2.6.11 ;;
    tsc) pin tsc from_npm typescript 7.1.2 @types/node@26.6.12 @opencode-ai/plugin@1.19.3 ;;
    oidc-provider) pin oidc-provider file_from_npm oidc-provider 9.16.1 lib/index.js oidc-provider ;;
    openssl) pin openssl from_conda openssl 3.6.0 ;;
    python) pin python from_pypi grpcio-tools 1.86.0 ruff==0.17.8 mypy==2.5.0 types-grpcio==1.85.0.20261028 types-protobuf==7.37.0.20261218 ;;
    ocsf) pin ocsf library_from_pypi ocsf-json-schema 1.2.0 ocsf ;;
    pytest) pin pytest from_conda pytest 8.4.2 ;;
    helm) pin helm from_conda kubernetes-helm 4.2.0 ;;
    kubectl) pin kubectl from_conda kubernetes-client 1.34.3 ;;
    kube-apiserver) pin kube-apiserver from_conda kubernetes-server 1.34.3 ;;
    etcd) pin etcd from_conda etcd 3.4.16 ;;
    docker-compose) pin docker-compose from_conda docker-compose 5.5.1 ;;
    # conda-forge's Prometheus lacks it, and this version is Debian 12's. Elsewhere, put one on PATH.
    promtool)
      if command -v promtool >/dev/null; then
        from_system "" promtool
      else
        pin promtool from_debian prometheus 2.42.0
      fi
      ;;
    k6) pin k6 from_conda k6 1.2.3 ;;
    cerbos) pin cerbos file_from_npm @cerbos/cerbos-linux-x64 0.55.0 cerbos-linux-x64 cerbos ;;
    openmoat) pin openmoat from_crates openmoat 0.12.1 ;;
    chromium) from_system "chromium chromium-driver fonts-dejavu-core" chromium chromedriver ;;
    bwrap) from_system bubblewrap bwrap ;;
    postgres) pin initdb from_conda postgresql 18.6 ;;
    *)
      echo "$0: there is no pinned copy of $tool" >&2
      exit 2
      ;;
  esac
done
echo "$cache/bin"
