/* Where xpusan stops counting. The manual says, beside each check, what happens past each of these. */
#ifndef TRACER_LIMITS_H
#define TRACER_LIMITS_H

/* Stacks */

/* Findings and notes */

/* Handles */

/* Commands and memory */

/* Threads and locks */

/* Annotations */

/* --deep */

#endif
