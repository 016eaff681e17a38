/* What an adapter may add to stacks: the frames of another language, and the test that is running. Any thread may
 * call this. */
#ifndef TRACER_EVENTS_STACKS_H
#define TRACER_EVENTS_STACKS_H
#include "tracer/log/stack.h"

#endif
