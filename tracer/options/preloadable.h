/* Tells whether the dynamic loader will honour LD_PRELOAD for a program.
 * Async-signal-safe and free of allocation, so exec hooks may call it, also after vfork. Keeps errno. */
#ifndef TRACER_OPTIONS_PRELOADABLE_H
#define TRACER_OPTIONS_PRELOADABLE_H

/* NULL if it will, or if `path` is nothing that exec could start. Otherwise words that follow the program's name:
 * "is statically linked". A script is judged by its interpreter. */
const char *why_not_preloadable(const char *path);

#endif
