#!/usr/bin/env bash
# Builds a released `byleave` from git history, and runs its hook and commands against this server,
# on a released database. Usage: tests/upgrade.sh [VERSION [--record]]; 0.1.0 by default.
#
# With --record it keeps the requests that the client sent, for `cargo test` to replay.
set -euo pipefail
cd "$(dirname "$0")/.."

fail() {
  echo "$0: $1" >&2
  exit 2
}

release=$PWD/tests/released/${1:-0.1.0}
[[ -e $release/commit ]] || fail "name a version that is in tests/released"
case ${2-} in
  "") ;;
  --record) export BYLEAVE_FIXTURE=$release ;;
  *) fail "the only option is --record" ;;
esac
commit=$(<"$release/commit")
git cat-file -e "$commit" 2>/dev/null || fail "this clone lacks $commit; run \`git fetch --unshallow\`"

dir=$PWD/target/upgrade/$commit
mkdir -p "$dir/source"
git archive "$commit" | tar -x -C "$dir/source"
cargo build --locked --manifest-path "$dir/source/Cargo.toml" --target-dir "$dir/target" --bin byleave

export BYLEAVE_TEST_CLIENT=$dir/target/debug/byleave BYLEAVE_TEST_CLIENT_PROTOS=$release/api.binpb
cargo test --workspace --lib --bins --tests released::client::this_version
