/* Where xpusan stops counting. The manual says, beside each check, what happens past each of these. */
#ifndef TRACER_LIMITS_H
#define TRACER_LIMITS_H

/* The process */
enum { RESERVE_BYTES = 2 << 20 };                            /* for the calls under way when memory runs out */
enum { MAPPINGS_TEXT_BYTES = 4 << 20 };                      /* of /proc/self/maps */
enum { COMMAND_LINE_BYTES = 4096, MOST_COMMAND_WORDS = 64 }; /* that a report shows */
enum {
    MOST_PASSED_SETTINGS = 1024
}; /* of the environment, to the command that reports for a process with no launcher */

/* Stacks */
enum {
    STACK_DEPTH = 64,                   /* native frames of the program's in one stack */
    MOST_OWN_FRAMES = 64,               /* and frames of ours that are stepped over among them */
    MOST_SOURCE_FRAMES = 128,           /* frames of other languages, besides those */
    MOST_PYTHON_LINES = 1 << 20,        /* different lines in all stacks, of code that has a file */
    MOST_GENERATED_PYTHON_LINES = 2048, /* and of code that has none */
    THREAD_CACHED_PYTHON_STACKS = 8192,
    MOST_SEARCHED_FRAMES = 1024, /* in which a hook looks for a call of ours */
};

/* Findings and notes */
enum { MOST_FINDING_PARTS = 32, MOST_FINDING_BYTES = 32 << 10, MOST_NOTES = 1000, MOST_NOTE_BYTES = 640 };

/* Handles */
enum { REMEMBERED_DEAD_HANDLES = 1 << 15 };
enum { HISTORY_PLACES = 4, DEEP_HISTORY_PLACES = 24 };           /* where one handle was retained or released */
enum { MOST_SPIRV_IDS = 1 << 22, MOST_SPIRV_PARAMETERS = 4096 }; /* past these, what kernels declare is unknown */

/* When what a place leaves behind counts as growing: see checks/lifetime/growth.c. An interpreter's collector may be some
 * way behind. */
enum { LEAKING_ROUNDS = 4, LEAKING_ROUNDS_WITH_COLLECTOR = 32 };
enum { SURELY_LEAKING_ROUNDS = 8, SURELY_LEAKED_QUEUES = 64 }; /* below these it is a warning */
enum { PILED_EVENTS = 3, LONGEST_RING = 256, PILE_BEYOND_ANY_CACHE = 10000 };

/* Following a SPIR-V kernel's pointers. Past these, only what it declares is known. */
enum { MOST_FOLLOWED_POINTERS = 64, MOST_PRIVATE_POINTERS = 1024, DEEPEST_FOLLOWED_CALL = 48 };
enum { MOST_FLOW_STEPS = 1 << 20, FLOW_STEPS_PER_WORD = 8 }; /* for a kernel, and what a module gets beyond that */
enum { MOST_FOLLOWED_NAMES = 8, MOST_TEXT_STEPS = 1 << 24 }; /* in OpenCL C. Past these, no need is plain */
enum { MOST_NAMED_UNSET_EVENTS = 256 }; /* that one wait depends on in turn, for the report of a stopped run */

/* Commands and memory */
enum { MOST_PENDING_COMMANDS = 1 << 19 };                 /* in one context, and its chains count too */
enum { MOST_COMMANDS_PUT_OFF = 4096 };                    /* with their touches and waits. Then they enter the order */
enum { MOST_UNORDERED_ACCESSES = 4096, MOST_RACES = 64 }; /* that one access is compared with, and that share bytes */
enum { REMEMBERED_FREED_ALLOCATIONS = 1024, MOST_KEPT_BYTES = 8 << 20 };
enum { WHOLLY_SUMMED_BYTES = 16 << 10, SOURCE_SAMPLES = 32, SOURCE_SAMPLE_BYTES = 256 };
enum { MOST_WRITTEN_RUNS = 1 << 16 };       /* of one buffer, for uninitialized-read */
enum { SEARCHED_FOR_WAITING_KERNELS = 32 }; /* the last pending commands of each queue in a race */
enum { LARGEST_FLAG_BYTES = 64, LARGEST_FLAG_BLOCK_BYTES = 256 }; /* a copy, and an allocation, that may be a flag */
enum { IDLE_COMMANDS_SEARCHED = 64 };                             /* before a last signal */

enum { SMALLEST_POINTER_TABLE_BYTES = 2048 };  /* in such an argument of a kernel, one block of a pool is followed */
enum { MOST_BACKLOG_ITEMS = 1 << 15 };         /* commands, their pointers, and blocks of a pool */
enum { LARGEST_COPIED_CODE_BYTES = 64 << 20 }; /* of one CUDA module that is not part of a library's file */

/* Threads and locks */
enum { MOST_HELD_LOCKS = 48, MOST_ABANDONED_LOCKS = 64 }; /* by one thread; by threads that have ended */
enum { MOST_NEW_LOCKS = 4 };                              /* that a thread has made under another lock */
enum { LOCKS_WITH_WHOLE_STACKS = 128 };                   /* a thread's first acquisitions */
enum { MOST_ORDERED_LOCKS = 1 << 18, MOST_LOCK_PAIRS = 1 << 22, MOST_NESTINGS_OF_A_PAIR = 4 };
enum { LONGEST_LOCK_CYCLE = 12, CYCLE_SEARCH_STEPS = 1 << 24, CYCLE_SEARCH_STEPS_PER_PAIR = 256 };
enum { MOST_SELF_ORDERING_LIBRARIES = 8 };
enum { MOST_SHOWN_THREADS = 14 }; /* of a deadlock */
enum { MOST_LOCKS_ACROSS_A_CALLBACK = 8, MOST_AWAITED_CALLBACKS = 256, REMEMBERED_CALLBACK_LOCKS = 64 };
enum { THREAD_CLOCK_SLOTS = 32, HANDOVER_CHANNELS = 1 << 13, REMEMBERED_LAUNCHES = 1 << 16 };

/* Annotations */
enum { ANNOTATION_NAME_BYTES = 64 };
enum { MOST_OPEN_ENTRIES = 16 };        /* of one instance, that were never left */
enum { WATCHPOINTS_FOR_A_PLACE = 100 }; /* borrows: setting watchpoints takes many system calls */

/* --kernels */
enum { HELPER_SECONDS = 60 };
enum { MOST_SCRATCH_MEGABYTES = 2048 }; /* on the device, of one context's pending launches */
enum { MOST_RESULT_BYTES = 256 << 20 }; /* on the host, of all pending launches */
enum { MOST_STANDING_WATCHES = 4096 };  /* different launches from one Level Zero module */
enum { MOST_WATCHED_WRITERS = 64 };     /* pending, of a buffer that has unwritten bytes */

/* --deep */
enum { GUARD_BYTES = 4096 }; /* a whole page, so that padding keeps every alignment up to that */
enum { FRONT_SLACK_BYTES = 64 << 10, BACK_SLACK_BYTES = 256 << 10 }; /* spare addresses around a buffer's guards */
enum { ALWAYS_SLACK_FROM_BYTES = 2 << 20 };
enum { MOST_SLACK_BYTES = 128 << 20 };                                 /* of all smaller buffers together */
enum { MOST_SAMPLES = 256, LARGEST_SAMPLE_MEGABYTES = 64 };            /* of one launch */
enum { MOST_COPIED_BYTES = 512 << 20 };                                /* of all pending launches */
enum { SMALLEST_PINNED_BYTES = 4 << 20, MOST_PINNED_BYTES = 1 << 30 }; /* of one context */
enum { MOST_POSTPONED_REPORTS = 64 }; /* past this, one from a callback may lack the argument's name */
enum { ALLOWANCE_BYTES = 32 << 20, ALLOWANCE_BACK_OFF = 16 }; /* of a place; then its rounds grow by this factor */
enum { LARGEST_FILLED_MEGABYTES = 256 };
enum { HEAP_SEARCHES = 256, HEAP_SEARCHES_FOR_A_PLACE = 8 }; /* that the allowance is good for */
enum { SEARCHED_HEAP_PAGES = 1 << 15 };                      /* back from a pointer, for the start of a large block */
enum { LONGEST_DOWNLOAD_SECONDS = 8, LONGEST_AWAITED_COMMAND_SECONDS = 8 };
enum { MOST_FENCES = 1024 }; /* each splits one of the kernel's mappings, which are limited */
enum { MOST_WATCHPOINT_THREADS = 8 };

#endif
