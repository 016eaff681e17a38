/* No API tells which macros a driver's compiler defines. So the driver builds a program that has a kernel for each
 * macro that it knows and for each bit of its value, and the names of these kernels are the answer. */
#include "report/instrument/request.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { VALUE_BITS = 31, LARGEST_HEADER = 64 << 20 };

struct macro {
    const char *name;
    bool needs_value;
};
typedef LIST(struct macro) macro_list;

/* The front end itself depends on these. */
static const struct macro always_asked[] = {{"__OPENCL_C_VERSION__", true},
                                            {"__OPENCL_VERSION__", true},
                                            {"cl_khr_fp64", false},
                                            {"__opencl_c_generic_address_space", false}};
static const char *const vendor_prefixes[] = {"_", "cl_", "cles_", "CL_", "FP_FAST", "POCL_", "LLVM_", "CLANG_", "NV_"};
static const char *const compilers_own[] = {"__LINE__", "__COUNTER__", "__VA_ARGS__", "__cplusplus", "__FILE__"};

static bool may_be_vendors(const char *name)
{
    for (size_t i = 0; i < LENGTH_OF(compilers_own); i++)
        if (strcmp(name, compilers_own[i]) == 0)
            return false;
    for (size_t i = 0; i < LENGTH_OF(vendor_prefixes); i++)
        if (starts_with(name, vendor_prefixes[i]))
            return !starts_with(name, "__has_");
    return false;
}

static void add_macro(macro_list *macros, const char *name, bool needs_value)
{
    foreach (macro, macros)
        if (strcmp(macro->name, name) == 0) {
            macro->needs_value |= needs_value;
            return;
        }
    *list_add(macros) = (struct macro){name, needs_value};
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] == '_')
        length++;
    return length;
}

static const char *scan_condition(macro_list *macros, const char *text, bool asks_existence)
{
    for (bool after_defined = false; *text && *text != '\n' && !starts_with(text, "//");) {
        size_t length = word_length(text);
        if (length) {
            const char *name = intern_part(text, length);
            bool is_called = text[length + strspn(text + length, " \t")] == '(';
            if (may_be_vendors(name) && !is_called)
                add_macro(macros, name, !asks_existence && !after_defined);
            after_defined = strcmp(name, "defined") == 0;
            text += length;
        } else if (starts_with(text, "/*") && strstr(text + 2, "*/")) {
            text = strstr(text + 2, "*/") + 2;
        } else {
            text += starts_with(text, "\\\r\n") ? 3 : starts_with(text, "\\\n") ? 2 : 1;
        }
    }
    return text;
}

static void scan(macro_list *macros, const char *text)
{
    while ((text = strchr(text, '#'))) {
        text += 1 + strspn(text + 1, " \t");
        const char *directive = intern_part(text, word_length(text));
        if (starts_with(directive, "if") || starts_with(directive, "elif"))
            text = scan_condition(macros, text + strlen(directive), ends_with(directive, "def"));
    }
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct macro *)a)->name, ((const struct macro *)b)->name);
}

static macro_list find_macros(struct request *request)
{
    macro_list macros = {0};
    for (size_t i = 0; i < LENGTH_OF(always_asked); i++)
        *list_add(&macros) = always_asked[i];
    foreach (unit, &request->units) {
        if (!unit->is_spirv)
            scan(&macros, unit->code.data);
        foreach (header, &unit->headers)
            scan(&macros, header->data + strnlen(header->data, header->size - 1) + 1);
    }
    find_included(request, "", "");
    foreach (path, &request->included) {
        struct bytes content;
        if (read_file(*path, LARGEST_HEADER, &content))
            scan(&macros, content.data);
    }
    list_sort(&macros, compare_names); /* so that programs ask the same, and the driver's cache answers */
    return macros;
}

static const char *question_about(const macro_list *macros)
{
    struct bytes text;
    FILE *out = collect(&text);
    foreach (macro, macros) {
        size_t index = macro - macros->items;
        fprintf(out, "#ifdef %s\n__kernel void m%zu(void) {}\n", macro->name, index);
        for (int bit = 0; macro->needs_value && bit < VALUE_BITS; bit++)
            fprintf(out, "#if (%s + 0) >> %d & 1\n__kernel void m%zu_%d(void) {}\n#endif\n", macro->name, bit, index,
                    bit);
        fputs("#endif\n", out);
    }
    fputs("__kernel void end(void) {}\n", out);
    return collect_interned(out, &text);
}

/* -1 for a macro that is not defined. */
static long value_of(const macro_list *macros, const struct macro *macro, const char *answer)
{
    size_t index = macro - macros->items;
    long value = !macro->needs_value;
    for (int bit = 0; bit < VALUE_BITS; bit++)
        value |= (long)(strstr(answer, format(";m%zu_%d;", index, bit)) != NULL) << bit;
    return strstr(answer, format(";m%zu;", index)) ? value : -1;
}

static bool is_set_by_options(const struct request *request, const char *name)
{
    foreach (unit, &request->units)
        for (const char *at = unit->options; (at = strstr(at, "-D")); at++) {
            const char *defined = at + 2 + strspn(at + 2, " ");
            if (word_length(defined) == strlen(name) && starts_with(defined, name))
                return true;
        }
    return false;
}

static const char *flag_for(const char *name, long value)
{
    if (strcmp(name, "__OPENCL_C_VERSION__") == 0 && value >= 100)
        return format(" -cl-std=CL%ld.%ld", value / 100, value / 10 % 10);
    if (strcmp(name, "cl_khr_fp64") == 0 && value < 0)
        return " -Xclang -cl-ext=-cl_khr_fp64,-__opencl_c_fp64";
    if (strcmp(name, "__opencl_c_generic_address_space") == 0 && value < 0)
        return " -Xclang -cl-ext=-__opencl_c_generic_address_space,-__opencl_c_pipes,-__opencl_c_device_enqueue";
    return "";
}

bool learn_macros(struct request *request, struct macros *learned, const char **question)
{
    bool has_source = false;
    foreach (unit, &request->units)
        has_source |= !unit->is_spirv;
    *learned = (struct macros){"", ""};
    if (!has_source)
        return true;
    macro_list macros = find_macros(request);
    if (!request->answer) {
        *question = question_about(&macros);
        return false;
    }
    const char *answer = format(";%s;", request->answer);
    if (!strstr(answer, ";end;"))
        give_up("the driver does not tell which macros it defines");
    foreach (macro, &macros) {
        long value = value_of(&macros, macro, answer);
        learned->flags = format("%s%s", learned->flags, flag_for(macro->name, value));
        if (is_set_by_options(request, macro->name))
            continue;
        /* Without a value that was asked for, the compiler's own is the better guess. */
        const char *lines = value < 0 ? format("#undef %s\n", macro->name)
                            : macro->needs_value
                                ? format("#undef %s\n#define %s %ld\n", macro->name, macro->name, value)
                                : format("#ifndef %s\n#define %s 1\n#endif\n", macro->name, macro->name);
        learned->prefix = format("%s%s", learned->prefix, lines);
    }
    /* The driver's macros may lead to other headers, which ask for macros that nobody has asked the driver about. */
    size_t asked = macros.count;
    find_included(request, learned->prefix, learned->flags);
    foreach (path, &request->included) {
        struct bytes content;
        if (read_file(*path, LARGEST_HEADER, &content))
            scan(&macros, content.data);
    }
    for (size_t i = asked; i < macros.count; i++)
        if (!ends_with(macros.items[i].name, "_H") && !strstr(macros.items[i].name, "_H_"))
            give_up("a header that only this driver includes depends on the macro %s", macros.items[i].name);
    return true;
}
