/* What the hooks on the C library tell about described libraries. Both return at once without --describe. */
#ifndef INTERPOSE_DESCRIBED_HOOKS_H
#define INTERPOSE_DESCRIBED_HOOKS_H

/* A library may have been loaded that did not announce itself. Call it under no lock. */
void described_look_again(void);

/* The thread may never return from the described calls that it is in. */
void described_calls_abandon(void);

#endif
