# Fails if a patch conflicts with the newest patch release of its source, or if a release has a vulnerability with a fix.
name: upstream

on:
  schedule:
    - cron: 17 5 * * 1
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  KUBECARRY_SOURCE: ${{ vars.KUBECARRY_SOURCE }}
  KUBECARRY_REF: ${{ vars.KUBECARRY_REF }}

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: sh .github/install-kubecarry.sh
      - run: |
          kubecarry upstream list --kit . --updates -o json >"$RUNNER_TEMP/releases"
          jq -r '.[].unknown[]? | "::warning::the module proxy did not list the versions of \(.)"' "$RUNNER_TEMP/releases"
          jq -r '.[] | .release as $release | .updates | to_entries[] | select(.value[0]) | "\($release) \(.key) \(.value[-1])"' \
            "$RUNNER_TEMP/releases" >"$RUNNER_TEMP/updates"
          status=0
          while read -r release source version; do
            echo "::notice::$source $version is out, for release $release"
            kubecarry patches check --kit . --release "$release" --source "$source" --against "$version" || status=1
          done <"$RUNNER_TEMP/updates"
          exit "$status"

  audit:
    runs-on: ubuntu-latest
    env:
      KUBECARRY_VULNDB: ${{ vars.KUBECARRY_VULNDB }}
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: sh .github/install-kubecarry.sh
      # Nothing is built here, so nothing can prove a Fixes: line. The images workflow does that.
      - run: |
          kubecarry upstream list --kit . -o json |
            jq -r '.[] | "\(.release) \([.sources[].components[].cloud // empty] | join(","))"' >"$RUNNER_TEMP/releases"
          status=0
          while read -r release clouds; do
            kubecarry audit --kit . --release "$release" --cloud "$clouds" --trust-fixes || status=1
          done <"$RUNNER_TEMP/releases"
          exit "$status"
