/* The words of tracer/checks/commands/. */
#include "report/rules/table.h"

const struct phrase command_phrases[] = {
    {"order-them",
     "{contexts_differ?wait for {earlier_queue} first: events order commands only within one context.|"
     "{event?{signals_in_vain?{event} was signalled already when {earlier_command} was given it, so a wait for it "
     "passes at once: reset it before it is used again."
     "|put {event}, which {earlier_command} signals, in the wait list of {later_command}.}"
     "|take an event from {earlier_command} and put it in the wait list of {later_command}, or wait for "
     "{earlier_queue} in between.}}"},
    {"flag",
     "{may_be_over? A later kernel or copy writes memory that the host can poll. If a flag there has told the program "
     "that the command is over, all is well.}"},
    {0},
};

const struct rule command_rules[] = {
    {"unordered", "later earlier memory",
     "{later} {later_does} {@bytes} on {later_queue}, and {earlier} {earlier_does} them on {earlier_queue}. "
     "Nothing orders the two{alias?, and {alias} shares these bytes}",
     .help =
         "{@order-them}{may_be_over?{@flag}|{may_wait? A kernel on one of the two waits for a flag in memory. If that "
         "orders them, all is well.|{severity=warning? If the kernel only reads, declare the argument "
         "const. --kernels tells which bytes it really uses.}}}"},

    {"source-changed", "function parameter",
     "{function}: the host changed the source ({parameter}, {bytes} bytes at {address}) before it had seen this "
     "transfer complete",
     .help = "leave the memory alone until a wait has covered the transfer, or make the transfer blocking.{@flag}"
             "{has_alias? These bytes are mapped twice: all is well if an earlier command wrote them at their other "
             "address.}",
     .headings = {{"noticed", "the change was noticed"}}},

    {"destination-copied", "function parameter command",
     "{function}: {parameter} is copied while {command} still writes it, which the program has not seen complete",
     .help = "wait for the transfer first, or make it blocking.{@flag}"},

    {"memory-in-use", "function memory use",
     "{function}: {memory} is still in use as {use}, which the program has not seen complete",
     .help = "wait for the command first: a pending command does not keep this alive.{@flag}"},

    {"object-in-use", "function object command",
     "{function}: {object} is {action} while {command} still needs it, which the program has not seen complete",
     .help = "wait for the command first, through its event, a fence or its queue.{@flag}"},

    {"still-executing", "function object",
     "{function}: {object} is executed again before the program has seen its last execution complete",
     .help =
         "wait for its fence or its queue first, or take turns with two lists. Some drivers change a list to run it."},

    {"shared-slot", "function object", "{function}: index {index} of {pool} is still that of {object}",
     .help = "give each live event an index of its own. On some drivers the two share one state."},

    {"still-mapped", "later memory",
     "{later} {later_does} {@bytes} while they are mapped for {for_reading?reading|writing}",
     .help = "enqueue the unmap first, and order this command after it."},

    {"not-mapped", "function object", "{function}: {object} is not mapped at {pointer}",
     .help = "unmap once for each map, with the same object and the pointer that the map gave."},

    {"view-ended", "function parameter object",
     "{function}: {parameter} points into a mapping of {object} that has been unmapped",
     .help = "keep it mapped until the transfer is complete. After the unmap, a driver may free the memory behind the "
             "pointer."},

    {"range-outside", "function parameter object",
     "{function}: the range in {parameter} {overflows?starts at byte {first}, and its end overflows"
     "|is bytes {first} to {last}, which ends {excess} too far}: {object} has {bytes} bytes",
     .help = "offsets and sizes are in bytes, and their sum must not exceed the object's size."},

    {"region-outside", "function parameter object",
     "{function}: along {axis=0?x}{axis=1?y}{axis=2?z}, the region in {parameter} starts at {origin} and has size "
     "{size}, but {object} is {width} x {height} x {depth}",
     .help = "origins and regions are in pixels. A dimension that is not used has origin 0 and size 1."},

    {"unflushed", "function command",
     "{function}: this depends on {command}, but {queue} has not been flushed since. A driver that batches commands "
     "hangs",
     .help = "flush {queue} before anything else waits for its events."},

    {"unwritten", "reader memory", "{reader} reads {@bytes}, which nothing has written",
     .help = "upload or fill these bytes first. New memory is not zeroed, and sizes are in bytes."},

    {0},
};
