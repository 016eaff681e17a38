/* The words of tracer/checks/kernels/. */
#include "report/rules/table.h"

const struct phrase kernel_phrases[] = {
    {"in-kernel", "in the kernel"},
    {"other-item", "and the other access is in the kernel"},
    {"at-barrier", "some wait"},
    {"at-other-barrier", "and the others wait"},
    {"item-access",
     "kernel {kernel}: work-item {item} {does} {bytes?{bytes} byte{bytes=1?|s}|memory} at offset {offset} of {target}"},
    {0},
};

const struct rule kernel_rules[] = {
    {"kernel-outside", "kernel does target",
     "{@item-access}, {is_null?which is NULL|{is_before?before the start|past the end} of {memory?{memory}, which "
     "has|its} "
     "{size} bytes{lead?, {lead} of them before the pointer}}",
     .help = "{is_null?give the kernel a buffer, or test the pointer first.|{is_before?keep the index from going below "
             "zero.|"
             "compare the index with the number of elements, above all if the global size was rounded up, or make more "
             "room.}} "
             "The access was left out, so the kernel's results may be wrong."},

    {"items-unordered", "kernel target",
     "{@item-access}, and {other_item?work-item {other_item}|another work-item} {groups_differ?of another group "
     "}{other_does} there too. "
     "{groups_differ?Nothing orders work-groups|No barrier lies between the two}",
     .help = "{groups_differ?use atomics, give each work-item memory of its own, or split the kernel in two.|"
             "put a barrier between the two, use atomics, or give each work-item memory of its own.}"},

    {"barrier-missed", "kernel",
     "kernel {kernel}: some work-items of a group wait at a barrier, but work-item {item} "
     "{waits_elsewhere?waits at another|ends without reaching it}",
     .help = "let every work-item of a group reach each barrier equally often: put the condition around the work, and "
             "not around the barrier or a return before it."},

    {"local-unwritten", "kernel target", "{@item-access}, which nothing has written, and the value reaches a result",
     .help = "write every element that is read, also from work-items that have no data. Local memory is not zeroed."},

    {"write-only-read", "kernel target", "{@item-access}, but {memory} was created write-only for kernels",
     .help = "create it as read-write. A driver need not give a kernel the contents of write-only memory."},

    {0},
};
