/* With --deep: the host may not touch the destination of a transfer until it has seen that complete.
 *
 * The driver writes straight into the program's memory, so the data is right whatever we do. The memory is sealed
 * while the driver surely leaves it alone: when the transfer is behind a shut gate, and from its real end on. The call
 * that lets the transfer start waits for that end, so the program never runs in between. To seal it, whole pages are shut,
 * and a checksum covers the rest. In any doubt we give up on it. Any thread may call this. */
#ifndef TRACER_DEEP_DESTINATION_H
#define TRACER_DEEP_DESTINATION_H
#include "tracer/model/order/command.h"

struct destination;

/* For adapters. The first says, before forwarding, whether the command is such a transfer. The second comes after
 * it has succeeded, and may give NULL. Otherwise the adapter sends the transfer to the device, and calls the third
 * when the driver says that it has ended. */
bool command_has_destination(const struct command *command);
struct destination *destination_follow(struct call *call);
void destination_arrived(struct destination *destination, bool succeeded);

/* Waits, for a limited time, for the transfers that the calling thread has let start. Hold no lock. */
void destinations_await(struct thread *thread);

/* For its command, under the domain's lock. */
void destination_blocked(struct destination *destination);
void destination_unblocked(struct destination *destination);
void destination_ended(struct destination *destination, bool was_seen_complete);

/* Something other than the program may use these addresses from now on, or they are being freed. */
void destinations_give_up(struct run run);

/* The host may give a download to a system call as soon as it sees a flag that comes after it. */
void destinations_give_up_exposed(void);

#endif
