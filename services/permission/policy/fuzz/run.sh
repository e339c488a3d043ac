#!/usr/bin/env bash
# Usage: run.sh shell|reader [SECONDS]. Fuzzes one target, starting from the test cases.
set -euo pipefail
cd "$(dirname "$0")/.."
target=${1:?name a target: shell or reader}
corpus=fuzz/corpus/$target
mkdir -p "$corpus"

if [[ $target == reader ]]; then
  cp tests/cases/policies/* tests/cases/invalid/* src/starter.jsonc "$corpus"
else
  count=0
  jq -j '.input.command // empty | . + "\u0000"' tests/cases/*.jsonl |
    while IFS= read -rd '' command; do
      count=$((count + 1))
      printf %s "${command//\{ROOT\}//r}" >"$corpus/case-$count"
    done
fi

# Link-time optimisation drops the coverage counters, and a crash report needs its symbols.
export CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_STRIP=false
exec cargo fuzz run --sanitizer none --codegen-units 16 --features libfuzzer "$target" -- \
  -max_total_time="${2:-600}" -timeout=20 -print_final_stats=1
