/* The names of functions and modules, made fit to read and to compare. Results are interned. */
#ifndef REPORT_SYMBOLS_NAMES_H
#define REPORT_SYMBOLS_NAMES_H

/* A C, C++ or Rust symbol as its source spells it, without parameters or the compiler's suffixes. */
const char *demangled_name(const char *symbol);

/* The text with each mangled name in it, such as a SYCL kernel's, made readable. */
const char *with_names_demangled(const char *text);

/* A long name with its template arguments left out. */
const char *readable_name(const char *function);

/* "allocate" for "cl::SVMAllocator<int>::allocate". Debug information does not always give more. */
const char *unqualified_name(const char *function);

/* "libavfilter.so" for "/usr/lib/libavfilter.so.8.44". */
const char *unversioned_name(const char *module);

#endif
