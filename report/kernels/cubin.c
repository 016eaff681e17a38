/* Has NVIDIA's nvdisasm list one kernel of a cubin. */
#include "report/kernels/images.h"

#include <fcntl.h>
#include <gelf.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LARGEST_TEXT = 1 << 28 };

struct kernel_place {
    size_t symbol;
    unsigned parameters_begin;
};

/* An attribute is a format, a type and 16 bits, which in one format count the bytes that follow. */
static unsigned find_parameters(const Elf_Data *attributes)
{
    enum { FORMAT_SIZED = 4, TYPE_PARAMETER_BANK = 10 };
    const uint8_t *bytes = attributes->d_buf;
    for (size_t at = 0; bytes && at + 10 <= attributes->d_size;) {
        if (bytes[at] == FORMAT_SIZED && bytes[at + 1] == TYPE_PARAMETER_BANK)
            return bytes[at + 8] | bytes[at + 9] << 8;
        at += 4 + (bytes[at] == FORMAT_SIZED ? bytes[at + 2] | bytes[at + 3] << 8 : 0);
    }
    return 0;
}

static bool is_named(Elf *elf, size_t strings, size_t offset, const char *name)
{
    const char *own = elf_strptr(elf, strings, offset);
    return own && strcmp(own, name) == 0;
}

static struct kernel_place find_kernel(struct bytes cubin, const char *kernel)
{
    struct kernel_place place = {0};
    size_t names = 0;
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(cubin.data, cubin.size);
    elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *data = gelf_getshdr(section, &header) ? elf_getdata(section, NULL) : NULL;
        if (data && is_named(elf, names, header.sh_name, format(".nv.info.%s", kernel)))
            place.parameters_begin = find_parameters(data);
        for (int i = 0; data && header.sh_type == SHT_SYMTAB && gelf_getsym(data, i, &symbol); i++)
            if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && is_named(elf, header.sh_link, symbol.st_name, kernel))
                place.symbol = i;
    }
    elf_end(elf);
    return place;
}

/* The folder of the Python packages that the asking process has loaded, or NULL. It shares its memory with our parent. */
static const char *python_packages(void)
{
    struct bytes maps;
    const char *folder = NULL;
    if (!read_file(format("/proc/%d/maps", getppid()), LARGEST_TEXT, &maps))
        return NULL;
    for (char *rest = maps.data, *line; !folder && (line = strsep(&rest, "\n"));) {
        const char *path = strchr(line, '/'), *end = strstr(line, "-packages/");
        if (path && end > path && (strstr(end, "cuda") || strstr(end, "triton")))
            folder = intern_part(path, end + strlen("-packages") - path);
    }
    free(maps.data);
    return folder;
}

static bool disassemble(const char *program, int cubin, size_t symbol, struct bytes *text)
{
    const char *words[] = {program, "--print-code", "--cuda-function-index", format("%zu", symbol), "/dev/stdin", NULL};
    int output = memfd_create("listing", MFD_CLOEXEC), status = -1;
    pid_t child;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, cubin, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (posix_spawnp(&child, program, &actions, NULL, (char **)words, environ) == 0)
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&actions);
    bool succeeded = status == 0 && read_file(format("/proc/self/fd/%d", output), LARGEST_TEXT, text);
    close(output);
    return succeeded;
}

/* One may be too old for the cubin, so each is tried. PyTorch brings Triton's. */
static bool disassemble_with_any(int cubin, size_t symbol, struct bytes *text)
{
    const char *packages = python_packages(), *home = getenv("CUDA_HOME");
    const char *programs[] = {"nvdisasm", format("%s/bin/nvdisasm", home ? home : "/usr/local/cuda"),
                              packages ? format("%s/nvidia/cu13/bin/nvdisasm", packages) : NULL,
                              packages ? format("%s/triton/backends/nvidia/bin/nvdisasm", packages) : NULL};
    for (size_t i = 0; i < LENGTH_OF(programs) && programs[i]; i++)
        if (disassemble(programs[i], cubin, symbol, text))
            return true;
    return false;
}

const char *read_cubin(struct listing *listing, struct bytes cubin, const char *kernel)
{
    struct kernel_place place = find_kernel(cubin, kernel);
    if (!place.symbol || !place.parameters_begin)
        return "it is not in its module's cubin";
    int file = memfd_create("cubin", MFD_CLOEXEC);
    struct bytes text = {0};
    bool has_text = write_all(file, cubin.data, cubin.size) && disassemble_with_any(file, place.symbol, &text);
    bool was_read = has_text && read_sass(listing, text.data, kernel, place.parameters_begin);
    close(file);
    free(text.data);
    return was_read ? NULL : "it has no PTX, and no nvdisasm that can list it is on PATH";
}
