/* Shared by entry.c and thunks.S. */
#ifndef INTERPOSE_THUNKS_H
#define INTERPOSE_THUNKS_H

#define THUNK_COUNT 2048
#define THUNK_BYTES 16
#define BINDING_BYTES 24

#endif
