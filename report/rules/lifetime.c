/* The words of tracer/checks/lifetime/. */
#include "report/rules/table.h"

const struct phrase lifetime_phrases[] = {
    {"storing", "stored, which took no reference,"},
    {"if-a-number",
     "{severity=warning? The kernel does not tell its parameters: if this one is a number, all is well.}"},
    {"keep-alive", "{is_stored?storing a handle does not keep it alive: release it only after this call."
                   "|release it after its last use, or take a reference for this user.}"},
    {0},
};

const struct rule lifetime_rules[] = {
    {"keeps-leaking", "type creator",
     "{count} {type} from {creator} were never released{bytes? ({bytes} bytes)}. This place went on creating them when "
     "the older ones were no longer used",
     .help = "call {destroyer} on each once it has been used, or create one and reuse it."},

    {"leak", "type creator",
     "{count}{created? of {created}} {type} from {creator} {count=1?was|were} never released{bytes? ({bytes} bytes)}"
     "{kept?. That keeps alive {*kept?{object}| and }}"
     "{severity=warning?. {holder=-1?A callback that was due at exit"
     "|Thread T{holder} was still running at exit, and} might have done it}",
     .help = "{severity=warning?let threads and callbacks end before the process does, so that xpusan can tell."
             "|{was_retained?creation gives one reference and each retain one more: call {destroyer} once for each."
             "|call {destroyer} when it is no longer needed, on error paths too.}}"},

    {"dead-object", "function parameter object",
     "{function}: {parameter} {is_memory?points into|is} {object}, which has been {is_memory?freed|released}",
     .help = "{@keep-alive}{@if-a-number}"},

    {"forgotten-object", "function parameter", "{function}: {parameter} was released long ago",
     .help = "{@keep-alive}{@if-a-number}"},

    {"kept-object", "function parameter object",
     "{function}: {parameter} is {object}, which the program has released. Only other objects keep it alive",
     .help = "what such a call does is up to the driver: keep a reference while you use the handle."},

    {"dead-parent", "function parameter object parent",
     "{function}: {parameter} is {object}, which belongs to {parent}, and that has been destroyed",
     .help = "destroy children before their parent: nothing keeps a parent alive for them."},

    {"dead-host-memory", "function parameter object",
     "{function}: {parameter} is {object}, which is made over host memory that has been freed",
     .help = "keep the host memory until the object is destroyed, or let the driver copy it.",
     .headings = {{"released", "the host memory was freed"}}},

    {"no-reference", "function object", "{function}: the program holds no reference to {object} any more",
     .help = "one of these releases is too many. Queries and copies of a handle add no reference."},

    {"unknown-pointer", "function", "{function}: {pointer} is not a live allocation of this API",
     .help = "free memory once, with the deallocator that matches its allocator."},

    {"inner-pointer", "function object", "{function}: {pointer} is {offset} bytes into {object}",
     .help = "give {destroyer} the pointer that {creator} returned."},

    {"other-allocator", "function object creator", "{function}: {pointer} is {object}, which comes from {creator}",
     .help = "free it with {destroyer}."},

    {"other-context", "function parameter object anchor",
     "{function}: {parameter} {object?({object}) belongs to|is} {context}, "
     "but {anchor?{anchor} belongs to|the call is for} {other_context}{platforms_differ?, of another platform}",
     .help = "use it only with queues and objects of {context}, or make one for each context.{hint? {hint}}"},

    {"foreign-host-block", "function parameter object",
     "{function}: {parameter} ({object}) was allocated for {context}, but the call is for {other_context}",
     .help = "allocate it in {other_context}, or use plain host memory. Most drivers let this pass, but need not."},

    {"dead-indirect", "function kernel object",
     "{function}: kernel {kernel} was told that it may reach {object}, which has been freed",
     .help = "give the kernel a new list of pointers once one of them is freed. A driver may make each block on the "
             "list resident, even if the kernel never uses it."},

    {"after-fork", "function",
     "{function}: this process was forked after its parent had started the driver, whose threads and device state did "
     "not come along. It is likely to hang or crash next",
     .help = "fork before the first call into the driver, or exec after the fork. With Python's multiprocessing, "
             "choose the \"spawn\" start method."},

    {"may-block", "function callback", "{function}: this call may block, which {callback} must not do",
     .help = "leave this call to a thread of the program. A callback may enqueue without blocking, flush, and wake "
             "that thread."},

    {"any-call", "function callback",
     "{function}: {callback} must make no call of this API, which fails or hangs there",
     .help = "leave this call to a thread of the program, and let the function wake that thread."},

    {"call-failed", "function status_name", "{function}: failed with {status_name?{status_name}|an error} ({status})",
     .help = "check this call's arguments, and that the program handles its failure."},

    {0},
};
