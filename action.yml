name: podledger check
description: Judge Kubernetes manifests before they are applied, and annotate the lines at fault
inputs:
  paths:
    description: Files and folders, one on each line
    default: .
  server:
    description: The address of a podledger server. Without it, only the rules that need no cluster run
  token:
    description: A read token of that server
  cluster:
    description: The cluster to judge against, if the server has several
  namespace:
    description: The namespace of objects that name none
  baseline:
    description: A file from `podledger check --write-baseline`
  exclude:
    description: Patterns to leave out, one on each line
  fail-on:
    description: The least severity that fails, of info, warning and critical
    default: warning
runs:
  using: composite
  steps:
    - name: Install podledger
      shell: bash
      env:
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
        REF: ${{ github.action_ref }}
      run: |
        command -v podledger >/dev/null && exit
        mkdir -p "$RUNNER_TEMP/podledger/bin" && cd "$RUNNER_TEMP/podledger/bin"
        pwd >>"$GITHUB_PATH"
        # Only a release has archives. A branch or a commit is built.
        [[ $REF == v[0-9]*.*.* ]] || exec cargo install --locked --path "$GITHUB_ACTION_PATH" --root ..
        archive=podledger-${REF#v}-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/').tar.gz
        curl --fail --silent --show-error --location --remote-name-all "$RELEASES/$REF/$archive" "$RELEASES/$REF/SHA256SUMS"
        grep " $archive$" SHA256SUMS | shasum -a 256 --check
        tar -xzf "$archive" podledger
    - name: Check
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        SERVER: ${{ inputs.server }}
        PODLEDGER_READ_TOKEN: ${{ inputs.token }}
        CLUSTER: ${{ inputs.cluster }}
        NAMESPACE: ${{ inputs.namespace }}
        BASELINE: ${{ inputs.baseline }}
        EXCLUDE: ${{ inputs.exclude }}
        FAIL_ON: ${{ inputs.fail-on }}
      run: |
        arguments=(--format=github "--fail-on=$FAIL_ON")
        for option in "server=$SERVER" "cluster=$CLUSTER" "namespace=$NAMESPACE" "baseline=$BASELINE"; do
          [ -z "${option#*=}" ] || arguments+=("--$option")
        done
        while read -r pattern; do [ -z "$pattern" ] || arguments+=("--exclude=$pattern"); done <<<"$EXCLUDE"
        arguments+=(--)
        while read -r path; do [ -z "$path" ] || arguments+=("$path"); done <<<"$PATHS"
        podledger check "${arguments[@]}"
