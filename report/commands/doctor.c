/* xpusan doctor [PROGRAM...]: what a run would find on this machine, and what would stand in its way. */
#include "report/base/escape.h"
#include "report/base/files.h"
#include "report/commands/commands.h"
#include "report/commands/program.h"
#include "report/symbols/symbolizer.h"
#include "tracer/options/preloadable.h"
#include "tracer/options/twin_format.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROBE_SECONDS = 20, MOST_LISTED = 16, NAME_BYTES = 256 };

/* From the OpenCL specification. This command is built without vendor headers. */
enum { PLATFORM_VERSION = 0x0901, PLATFORM_NAME = 0x0902, DEVICE_NAME = 0x102B };
static const uint64_t all_device_types = 0xFFFFFFFF;
typedef int32_t info_query(void *object, uint32_t name, size_t size, void *value, size_t *size_returned);

/* A note is something to know. A problem stops xpusan from checking. */
enum verdict { FINE, NOTE, PROBLEM };

static bool say(enum verdict verdict, const char *text)
{
    static const char *const labels[] = {[FINE] = "ok", [NOTE] = "note", [PROBLEM] = "problem"};
    printf("%-8s %s\n", labels[verdict], as_line(text));
    fflush(stdout);
    return verdict != PROBLEM;
}

static void *open_library(const char *what, const char *name)
{
    void *library = dlopen(name, RTLD_LAZY | RTLD_LOCAL);
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        say(NOTE, format("%s: %s", what, dlerror()));
    else
        say(FINE, format("%s: %s, %s debug information", what, map->l_name,
                         has_debug_information(map->l_name) ? "with" : "without"));
    return library;
}

static const char *query(void *loader, const char *function, void *object, uint32_t name)
{
    char text[NAME_BYTES + 1] = "?";
    info_query *ask = dlsym(loader, function);
    if (ask)
        ask(object, name, NAME_BYTES, text, NULL);
    return intern(text);
}

static void list_opencl_drivers(void)
{
    const char *chosen = getenv("OCL_ICD_VENDORS");
    if (chosen)
        say(NOTE, format("OCL_ICD_VENDORS chooses the OpenCL drivers: %s", chosen));
    glob_t files = {0};
    glob(format("%s/*.icd", chosen && !ends_with(chosen, ".icd") ? chosen : "/etc/OpenCL/vendors"), 0, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        struct bytes name;
        if (!read_file(files.gl_pathv[i], PATH_MAX, &name))
            continue;
        open_library(format("OpenCL driver of %s", files.gl_pathv[i]),
                     intern_part(name.data, strcspn(name.data, "\r\n")));
        free(name.data);
    }
    globfree(&files);
}

static void probe_opencl(void)
{
    void *loader = open_library("OpenCL loader", "libOpenCL.so.1"), *platforms[MOST_LISTED], *devices[MOST_LISTED];
    int32_t (*get_platforms)(uint32_t, void **, uint32_t *) = loader ? dlsym(loader, "clGetPlatformIDs") : NULL;
    int32_t (*get_devices)(void *, uint64_t, uint32_t, void **, uint32_t *) =
        loader ? dlsym(loader, "clGetDeviceIDs") : NULL;
    if (!get_platforms || !get_devices)
        return;
    list_opencl_drivers();
    uint32_t platform_count = 0;
    if (get_platforms(MOST_LISTED, platforms, &platform_count) != 0 || !platform_count)
        say(NOTE, "OpenCL has no platform. The package pocl-opencl-icd gives one that needs no GPU");
    for (uint32_t i = 0; i < platform_count && i < MOST_LISTED; i++) {
        say(FINE, format("OpenCL platform: %s, %s", query(loader, "clGetPlatformInfo", platforms[i], PLATFORM_NAME),
                         query(loader, "clGetPlatformInfo", platforms[i], PLATFORM_VERSION)));
        uint32_t device_count = 0;
        get_devices(platforms[i], all_device_types, MOST_LISTED, devices, &device_count);
        for (uint32_t k = 0; k < device_count && k < MOST_LISTED; k++)
            say(FINE, format("OpenCL device: %s", query(loader, "clGetDeviceInfo", devices[k], DEVICE_NAME)));
    }
}

static void probe_level_zero(void)
{
    void *loader = open_library("Level Zero loader", "libze_loader.so.1");
    int (*start)(uint32_t) = loader ? dlsym(loader, "zeInit") : NULL;
    int (*get_drivers)(uint32_t *, void **) = loader ? dlsym(loader, "zeDriverGet") : NULL;
    if (!start || !get_drivers)
        return;
    uint32_t count = 0;
    if (start(0) == 0)
        get_drivers(&count, NULL);
    say(count ? FINE : NOTE, format("Level Zero has %s", counted(count, "driver")));
}

/* A broken driver may crash or hang, and that is worth saying too. */
static void probe_apart(const char *api, void (*probe)(void))
{
    signal(SIGCHLD, SIG_DFL);
    int child = fork(), status = 0;
    if (child == 0) {
        alarm(PROBE_SECONDS);
        probe();
        _exit(0);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        say(NOTE, format("cannot look for %s drivers: %m", api));
    else if (status)
        say(NOTE, format("a driver of %s %s as it started, with no sanitizer loaded", api,
                         WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hung" : "crashed"));
}

static bool check_installation(void)
{
    const char *preload = find_preload();
    bool well = preload ? say(FINE, format("xpusan " PROJECT_VERSION ", with %s", preload))
                        : say(PROBLEM, "libxpusan.so is missing: install xpusan again");
    if (access(scratch_folder(), W_OK | X_OK) == 0)
        say(FINE, format("records go to a private folder in %s", scratch_folder()));
    else
        well = say(PROBLEM, "there is no writable folder for records: set TMPDIR");
    static struct options options;
    if (!read_options_variable(&options))
        well = say(PROBLEM, OPTIONS_VARIABLE " is wrong, and would stop every run");
    const char *others = getenv("LD_PRELOAD"), *servers = getenv("DEBUGINFOD_URLS");
    if (others && *others)
        say(NOTE, format("LD_PRELOAD is set, and xpusan will go in front of it: %s", others));
    if (servers && *servers && !options.debuginfod)
        say(NOTE, "DEBUGINFOD_URLS is set, but is used only with --debuginfod");
    return well;
}

/* The helper's lines start with their verdicts. */
static void check_kernel_helper(void)
{
    const char *helper = format("%s/" TWIN_HELPER, folder_of(folder_of(real_path("/proc/self/exe"))));
    int ends[2], status = 0, child = access(helper, X_OK) == 0 && pipe(ends) == 0 ? fork() : -1;
    if (child == 0) {
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        _exit(execl(helper, helper, "--check", NULL));
    }
    if (child < 0) {
        say(NOTE, format("--kernels needs %s, which is built only where LLVM's headers are installed", helper));
        return;
    }
    close(ends[1]);
    struct bytes said = {0};
    read_file(format("/proc/self/fd/%d", ends[0]), PATH_MAX * MOST_LISTED, &said);
    waitpid(child, &status, 0);
    for (char *rest = said.data, *line; rest && *(line = strsep(&rest, "\n"));)
        say(starts_with(line, "ok ") ? FINE : NOTE,
            status || !strchr(line, ' ') ? format("--kernels cannot run its helper: %s", line) : strchr(line, ' ') + 1);
    free(said.data);
}

static bool check_program(const char *name)
{
    const char *path = find_program(name);
    if (!path || access(path, X_OK) != 0 || !is_regular_file(path))
        return say(PROBLEM, format("%s is no program that can be run", name));
    if (why_not_preloadable(path))
        return say(PROBLEM, format("%s %s, so xpusan cannot be preloaded into it", path, why_not_preloadable(path)));
    if (has_debug_information(path))
        return say(FINE, format("%s can be checked, and has debug information", path));
    return say(NOTE,
               format("%s can be checked, but has no debug information: build with -g for files and lines", path));
}

int command_doctor(char **words)
{
    if (*words && **words == '-')
        return command_help(words);
    bool well = check_installation();
    symbolizer_configure(false);
    probe_apart("OpenCL", probe_opencl);
    probe_apart("Level Zero", probe_level_zero);
    check_kernel_helper();
    for (; *words; words++)
        well &= check_program(*words);
    return well ? 0 : 1;
}
