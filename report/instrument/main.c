/* xpusan-instrument, the helper of --kernels: see tracer/options/twin_format.h. With --check it says what it lacks. */
#include "report/instrument/kernel.h"
#include "report/instrument/reply.h"

#include <llvm/Config/llvm-config.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LARGEST_REQUEST = 1 << 30 };

static FILE *key; /* collects the request's */

static _Noreturn void send_reply(struct bytes reply)
{
    remove_work_folder();
    _exit(write_all(STDOUT_FILENO, reply.data, reply.size) ? EXIT_SUCCESS : EXIT_FAILURE);
}

void give_up(const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    const char *why = format_list(pattern, arguments);
    va_end(arguments);
    send_reply(reply_end((struct twin_reply){.verdict = TWIN_FAILED, .text = reply_text(why)}));
}

static struct bytes copy_of(const char *data, size_t size)
{
    return (struct bytes){memcpy(allocate(size + 1), data, size), size};
}

static void read_fields(struct request *request, struct bytes all);

static void recall_source(struct request *request, struct bytes binary)
{
    struct bytes fields;
    if (!cache_find(&(struct request){.key = binary}, &fields))
        give_up("its program was made from a binary. Turn the cache of binaries off: PYOPENCL_NO_CACHE=1 for pyopencl, "
                "OPENCV_OPENCL_CACHE_ENABLE=0 for OpenCV, SYCL_CACHE_PERSISTENT=0 for SYCL, an empty --cachedir for "
                "darktable");
    read_fields(request, fields);
}

static _Noreturn void remember_source(struct request *request, struct bytes binary, struct bytes fields)
{
    struct bytes known;
    request->key = binary;
    if (!cache_find(request, &known) || known.size != fields.size || memcmp(known.data, fields.data, known.size) != 0) {
        find_included(request, "", "");
        cache_store(request, fields);
    }
    send_reply(reply_end((struct twin_reply){.verdict = TWIN_DONE}));
}

static _Noreturn void keep_or_recall_build(struct bytes fields, struct bytes binary)
{
    struct request entry = {.key = fields, .suits_any_helper = true};
    struct bytes found;
    if (binary.size)
        cache_store(&entry, binary);
    if (binary.size || !cache_find(&entry, &found))
        send_reply(reply_end((struct twin_reply){.verdict = TWIN_DONE}));
    send_reply(reply_end((struct twin_reply){
        .verdict = TWIN_DONE, .binary = reply_bytes(found.data, found.size), .binary_bytes = found.size}));
}

static void read_fields(struct request *request, struct bytes all)
{
    struct unit unit = {.options = ""};
    struct twin_field field;
    for (size_t at = 0; at < all.size; at += sizeof field + field.bytes) {
        if (all.size - at < sizeof field)
            give_up("the helper's request is cut short");
        memcpy(&field, all.data + at, sizeof field);
        if (field.bytes > all.size - at - sizeof field)
            give_up("the helper's request is cut short");
        struct bytes value = copy_of(all.data + at + sizeof field, field.bytes);
        if (field.tag == TWIN_TRAITS) {
            request->traits = (uint8_t)value.data[0];
        } else if (field.tag == TWIN_HEADER && value.size) {
            *list_add(&unit.headers) = value;
        } else if (field.tag == TWIN_OPTIONS) {
            unit.options = value.data;
        } else if (field.tag == TWIN_CONSTANTS) {
            unit.constants = value;
        } else if (field.tag == TWIN_SOURCE || field.tag == TWIN_SPIRV) {
            unit.code = value;
            unit.is_spirv = field.tag == TWIN_SPIRV;
            if (unit.is_spirv) /* an optimizer may have moved its loads ahead of their conditions */
                request->traits &= ~TWIN_CHECKS_ALL;
            *list_add(&request->units) = unit;
            unit = (struct unit){.options = ""};
        } else if (field.tag == TWIN_BINARY) {
            recall_source(request, value);
        } else if (field.tag == TWIN_MADE_BINARY) {
            remember_source(request, value, (struct bytes){all.data, at});
        } else if (field.tag == TWIN_BUILD) {
            keep_or_recall_build((struct bytes){all.data, at}, value);
        } else if (field.tag == TWIN_ANSWER) {
            request->answer = value.data;
        }
        /* A program from a binary shares the entry of its source. */
        if (field.tag != TWIN_ANSWER && field.tag != TWIN_BINARY && field.bytes)
            fwrite(all.data + at, 1, sizeof field + field.bytes, key);
    }
}

static void read_request(struct request *request)
{
    struct bytes all;
    if (!read_file("/dev/stdin", LARGEST_REQUEST, &all))
        give_up("the helper cannot read its request: %m");
    key = collect(&request->key);
    read_fields(request, all);
    collect_end(key);
    if (!request->units.count)
        give_up("the helper was given no code");
}

static struct bytes make_twins(struct request *request, const struct macros *macros)
{
    LIST(struct twin_kernel) twins = {0};
    LLVMModuleRef module = compile_units(request, macros->prefix, macros->flags);
    prepare_module(module);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        if (LLVMGetFunctionCallConv(function) == LLVMSPIRKERNELCallConv && !LLVMIsDeclaration(function))
            *list_add(&twins) = make_twin(function, request);
    return reply_end((struct twin_reply){.verdict = TWIN_DONE,
                                         .options = reply_text(twin_options(request)),
                                         .has_shadows = request->traits & TWIN_CHECKS_ALL,
                                         .kernel_count = twins.count,
                                         .kernels = reply_bytes(twins.items, twins.count * sizeof *twins.items)});
}

/* Each line starts with a verdict of `xpusan doctor`. */
static int check(void)
{
    if (compiler_path())
        printf("ok --kernels uses LLVM " LLVM_VERSION_STRING " and %s\n", compiler_path());
    else
        printf("note --kernels needs clang-%d, which is not installed\n", LLVM_VERSION_MAJOR);
    if (!translator_path())
        printf("note --kernels needs llvm-spirv-%d for SPIR-V programs, which is not installed\n", LLVM_VERSION_MAJOR);
    if (cache_folder() && make_folders(cache_folder()) && access(cache_folder(), W_OK) == 0)
        printf("ok --kernels keeps what it compiles in %s\n", cache_folder());
    else
        puts("note --kernels has no writable cache, and compiles in each run: set XDG_CACHE_HOME");
    return EXIT_SUCCESS;
}

int main(int count, char **words)
{
    if (count > 1)
        return strcmp(words[1], "--check") == 0 ? check() : EXIT_FAILURE;
    static struct request request;
    struct bytes reply;
    struct macros macros;
    const char *question;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    read_request(&request);
    if (cache_find(&request, &reply))
        send_reply(reply);
    if (!learn_macros(&request, &macros, &question))
        send_reply(reply_end((struct twin_reply){
            .verdict = TWIN_QUESTION, .text = reply_text(question), .options = reply_text(twin_options(&request))}));
    reply = make_twins(&request, &macros);
    cache_store(&request, reply);
    send_reply(reply);
}
