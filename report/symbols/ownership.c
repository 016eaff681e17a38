#include "report/symbols/ownership.h"

#include "report/base/files.h"
#include "tracer/options/libraries.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each list ends with NULL. */
static const char *const system_folders[] = {"/lib/",       "/lib64/",         "/bin/",        "/usr/lib/",
                                             "/usr/lib64/", "/usr/libexec/",   "/usr/bin/",    "/usr/include/",
                                             "/opt/intel/", "/opt/rocm",       "/opt/nvidia/", "/usr/local/include/",
                                             "/nix/store/", "/usr/local/cuda", "/rustc/",      "/usr/src/debug/",
                                             NULL};
static const char *const package_folders[] = {"/site-packages/", "/dist-packages/", "/.cargo/registry/", "/.rustup/",
                                              "/include/c++/",   "/lib/clang/",     "/lib/gcc/",         NULL};
/* These are often copied into a project. */
static const char *const binding_headers[] = {"/CL/",           "/opencl.hpp", "/cl2.hpp", "/cl.hpp",
                                              "/include/sycl/", "/dnnl.hpp",   "/oneapi/", "/boost/compute/",
                                              "/xpusan.h",      NULL};
/* What release 0.1.0 took for runtimes, by the start of their names. Its fingerprints depend on that. */
static const char *const former_runtimes[] = {"libc.so",   "libstdc++", "libc++",       "libgcc_s",  "ld-linux",
                                              "libOpenCL", "libpocl",   "libze_loader", "libsycl",   "libur_",
                                              "libpi_",    "libdnnl",   "libtbb",       "libgomp",   "libomp",
                                              "libiomp",   "libpython", "libxgraph",    "libxpusan", NULL};
/* For code that was built without debug information. */
static const char *const system_namespaces[] = {
    "std::", "__gnu_cxx::", "__gthread_", "cl::", "sycl::", "dnnl::", "tbb::", "core::", "alloc::", NULL};
/* Foreign-function layers that are compiled into the module that uses them, and Python's own extension modules. */
static const char *const plumbing_functions[] = {"pybind11::", "nanobind::", "boost::python::", "_cffi_", NULL};
static const char *const plumbing_folders[] = {"/nanobind/src/", "/boost/python/", "/include/python3", "/lib-dynload/",
                                               NULL};
static const char *const plumbing_headers[] = {"/pybind11/", "/nanobind/", NULL};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (starts_with(text, *prefixes))
            return true;
    return false;
}

static bool contains_any(const char *text, const char *const *parts)
{
    for (; *parts; parts++)
        if (strstr(text, *parts))
            return true;
    return false;
}

static bool is_conda_prefix(const char *folder)
{
    return access(format("%s/conda-meta", folder), F_OK) == 0;
}

/* A submodule's files are named from the repository that holds it. */
static bool is_repository(const char *folder)
{
    const char *marker = format("%s/.git", folder);
    struct bytes link;
    if (!is_regular_file(marker) || !read_file(marker, PATH_MAX, &link))
        return access(marker, F_OK) == 0;
    bool submodule = strstr(link.data, "/modules/") != NULL;
    free(link.data);
    return !submodule;
}

const char *enclosing(const char *path, bool (*test)(const char *))
{
    for (const char *folder = folder_of(path); *folder == '/'; folder = folder_of(folder))
        if (test(folder))
            return folder;
    return NULL;
}

bool is_installed(const char *path)
{
    return starts_with_any(path, system_folders) || contains_any(path, package_folders) ||
           enclosing(path, is_conda_prefix);
}

static const char *below(const char *path, const char *folder)
{
    if (!folder || !starts_with(path, folder) || path[strlen(folder)] != '/')
        return NULL;
    return intern(path + strlen(folder) + 1);
}

static const char *named_folder(const char *variable)
{
    return getenv(variable) ? real_path(getenv(variable)) : NULL;
}

struct source {
    const char *file, *project_file;
    bool system;
};

static const char *working_repository(void)
{
    return real_path(".") ? enclosing(format("%s/", real_path(".")), is_repository) : NULL;
}

static const char *project_path(const char *file)
{
    const char *roots[] = {working_repository(), enclosing(file, is_repository), named_folder("GITHUB_WORKSPACE"),
                           named_folder("CI_PROJECT_DIR"), real_path(".")};
    for (size_t i = 0; i < LENGTH_OF(roots); i++)
        if (below(file, roots[i]))
            return below(file, roots[i]);
    return NULL;
}

/* -ffile-prefix-map leaves paths that are relative to the repository. */
static const char *canonical_path(const char *file)
{
    const char *found = real_path(file);
    if (!found && *file != '/' && working_repository())
        found = real_path(format("%s/%s", working_repository(), file));
    return found ? found : file;
}

static const struct source *source_of(const char *file)
{
    static struct table sources;
    struct source *source = table_get(&sources, (uintptr_t)file);
    if (source)
        return source;
    source = allocate(sizeof *source);
    source->file = canonical_path(file);
    bool header = ends_with(source->file, ".h") || ends_with(source->file, ".hpp");
    source->system = is_installed(source->file) || (header && contains_any(source->file, binding_headers));
    source->project_file = project_path(source->file);
    table_put(&sources, (uintptr_t)file, source);
    return source;
}

static bool is_system(const struct frame *frame, bool in_installed_module, bool in_runtime)
{
    if (!frame->file) {
        const char *name = frame->function ? frame->function : "";
        return in_installed_module || in_runtime || starts_with_any(name, system_namespaces) ||
               strcmp(name, "_start") == 0;
    }
    const struct source *source = source_of(frame->file);
    /* A project that is installed before it is tested still has its sources at hand. */
    return source->system || in_runtime ||
           (in_installed_module && !(source->project_file && is_regular_file(source->file)));
}

static bool is_plumbing(const struct frame *frame)
{
    return library_is(frame->module, LIBRARY_PLUMBING) || contains_any(frame->module, plumbing_folders) ||
           (frame->function && starts_with_any(frame->function, plumbing_functions)) ||
           (frame->file && contains_any(frame->file, plumbing_folders)) ||
           (frame->file && ends_with(frame->file, ".h") && contains_any(frame->file, plumbing_headers));
}

void classify_frame(struct frame *frame, bool in_installed_module)
{
    frame->plumbing = frame->module && is_plumbing(frame);
    frame->system =
        frame->plumbing || is_system(frame, in_installed_module, library_is(frame->module, LIBRARY_RUNTIME));
    frame->was_system = !frame->module || is_system(frame, in_installed_module,
                                                    starts_with_any(base_name(frame->module), former_runtimes));
    if (!frame->file)
        return;
    const struct source *source = source_of(frame->file);
    frame->file = source->file;
    frame->project_file = frame->system ? NULL : source->project_file;
}
