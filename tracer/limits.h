/* Where xpusan stops counting. The manual says, beside each check, what happens past each of these. */
#ifndef TRACER_LIMITS_H
#define TRACER_LIMITS_H

/* Stacks */

/* Findings and notes */
enum { MOST_FINDING_PARTS = 32, MOST_FINDING_BYTES = 32 << 10, MOST_NOTES = 1000, MOST_NOTE_BYTES = 640 };

/* Handles */
enum { MOST_SPIRV_IDS = 1 << 22, MOST_SPIRV_PARAMETERS = 4096 }; /* past these, what kernels declare is unknown */

/* Commands and memory */

/* Threads and locks */

/* Annotations */

/* --deep */

#endif
