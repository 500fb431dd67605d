# Set ADDONPIN_SOURCE to the git+https URL that you take addonpin from, with #COMMIT at its end.
# Optional variables: ADDONPIN_COMMENT_TOKEN, ADDONPIN_COMMENT_KEY, ADDONPIN_FAIL_ON, ADDONPIN_ACCEPT,
# ADDONPIN_KUBE_VERSION and ADDONPIN_VERBOSE. See docs/ci.md.
# Clear "Protect variable" on each of them: a merge request from an unprotected branch gets no protected variable.
addonpin:
  image: node:24-alpine
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  # An older pipeline must not overwrite the comment of a newer one.
  interruptible: true
  # Each merge request has a cache of its own.
  cache:
    key: addonpin-$CI_MERGE_REQUEST_IID
    paths: [.addonpin-cache]
    when: always
  before_script:
    - apk add --no-cache git kustomize helm
    - |
      : "${ADDONPIN_SOURCE:?is not set, or is a protected variable, which this pipeline does not get.}"
      addonpin_url="${ADDONPIN_SOURCE#git+}"
      addonpin_dir="$(mktemp -d)"
      git clone --quiet -- "${addonpin_url%%#*}" "$addonpin_dir"
      case "$addonpin_url" in *#*) git -C "$addonpin_dir" checkout --quiet "${addonpin_url#*#}" -- ;; esac
    - (cd "$addonpin_dir" && npm ci --include=dev --no-audit --no-fund)
  script:
    - |
      # GitLab restores the cache into the checkout. One that the merge request itself commits is not used.
      XDG_CACHE_HOME="$(mktemp -d)" && export XDG_CACHE_HOME && mkdir "$XDG_CACHE_HOME/addonpin"
      committed="$(git ls-files .addonpin-cache)" status=0
      if [ -z "$committed" ] && [ -d .addonpin-cache ]; then mv .addonpin-cache "$XDG_CACHE_HOME/addonpin/content"; fi
      node "$addonpin_dir/ci/gitlab.mjs" || status=$?
      if [ -z "$committed" ] && [ -d "$XDG_CACHE_HOME/addonpin/content" ]; then mv "$XDG_CACHE_HOME/addonpin/content" .addonpin-cache; fi
      (exit "$status")
  artifacts:
    when: always
    expose_as: addonpin report
    paths: [addonpin-report.md, addonpin-report.json, addonpin-report.html]
