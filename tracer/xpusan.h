/* Tells xpusan about a library's own objects. C99 and C++, on any thread, and nothing to link.
 * Without xpusan, a call costs one branch. NULL instances, memory and handles are ignored, and names are copied.
 *
 *     xpusan_enter(instance, what)          exclusive use begins: reentrant-execution, concurrent-use
 *     xpusan_leave(instance)                ... and ends
 *     xpusan_borrow(memory, bytes, what)    the memory must stay unchanged: external-mutation
 *     xpusan_give_back(memory)              ... until here
 *     xpusan_created(type, handle)          a handle begins to exist: handle-leak
 *     xpusan_destroyed(type, handle)        ... and is about to end: double-release, use-after-release
 *     xpusan_check_leaks()                  says which places hold more handles than at the last check
 *
 * Names that end in an underscore are private. */
#ifndef XPUSAN_H
#define XPUSAN_H
#include <stddef.h>

/* Programs have these numbers compiled in, so they never change. */
enum {
    XPUSAN_ENTER_ = 1,
    XPUSAN_LEAVE_ = 2,
    XPUSAN_BORROW_ = 3,
    XPUSAN_GIVE_BACK_ = 4,
    XPUSAN_CREATED_ = 5,
    XPUSAN_DESTROYED_ = 6,
    XPUSAN_CHECK_LEAKS_ = 7,
    XPUSAN_HOOK_QUERY_ = 0x78707501
};
typedef void xpusan_hook_(int event, const void *address, size_t bytes, const char *name);

#if defined(__linux__) && !defined(__ANDROID__) && defined(__GNUC__) && !defined(__SYCL_DEVICE_ONLY__) && \
    !defined(__CUDA_ARCH__)
#include <errno.h>

/* The preload answers a confstr query that the C library does not know. A weak symbol would be simpler, but linkers
 * make it NULL for good in some executables, and dlsym takes the loader's lock and changes dlerror. */
#ifdef __cplusplus
extern "C" {
#endif
__attribute__((visibility("default"))) size_t xpusan_confstr_(int, void *, size_t) __asm__("confstr");
#ifdef __cplusplus
}
#endif

static char xpusan_is_absent_;

static __inline__ xpusan_hook_ *xpusan_find_hook_(void)
{
    static xpusan_hook_ *known;
    xpusan_hook_ *hook = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (!hook) {
        int saved_errno = errno;
        if (xpusan_confstr_(XPUSAN_HOOK_QUERY_, &hook, sizeof hook) == sizeof hook)
            __atomic_store_n(&known, hook, __ATOMIC_RELAXED);
        else
            __atomic_store_n(&xpusan_is_absent_, 1, __ATOMIC_RELAXED);
        errno = saved_errno;
    }
    return hook;
}

/* Inlined and no tail call, so that stacks start in the annotated function. */
#define XPUSAN_FUNCTION_ static __inline__ __attribute__((always_inline, unused))
#define XPUSAN_TELL_(event, address, bytes, name)                                      \
    if (__builtin_expect(!__atomic_load_n(&xpusan_is_absent_, __ATOMIC_RELAXED), 0)) { \
        xpusan_hook_ *xpusan_found_ = xpusan_find_hook_();                             \
        if (xpusan_found_)                                                             \
            xpusan_found_(event, address, bytes, name);                                \
        __asm__ __volatile__("");                                                      \
    }
#else
#define XPUSAN_FUNCTION_ static inline
#define XPUSAN_TELL_(event, address, bytes, name) (void)(address), (void)(bytes), (void)(name);
#endif

XPUSAN_FUNCTION_ void xpusan_enter(const void *instance,
                                   const char *what){XPUSAN_TELL_(XPUSAN_ENTER_, instance, 0, what)}

XPUSAN_FUNCTION_ void xpusan_leave(const void *instance){XPUSAN_TELL_(XPUSAN_LEAVE_, instance, 0, "")}

XPUSAN_FUNCTION_ void xpusan_borrow(const void *memory, size_t bytes,
                                    const char *what){XPUSAN_TELL_(XPUSAN_BORROW_, memory, bytes, what)}

XPUSAN_FUNCTION_ void xpusan_give_back(const void *memory){XPUSAN_TELL_(XPUSAN_GIVE_BACK_, memory, 0, "")}

XPUSAN_FUNCTION_
    void xpusan_created(const char *type, const void *handle){XPUSAN_TELL_(XPUSAN_CREATED_, handle, 0, type)}

XPUSAN_FUNCTION_
    void xpusan_destroyed(const char *type, const void *handle){XPUSAN_TELL_(XPUSAN_DESTROYED_, handle, 0, type)}

XPUSAN_FUNCTION_ void xpusan_check_leaks(void)
{
    XPUSAN_TELL_(XPUSAN_CHECK_LEAKS_, "", 0, "")
}

#undef XPUSAN_FUNCTION_
#undef XPUSAN_TELL_
#endif
