/* Shared by thunks.S and the files that use its thunks. */
#ifndef INTERPOSE_THUNKS_H
#define INTERPOSE_THUNKS_H

#define THUNK_COUNT 2048
#define THUNK_BYTES 16
#define BINDING_BYTES 24
#define DESCRIBED_THUNK_COUNT 4096

#endif
