/* xpusan check-leaks PID: asks the launcher of a run for a leak check. The answer goes into that run's report. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/commands/commands.h"
#include "report/commands/watch.h"
#include "tracer/log/record.h"

#include <stdlib.h>
#include <string.h>

enum { LARGEST_ENVIRONMENT = 16 << 20 };

static bool is_launcher(int pid)
{
    struct bytes name;
    if (pid <= 0 || !read_file(format("/proc/%d/comm", pid), PATH_MAX, &name))
        return false;
    bool same = strcmp(name.data, "xpusan\n") == 0;
    free(name.data);
    return same;
}

static int launcher_of(int pid)
{
    struct bytes settings;
    if (is_launcher(pid))
        return pid;
    if (!read_file(format("/proc/%d/environ", pid), LARGEST_ENVIRONMENT, &settings))
        return 0;
    int launcher = 0;
    for (const char *setting = settings.data; setting < settings.data + settings.size; setting += strlen(setting) + 1)
        if (starts_with(setting, RUN_VARIABLE "="))
            launcher = atoi(setting + sizeof RUN_VARIABLE);
    free(settings.data);
    return is_launcher(launcher) ? launcher : 0;
}

static bool ask(char **words)
{
    char *end = NULL;
    long pid = *words ? strtol(*words, &end, 10) : 0;
    if (pid <= 0 || pid > INT_MAX || *end || words[1])
        return complain("usage: xpusan check-leaks PID, with the id of a running xpusan or of a process under it");
    if (kill((int)pid, 0) != 0)
        return complain("cannot reach process %ld: %m", pid);
    int launcher = launcher_of((int)pid);
    if (!launcher)
        return complain("process %ld does not run under the xpusan command", pid);
    if (kill(launcher, LEAK_CHECK_SIGNAL) != 0)
        return complain("cannot reach process %d: %m", launcher);
    printf("asked xpusan, process %d, for a leak check: see that run's report\n", launcher);
    return true;
}

int command_check_leaks(char **words)
{
    return ask(words) ? 0 : EXIT_OWN_FAILURE;
}
