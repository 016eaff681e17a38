# shellcheck shell=bash
# Sourced by the other scripts: moves to the repository's root and names what scripts/setup installs.
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
export XPUSAN_TOOLS="${XPUSAN_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/xpusan-tools}"
export PATH="$XPUSAN_TOOLS/venv/bin:$PATH"
