#!/bin/sh
# Installs the engine from its wheel, from its packages and from its git URL. Each installation then runs the main job in
# an empty folder. It takes release builds, so it is run before a release and not in CI.
set -eu
cd "$(dirname "$0")/.."
repository="$PWD"
path_with_wasm="$(tests/tools.sh rust-wasm)"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT

# Installs the wheel where there is no compiler, and runs the demo and then the Python package's tests.
install_and_use_wheel() (
    wheel="$(packaging/wheel.sh)"
    python_of_tests="$(tests/tools.sh pytest | cut -d : -f 1)/python"
    root="$scratch/from-wheel"
    python3 -m venv "$root"
    mkdir "$root/empty"
    cd "$root/empty"

    started_at="$(date +%s)"
    env -i HOME="$root" PATH="$root/bin" pip install --quiet --no-index --disable-pip-version-check "$wheel"
    env -i HOME="$root" PATH="$root/bin" engine demo .
    echo "Installing the wheel and running the demo took $(($(date +%s) - started_at)) seconds."
    [ "$(wc -l <prices.jsonl)" -eq 240 ]

    site_packages="$(echo "$root"/lib/python*/site-packages)"
    PYTHONDONTWRITEBYTECODE=1 PYTHONPATH="$site_packages" \
        "$python_of_tests" -m pytest -p no:cacheprovider --quiet "$repository/tests/python"
)

# Makes the seven packages from a clone, and unpacks them into the scratch folder.
make_packages() (
    git clone --quiet "$repository" "$scratch/clone"
    cd "$scratch/clone"
    # A package cannot reach outside its own folder, so the SDK's files are copied in. engine/build.rs finds them there.
    cp -R plugin-sdk engine/sdk
    cp -R engine/crates/dom engine/crates/values engine/sdk/
    # Cargo would leave out any folder that has a manifest.
    find engine/sdk -name Cargo.toml -exec mv {} {}.packaged \;

    cargo package --locked --no-verify --allow-dirty --target-dir "$scratch" \
        --package scrape-dom --package scrape-values --package scrape-core \
        --package scrape-sandbox --package scrape-learn --package scrape-mcp --package scrape-engine
    cd "$scratch"
    for package in package/*.crate; do
        tar -xzf "$package"
    done
)

# $1 names the installation, and the other arguments tell `cargo install` what to install. It also builds a plugin, whose
# SDK must have been found when the engine was built.
install_and_use() (
    root="$scratch/$1"
    shift
    cargo install --root "$root" --target-dir "$repository/target" "$@"
    mkdir "$root/empty"
    cd "$root/empty"
    PATH="$root/bin:$path_with_wasm"
    cp "$repository/configs/prices.toml" .
    engine run prices.toml --quiet
    [ "$(wc -l <prices.jsonl)" -eq 240 ]
    engine plugin new titles --lang rust
    engine plugin build titles
    engine plugin test titles
)

install_and_use_wheel

make_packages
cd "$scratch"

# The packages are in no registry, so the engine's package is told where the other six are. Updating its lock file
# for that changes no other version.
mkdir .cargo
echo "[patch.crates-io]" >.cargo/config.toml
for name in scrape-dom scrape-values scrape-core scrape-sandbox scrape-learn scrape-mcp; do
    echo "$name.path = \"$(echo "$scratch/$name"-*)\"" >>.cargo/config.toml
done
cargo update --manifest-path scrape-engine-*/Cargo.toml --workspace
install_and_use from-package --locked --path scrape-engine-*
rm -r .cargo

install_and_use from-git --locked --git "file://$repository" scrape-engine
echo "All three installations work."
