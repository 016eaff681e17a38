#include "report/symbols/names.h"

#include "report/base/files.h"

#define HAVE_DECL_BASENAME 1
#include <ctype.h>
#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

enum { READABLE_LENGTH = 60 };

const char *demangled_name(const char *symbol)
{
    const char *unversioned = intern_part(symbol, strcspn(symbol, "@"));
    char *demangled = cplus_demangle(unversioned, DMGL_AUTO);
    /* The compiler's copies of a C function are called f.constprop.0, f.cold and so on. */
    const char *name = demangled ? intern(demangled) : intern_part(unversioned, strcspn(unversioned, "."));
    free(demangled);
    return *name ? name : unversioned;
}

/* Replaces what is in brackets at `depth` or deeper. A '<' that opens a name is Rust's `<T as Trait>`. */
static const char *without_arguments(const char *name, int depth, const char *filler)
{
    struct bytes shortened;
    FILE *out = collect(&shortened);
    int level = 0;
    for (const char *at = name; *at; at++) {
        size_t operator_length = starts_with(at, "operator") ? 8 + strspn(at + 8, "<>-=") : 0;
        if (operator_length) {
            fwrite(at, 1, level < depth ? operator_length : 0, out);
            at += operator_length - 1;
        } else if (*at == '<' && at > name) {
            if (++level <= depth)
                fputs(level == depth ? filler : "<", out);
        } else if (*at == '>' && level > 0 && at[-1] != '-') {
            if (level-- < depth)
                fputc('>', out);
        } else if (level < depth) {
            fputc(*at, out);
        }
    }
    return collect_interned(out, &shortened);
}

const char *readable_name(const char *function)
{
    for (int depth = 2; depth > 0 && strlen(function) > READABLE_LENGTH; depth--)
        function = without_arguments(function, depth, "<…>");
    return function;
}

/* SYCL names a kernel by the symbol of its type's name. That is often a lambda inside a lambda, in a wrapper's template
 * arguments, so those stay and the parameters go. */
static const char *kernel_name(const char *symbol)
{
    static const char *const noise[] = {"typeinfo name for ", "::operator()",
                                        "sycl::_V1::detail::", "(anonymous namespace)::"};
    struct bytes name;
    FILE *out = collect(&name);
    int level = 0;
    for (const char *at = demangled_name(symbol); *at;) {
        size_t skipped = 0;
        for (size_t i = 0; i < LENGTH_OF(noise); i++)
            skipped = starts_with(at, noise[i]) ? strlen(noise[i]) : skipped;
        if (skipped) {
            at += skipped;
            continue;
        }
        level += *at == '(';
        if (!level)
            fputc(*at, out);
        level -= *at == ')';
        at += starts_with(at, ") const") ? strlen(") const") : 1;
    }
    return without_arguments(collect_interned(out, &name), 2, "<…>");
}

static bool is_in_symbol(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '$' || character & 0x80;
}

const char *with_names_demangled(const char *text)
{
    if (!strstr(text, "_Z"))
        return intern(text);
    struct bytes readable;
    FILE *out = collect(&readable);
    for (size_t length; *text; text += length) {
        for (length = 1; is_in_symbol(*text) && is_in_symbol(text[length]);)
            length++;
        const char *word = intern_part(text, length);
        fputs(starts_with(word, "_Z") ? kernel_name(word) : word, out);
    }
    return collect_interned(out, &readable);
}

const char *unqualified_name(const char *function)
{
    const char *name = without_arguments(function, 1, "");
    for (const char *colons; (colons = strstr(name, "::")) && colons[2];)
        name = colons + 2;
    return intern_part(name, strcspn(name, "["));
}

const char *unversioned_name(const char *module)
{
    const char *name = base_name(module), *suffix = strstr(name, ".so.");
    return suffix ? intern_part(name, suffix - name + strlen(".so")) : intern(name);
}
