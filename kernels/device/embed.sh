#!/bin/sh
# Prints the C source of files.h's table, for the files that are its arguments.
set -eu
printf '#include "kernels/device/files.h"\n'
number=0
rows=
for file; do
    name=file_$((number += 1))
    printf '__asm__(".pushsection .rodata; .balign 8; %s: .incbin \\"%s\\"; %s_end: .byte 0; .popsection");\n' \
        "$name" "$file" "$name"
    printf '__attribute__((visibility("hidden"))) extern const char %s[], %s_end[];\n' "$name" "$name"
    rows="$rows{\"${file##*/}\", $name, ${name}_end}, "
done
printf 'const struct device_file device_files[] = {%s{0}};\n' "$rows"
