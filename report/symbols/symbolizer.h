/* Turns recorded addresses into frames. A module's file is opened when it is first needed, and each address is
 * looked up once, however many processes recorded it. */
#ifndef REPORT_SYMBOLS_SYMBOLIZER_H
#define REPORT_SYMBOLS_SYMBOLIZER_H
#include "report/model.h"

struct module;

/* Changes our own environment and limits, so call it only after the program has been started. */
void symbolizer_configure(bool use_debuginfod);

struct module *symbolizer_module(const char *path, const char *build_id);

/* Adds the frames of one return address. The module may be NULL. */
void symbolize(struct module *module, uint64_t offset, struct backtrace *trace);

/* Why the module's frames have no names, or NULL. Known after symbolize. */
const char *module_fault(const struct module *module);

/* Whether a file has line information, in itself or in a separate debug file. */
bool has_debug_information(const char *path);

#endif
