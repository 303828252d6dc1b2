# Builds, proves and signs each release of the kit on amd64 and on arm64, and pushes those for which both machines get
# the same digests. It does not run conformance, so nodes should ask for its evidence with --require-evidence=verify.
#
# Secrets:   COSIGN_KEY (the text of cosign.key), COSIGN_PASSWORD, REGISTRY_USER, REGISTRY_PASSWORD
# Variables: REGISTRY, such as registry.example.com/k8s; with none, nothing is pushed
#            KMS_KEY, such as awskms:///alias/kubecarry, in place of COSIGN_KEY
#            AWS_ROLE and AWS_REGION, for AWS KMS, or for ECR in place of REGISTRY_USER
#            KUBECARRY_SOURCE and KUBECARRY_REF: see install-kubecarry.sh
name: images

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

# A registry cannot keep two pushes of one tag apart.
concurrency: images

defaults:
  run:
    shell: bash

env:
  KUBECARRY_SOURCE: ${{ vars.KUBECARRY_SOURCE }}
  KUBECARRY_REF: ${{ vars.KUBECARRY_REF }}
  KMS_KEY: ${{ vars.KMS_KEY }}

jobs:
  releases:
    runs-on: ubuntu-latest
    outputs:
      list: ${{ steps.list.outputs.list }}
    steps:
      - &checkout
        uses: actions/checkout@v7
        with: {persist-credentials: false}
      - &go
        uses: actions/setup-go@v6
        with: {go-version: stable, cache: false}
      - run: sh .github/install-kubecarry.sh
      - id: list
        run: |
          list=$(kubecarry upstream list --kit . -o json |
            jq -c 'map({release, clouds: [.sources[].components[].cloud // empty] | join(",")})')
          echo "list=$list" >>"$GITHUB_OUTPUT"

  # Each of these two builds both architectures, with no cache, and can prove only its own.
  amd64:
    needs: releases
    runs-on: ubuntu-latest
    permissions: &permissions
      contents: read
      id-token: write # for AWS_ROLE
    strategy: &each-release
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.releases.outputs.list) }}
    env: &release
      RELEASE: ${{ matrix.release }}
      CLOUDS: ${{ matrix.clouds }}
    steps: &build
      - *checkout
      - *go
      - run: sh .github/install-kubecarry.sh
      - &aws
        if: vars.AWS_ROLE != ''
        uses: aws-actions/configure-aws-credentials@v6
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - id: build
        env: &key
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
        run: kubecarry build --kit . --release "$RELEASE" --cloud "$CLOUDS" --platform linux/amd64,linux/arm64 --key "${KMS_KEY:-env://COSIGN_KEY}"
      - *aws # again, since a session lasts an hour
      - env: *key
        run: kubecarry verify --kit . --release "$RELEASE" --cloud "$CLOUDS" --key "${KMS_KEY:-env://COSIGN_KEY}"
      - run: kubecarry images bundle --kit . --release "$RELEASE" bundle.tar
      - uses: actions/upload-artifact@v7
        with:
          name: bundle-${{ matrix.release }}-${{ github.job }}
          path: bundle.tar
      # The report is needed most when verify has failed.
      - if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: kubecarry images report --kit . --release "$RELEASE" report.html
      - if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        uses: actions/upload-artifact@v7
        with:
          name: report-${{ matrix.release }}-${{ github.job }}
          path: report.html

  arm64:
    needs: releases
    runs-on: ubuntu-24.04-arm
    permissions: *permissions
    strategy: *each-release
    env: *release
    steps: *build

  # A release that failed above has no bundle, and stops here alone.
  push:
    needs: [releases, amd64, arm64]
    if: ${{ !cancelled() && needs.releases.result == 'success' }}
    runs-on: ubuntu-latest
    permissions: *permissions
    strategy: *each-release
    env: *release
    steps:
      - *checkout
      - *go
      - run: sh .github/install-kubecarry.sh
      - uses: actions/download-artifact@v8
        with:
          name: bundle-${{ matrix.release }}-amd64
          path: amd64
      - uses: actions/download-artifact@v8
        with:
          name: bundle-${{ matrix.release }}-arm64
          path: arm64
      - name: Both builders got the same digests
        run: |
          mkdir -p "out/$RELEASE"
          tar --extract --file amd64/bundle.tar --directory "out/$RELEASE" --exclude kubecarry-bundle.json
          jq .images "out/$RELEASE/release.json" >images.json
          tar --extract --to-stdout --file arm64/bundle.tar release.json | jq .images | diff - images.json
      - name: Join their evidence
        run: |
          tar --extract --file arm64/bundle.tar --directory "out/$RELEASE" --skip-old-files evidence
          kubecarry images bundle --kit . --release "$RELEASE" --require-evidence=verify bundle.tar
          kubecarry images report --from bundle.tar report.html
      - uses: actions/upload-artifact@v7
        with:
          name: release-${{ matrix.release }}
          path: |
            bundle.tar
            report.html
      - *aws
      - name: Push
        if: vars.REGISTRY != ''
        env:
          REGISTRY: ${{ vars.REGISTRY }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          COSIGN_KEY: ${{ secrets.COSIGN_KEY }}
          COSIGN_PASSWORD: ${{ secrets.COSIGN_PASSWORD }}
          DOCKER_CONFIG: ${{ runner.temp }}/docker
        run: |
          sh .github/login.sh
          kubecarry images push "$REGISTRY" --kit . --release "$RELEASE" --require-evidence=verify --key "${KMS_KEY:-env://COSIGN_KEY}"
