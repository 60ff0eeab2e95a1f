name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # The upgrade test and the check of the API unpack the released commit.
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - name: Prepare the runner
        run: |
          # Ubuntu keeps user namespaces from bubblewrap.
          sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
          # The tests would take the runner's Helm in place of the version that they fetch.
          sudo rm -f "$(command -v helm)"
          # The build cache and the linked tests need the room.
          sudo rm -rf /usr/local/lib/android
      - run: .ci/run
        env:
          # The runner comes with it. Ubuntu's own Chromium is a snap.
          COUNTERSIGN_TEST_CHROMIUM: google-chrome
