#!/bin/sh
# Each language's linter on all of its code, and its type checker on the source.
set -eu
cd "$(dirname "$0")/.."
PATH="$(tests/tools.sh shellcheck ruff mypy componentize-py eslint tsc clang-wasi clang-tidy go actionlint hadolint mingw)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

find .ci/run bench engine packaging plugins tests -name target -prune -o \( -name '*.sh' -o -name run \) -type f -exec shellcheck {} +
actionlint .github/workflows/*.yml
hadolint Dockerfile

ruff check --config tests/lint/ruff.toml --no-cache .
ruff format --config tests/lint/ruff.toml --no-cache --check bench plugin-sdk plugins python tests
componentize-py --quiet -d wit -w full-plugin bindings "$scratch/python"
for plugin in plugin-sdk/templates/python plugins/examples/python; do
    MYPYPATH="$scratch/python" mypy --strict --follow-imports=silent --cache-dir "$scratch/mypy" plugin-sdk/python $plugin
done
mypy --strict --ignore-missing-imports --cache-dir "$scratch/mypy" bench plugins/training tests/fuzz/*.py
python_with_data_frames="$(tests/tools.sh pytest | cut -d : -f 1)/python"
mypy --strict --python-executable "$python_with_data_frames" --cache-dir "$scratch/mypy" python/scrape_engine

NODE_PATH="$(dirname "$(command -v eslint)")/.." eslint --config tests/lint/eslint.cjs .
tsc --project tests/lint/tsconfig.json
mkdir "$scratch/vendor"
engine/dashboard/vendor/update.sh "$scratch/vendor"
diff -x '*.d.ts' -x update.sh "$scratch/vendor" engine/dashboard/vendor
# The dashboard is checked in a copy, beside the package that has Preact's types.
cp -R engine/dashboard "$scratch/dashboard"
ln -s "$(tests/tools.sh preact | cut -d : -f 1)/.." "$scratch/dashboard/node_modules"
printf '{ "extends": "%s", "include": ["."], "exclude": ["vendor", "node_modules"] }' "$PWD/tests/lint/dashboard.json" \
    >"$scratch/dashboard/tsconfig.json"
tsc --project "$scratch/dashboard"
tsc --project tests/lint/rendering.json
# A plugin has the helper beside it, as `engine plugin new` leaves it.
cp -R plugin-sdk/js "$scratch/sdk"
cp plugin-sdk/templates/js/plugin.js "$scratch/template.js"
cp plugins/examples/js/plugin.js "$scratch/example.js"
cp plugin-sdk/templates/ts/plugin.ts "$scratch/template-ts.ts"
cp plugins/examples/ts/plugin.ts "$scratch/example-ts.ts"
printf '{ "extends": "%s", "include": ["*.js", "*.ts", "sdk/*.d.ts"] }' "$PWD/tests/lint/tsconfig.json" >"$scratch/tsconfig.json"
tsc --project "$scratch"

clang-tidy --quiet --config-file=tests/lint/clang-tidy.yaml plugin-sdk/c/*.c plugin-sdk/templates/c/*.c plugins/examples/c/*.c \
    tests/every-hook/*.c -- --target=wasm32-wasi -Wall -Wextra -Iplugin-sdk/c
clang-tidy --quiet --config-file=tests/lint/clang-tidy.yaml plugins/script/*.c -- -Wall -Wextra
clang-tidy --quiet --config-file=tests/lint/clang-tidy.yaml tests/systems/*.c -- --target=x86_64-w64-mingw32 -Wall -Wextra

unformatted="$(gofmt -l plugin-sdk plugins/examples tests/every-hook)"
if [ -n "$unformatted" ]; then
    echo "gofmt would change: $unformatted"
    exit 1
fi
mkdir "$scratch/go"
cp -R plugin-sdk/go "$scratch/go/sdk"
cp plugin-sdk/templates/go/go.mod "$scratch/go"
for plugin in plugin-sdk/templates/go plugins/examples/go tests/every-hook; do
    cp $plugin/plugin.go "$scratch/go"
    GOOS=wasip1 GOARCH=wasm go -C "$scratch/go" vet ./...
done

# The library must also build with none of its optional parts.
cargo clippy --locked --package scrape-engine --lib --no-default-features -- --deny warnings

for manifest in Cargo.toml plugins/compiler/Cargo.toml tests/fuzz/Cargo.toml bench/peers/rust/Cargo.toml; do
    cargo fmt --manifest-path $manifest --all --check
    cargo clippy --manifest-path $manifest --target-dir target --locked --workspace --all-targets -- --deny warnings
done

tests/systems/lint.sh
