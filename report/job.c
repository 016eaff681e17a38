#include "report/job.h"

#include "report/formats/saved.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

enum { LONGEST_WAIT_MS = 30000, FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 1000 };

/* mpirun comes first: inside a Slurm allocation, Slurm's variables describe mpirun's daemons. */
static const struct starter {
    const char *rank, *ranks, *name[2];
} starters[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE", "OMPI_MCA_orte_hnp_uri"}},
    {"PMI_RANK", "PMI_SIZE", {"PMI_JOBID", "SLURM_JOB_ID"}},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
    {"PMIX_RANK", "PMIX_SIZE", {"PMIX_NAMESPACE", "PMIX_ID"}},
};

static int number_in(const char *variable, int otherwise)
{
    const char *text = getenv(variable);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number < INT_MAX / 2 && end != text && !*end ? (int)number : otherwise;
}

struct job job_from_environment(void)
{
    for (const struct starter *starter = starters; starter < starters + LENGTH_OF(starters); starter++) {
        if (number_in(starter->rank, NO_RANK) == NO_RANK)
            continue;
        uint64_t name = hash_text(hash_text(0, getenv(starter->name[0])), getenv(starter->name[1]));
        return (struct job){format("job-%08" PRIx32, (uint32_t)name), number_in(starter->rank, NO_RANK),
                            number_in(starter->ranks, 0)};
    }
    return (struct job){.rank = NO_RANK};
}

const char *job_file_name(const struct job *job, int pid, uint64_t start_time)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    const char *prefix = job->name ? format("%s.rank-%06d.", job->name, job->rank) : "";
    return format("%s%d.%016" PRIx64 SAVED_RUN_SUFFIX, prefix, pid, hash_number(hash_text(0, host), start_time));
}

static int ranks_saved(const struct job *job, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return INT_MAX;
    int count = 0;
    for (struct dirent *entry; (entry = readdir(listing));)
        count += starts_with(entry->d_name, job->name);
    closedir(listing);
    return count;
}

void job_wait_for_ranks(const struct job *job, const char *folder)
{
    if (!job->name || !getenv(starters[0].rank) || !getenv(starters[0].name[0]))
        return;
    int pause = FIRST_PAUSE_MS;
    for (int waited = 0; waited < LONGEST_WAIT_MS && ranks_saved(job, folder) < job->ranks; waited += pause) {
        pause = 2 * pause < LONGEST_PAUSE_MS ? 2 * pause : LONGEST_PAUSE_MS;
        usleep(pause * 1000);
    }
}
