name: xpusan
description: Run commands under the xpusan sanitizer, and annotate the lines that it finds fault with
inputs:
  run:
    description: Shell commands to run under xpusan. Without them, xpusan is only installed.
    default: ""
  options:
    description: Options in the syntax of XPUSAN_OPTIONS, such as "baseline=known.json sarif=xpusan.sarif"
    default: ""
runs:
  using: composite
  steps:
    - name: Install xpusan
      shell: bash
      run: |
        prefix=$RUNNER_TEMP/xpusan
        if [ ! -x "$prefix/bin/xpusan" ]; then
          "$GITHUB_ACTION_PATH/scripts/setup" build
          make -s -j"$(nproc)" -C "$GITHUB_ACTION_PATH" install PREFIX="$prefix"
          echo "$prefix/bin" >>"$GITHUB_PATH"
        fi
    - name: Run under xpusan
      if: inputs.run != ''
      shell: bash
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_OPTIONS: ${{ inputs.options }}
      run: |
        XPUSAN_OPTIONS="${XPUSAN_OPTIONS:-} $INPUT_OPTIONS" xpusan bash -eo pipefail -c "$INPUT_RUN"
