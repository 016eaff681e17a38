#include "interpose/cuda/code.h"

#include "tracer/limits.h"
#include "tracer/options/libraries.h"
#include "tracer/os/map.h"
#include "tracer/os/module.h"
#include "tracer/os/system.h"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>

enum { DEVICE_MAJOR = 75, DEVICE_MINOR = 76, ANY_ARCHITECTURE = 9999 };

/* What nvcc puts around a fat binary. */
enum { WRAPPER_MAGIC = 0x466243b1 };
struct fat_wrapper {
    uint32_t magic, version;
    const void *content;
};

/* A fat binary, a cubin or PTX. */
struct image {
    uint32_t holders; /* atomic */
    const void *content;
    size_t copied_bytes; /* 0 for a fat binary that is part of a loaded file */
};

/* A library, module or kernel. It ends with the one that it was taken from. */
struct part {
    const void *handle;
    struct part *whole;
    struct list parts;
    struct link link;
    struct image *image;
    struct cuda_kernel *kernel; /* from its first launch on */
};

static FORK_RESET struct {
    struct lock lock;
    struct map by_handle;
} parts;

static struct image *image_hold(struct image *image)
{
    if (image)
        ADD(image->holders, 1);
    return image;
}

static void image_drop(struct image *image)
{
    if (!image || ADD(image->holders, -1))
        return;
    if (image->copied_bytes)
        arena_free((void *)image->content, image->copied_bytes);
    arena_free(image, sizeof *image);
}

static struct image *image_new(const void *content, size_t copied_bytes)
{
    struct image *image = content ? arena_alloc(sizeof *image) : NULL;
    if (image)
        *image = (struct image){1, content, copied_bytes};
    return image;
}

static bool has_magic(const void *content, uint32_t magic)
{
    return memcmp(content, &magic, sizeof magic) == 0;
}

static size_t bytes_of(const void *content)
{
    struct fat_header fat;
    Elf64_Ehdr elf;
    if (has_magic(content, FAT_MAGIC)) {
        memcpy(&fat, content, sizeof fat);
        return fat.header_bytes + fat.bytes;
    }
    if (memcmp(content, ELFMAG, SELFMAG) != 0)
        return strlen(content);
    memcpy(&elf, content, sizeof elf);
    return larger(elf.e_shoff + (size_t)elf.e_shnum * elf.e_shentsize,
                  elf.e_phoff + (size_t)elf.e_phnum * elf.e_phentsize);
}

static void *room_for_copy(size_t bytes)
{
    return bytes && bytes <= LARGEST_COPIED_CODE_BYTES ? arena_try_alloc(bytes) : NULL;
}

static void forget(struct part *part)
{
    if (!part)
        return;
    while (part->parts.first)
        forget(CONTAINER_OF(part->parts.first, struct part, link));
    if (part->whole)
        list_remove(&part->whole->parts, &part->link);
    map_remove(&parts.by_handle, (uintptr_t)part->handle, part);
    image_drop(part->image);
    code_drop(part->kernel ? &part->kernel->code : NULL);
    arena_free(part, sizeof *part);
}

static struct part *find(const void *handle)
{
    return map_find(&parts.by_handle, (uintptr_t)handle);
}

/* A context takes its modules along unseen, so the handle may have been another's. */
static struct part *add(const void *handle, const void *whole)
{
    struct part *part = find(handle);
    if (part && whole && part->whole == find(whole))
        return part;
    forget(part);
    part = arena_alloc(sizeof *part);
    *part = (struct part){handle, whole ? find(whole) : NULL, .image = NULL};
    if (part->whole) {
        list_append(&part->whole->parts, &part->link);
        part->image = image_hold(part->whole->image);
    }
    map_add(&parts.by_handle, (uintptr_t)handle, part);
    return part;
}

static void add_code(const void *code, struct image *image)
{
    lock_take(&parts.lock);
    add(code, NULL)->image = image;
    lock_drop(&parts.lock);
}

static bool is_closed(const void *address)
{
    return library_is(module_file_name(address), LIBRARY_CLOSED_KERNELS);
}

void cuda_code_loaded(struct call *call, const void *code, const void *content)
{
    struct image *image = NULL;
    bool is_wrapped = has_magic(content, WRAPPER_MAGIC);
    if (is_wrapped)
        content = ((const struct fat_wrapper *)content)->content;
    if (!is_closed(call->caller) && !is_closed(content)) {
        struct dl_find_object file;
        bool stays = _dl_find_object((void *)content, &file) == 0 && (is_wrapped || has_magic(content, FAT_MAGIC));
        size_t bytes = stays ? 0 : bytes_of(content);
        void *copy = room_for_copy(bytes);
        image = image_new(stays ? content : copy ? memcpy(copy, content, bytes) : NULL, bytes);
    }
    add_code(code, image);
}

void cuda_code_file_loaded(struct call *call, const void *code, const char *path)
{
    long file = is_closed(call->caller) ? -1 : SYSTEM(openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    long bytes = file < 0 ? 0 : SYSTEM(lseek, file, 0, SEEK_END);
    void *copy = room_for_copy(bytes);
    if (copy)
        SYSTEM(pread64, file, copy, bytes, 0);
    if (file >= 0)
        SYSTEM(close, file);
    add_code(code, image_new(copy, bytes));
}

void cuda_code_part(const void *whole, const void *part)
{
    lock_take(&parts.lock);
    if (part != whole)
        add(part, whole);
    lock_drop(&parts.lock);
}

void cuda_code_unloaded(const void *code)
{
    lock_take(&parts.lock);
    forget(find(code));
    lock_drop(&parts.lock);
}

static void take_answer(struct signature *signature, const struct kernel_answer *answer, bool gets_views)
{
    static const uint8_t uses[] = {
        [WORD_UNKNOWN] = PARAMETER_POINTER,   [WORD_UNUSED] = PARAMETER_VALUE,  [WORD_READ] = PARAMETER_READ,
        [WORD_WRITTEN] = PARAMETER_MAY_WRITE, [WORD_ATOMIC] = PARAMETER_ATOMIC, [WORD_POLLED] = PARAMETER_HANDLE};
    for (uint32_t i = 0; i < signature->count; i++) {
        struct word_answer word = answer->words[i];
        bool surely_writes = word.use == WORD_WRITTEN && word.reach == REACH_FIRST;
        signature->parameters[i].use = surely_writes ? PARAMETER_WRITE : uses[word.use % COUNT_OF(uses)];
        signature->parameters[i].reach = gets_views && word.reach == REACH_ELSEWHERE ? REACH_IN_TENSOR : word.reach;
    }
    signature->waits = answer->waits;
}

/* With no answer, every word is unknown. */
static void describe(struct code *code, const void *context)
{
    (void)context;
    const struct cuda_kernel *kernel = CONTAINER_OF(code, struct cuda_kernel, code);
    const struct image *image = kernel->image;
    struct kernel_answer *answer = arena_alloc(sizeof *answer);
    if (image && system_can_read(image->content, sizeof(struct fat_header))) {
        const struct name architecture = name_printf("%u", kernel->architecture);
        const char *words[] = {"xpusan", KERNEL_FLAG, kernel->signature->name, architecture.text, NULL};
        size_t bytes = image->copied_bytes ? image->copied_bytes : bytes_of(image->content);
        if (!ask_command(words, &(struct question){image->content, answer, bytes, sizeof *answer}))
            *answer = (struct kernel_answer){.failure = "the xpusan command gave no answer"};
        if (answer->failure[0])
            note_unchecked(NOWHERE, NOWHERE, "a kernel's code could not be read, so its races go unreported: %s",
                           answer->failure);
    }
    take_answer(kernel->signature, answer, image && library_is(module_file_name(image->content), LIBRARY_PASSES_VIEWS));
    STORE(kernel->signature->known, true);
    arena_free(answer, sizeof *answer);
}

static void destroy(struct code *code)
{
    struct cuda_kernel *kernel = CONTAINER_OF(code, struct cuda_kernel, code);
    image_drop(kernel->image);
    ARRAY_FREE(kernel->arguments);
    arena_free(kernel, sizeof *kernel);
}

static const char *ask_name(const void *handle, bool is_function)
{
    const char *name = NULL;
    int status = is_function ? CUDA_ASK(cuFuncGetName, &name, handle) : CUDA_ASK(cuKernelGetName, &name, handle);
    return status == 0 ? name : NULL;
}

static unsigned ask_architecture(void)
{
    int device = 0, major = 0, minor = 0;
    bool is_told = CUDA_ASK(cuCtxGetDevice, &device) == 0 &&
                   CUDA_ASK(cuDeviceGetAttribute, &major, DEVICE_MAJOR, device) == 0 &&
                   CUDA_ASK(cuDeviceGetAttribute, &minor, DEVICE_MINOR, device) == 0;
    return is_told ? 10 * major + minor : ANY_ARCHITECTURE;
}

/* Returns the count of words, or -1. The driver refuses the index after the last. */
static int ask_arguments(struct cuda_kernel *kernel, const void *handle)
{
    size_t words = 0;
    for (size_t index = 0, offset, bytes;; index++) {
        int status = kernel->is_function ? CUDA_ASK(cuFuncGetParamInfo, handle, index, &offset, &bytes)
                                         : CUDA_ASK(cuKernelGetParamInfo, handle, index, &offset, &bytes);
        if (status)
            return status == STATUS_INVALID_VALUE ? (int)words : -1;
        if ((offset + bytes) / KERNEL_WORD_BYTES > MOST_KERNEL_WORDS)
            continue;
        *ARRAY_NEXT(kernel->arguments) = (struct cuda_argument){index, offset, bytes};
        words = larger(words, (offset + bytes) / KERNEL_WORD_BYTES);
    }
}

static struct cuda_kernel *ask_kernel(const void *handle)
{
    struct cuda_kernel *kernel = arena_alloc(sizeof *kernel);
    kernel->code = (struct code){describe, destroy, .references = 1};
    const char *name = ask_name(handle, true);
    kernel->is_function = name != NULL;
    name = name ? name : ask_name(handle, false);
    int words = name ? ask_arguments(kernel, handle) : -1;
    if (words < 0) {
        code_drop(&kernel->code);
        return NULL;
    }
    kernel->architecture = ask_architecture();
    kernel->signature = code_signature(&kernel->code, name, words);
    kernel->signature->is_scanned = true;
    ARRAY_EACH (argument, kernel->arguments)
        for (uint32_t at = round_up(argument->offset, KERNEL_WORD_BYTES) - argument->offset;
             at + KERNEL_WORD_BYTES <= argument->bytes; at += KERNEL_WORD_BYTES)
            kernel->signature->parameters[(argument->offset + at) / KERNEL_WORD_BYTES] = (struct parameter){
                .is_member = argument->bytes > KERNEL_WORD_BYTES, .argument = argument->index, .offset = at};
    return kernel;
}

static RARELY_CALLED struct cuda_kernel *first_launch(const void *handle)
{
    struct cuda_kernel *kernel = ask_kernel(handle);
    const void *whole = NULL;
    if (!kernel)
        return NULL;
    if (kernel->is_function)
        CUDA_ASK(cuFuncGetModule, &whole, handle);
    else
        CUDA_ASK(cuKernelGetLibrary, &whole, handle);
    lock_take(&parts.lock);
    struct part *part = find(handle);
    if (part && part->kernel && strcmp(part->kernel->signature->name, kernel->signature->name) == 0) {
        code_drop(&kernel->code); /* another thread was quicker */
        kernel = part->kernel;
    } else {
        if (!part || part->kernel || !part->whole) {
            forget(part);
            part = add(handle, whole);
        }
        part->kernel = kernel;
        kernel->image = image_hold(part->image);
        kernel->ends_in_sight = part->whole && !kernel->is_function;
    }
    signature_hold(kernel->signature);
    lock_drop(&parts.lock);
    return kernel;
}

struct cuda_kernel *cuda_kernel_hold(const void *handle)
{
    lock_take(&parts.lock);
    const struct part *part = find(handle);
    struct cuda_kernel *kernel = part ? part->kernel : NULL;
    if (kernel)
        signature_hold(kernel->signature);
    lock_drop(&parts.lock);
    if (unlikely(!kernel))
        return handle ? first_launch(handle) : NULL;
    /* The handle may be another kernel's by now, and with the old layout we would read past its arguments. */
    const char *name = kernel->ends_in_sight ? NULL : ask_name(handle, kernel->is_function);
    if (kernel->ends_in_sight || (name && strcmp(name, kernel->signature->name) == 0))
        return kernel;
    signature_drop(kernel->signature);
    return first_launch(handle);
}
