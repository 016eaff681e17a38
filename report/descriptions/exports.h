/* The functions that a shared library's file exports, with what its debug information says of them. */
#ifndef REPORT_DESCRIPTIONS_EXPORTS_H
#define REPORT_DESCRIPTIONS_EXPORTS_H
#include "report/base/memory.h"

/* A parameter or a result. Strings are interned. */
struct value_type {
    const char *record; /* the structure or class that it points to, or NULL */
    unsigned pointers;  /* how many stars lead there */
    bool is_integer, is_bool, is_float;
    bool is_aggregate, is_large; /* passed by value; and not in registers */
};

struct exported {
    const char *name; /* demangled, with parameters */
    uint64_t address;
    bool has_types;
    struct value_type result;
    LIST(struct value_type) parameters; /* those that a $N can name, up to the first aggregate */
};

struct exports {
    const char *soname;
    LIST(struct exported) functions; /* by name, each once */
};

/* Complains if it fails. */
bool read_exports(const char *path, struct exports *exports);

#endif
