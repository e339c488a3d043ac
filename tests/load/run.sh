#!/usr/bin/env bash
# Installs the pinned peers, builds a release and measures it beside them, on loopback.
# Usage: tests/load/run.sh [MEASURE...]; --help lists the measures.
set -euo pipefail
cd "$(dirname "$0")/../.."

BYLEAVE_TEST_TOOLS=$(tests/tools.sh cerbos openmoat openssl bwrap)
initdb=$(command -v initdb) || initdb=$(tests/tools.sh postgres)/initdb
BYLEAVE_TEST_POSTGRES_BIN=$(dirname "$(realpath "$initdb")")
export BYLEAVE_TEST_TOOLS BYLEAVE_TEST_POSTGRES_BIN

cargo build --release --locked --no-default-features --package byleave --package byleave-tests
ulimit -Sn hard
exec "${CARGO_TARGET_DIR:-target}/release/byleave-load" "$@"
