/* The words of tracer/deep/. */
#include "report/rules/table.h"

const struct phrase deep_phrases[] = {
    {"stray-write",
     "{function}: {use} was written at offset {first} (bytes {first} to {last}{may_go_on?, and perhaps beyond})"},
    {0},
};

const struct rule deep_rules[] = {
    {"guard-written", "function use memory",
     "{@stray-write}, {is_before?before the start|past the end} of {memory}, which has {bytes} bytes",
     .help =
         "{is_before?keep the kernel's index from going below zero.|compare the index with the number of elements "
         "in the kernel, above all if the global size was rounded up, or allocate more.}"
         "{host_may_write? The host can reach this memory too, so look also at what it writes while the kernel runs.}"},

    {"past-heap-block", "function parameter",
     "{function}: {parameter} takes {bytes} bytes{offset? from byte {offset} on}, but its heap block at {address} has "
     "room for {room}",
     .help = "sizes are in bytes, and a pitch or a blocked layout adds padding. Allocate as much as the call is told."},

    {"read-only-written", "function use memory", "{@stray-write}, but {memory} was created read-only for kernels",
     .help = "create it as read-write, or let the kernel write elsewhere. A driver may keep read-only memory in a "
             "cache, or never copy it back."},

    {"device-memory-touched", "object", "the host {access} byte {offset} of {object}, which is device memory",
     .help =
         "copy the bytes with a command, or allocate shared memory. A CPU lets this pass, and a discrete GPU faults."},

    {"unmapped-memory-touched", "object",
     "the host {access} byte {offset} of {object} {was_mapped?after its unmap|with no mapping}",
     .help = "map the memory around the host's use, and take the pointer that this map gives. On a discrete GPU, the "
             "host's view is a copy."},

    {"read-mapping-written", "object", "the host wrote byte {offset} of {object}, which is mapped only for reading",
     .help = "map it for writing. A discrete GPU does not copy such a mapping back."},

    {"shared-memory-touched", "command memory",
     "the host {access} byte {offset} of {memory} before it had seen {command} complete, which {was_written?writes "
     "that byte|has a work-item for each element there}",
     .help = "wait for the kernel first: a launch returns at once, and shared memory waits for nothing.{@flag}"},

    {"destination-touched", "function parameter",
     "{function}: the host {access?{access} byte {offset} of|changed} the destination ({parameter}, {bytes} bytes at "
     "{address}) before it had seen this transfer complete",
     .help = "wait for the transfer first, or make it blocking. A flush waits for nothing.{@flag}",
     .headings = {{"noticed", "the change was noticed"}}},

    {0},
};
