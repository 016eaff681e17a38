/* Modules of PTX, their kernels, and cuGetProcAddress. */
#include "driver.h"

#include <dlfcn.h>
#include <stdio.h>

enum { MOST_PARAMETERS = 64, MOST_THREADS = 1024 };

struct CUmod_st {
    CUcontext context;
    char *text;
    CUfunction kernel; /* the last one that was taken from it as a library */
};

struct CUfunc_st {
    CUmodule module;
    bool is_kernel; /* its handle is a CUkernel */
    char *name;
    size_t count, offsets[MOST_PARAMETERS], sizes[MOST_PARAMETERS];
};

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    *module = calloc(1, sizeof **module);
    (*module)->context = current_context();
    (*module)->text = strdup(image);
    return CUDA_SUCCESS;
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    *module = calloc(1, sizeof **module);
    (*module)->context = current_context();
    ssize_t length = getdelim(&(*module)->text, &(size_t){0}, 0, file);
    fclose(file);
    return length > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_IMAGE;
}

CUresult cuModuleUnload(CUmodule module)
{
    free(module->kernel);
    free(module->text);
    free(module);
    return cuCtxSynchronize();
}

/* Such as ".param .u64 .ptr .align 1 p" or ".param .align 8 .b8 p[24]". */
static void add_parameter(CUfunction function, const char *text, size_t length)
{
    char *copy = strndup(text, length), *rest;
    size_t bytes = 0, alignment = 0, count = 1, bits;
    for (char *word = strtok_r(copy, " \t\n", &rest); word; word = strtok_r(NULL, " \t\n", &rest)) {
        if (!bytes && strcmp(word, ".align") == 0)
            alignment = strtoul(rest, NULL, 10);
        else if (word[0] == '.' && strchr("usbf", word[1]) && (bits = strtoul(word + 2, NULL, 10)))
            bytes = bits / 8;
        else if (strchr(word, '['))
            count = strtoul(strchr(word, '[') + 1, NULL, 10);
    }
    free(copy);
    if (!bytes)
        return;
    alignment = alignment ? alignment : bytes;
    size_t index = function->count++, end = index ? function->offsets[index - 1] + function->sizes[index - 1] : 0;
    function->offsets[index] = (end + alignment - 1) / alignment * alignment;
    function->sizes[index] = bytes * count;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    char head[512];
    snprintf(head, sizeof head, ".entry %s(", name);
    const char *text = strstr(module->text, head);
    if (!text)
        return CUDA_ERROR_NOT_FOUND;
    *function = malloc(sizeof **function); /* unlike calloc, it gives a freed handle again at once */
    **function = (struct CUfunc_st){module, .name = strdup(name)};
    for (text += strlen(head) - 1; *text != ')'; text += 1 + strcspn(text + 1, ",)"))
        add_parameter(*function, text + 1, strcspn(text + 1, ",)"));
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function)
{
    *module = function->module;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    *name = function->name;
    return function->is_kernel ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes)
{
    if (index >= function->count)
        return CUDA_ERROR_INVALID_VALUE;
    *offset = function->offsets[index];
    *bytes = function->sizes[index];
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *jit_options, void **jit_values,
                           unsigned jit_count, CUlibraryOption *options, void **values, unsigned count)
{
    return cuModuleLoadData((CUmodule *)library, code);
}

CUresult cuLibraryUnload(CUlibrary library)
{
    return cuModuleUnload((CUmodule)library);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    CUmodule module = (CUmodule)library;
    CUresult status = cuModuleGetFunction(&module->kernel, module, name);
    if (status == CUDA_SUCCESS)
        module->kernel->is_kernel = true;
    *kernel = (CUkernel)module->kernel;
    return status;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    *name = ((CUfunction)kernel)->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetParamInfo(CUkernel kernel, size_t index, size_t *offset, size_t *bytes)
{
    return cuFuncGetParamInfo((CUfunction)kernel, index, offset, bytes);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x, unsigned y,
                        unsigned z, unsigned shared_bytes, CUstream stream, void **parameters, void **extra)
{
    ENTER;
    if (!grid_x || !grid_y || !grid_z || !x || !y || !z || x * y * z > MOST_THREADS)
        return CUDA_ERROR_INVALID_VALUE;
    if (function->module->context != stream_of(stream)->context)
        return CUDA_ERROR_INVALID_HANDLE;
    return stream_submit(stream, &(struct operation){.type = CU_GRAPH_NODE_TYPE_KERNEL});
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **parameters, void **extra)
{
    if (!config)
        return CUDA_ERROR_INVALID_VALUE;
    return cuLaunchKernel(function, config->gridDimX, config->gridDimY, config->gridDimZ, config->blockDimX,
                          config->blockDimY, config->blockDimZ, config->sharedMemBytes, config->hStream, parameters,
                          extra);
}

CUresult cuGetErrorName(CUresult status, const char **name)
{
    *name = status == CUDA_ERROR_INVALID_VALUE ? "CUDA_ERROR_INVALID_VALUE" : NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* What a newer driver may have: a function that no header declares yet, and a new version of one that is known. */
CUresult cuStreamDrain(CUstream stream);
CUresult cuStreamDrain(CUstream stream)
{
    return cuStreamSynchronize(stream);
}

CUresult cuEventSynchronize_v9(CUevent event);
CUresult cuEventSynchronize_v9(CUevent event)
{
    return cuEventSynchronize(event);
}

/* It gives a function's newest version. */
CUresult cuGetProcAddress_v2(const char *name, void **address, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *result)
{
    /* A preload may stand in for dlsym, and a driver does not go through it. */
    __typeof__(dlsym) *look_up = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    void *self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    *address = NULL;
    for (int try = 0; try < 18 && !*address; try++) {
        char symbol[128], suffix[8] = "";
        if (try / 2 < 8)
            snprintf(suffix, sizeof suffix, "_v%d", 9 - try / 2);
        bool per_thread = try % 2 == 0 && (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
        snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, per_thread ? "_ptsz" : "");
        *address = look_up(self, symbol);
    }
    dlclose(self);
    return *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}
