/* Replays a recording on a device. */
#ifndef RUNTIME_DEVICE_REPLAY_H
#define RUNTIME_DEVICE_REPLAY_H
#include "runtime/recording/recording.h"

extern const struct replayer device_replayer;

#endif
