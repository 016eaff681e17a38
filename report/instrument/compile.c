/* Runs clang and llvm-spirv, which must be of the version of the LLVM that reads what they write. */
#include "report/instrument/request.h"

#include <fcntl.h>
#include <ftw.h>
#include <llvm-c/BitReader.h>
#include <llvm-c/Linker.h>
#include <llvm/Config/llvm-config.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_OUTPUT = 1 << 30, EXIT_NOT_RUN = 127, OPEN_FOLDERS = 8 };

/* No optimizer runs: a load that it moves ahead of its condition would look like a fault. */
#define FRONT_END                                                                                              \
    "-x cl -target spir64 -w -O1 -Xclang -disable-llvm-passes -Xclang -disable-lifetime-markers -fno-builtin " \
    "-fno-color-diagnostics -fno-crash-diagnostics"
#define TO_BITCODE                                                                                             \
    "-c -emit-llvm -gline-tables-only -fdebug-compilation-dir=. -fno-discard-value-names -cl-kernel-arg-info " \
    "-Xclang -fpreserve-vec3-type"

static const char *folder;

static const char *find_tool(const char *name)
{
    const char *versioned = format("%s-%d", name, LLVM_VERSION_MAJOR);
    const char *folders = getenv("PATH");
    for (const char *path = folders ? folders : ""; *path; path += strcspn(path, ":"), path += *path == ':') {
        const char *found = format("%.*s/%s", (int)strcspn(path, ":"), path, versioned);
        if (*found == '/' && access(found, X_OK) == 0)
            return found;
    }
    const char *beside = format(LLVM_FOLDER "/%s", name);
    return access(beside, X_OK) == 0 ? beside : NULL;
}

const char *compiler_path(void)
{
    return find_tool("clang");
}

const char *translator_path(void)
{
    return find_tool("llvm-spirv");
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    remove(path);
    return 0;
}

void remove_work_folder(void)
{
    if (folder)
        nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void end_by(int signal_number)
{
    remove_work_folder();
    raise(signal_number);
}

static const char *work_file(const char *name)
{
    if (!folder) {
        char *pattern = strdup(format("%s/xpusan-kernels-XXXXXX", scratch_folder()));
        if (!pattern || !(folder = mkdtemp(pattern)))
            give_up("the helper cannot make a folder in %s: %m", scratch_folder());
        static const int ends[] = {SIGALRM, SIGINT, SIGTERM, SIGSEGV, SIGABRT};
        for (size_t i = 0; i < LENGTH_OF(ends); i++)
            sigaction(ends[i], &(struct sigaction){.sa_handler = end_by, .sa_flags = SA_RESETHAND}, NULL);
    }
    return format("%s/%s", folder, name);
}

static const char *write_work_file(const char *name, const char *start, const char *data, size_t size)
{
    const char *path = work_file(name);
    FILE *out = make_folders(folder_of(path)) ? fopen(path, "w") : NULL;
    if (!out || fputs(start, out) < 0 || fwrite(data, 1, size, out) != size || fclose(out) != 0)
        give_up("the helper cannot write %s: %m", path);
    return path;
}

/* As drivers split options: at blanks outside double quotes. */
static void add_words(text_list *words, const char *text)
{
    for (text += strspn(text, " \t\r\n"); *text; text += strspn(text, " \t\r\n")) {
        struct bytes word;
        FILE *out = collect(&word);
        for (bool is_quoted = false; *text && (is_quoted || !strchr(" \t\r\n", *text)); text++) {
            is_quoted ^= *text == '"';
            fputc(*text, out);
        }
        *list_add(words) = collect_interned(out, &word);
    }
}

static const char *unquoted(const char *word)
{
    return *word == '"' && strlen(word) > 1 && ends_with(word, "\"") ? intern_part(word + 1, strlen(word) - 2) : word;
}

static bool is_language_option(const char *word)
{
    static const char *const known[] = {"-cl-single-precision-constant",
                                        "-cl-denorms-are-zero",
                                        "-cl-fp32-correctly-rounded-divide-sqrt",
                                        "-cl-mad-enable",
                                        "-cl-no-signed-zeros",
                                        "-cl-unsafe-math-optimizations",
                                        "-cl-finite-math-only",
                                        "-cl-fast-relaxed-math",
                                        "-cl-uniform-work-group-size"};
    for (size_t i = 0; i < LENGTH_OF(known); i++)
        if (strcmp(word, known[i]) == 0)
            return true;
    return starts_with(word, "-cl-std=");
}

static void add_options(text_list *command, const char *options)
{
    text_list words = {0};
    add_words(&words, options);
    foreach (word, &words) {
        bool takes_value = starts_with(*word, "-D") || starts_with(*word, "-I") || starts_with(*word, "-U");
        if (takes_value && ((*word)[2] || word + 1 < words.items + words.count)) {
            *list_add(command) = intern_part(*word, 2);
            *list_add(command) = unquoted((*word)[2] ? *word + 2 : *++word);
        } else if (strcmp(*word, "-include") == 0 && word + 1 < words.items + words.count) {
            *list_add(command) = *word;
            *list_add(command) = unquoted(*++word);
        } else if (is_language_option(*word)) {
            *list_add(command) = *word;
        }
    }
}

const char *twin_options(const struct request *request)
{
    const struct unit *unit = request->units.items;
    text_list words = {0};
    const char *options = "-w";
    add_words(&words, unit->options);
    foreach (word, &words)
        if (starts_with(*word, "-cl-") && strcmp(*word, "-cl-kernel-arg-info") != 0)
            options = format("%s %s", options, *word);
    return unit->is_spirv && !strstr(options, "-cl-std=") ? format("%s -cl-std=CL3.0", options) : options;
}

/* NULL if it has succeeded, or else what went wrong. */
static const char *run_tool(text_list *command)
{
    const char *log = work_file("log"), *name = base_name(command->items[0]);
    *list_add(command) = NULL;
    int status = 0, child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        int file = open(log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
        if (dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0)
            execv(command->items[0], (char **)command->items);
        _exit(EXIT_NOT_RUN);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return format("%s cannot be run: %m", name);
    if (!status)
        return NULL;
    if (WIFSIGNALED(status))
        return format("%s crashed", name);
    struct bytes said;
    const char *error = read_file(log, LARGEST_OUTPUT, &said) ? strstr(said.data, "error") : NULL;
    if (!error)
        return format("%s failed with status %d", name, WEXITSTATUS(status));
    while (error > said.data && error[-1] != '\n')
        error--;
    return format("%s does not take it: %.*s", name, (int)strcspn(error, "\n"), error);
}

static text_list command_of(const char *tool, const char *name)
{
    text_list command = {0};
    if (!tool)
        give_up("%s-%d is not installed", name, LLVM_VERSION_MAJOR);
    *list_add(&command) = tool;
    return command;
}

static void add_files(text_list *command, const char *input, const char *output)
{
    *list_add(command) = input;
    *list_add(command) = "-o";
    *list_add(command) = output;
}

static const char *run_front_end(const struct unit *unit, size_t index, const char *prefix, const char *flags,
                                 const char *output)
{
    text_list command = command_of(compiler_path(), "clang");
    add_words(&command, FRONT_END);
    add_words(&command, flags);
    foreach (header, &unit->headers) {
        size_t length = strnlen(header->data, header->size - 1);
        if (strstr(header->data, "../") || *header->data == '/')
            give_up("its header %s is named by a path that leaves its folder", header->data);
        write_work_file(format("%zu/%s", index, header->data), format("#line 1 \"%s\"\n", header->data),
                        header->data + length + 1, header->size - length - 1);
    }
    *list_add(&command) = format("-I%s", work_file(format("%zu", index)));
    add_options(&command, unit->options);
    *list_add(&command) = "-I.";
    const char *code = unit->code.data + (starts_with(unit->code.data, "\xef\xbb\xbf") ? 3 : 0);
    add_files(&command,
              write_work_file("source.cl", format("%s#line 1 \"" UNNAMED_SOURCE "\"\n", prefix), code, strlen(code)),
              output);
    return run_tool(&command);
}

static void add_included(struct request *request, const char *path)
{
    path = real_path(path);
    if (!path || starts_with(path, real_path(folder)) || strstr(path, "/lib/clang/"))
        return;
    foreach (known, &request->included)
        if (strcmp(*known, path) == 0)
            return;
    *list_add(&request->included) = path;
}

void find_included(struct request *request, const char *prefix, const char *flags)
{
    foreach (unit, &request->units) {
        bool may_include = !unit->is_spirv && (strstr(unit->code.data, "include") || strstr(unit->options, "-include"));
        if (!may_include)
            continue;
        /* An #error may stop it, as the driver's macros are not known yet. The files up to there are listed. */
        struct bytes log;
        run_front_end(unit, unit - request->units.items, prefix, format("%s -E -H", flags), "/dev/null");
        for (char *rest = read_file(work_file("log"), LARGEST_OUTPUT, &log) ? log.data : NULL; rest && *rest;) {
            const char *line = strsep(&rest, "\n");
            if (*line == '.' && line[strspn(line, ".")] == ' ')
                add_included(request, line + strspn(line, ".") + 1);
        }
    }
}

static const char *run_translator(const struct unit *unit, const char *output)
{
    text_list command = command_of(translator_path(), "llvm-spirv");
    add_words(&command, "-r --spirv-target-env=CL2.0");
    add_files(&command, write_work_file("module.spv", "", unit->code.data, unit->code.size), output);
    return run_tool(&command);
}

static const char *translate(struct unit *unit, const char *output)
{
    spirv_specialize(unit->code, unit->constants);
    const char *fault = run_translator(unit, output);
    return fault && spirv_drop_remarks(&unit->code) ? run_translator(unit, output) : fault;
}

static void refuse_on_error(LLVMDiagnosticInfoRef information, void *unused)
{
    (void)unused;
    if (LLVMGetDiagInfoSeverity(information) == LLVMDSError)
        give_up("LLVM says: %s", LLVMGetDiagInfoDescription(information));
}

LLVMModuleRef compile_units(struct request *request, const char *prefix, const char *flags)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(context, refuse_on_error, NULL);
    LLVMModuleRef whole = NULL, part;
    const char *bitcode = work_file("unit.bc");
    foreach (unit, &request->units) {
        const char *fault = unit->is_spirv ? translate(unit, bitcode)
                                           : run_front_end(unit, unit - request->units.items, prefix,
                                                           format("%s " TO_BITCODE, flags), bitcode);
        if (fault)
            give_up("%s", fault);
        LLVMMemoryBufferRef bytes;
        char *why;
        if (LLVMCreateMemoryBufferWithContentsOfFile(bitcode, &bytes, &why) ||
            LLVMParseBitcodeInContext2(context, bytes, &part) || (whole && LLVMLinkModules2(whole, part)))
            give_up("LLVM cannot read what its compiler made");
        LLVMDisposeMemoryBuffer(bytes);
        whole = whole ? whole : part;
        if (!unit->is_spirv)
            excerpts_add(UNNAMED_SOURCE, unit->code.data);
        foreach (header, &unit->headers)
            excerpts_add(header->data, header->data + strnlen(header->data, header->size - 1) + 1);
    }
    return whole;
}

struct bytes compile_to_spirv(const char *source, const char *options)
{
    struct bytes module = {0};
    const char *bitcode = work_file("twin.bc"), *output = work_file("twin.spv");
    text_list compile = command_of(compiler_path(), "clang"), convert = command_of(translator_path(), "llvm-spirv");
    add_words(&compile, FRONT_END " -c -emit-llvm");
    add_options(&compile, options);
    add_files(&compile, write_work_file("twin.cl", "", source, strlen(source)), bitcode);
    add_words(&convert, "--spirv-max-version=1.2");
    add_files(&convert, bitcode, output);
    if (run_tool(&compile) || run_tool(&convert) || !read_file(output, LARGEST_OUTPUT, &module))
        return (struct bytes){0};
    return module;
}
