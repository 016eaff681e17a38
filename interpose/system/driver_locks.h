/* A driver's locks are not checked, and it takes dozens for each command. So it gets the functions behind our hooks. */
#ifndef INTERPOSE_SYSTEM_DRIVER_LOCKS_H
#define INTERPOSE_SYSTEM_DRIVER_LOCKS_H

/* For the drivers that are loaded by now. Any thread may call this, under no lock. */
void driver_locks_unhook(void);

#endif
