/* The seccomp filters that the program has given itself. A call that one forbids may kill the process, so SYSTEM runs
 * the filters first, and fails such a call itself. Any thread may call this, and a signal handler too. */
#ifndef TRACER_OS_SECCOMP_H
#define TRACER_OS_SECCOMP_H
#include <stdbool.h>

struct sock_fprog;

extern const struct filter *seccomp_filters __attribute__((visibility("hidden")));

/* Copies a filter that is about to be installed. NULL stands for the strict mode. Gives NULL for one that cannot be read. */
struct filter *seccomp_copy(const struct sock_fprog *program);

/* Once the kernel has accepted it. It counts for all threads. */
void seccomp_obey(struct filter *filter);

/* Whether the filter lets through the calls without which nothing can be checked. */
bool seccomp_allows_checks(const struct filter *filter);

long seccomp_call_if_allowed(long number, long a, long b, long c, long d, long e, long f);

#endif
