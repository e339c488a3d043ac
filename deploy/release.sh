#!/usr/bin/env bash
# Builds a release archive for this platform, and prints its path.
# Usage: deploy/release.sh [DIR [BINARY]]; by default target/dist, and a new build in the dist profile.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
out=${1:-$repository/target/dist}
binary=${2:-}

if [[ -z $binary ]]; then
  (cd "$repository" && cargo build --profile dist --locked --package byleave)
  binary=${CARGO_TARGET_DIR:-$repository/target}/dist/byleave
fi
version=$("$binary" --version)
name=byleave-${version##* }-$(uname -m)-$(uname -s | tr '[:upper:]' '[:lower:]')

staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT
tree=$staging/$name
mkdir -p "$out" "$tree/completions" "$tree/proto"
cp "$binary" "$tree/byleave"
cp "$repository/LICENSE" "$tree"
cp -R "$repository/proto/byleave" "$repository/proto/buf.yaml" "$tree/proto"
"$binary" completions bash >"$tree/completions/byleave.bash"
"$binary" completions zsh >"$tree/completions/_byleave"
"$binary" completions fish >"$tree/completions/byleave.fish"
tar -czf "$out/$name.tar.gz" -C "$staging" "$name"
echo "$out/$name.tar.gz"
