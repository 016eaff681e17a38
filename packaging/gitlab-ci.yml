# A job that extends .xpusan gets the xpusan command, and shows its findings in the merge request.
# It needs a Debian or Ubuntu image, and XPUSAN_REPOSITORY set to the git URL of xpusan.
.xpusan:
  variables:
    XPUSAN_OPTIONS: junit="$CI_PROJECT_DIR/xpusan.xml" html="$CI_PROJECT_DIR/xpusan.html"
  before_script:
    - command -v git || { apt-get update -qq && apt-get install -y -qq git; }
    - xpusan_source=$(mktemp -d)
    - git clone --depth 1 "$XPUSAN_REPOSITORY" "$xpusan_source"
    - '"$xpusan_source/scripts/setup" build'
    - make -s -j"$(nproc)" -C "$xpusan_source" install
  artifacts:
    when: always
    paths: [xpusan.html]
    reports:
      junit: xpusan.xml
