name: Surety audit
description: Verifies a pull request by running the project's tests on its old and its new code.
inputs:
  since:
    description: The revision whose merge base with HEAD is the baseline.
    default: origin/${{ github.base_ref || github.event.repository.default_branch }}
  arguments:
    description: More arguments for `surety audit`, one on each line.
    default: ""
runs:
  using: composite
  steps:
    - name: Install Surety, unless it is on PATH
      shell: bash
      run: |
        if ! command -v surety; then
          rustup toolchain install 1.100 --profile minimal --no-self-update
          cargo +1.100 install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/surety"
          echo "$RUNNER_TEMP/surety/bin" >> "$GITHUB_PATH"
        fi
    - name: Audit
      shell: bash
      env:
        SINCE: ${{ inputs.since }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        arguments=()
        while IFS= read -r line; do [ -z "$line" ] || arguments+=("$line"); done <<< "$ARGUMENTS"
        surety audit --since "$SINCE" --markdown "$GITHUB_STEP_SUMMARY" "${arguments[@]}"
