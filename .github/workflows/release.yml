# Publishes a tag such as v1.2.3. docs/releasing.md lists the variable and the secrets that it reads.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  HOMEPAGE: ${{ github.server_url }}/${{ github.repository }}
  REGISTRY: ${{ vars.REGISTRY }}
jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, parts: archive image}
          - {runner: ubuntu-24.04-arm, parts: archive image}
          - {runner: macos-15-intel, parts: archive}
          - {runner: macos-15, parts: archive}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build
        env:
          PARTS: ${{ matrix.parts }}
        run: |
          read -ra parts <<<"$PARTS"
          image=$(echo "${REGISTRY:?set the repository variable REGISTRY}/$GITHUB_REPOSITORY" | tr '[:upper:]' '[:lower:]')
          deploy/release "${parts[@]}" --out dist --tag "$GITHUB_REF_NAME" --image "$image" --homepage "$HOMEPAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: azure/setup-helm@v4
      - name: List what the binary is made of
        uses: anchore/sbom-action@v0
        with:
          file: Cargo.lock
          format: spdx-json
          output-file: dist/podledger.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - name: Package the chart, the krew manifest and the checksums
        run: |
          echo "IMAGE=${REGISTRY,,}/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
          deploy/release chart krew checksums --out dist --tag "$GITHUB_REF_NAME" --homepage "$HOMEPAGE" \
            --image "${REGISTRY,,}/${GITHUB_REPOSITORY,,}" --download-url "$HOMEPAGE/releases/download/$GITHUB_REF_NAME"
      - name: Push the image and the chart
        env:
          LOGIN: ${{ secrets.REGISTRY_USER || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          buildah login --username "$LOGIN" --password-stdin "$REGISTRY" <<<"$PASSWORD"
          helm registry login --username "$LOGIN" --password-stdin "$REGISTRY" <<<"$PASSWORD"
          buildah manifest create podledger
          for archive in dist/*.oci.tar; do
            buildah manifest add podledger "oci-archive:$archive"
          done
          buildah manifest push --all podledger "docker://$IMAGE:$version"
          helm push "dist/podledger-$version.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
