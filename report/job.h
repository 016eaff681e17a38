/* The parallel job that this process is one rank of, as mpirun or srun describe it in the environment. */
#ifndef REPORT_JOB_H
#define REPORT_JOB_H
#include <stdint.h>

struct job {
    const char *name; /* or NULL */
    int rank;         /* or NO_RANK */
    int ranks;        /* or 0 */
};

struct job job_from_environment(void);

/* A name for this run's saved file that no other run has, on any machine. */
const char *job_file_name(const struct job *job, int pid, uint64_t start_time);

/* Open MPI kills all ranks when one fails. So a rank that fails only through its findings first waits,
 * for a while, until the others have saved theirs in `folder`. */
void job_wait_for_ranks(const struct job *job, const char *folder);

#endif
