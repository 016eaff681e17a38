/* What a model needs and xgraph lacks, gathered so that one refusal can list it all. For the thread that loads it. */
#ifndef RUNTIME_ONNX_LACKS_H
#define RUNTIME_ONNX_LACKS_H
#include "runtime/base/memory.h"

enum { MAX_LACKS = 64 };

/* All zeros is an empty list. */
struct lacks {
    struct arena arena;
    struct lack {
        const char *kind, *op, *reason;
        const char *first; /* the message for the first that has this lack */
        size_t count;
    } list[MAX_LACKS];
    size_t count, unlisted;
};

/* Takes the status and the message of importing a `kind` of thing, such as a "node" with an `op`. All three strings may
 * be NULL. Gives XGRAPH_OK after XGRAPH_UNSUPPORTED, which it notes, and adds the place to any other failure. */
xgraph_status note_lack(struct lacks *lacks, xgraph_status status, const char *kind, const char *name, const char *op);
/* Fails with the list, unless that is empty. Then it gives `status`. */
xgraph_status report_lacks(const struct lacks *lacks, xgraph_status status);

#endif
