#!/usr/bin/env bash
# Lints and type-checks the TypeScript and JavaScript that the binary embeds.
# Arguments go to the linter: tests/lint-scripts.sh --write
set -euo pipefail
cd "$(dirname "$0")/.."

tools=$(tests/tools.sh biome tsc pi node)
export PATH=$tools:$PATH
biome check --error-on-warnings "$@" gateway

# The hosts' own type declarations are in their pinned copies.
modules() { echo "$(dirname "$(readlink "$tools/$1")")/../node_modules"; }
project=$(mktemp -d)
trap 'rm -rf "$project"' EXIT
cat >"$project/tsconfig.json" <<JSON
{
  "include": ["$PWD/gateway/**/*.ts", "$PWD/gateway/**/*.js"],
  "compilerOptions": {
    "strict": true, "noEmit": true, "checkJs": true, "skipLibCheck": true, "target": "es2023",
    "module": "preserve", "allowImportingTsExtensions": true,
    "typeRoots": ["$(modules tsc)/@types"], "types": ["node"],
    "paths": {
      "@opencode-ai/plugin": ["$(modules tsc)/@opencode-ai/plugin/dist/index.d.ts"],
      "@earendil-works/pi-coding-agent": ["$(modules pi)/@earendil-works/pi-coding-agent/dist/index.d.ts"]
    }
  }
}
JSON
tsc --project "$project"
