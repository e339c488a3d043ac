#!/usr/bin/env bash
# Lints the shell, TypeScript, JavaScript, CSS and Python, and type-checks what is no test.
# Arguments go to Biome: tests/lint-scripts.sh --write
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(tests/tools.sh biome tsc pi node python shellcheck)
export PATH=$tools:$PATH
git ls-files -z .ci/run '*.sh' | xargs -0 shellcheck
biome check --error-on-warnings "$@" gateway tests

# The hosts' own type declarations are in their pinned copies.
modules() { echo "$(dirname "$(readlink "$tools/$1")")/../node_modules"; }
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cat >"$project/tsconfig.json" <<JSON
{
  "include": ["$PWD/gateway/**/*.ts", "$PWD/gateway/**/*.js"],
  "compilerOptions": {
    "strict": true, "noEmit": true, "checkJs": true, "skipLibCheck": true, "target": "es2024",
    "module": "preserve", "allowImportingTsExtensions": true,
    "typeRoots": ["$(modules tsc)/@types"], "types": ["node"],
    "paths": {
      "@opencode-ai/plugin": ["$(modules tsc)/@opencode-ai/plugin/dist/index.d.ts"],
      "@opencode-ai/plugin/tui": ["$(modules tsc)/@opencode-ai/plugin/dist/tui.d.ts"],
      "@earendil-works/pi-coding-agent": ["$(modules pi)/@earendil-works/pi-coding-agent/dist/index.d.ts"]
    }
  }
}
JSON
tsc --project "$project"

python=$(readlink "$tools/python")
"$python" -m ruff check --no-cache docs/examples
"$python" -m ruff format --no-cache --check docs/examples
"$python" -m grpc_tools.protoc -I proto --{pyi,grpc_python}_out="$project" proto/byleave/v1/*.proto
# The generated code is read for its types, and not held to these rules. Its services have none.
printf '[mypy]\n[mypy-byleave.*]\nignore_errors = true\n' >"$project/mypy.ini"
MYPYPATH=$project "$python" -m mypy --strict --allow-untyped-calls \
  --config-file="$project/mypy.ini" --cache-dir=/dev/null docs/examples/python
