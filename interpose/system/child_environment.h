/* What a child needs in its environment to be checked too, whatever the program has left of it.
 * Takes no lock and no memory, so it is safe after vfork and in signal handlers. */
#ifndef INTERPOSE_SYSTEM_CHILD_ENVIRONMENT_H
#define INTERPOSE_SYSTEM_CHILD_ENVIRONMENT_H
#include <stddef.h>

/* The room that the next function needs, or 0 if `environment` lacks nothing. It may be NULL. */
size_t child_environment_bytes(char *const *environment);

/* A copy in `room` with our variables, which come first: `added` says how many they are. */
char **child_environment(char *const *environment, void *room, size_t *added);

#endif
