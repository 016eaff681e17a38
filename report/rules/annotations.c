/* The words of tracer/checks/annotations/. */
#include "report/rules/table.h"

const struct phrase annotation_phrases[] = {
    {"use", "{action}"},
    {"earlier-use", "while it was {action} with {function}"},
    {"crash", "{has_crashed?. The program crashed before that use had left}"},
    {0},
};

const struct rule annotation_rules[] = {
    {"nested-use", "function instance",
     "{function}: {instance} is {action} by thread T{thread}, which is still inside an earlier use of it{@crash}",
     .help = "a thread that waits inside an execution must run only parts of that execution, never another request. "
             "Or give each execution an instance of its own."},

    {"overlapping-use", "function instance",
     "{function}: {instance} is {action} by thread T{thread} while thread T{other_thread} is using it{@crash}",
     .help = "{advice?{advice}|give each thread one of its own, or hold a lock while it is in use.}"},

    {"global-scratchpad", "function object",
     "{function}: thread T{thread} executes {object}, whose scratchpad belongs to thread T{other_thread}, which "
     "created "
     "it. In oneDNN's default build, this thread's scratchpad may be missing or too small",
     .help = "create it on the thread that executes it, or set dnnl_scratchpad_mode_user. A oneDNN that is built with "
             "ONEDNN_ENABLE_CONCURRENT_EXEC allows this."},

    {"borrow-changed", "function what",
     "{function}: {changed} of the {bytes} bytes of {what} changed "
     "{by_this_call?in this call, though it is only borrowed|while it was borrowed}: "
     "{*run?{last?bytes {first} to {last}|byte {first}} from{before} to{after}|, }"
     "{more_runs?, and {more_runs} more runs}",
     .help = "change a copy instead, or change it only after it has been given back."
             "{deep?| --deep looks for the instruction that writes it.}",
     .headings = {{"noticed", "{by_this_call?changed|noticed}"},
                  {"unseen-writer", "the writer was not seen: {reason}"}}},

    {0},
};
