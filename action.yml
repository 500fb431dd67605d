name: addonpin
description: Check pinned addons for drift, and report what a pull request does to the cluster
inputs:
  base:
    description: The branch, tag or commit whose merge base the change is compared with. If empty, only the check runs.
    default: ${{ github.base_ref || github.event.merge_group.base_sha }}
  fail-on:
    description: The least severity of a report finding that fails the job (error, warning or note). If empty, none does.
    default: error
  accept:
    description: Rules whose report findings are allowed, separated by commas or white space.
    default: ''
  kube-version:
    description: The cluster's version, such as '1.30'. Quote it, or YAML reads 1.3.
    default: ''
  verbose:
    description: Whether the report shows every changed field.
    default: 'false'
  comment:
    description: Whether to keep the report in a comment on the pull request.
    default: 'true'
  comment-key:
    description: Tells apart the comments of several runs on one pull request. By default, the working directory does.
    default: ''
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}
  working-directory:
    description: The project's directory in the repository.
    default: .
outputs:
  report:
    description: The path of the Markdown report.
    value: ${{ steps.run.outputs.report }}
  json:
    description: The path of the JSON report.
    value: ${{ steps.run.outputs.json }}
  html:
    description: The path of the HTML page, or empty if no target changes.
    value: ${{ steps.run.outputs.html }}
  verdict:
    description: The verdict of the report.
    value: ${{ steps.run.outputs.verdict }}
runs:
  using: composite
  steps:
    - name: Build addonpin
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && npm ci --include=dev --no-audit --no-fund
    # GitHub gives each pull request a cache of its own, and lets it read those of its base and of the default branch.
    - name: Restore downloads and renders
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/addonpin-cache/addonpin/content
        key: addonpin-${{ runner.os }}-${{ github.sha }}
        restore-keys: addonpin-${{ runner.os }}-
    - name: Check and report
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        ADDONPIN_BASE: ${{ inputs.base }}
        ADDONPIN_FAIL_ON: ${{ inputs.fail-on }}
        ADDONPIN_ACCEPT: ${{ inputs.accept }}
        ADDONPIN_KUBE_VERSION: ${{ inputs.kube-version }}
        ADDONPIN_VERBOSE: ${{ inputs.verbose }}
        ADDONPIN_COMMENT: ${{ inputs.comment }}
        ADDONPIN_COMMENT_KEY: ${{ inputs.comment-key }}
        ADDONPIN_COMMENT_TOKEN: ${{ inputs.token }}
      run: XDG_CACHE_HOME="$RUNNER_TEMP/addonpin-cache" node "$GITHUB_ACTION_PATH/ci/github.mjs"
    - name: Attach the HTML page
      if: ${{ !cancelled() && steps.run.outputs.html != '' }}
      # A full artifact quota must not fail the gate.
      continue-on-error: true
      uses: actions/upload-artifact@v4
      with:
        name: ${{ steps.run.outputs.artifact }}
        path: ${{ steps.run.outputs.html }}
    # Under pull_request_target, this would write to the cache that all pull requests read. In a public repository,
    # forks can read a branch's cache, which may hold private upstreams.
    - name: Save downloads and renders
      if: ${{ !cancelled() && (github.event_name == 'pull_request' || (github.event_name == 'push' && github.event.repository.private)) }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/addonpin-cache/addonpin/content
        key: addonpin-${{ runner.os }}-${{ github.sha }}
