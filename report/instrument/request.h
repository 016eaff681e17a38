/* The steps from a request to a module of LLVM's, and the cache of replies. */
#ifndef REPORT_INSTRUMENT_REQUEST_H
#define REPORT_INSTRUMENT_REQUEST_H
#include "report/base/files.h"
#include "tracer/options/twin_format.h"

#include <llvm-c/Core.h>

typedef LIST(const char *) text_list;

struct unit {
    struct bytes code, constants;
    bool is_spirv;
    const char *options;
    LIST(struct bytes) headers;
};

struct request {
    unsigned traits;
    LIST(struct unit) units;
    const char *answer; /* or NULL */
    struct bytes key;   /* all but the answer */
    bool suits_any_helper;
    text_list included; /* the files that the compiler has read */
};

/* main.c: ends the helper with a reply that says why no kernel has a twin. */
_Noreturn void give_up(const char *pattern, ...) PRINTF_LIKE(1);

/* compile.c */

const char *compiler_path(void);   /* or NULL */
const char *translator_path(void); /* of SPIR-V, or NULL */

/* The options that a twin is built with too, for a driver. */
const char *twin_options(const struct request *request);

/* Finds the files that the sources include. `prefix` is OpenCL C that comes before each source. */
void find_included(struct request *request, const char *prefix, const char *flags);
LLVMModuleRef compile_units(struct request *request, const char *prefix, const char *flags);
struct bytes compile_to_spirv(const char *source, const char *options); /* empty if that fails */
void remove_work_folder(void);

/* spirv.c */

void spirv_specialize(struct bytes module, struct bytes constants); /* makes them the defaults */

/* Takes out what has no meaning for a device, such as newer debug information than an older llvm-spirv reads. */
bool spirv_drop_remarks(struct bytes *module);

/* macros.c: a twin must be made of the code that the driver sees. */

struct macros {
    const char *prefix; /* defines them */
    const char *flags;  /* for clang, with spaces between them */
};

/* True if the request has the answer. If not, `question` is the program to ask with. */
bool learn_macros(struct request *request, struct macros *macros, const char **question);

/* excerpts.c */

#define UNNAMED_SOURCE "<source>"
void excerpts_add(const char *file, const char *text);

/* The lines around one, or NULL. */
const char *excerpt_at(const char *file, unsigned line, unsigned *first_line);

/* cache.c */

const char *cache_folder(void); /* or NULL */
bool cache_find(const struct request *request, struct bytes *reply);
void cache_store(const struct request *request, struct bytes reply);

/* prepare.c: inlines every function, and turns variables into values. */
void prepare_module(LLVMModuleRef module);

#endif
