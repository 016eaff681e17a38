/* Where xpusan stops counting. The manual says, beside each check, what happens past each of these. */
#ifndef TRACER_LIMITS_H
#define TRACER_LIMITS_H

/* Stacks */

/* Findings and notes */

/* Handles */
enum { MOST_SPIRV_IDS = 1 << 22, MOST_SPIRV_PARAMETERS = 4096 }; /* past these, what kernels declare is unknown */

/* Commands and memory */

/* Threads and locks */

/* Annotations */

/* --deep */

#endif
