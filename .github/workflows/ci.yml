name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    # The tests install Chromium and VictoriaMetrics from Debian, and need mount namespaces.
    runs-on: ubuntu-24.04
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: rustup component add rustfmt clippy
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run
