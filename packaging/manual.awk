# Fills in a man page. The first input is the command's --help (and `xpusan explain`), the second the template.
function roff(text) {
    gsub(/-/, "\\-", text)
    return text
}

function entry(term, text) {
    sub(/^ +/, "", text)
    return ".TP\n.B " roff(term) "\n" roff(text) "\n"
}

FNR == NR && /^  --/ {
    split(substr($0, 3), columns, /  +/)
    options = options entry(columns[1], columns[2])
    next
}
FNR == NR && /^        / {
    sub(/^ +/, "")
    options = options roff($0) "\n"
    next
}
FNR == NR && /^[a-z-]+  +[A-Z]/ { kinds = kinds entry($1, substr($0, length($1) + 1)) }
FNR == NR { next }

/^@OPTIONS@$/ { printf "%s", options; next }
/^@KINDS@$/ { printf "%s", kinds; next }
{ sub(/@VERSION@/, version); print }
