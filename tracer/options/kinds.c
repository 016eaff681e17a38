#include "tracer/options/kinds.h"

#include "tracer/options/spelling.h"

#include <stdio.h>
#include <string.h>

#define KIND_NAME(constant, name, on) name,
static const char *const names[KIND_COUNT] = {FINDING_KINDS(KIND_NAME)};

const char *kind_name(enum finding_kind kind)
{
    return names[kind];
}

const char *severity_name(enum severity severity)
{
    return severity == SEVERITY_ERROR ? "error" : "warning";
}

bool kind_parse(const char *name, size_t length, enum finding_kind *kind, char *error, size_t error_size)
{
    for (int i = 0; i < KIND_COUNT; i++) {
        if (strlen(names[i]) == length && memcmp(names[i], name, length) == 0) {
            *kind = i;
            return true;
        }
    }
    snprintf(error, error_size, "unknown kind '%.*s'; the nearest is '%s'", length < 64 ? (int)length : 64, name,
             names[nearest_name(name, length, names, KIND_COUNT)]);
    return false;
}
