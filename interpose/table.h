/* Turns a row of an API's table into a wrapper.
 *
 * A row lists the parameters as ((type) name, ...), and then their roles. A role is an expression that is evaluated
 * twice: with `phase` BEFORE, when it may also change a parameter, and after the call with SUCCEEDED or FAILED.
 * It can use `call`, `result` and the API's `scratch`. Roles come in the order in which they are needed. */
#ifndef INTERPOSE_TABLE_H
#define INTERPOSE_TABLE_H
#include "interpose/entry.h"
#include "tracer/events/events.h"

enum phase { BEFORE, SUCCEEDED, FAILED };

#define BEFORE_CALL(expression) (phase == BEFORE ? (void)(expression) : (void)0)
#define ON_SUCCESS(expression) (phase == SUCCEEDED ? (void)(expression) : (void)0)
#define ON_FAILURE(expression) (phase == FAILED ? (void)(expression) : (void)0)
#define NO_ROLES ((void)0)

#define USES(type, handle) BEFORE_CALL(on_use(&call, &(type), handle, #handle))
#define USES_EACH(type, handles, count) BEFORE_CALL(on_use_each(&call, &(type), handles, count, #handles))
#define RETAINS(type, handle) BEFORE_CALL(on_retain(&call, &(type), handle, #handle))
#define RELEASES(type, handle) BEFORE_CALL(on_release(&call, &(type), handle, #handle))
#define IS_PROBE_IF(condition) ON_FAILURE(call.is_probe = kind_is_enabled(KIND_API_ERROR) && (condition))
#define COMMAND_HAS(flag, value) BEFORE_CALL(call.command && (call.command->flag = (value)))

/* The object behind a handle that a role has checked, if it is alive. */
static inline struct object *live_object(struct call *call, const struct object_type *type, const void *handle)
{
    struct object *object = object_find(call->thread, type, handle);
    return object && !LOAD(object->dead) ? object : NULL;
}
#define OBJECT(type, handle) live_object(&call, &(type), handle)

/* `how` follows the name of the call: see `tells_unseen` in command.h. */
#define TELLS_OTHERS(how) BEFORE_CALL(call.command ? command_note_telling(call.command, how) : (void)0)

#define TYPE_AND_NAME(parameter) KEEP_TYPE parameter
#define NAME_ALONE(parameter) DROP_TYPE parameter
#define KEEP_TYPE(...) __VA_ARGS__
#define DROP_TYPE(...)
#define DECLARED(...) FOR_EACH(TYPE_AND_NAME, __VA_ARGS__)
#define PASSED(...) FOR_EACH(NAME_ALONE, __VA_ARGS__)

#define FOR_EACH(f, ...)                                                                                            \
    AFTER_THIRTY(__VA_ARGS__, EACH_30, EACH_29, EACH_28, EACH_27, EACH_26, EACH_25, EACH_24, EACH_23, EACH_22,      \
                 EACH_21, EACH_20, EACH_19, EACH_18, EACH_17, EACH_16, EACH_15, EACH_14, EACH_13, EACH_12, EACH_11, \
                 EACH_10, EACH_9, EACH_8, EACH_7, EACH_6, EACH_5, EACH_4, EACH_3, EACH_2, EACH_1, 0)                \
    (f, __VA_ARGS__)
#define AFTER_THIRTY(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, A, B, C, D, chosen, \
                     ...)                                                                                              \
    chosen
#define EACH_1(f, a) f(a)
#define EACH_2(f, a, ...) f(a), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, a, ...) f(a), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, a, ...) f(a), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, a, ...) f(a), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, a, ...) f(a), EACH_5(f, __VA_ARGS__)
#define EACH_7(f, a, ...) f(a), EACH_6(f, __VA_ARGS__)
#define EACH_8(f, a, ...) f(a), EACH_7(f, __VA_ARGS__)
#define EACH_9(f, a, ...) f(a), EACH_8(f, __VA_ARGS__)
#define EACH_10(f, a, ...) f(a), EACH_9(f, __VA_ARGS__)
#define EACH_11(f, a, ...) f(a), EACH_10(f, __VA_ARGS__)
#define EACH_12(f, a, ...) f(a), EACH_11(f, __VA_ARGS__)
#define EACH_13(f, a, ...) f(a), EACH_12(f, __VA_ARGS__)
#define EACH_14(f, a, ...) f(a), EACH_13(f, __VA_ARGS__)
#define EACH_15(f, a, ...) f(a), EACH_14(f, __VA_ARGS__)
#define EACH_16(f, a, ...) f(a), EACH_15(f, __VA_ARGS__)
#define EACH_17(f, a, ...) f(a), EACH_16(f, __VA_ARGS__)
#define EACH_18(f, a, ...) f(a), EACH_17(f, __VA_ARGS__)
#define EACH_19(f, a, ...) f(a), EACH_18(f, __VA_ARGS__)
#define EACH_20(f, a, ...) f(a), EACH_19(f, __VA_ARGS__)
#define EACH_21(f, a, ...) f(a), EACH_20(f, __VA_ARGS__)
#define EACH_22(f, a, ...) f(a), EACH_21(f, __VA_ARGS__)
#define EACH_23(f, a, ...) f(a), EACH_22(f, __VA_ARGS__)
#define EACH_24(f, a, ...) f(a), EACH_23(f, __VA_ARGS__)
#define EACH_25(f, a, ...) f(a), EACH_24(f, __VA_ARGS__)
#define EACH_26(f, a, ...) f(a), EACH_25(f, __VA_ARGS__)
#define EACH_27(f, a, ...) f(a), EACH_26(f, __VA_ARGS__)
#define EACH_28(f, a, ...) f(a), EACH_27(f, __VA_ARGS__)
#define EACH_29(f, a, ...) f(a), EACH_28(f, __VA_ARGS__)
#define EACH_30(f, a, ...) f(a), EACH_29(f, __VA_ARGS__)

/* The head of wrap_NAME's definition. EXPORT also gives it the API's name, and so checks it against the header. */
#define WRAPPER(api, linkage, Result, name, parameters)        \
    static Result wrap_##name(DECLARED parameters);            \
    DEFINE_ENTRY(api, name, wrap_##name, linkage##_IS_SYMBOL); \
    linkage##_DECLARATION(name) static Result wrap_##name(DECLARED parameters)
#define EXPORT_IS_SYMBOL true
#define EXPORT_DECLARATION(name) EXPORTED __typeof__(wrap_##name) name __attribute__((alias("wrap_" #name)));
/* For a symbol that the oldest supported headers lack, and newer ones declare with types that we cannot name. */
#define NEWER_IS_SYMBOL true
#define NEWER_DECLARATION(name) \
    EXPORTED __typeof__(wrap_##name) export_##name __asm__(#name) __attribute__((alias("wrap_" #name)));
#define BY_ADDRESS_IS_SYMBOL false
#define BY_ADDRESS_DECLARATION(name)

/* A wrapper starts with these two. The first declares `real` and `call`. */
#define DECLARE_CALL(name)                                             \
    __typeof__(wrap_##name) *real = entry_real(&entry_##name, CALLER); \
    struct call call
#define IS_CHECKED(api, name) call_begin(&call, &(api), #name, CALLER)

#define RUN_ROLES(now, ...)             \
    do {                                \
        const enum phase phase = (now); \
        (void)phase, __VA_ARGS__;       \
    } while (0)

/* The body of a wrapper whose function returns a status, with 0 for success. `is_error` is an expression of `result`. */
#define STATUS_WRAPPER_BODY(...) STATUS_BODY_CALLED_BY(CALLER, __VA_ARGS__)
#define STATUS_BODY_CALLED_BY(caller, api, Result, name, parameters, Scratch, is_error, ...) \
    {                                                                                        \
        __typeof__(wrap_##name) *real = entry_real(&entry_##name, caller);                   \
        struct call call;                                                                    \
        if (!call_begin(&call, &(api), #name, caller))                                       \
            return real(PASSED parameters);                                                  \
        __attribute__((unused)) Scratch scratch = {0};                                       \
        Result result = 0;                                                                   \
        RUN_ROLES(BEFORE, __VA_ARGS__);                                                      \
        result = call.refusal;                                                               \
        if (call_forward(&call)) {                                                           \
            result = real(PASSED parameters);                                                \
            call_returned(&call);                                                            \
        }                                                                                    \
        RUN_ROLES(result == 0 ? SUCCEEDED : FAILED, __VA_ARGS__);                            \
        call_end(&call, result == 0, (is_error) ? (int)result : 0);                          \
        return result;                                                                       \
    }

/* Classifies a function that takes no handle that we follow, and orders nothing. */
#define NEEDS_NO_CHECK(api, name) DEFINE_ENTRY(api, name, NULL, false)

#endif
