name: kubefit
description: Fails a pull request whose manifests would not fit a Kubernetes cluster, and says why in the job's summary.
branding:
  icon: check-square
  color: blue

inputs:
  question:
    description: The question, as the kubefit command names it.
    default: apps
  files:
    description: The apps, or a whole request. One file or folder on each line.
  namespace:
    description: The namespace of the objects that name none.
  server:
    description: The URL of a kubefit service. Without it, the question is answered on the runner.
  token:
    description: The token for that service.
  cluster:
    description: The name of a cluster that is stored in that service.
  snapshot:
    description: The cluster as manifests. One file or folder on each line.
  context:
    description: The kubeconfig context of a live cluster to read.
  strict:
    description: Whether a verdict of unknown fails the step too.
    default: "true"
  allow:
    description: What may be unmodelled in a yes, as KIND or KIND/NAMESPACE/NAME. One on each line.
  args:
    description: More arguments for the command. Each line is one argument, such as --each=zone, and no shell reads it.

outputs:
  report:
    description: The path of the Markdown report, such as for a comment on the pull request.
    value: ${{ steps.ask.outputs.report }}
  exit-code:
    description: 0 if the gate is passed, 1 if it is not, and 2 if there is no answer.
    value: ${{ steps.ask.outputs.exit-code }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install kubefit
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        test -x "$RUNNER_TEMP/kubefit/bin/kubefit" && exit
        "$PYTHON" -m venv "$RUNNER_TEMP/kubefit"
        "$RUNNER_TEMP/kubefit/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
    - id: ask
      name: Ask kubefit
      shell: bash
      # The inputs reach the script through its environment, so that none is ever read as code.
      env:
        QUESTION: ${{ inputs.question }}
        FILES: ${{ inputs.files }}
        NAMESPACE: ${{ inputs.namespace }}
        SERVER: ${{ inputs.server }}
        TOKEN: ${{ inputs.token }}
        CLUSTER: ${{ inputs.cluster }}
        SNAPSHOT: ${{ inputs.snapshot }}
        CONTEXT: ${{ inputs.context }}
        STRICT: ${{ inputs.strict }}
        ALLOW: ${{ inputs.allow }}
        ARGS: ${{ inputs.args }}
      run: |
        arguments=()
        add_lines() {
          while read -r line; do
            line=${line%$'\r'}
            if [ -n "$line" ]; then arguments+=("$1$line"); fi
          done <<< "$2"
        }
        add_lines --filename= "$FILES"
        add_lines --namespace= "$NAMESPACE"
        add_lines --server= "$SERVER"
        add_lines --cluster= "$CLUSTER"
        add_lines --snapshot= "$SNAPSHOT"
        add_lines --context= "$CONTEXT"
        add_lines --allow= "$ALLOW"
        add_lines "" "$ARGS"
        case "$STRICT" in
          true) arguments+=(--strict) ;;
          false) ;;
          *) echo "::error::The input strict must be true or false."; exit 2 ;;
        esac
        # An option such as --help would exit with 0, and so pass the gate.
        if [[ ! "$QUESTION" =~ ^[a-z]+$ ]]; then echo "::error::The input question must be a word such as apps."; exit 2; fi

        folder=$(mktemp -d "$RUNNER_TEMP/kubefit-XXXXXX")
        code=0
        KUBEFIT_TOKEN="${TOKEN:-${KUBEFIT_TOKEN:-}}" "$RUNNER_TEMP/kubefit/bin/kubefit" "$QUESTION" --output=markdown \
          "${arguments[@]}" < /dev/null > "$folder/report.md" 2> "$folder/errors" || code=$?
        if [ "$code" -gt 1 ]; then
          { printf '## kubefit has no answer\n\n'; tr -d '\r' < "$folder/errors" | sed 's/^/    /'; } > "$folder/report.md"
        fi
        head -c 1000000 "$folder/report.md" >> "$GITHUB_STEP_SUMMARY"  # GitHub drops a summary of over 1 MiB.
        printf 'report=%s\nexit-code=%s\n' "$folder/report.md" "$code" >> "$GITHUB_OUTPUT"

        # The report quotes names from the manifests, which the runner must not take for its own commands.
        pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$pause"
        if [ "$code" -le 1 ]; then cat "$folder/report.md"; fi
        cat "$folder/errors"
        printf '\n::%s::\n' "$pause"
        exit "$code"
