/* Runs the checks on what the model tells of commands. */
#ifndef TRACER_EVENTS_OBSERVER_H
#define TRACER_EVENTS_OBSERVER_H
#include "tracer/model/order/observer.h"

const struct observer *checking_observer(void);

#endif
