# Builds a program and a wheel for each system, tries each wheel on its own system, and drafts a release that has them
# all with their checksums. It runs for a tag such as v0.2.0. Started by hand, it does everything but draft the release.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    env:
      TARGET: ${{ matrix.target }}
      RUSTUP_TOOLCHAIN: "1.95.0"
      # With this, the program needs no Visual C++ runtime to be installed.
      CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS: -C target-feature=+crt-static
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      - name: Build the wheel for Linux
        if: runner.os == 'Linux'
        run: packaging/wheel.sh
      - name: Build the wheel for macOS or Windows
        if: runner.os != 'Linux'
        run: |
          python -m pip install maturin==1.17.3
          maturin build --profile dist --target "$TARGET" --out target/wheels

      - name: Try the wheel
        run: |
          python -m pip install target/wheels/*.whl pytest pandas pyarrow polars ipykernel
          engine demo "$RUNNER_TEMP/demo"
          python -m pytest tests/python

      - name: Pack the program that is in the wheel
        run: |
          mkdir release "engine-$TARGET"
          cp target/wheels/*.whl release/
          python -m zipfile --extract target/wheels/*.whl unpacked
          cp unpacked/*.data/scripts/engine* README.md LICENSE-APACHE LICENSE-MIT "engine-$TARGET/"
          cp plugins/content/NOTICE "engine-$TARGET/NOTICE"
          cp engine/dashboard/vendor/LICENSE "engine-$TARGET/LICENSE-PREACT"
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "release/engine-$TARGET.zip" "engine-$TARGET"
          else
            chmod +x "engine-$TARGET/engine"
            tar -czf "release/engine-$TARGET.tar.gz" "engine-$TARGET"
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: release/
          if-no-files-found: error

  draft:
    name: Draft the release
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Write the checksums
        run: |
          checksums="$(sha256sum -- *)"
          echo "$checksums" >SHA256SUMS
      - name: Upload everything
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
