/* A driver takes dozens of locks for each command, and frees several blocks, none of which are the program's. So it gets
 * the lock functions behind our hooks, and a lighter hook on free. */
#ifndef INTERPOSE_SYSTEM_DRIVERS_H
#define INTERPOSE_SYSTEM_DRIVERS_H

/* For the drivers that are loaded by now. Any thread may call this, under no lock. */
void drivers_unhook(void);

#endif
