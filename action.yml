name: SafeEval gate
description: Tests a candidate against its baseline, and posts the result on the pull request.

inputs:
  model:
    description: The model's name in models.yaml.
    required: true
  baseline:
    description: A file from `safeeval baseline export`. Without it, the gate reads the config's database.
    default: ""
  base-url:
    description: The candidate's address, where it is not the one in models.yaml.
    default: ""
  config:
    description: The path of safeeval.yaml.
    default: safeeval.yaml
  arguments:
    description: Further options of `safeeval gate`, one to a line, each as --name=value.
    default: ""
  extras:
    description: The extras to install, such as anthropic,bedrock.
    default: ""
  comment:
    description: Whether to post the summary on the pull request. It quotes failing answers.
    default: "true"
  github-token:
    description: A token that may write to pull requests.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: 0 is fine, 1 worse, 2 bad input and 3 unsure.
    value: ${{ steps.gate.outputs.exit-code }}

# Inputs reach the scripts only as variables, so that a branch's name can never become a command.
runs:
  using: composite
  steps:
    # Into the job's own Python, where `provider: python` finds the app.
    - id: install
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: python -m pip install --quiet "$GITHUB_ACTION_PATH${EXTRAS:+[$EXTRAS]}"

    - id: gate
      shell: bash
      env:
        MODEL: ${{ inputs.model }}
        BASELINE: ${{ inputs.baseline }}
        BASE_URL: ${{ inputs.base-url }}
        CONFIG: ${{ inputs.config }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        summary=$RUNNER_TEMP/safeeval-summary.md
        rm -f "$summary"
        options=("--config=$CONFIG" "--summary=$summary")
        [ -z "$BASELINE" ] || options+=("--baseline=$BASELINE")
        [ -z "$BASE_URL" ] || options+=("--base-url=$BASE_URL")
        while IFS= read -r line; do [ -z "$line" ] || options+=("$line"); done <<<"$ARGUMENTS"
        # An answer that the gate prints must not be taken for a workflow command.
        resume=$(python -c 'import secrets; print(secrets.token_hex())')
        echo "::stop-commands::$resume"
        code=0
        python -m safeeval_daemon gate "${options[@]}" -- "$MODEL" || code=$?
        echo "::$resume::"
        [ -s "$summary" ] || [ "$code" != 0 ] || code=3
        [ -s "$summary" ] || echo "The gate gave no result (exit $code). The job's log says why." >"$summary"
        cat "$summary" >>"$GITHUB_STEP_SUMMARY"
        echo "exit-code=$code" >>"$GITHUB_OUTPUT"

    - id: comment
      if: inputs.comment == 'true' && github.event.pull_request.number
      shell: bash
      env:
        GH_TOKEN: ${{ inputs.github-token }}
        MODEL: ${{ inputs.model }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: |
        export MARK="<!-- safeeval $(printf %s "$MODEL" | git hash-object --stdin) -->"
        body=$RUNNER_TEMP/safeeval-comment.md
        # GitHub takes 65,536 characters.
        { echo "$MARK"; head -c 60000 "$RUNNER_TEMP/safeeval-summary.md"; } >"$body"
        issues=repos/$GITHUB_REPOSITORY/issues
        post() {
          ours='.[] | select(.user.type == "Bot" and (.body | startswith(env.MARK))) | .id'
          id=$(gh api --paginate "$issues/$PULL_REQUEST/comments" --jq "$ours" | tail -n 1) || return
          if [ -n "$id" ]; then gh api --silent -X PATCH "$issues/comments/$id" -F "body=@$body"
          else gh api --silent -X POST "$issues/$PULL_REQUEST/comments" -F "body=@$body"; fi
        }
        post || echo "::warning::The summary could not be posted. The token needs pull-requests: write."

    - id: verdict
      shell: bash
      env:
        CODE: ${{ steps.gate.outputs.exit-code }}
      run: exit "${CODE:-3}"
