#!/usr/bin/env bash
# Runs the tests that need other programs: buf's checks, then every ignored test, against pinned
# tools and a throwaway PostgreSQL. Arguments go to the test binaries: tests/full.sh grpcurl
# With --install it only installs the tools.
set -euo pipefail
cd "$(dirname "$0")/.."

BYLEAVE_TEST_TOOLS=$(tests/tools.sh claude codex gemini pi opencode node rg chromium grpcurl buf curl jq \
  oidc-provider openssl python ocsf helm kubectl kube-apiserver etcd docker-compose k6 cerbos bwrap pytest promtool)
[[ ${1-} != --install ]] || exit 0
cluster=$(mktemp -d)

clean_up() {
  [[ ! -e $cluster/data/postmaster.pid ]] || pg pg_ctl --silent --mode=immediate stop || true
  rm -rf "$cluster"
}
trap clean_up EXIT
trap 'exit 130' INT TERM

# PostgreSQL refuses to run as root. It runs as `nobody`, who may be unable to reach the cache.
as_owner=(env)
if ((EUID == 0)); then
  chown nobody "$cluster"
  as_owner=(runuser -u nobody --)
  export BYLEAVE_TEST_CACHE=$cluster/tools
fi
initdb=$(command -v initdb) || initdb=$(tests/tools.sh postgres)/initdb
postgres_bin=$(dirname "$(realpath "$initdb")")
pg() { (cd "$cluster" && "${as_owner[@]}" "$postgres_bin/$1" -D data "${@:2}"); }

# PostgreSQL cannot pick a port itself, so try some below the range that port 0 draws from.
start_postgres() {
  local settings="-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c max_connections=400"
  for _ in 1 2 3 4 5; do
    port=$((20000 + RANDOM % 10000))
    pg pg_ctl --silent --log=log --options="-p $port $settings -c fsync=off" start && return
  done
  cat "$cluster/log" >&2
  return 1
}

pg initdb --username=byleave --auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null
start_postgres
export BYLEAVE_TEST_TOOLS BYLEAVE_TEST_POSTGRES_BIN=$postgres_bin
export BYLEAVE_TEST_POSTGRES=postgres://byleave@127.0.0.1:$port/postgres

"$BYLEAVE_TEST_TOOLS/buf" lint proto
for baseline in tests/released/*/api.binpb; do
  "$BYLEAVE_TEST_TOOLS/buf" breaking proto --against "$baseline"
done
cargo test --workspace --no-fail-fast -- --ignored "$@"
