/* The leak check on demand. Any thread may call this, under no lock. */
#ifndef TRACER_CHECKS_LIFETIME_CHECKPOINT_H
#define TRACER_CHECKS_LIFETIME_CHECKPOINT_H
#include "tracer/model/objects/call.h"

/* Records how many handles each place holds now. The xpusan command compares that with the last time. */
void checkpoint_record(struct call *call);

#endif
