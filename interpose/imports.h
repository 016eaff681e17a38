/* Finds the functions of an API that modules link to and that have no row. Any thread may call this, under no lock. */
#ifndef INTERPOSE_IMPORTS_H
#define INTERPOSE_IMPORTS_H
#include "tracer/events/events.h"

struct imports {
    struct api *api;
    bool (*is_unknown)(const char *name);
    bool (*may_create_or_wait)(const char *name);
    bool shares_prefix; /* with other libraries' functions */
    unsigned long long searched_loads;
};

/* It searches again only if a module has been loaded since. */
void imports_note_unknown(struct imports *imports);

#endif
