name: pumice
description: Installs pumice, and runs a command on an emulated AMD GPU.

inputs:
  run:
    description: The commands, for bash. If it is empty, pumice is only put on PATH.
    default: ""
  gpu:
    description: The GPU, such as mi300x, or gfx1100:2 for two.
    default: gfx942
  check:
    description: The checkers, such as mem,race or all. A finding fails the step.
    default: ""
  flags:
    description: More flags for pumice run, separated by spaces, such as --cus 8 --timeout 20m.
    default: ""

runs:
  using: composite
  steps:
    - uses: actions/setup-go@v6
      with:
        go-version: stable
        cache: false
    - name: Install pumice
      shell: bash
      run: |
        CGO_ENABLED=0 go build -C "$GITHUB_ACTION_PATH" -buildvcs=false -o "$RUNNER_TEMP/pumice/pumice" ./cmd/pumice
        echo "$RUNNER_TEMP/pumice" >>"$GITHUB_PATH"
    - name: Run under pumice
      if: inputs.run != ''
      shell: bash
      env: # so that no input is pasted into the script
        INPUT_RUN: ${{ inputs.run }}
        INPUT_GPU: ${{ inputs.gpu }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_FLAGS: ${{ inputs.flags }}
      run: |
        read -ra flags <<<"${INPUT_FLAGS//$'\n'/ }"
        [[ -z $INPUT_CHECK ]] || flags+=(--check "$INPUT_CHECK")
        pumice run --gpu "$INPUT_GPU" "${flags[@]}" -- bash -e -o pipefail -c "$INPUT_RUN"
