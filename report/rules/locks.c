/* The words of tracer/checks/locks/. */
#include "report/rules/table.h"

const struct phrase lock_phrases[] = {
    {"taking", "{lock} taken"},
    {"step-wanted", "{subject} wanted{is_shared? for reading}"},
    {"step-held", "{subject} was held, taken{is_shared? for reading}"},
    {"stuck-call", "{function}, also stuck, was called"},
    {"stuck-lock", "{lock}, which a stuck thread holds, is wanted"},
    {"holder", "{holder=-1?another thread or process|thread T{holder}{has_ended?, which has ended}}"},
    /* Where one thread ran several of the steps, the interleaving needs others, which get letters. */
    {"stepper", "{threads_differ?T{thread}|thread {letter}}"},
    {"one-order", "take these locks in one order everywhere, or together with std::scoped_lock or a trylock."},
    {"own-kernel", "give each thread a kernel of its own, or hold one lock from the first argument to the launch."},
    {0},
};

const struct rule lock_rules[] = {
    {"relock", "function lock",
     "{function}: thread T{thread} already holds {lock}{is_shared? for reading}, "
     "{outcome=writers-first?which prefers writers: the thread hangs if a writer comes between the two}"
     "{outcome=fails?so the call fails}{outcome=gives-up?so the call cannot succeed}"
     "{outcome=fails-here?so the call fails here and may hang elsewhere}"
     "{outcome=hangs?and would wait for itself for ever}",
     .help = "{is_once?the initializer must not call anything that needs its own result."
             "|{in_callback?unlock before the call that runs the callback, or keep the lock out of the callback."
             "|{is_shared?let go of the read lock first, or take the lock for writing from the start."
             "|unlock before calling code that takes the same lock, and on every early return.}}}",
     .headings = {{"locked", "taken again"}, {"held", "{lock} first taken"}}},

    {"not-locked", "function lock", "{function}: thread T{thread} releases {lock}, which is not locked",
     .help = "look for a path that unlocks twice, or that skips the lock or ignores its failure.",
     .headings = {{"unlocked", "released"}}},

    {"others-lock", "function lock", "{function}: thread T{thread} releases {lock}, which is held by {@holder}",
     .help = "unlock on the thread that locked. To signal another thread, use a semaphore or a condition variable.",
     .headings = {{"unlocked", "released"}}},

    {"destroyed-held", "function lock", "{function}: {lock} is destroyed while it is held by {@holder}",
     .help = "unlock it first, and make sure that no other thread still uses it."},

    {"lock-cycle", "",
     "{locks} locks are taken in orders that form a cycle. This would deadlock: "
     "{*step?{@stepper} takes {held}|, }; then {*step?{@stepper} waits for {wanted}|, }",
     .help = "{@one-order} If a lock was made anew in an old one's memory, call pthread_mutex_destroy on the old one."},

    {"deadlocked-threads", "function",
     "{function}: {threads} threads have deadlocked: "
     "{*member?T{thread} {held?holds {held} and }waits for {wanted?{wanted}|a thread to end}|; }{has_more?; and so on}",
     .help = "{has_join?unlock before joining a thread that may need the lock.|{@one-order}}",
     .headings = {{"waiting", "{function} called"}}},

    {"holder-ended", "function lock", "{function}: thread T{holder} ended while it held {lock}",
     .help = "unlock on every path out of that thread, cancellation included.",
     .headings = {{"waiting", "waited for"}}},

    {"held-at-fork", "function lock", "{function}: {lock} was held at the fork by a thread that did not come along",
     .help = "hold the lock across the fork with pthread_atfork, or exec right after the fork.",
     .headings = {{"waiting", "waited for"}}},

    {"command-cycle", "function", "{function}: it depends on commands that wait for each other's events",
     .help = "a command cannot wait for an event that is signalled only after it.",
     .headings = {{"waiting", "waited for"}}},

    {"unset-event", "function event",
     "{function}: it depends on {event?{event}|an event}, which "
     "{was_released?was released before it was set|is not set, and no thread is left to set it}"
     "{severity=warning?. It hangs unless a signal handler sets it}",
     .help = "set the event before this wait, or from a thread that does not wait for it.",
     .headings = {{"waiting", "waited for"}, {"created", "{event?{event}|an event} created with {creator}"}}},

    {"held-across-callback", "function lock callback",
     "{function}: {lock} is held across this call, which may {waits?wait for|run} {callback} that takes it",
     .help = "unlock before this call. Another driver or another timing makes it {waits?hang|a double lock}.",
     .headings = {{"held", "{lock} was held, taken"}, {"locked", "and is taken in the callback"}}},

    {"callback-hangs", "function lock callback",
     "{function}: this call has hung. It is made with {lock} held, and the driver stands still while {callback} waits "
     "for that lock",
     .help = "unlock before this call, or keep the lock out of the callback.",
     .headings = {{"held", "{lock} is held, taken"}, {"locked", "and is wanted in the callback"}}},

    {"argument-replaced", "function argument",
     "{function}: thread T{thread} launches with a value that thread T{other_thread} put in place of its own, for "
     "{argument}{severity=warning?. That may be meant, if the threads hand the kernel over"
     "|. The program then read the result that was never made, and failed}",
     .help = "{@own-kernel}",
     .headings = {{"set", "the value that was never used was set"},
                  {"overwritten", "and overwritten"},
                  {"read", "{object?{object}|the buffer} was read"}}},

    {"set-during-launch", "function",
     "{function}: thread T{thread} replaces {argument} while thread T{other_thread} is inside the call that launches it"
     "{severity=warning?. That does no harm if this thread has seen the kernel run}",
     .help = "{@own-kernel}"},

    {"unprotected-kernel", "function object kernel",
     "{function}: threads T{thread} and T{other_thread} both use {object} ({kernel}), with no common lock or "
     "hand-over between them",
     .help = "{@own-kernel}", .headings = {{"last-launch", "last launched"}, {"last-set", "an argument was last set"}}},

    {0},
};
