# Runs the lints and every test on the systems that fleet's users have.
name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup default stable
      # Ubuntu forbids the user namespaces that cut the tests off from the network, and that Codex's sandbox needs.
      - if: runner.os == 'Linux'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # scripts/test installs the ntfy server with it.
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
      - run: scripts/test
