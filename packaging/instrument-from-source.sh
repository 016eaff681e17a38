#!/bin/sh
# A wheel's libexec/xpusan-instrument. The helper of --kernels must be linked to the machine's own LLVM, so this builds
# it on first use, keeps it in the cache, and runs it. Its standard input and output are the helper's.
sources=${0%/*}/../share/xpusan/instrument

# usage: give_up WHY. `xpusan doctor` shows what --check prints.
give_up() {
    [ "$mode" != --check ] || { echo "note --kernels $1" && exit 0; }
    exit 127
}

find_llvm() {
    for config in ${LLVM_CONFIG:-} $(seq -f llvm-config-%g 30 -1 14 2>/dev/null) llvm-config; do
        command -v "$config" >/dev/null || continue
        if [ -f "$("$config" --includedir)/llvm-c/Transforms/PassBuilder.h" ] && [ -x "$("$config" --bindir)/clang" ]; then
            return 0
        fi
    done
    return 1
}

# shellcheck disable=SC2046 # one word for each flag and file
build() {
    cd "$sources" && "$("$config" --bindir)/clang" -std=gnu11 -O1 -w -D_GNU_SOURCE -I. -isystem "$("$config" --includedir)" \
        -DLLVM_FOLDER="\"$("$config" --bindir)\"" $(find . -name '*.c') \
        $("$config" --ldflags --libs) -Wl,-rpath,"$("$config" --libdir)" -o "$1"
}

mode=${1:-}
find_llvm || give_up "needs clang and LLVM's headers: apt install clang llvm-dev, or dnf install clang llvm-devel"
folder=${XDG_CACHE_HOME:-${HOME:-}/.cache}/xpusan-helpers
helper=$folder/$({ "$config" --version --libdir && cat "$sources/checksum"; } | cksum | cut -d' ' -f1)
if [ ! -x "$helper" ]; then
    mkdir -p "$folder" || give_up "cannot build its helper in $folder: set XDG_CACHE_HOME"
    (build "$helper.$$") </dev/null >"$helper.log" 2>&1 || give_up "could not build its helper: see $helper.log"
    mv "$helper.$$" "$helper"
fi
exec "$helper" "$@"
