/* The words for the facts and parts that tracer/checks/describe.h adds. */
#include "report/rules/table.h"

const struct phrase shared_phrases[] = {
    {"bytes", "{memory?bytes {first} to {last} of {memory}|{bytes} bytes of host memory at {address}}"},
    {"callback", "inside {callback}, run by {run_by?{run_by}|a thread of the driver}, and registered with {registrar}"},
    {"creation", "{object} created with {creator}"},
    {"release", "{was_retained?last reference to }{object} released"},
    {"history", "{role} {times} time{times=1?|s}"},
    {"more-history", "and retained or released in more places{deep?|, which --deep shows}"},
    {"command", "{subject} {is_recorded?recorded|enqueued on {queue}}"},
    {"replay", "and executed on {queue}"},
    {0},
};
