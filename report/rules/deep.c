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

    {"destination-touched", "function parameter",
     "{function}: the host {access?{access} byte {offset} of|changed} the destination ({parameter}, {bytes} bytes at "
     "{address}) before it had seen this transfer complete",
     .help = "wait for the transfer first, or make it blocking. A flush waits for nothing.{@flag}",
     .headings = {{"noticed", "the change was noticed"}}},

    {0},
};
