/* What LLVM keeps beside the code: names, lines, a kernel's attributes and a loop's pragmas. */
#include "report/instrument/kernel.h"
#include "report/instrument/reply.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SITES = 65535, MOST_FRAMES = 16, SCOPE_OPERAND = 1, NAME_OPERAND = 2 };

unsigned attribute_kind(const char *name)
{
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

const char *name_of(LLVMValueRef value)
{
    size_t length;
    const char *name = LLVMGetValueName2(value, &length);
    return intern_part(name ? name : "", length);
}

static LLVMValueRef operand_of(LLVMValueRef node, unsigned index)
{
    return node && LLVMIsAMDNode(node) && index < LLVMGetMDNodeNumOperands(node) ? LLVMGetOperand(node, index) : NULL;
}

static const char *text_of(LLVMValueRef node)
{
    unsigned length;
    if (node && LLVMIsAConstantInt(node))
        return format("%llu", LLVMConstIntGetZExtValue(node));
    const char *text = node ? LLVMGetMDString(node, &length) : NULL;
    return text ? intern_part(text, length) : NULL;
}

static LLVMContextRef context_of(LLVMValueRef value)
{
    return LLVMGetTypeContext(LLVMTypeOf(value));
}

const char *kernel_metadata(LLVMValueRef function, const char *name, unsigned index)
{
    size_t count;
    const char *text = NULL;
    LLVMValueMetadataEntry *entries = LLVMGlobalCopyAllMetadata(function, &count);
    for (unsigned i = 0; i < count; i++)
        if (LLVMValueMetadataEntriesGetKind(entries, i) ==
            LLVMGetMDKindIDInContext(context_of(function), name, strlen(name)))
            text = text_of(operand_of(
                LLVMMetadataAsValue(context_of(function), LLVMValueMetadataEntriesGetMetadata(entries, i)), index));
    LLVMDisposeValueMetadataEntries(entries);
    return text;
}

const char *unrolling_of(LLVMValueRef branch)
{
    LLVMValueRef loop =
        LLVMGetMetadata(branch, LLVMGetMDKindIDInContext(context_of(branch), "llvm.loop", strlen("llvm.loop")));
    for (unsigned i = 1; loop && i < LLVMGetMDNodeNumOperands(loop); i++) {
        const char *hint = text_of(operand_of(operand_of(loop, i), 0));
        if (!hint || !starts_with(hint, "llvm.loop.unroll."))
            continue;
        if (ends_with(hint, ".count"))
            return format("unroll %s", text_of(operand_of(operand_of(loop, i), 1)));
        return ends_with(hint, ".disable") ? "unroll 1" : "unroll";
    }
    return NULL;
}

static const char *function_of(const struct kernel *kernel, LLVMMetadataRef scope)
{
    LLVMValueRef node = LLVMMetadataAsValue(context_of(kernel->function), scope);
    while (node && LLVMGetMetadataKind(LLVMValueAsMetadata(node)) != LLVMDISubprogramMetadataKind)
        node = operand_of(node, SCOPE_OPERAND);
    const char *name = text_of(operand_of(node, NAME_OPERAND));
    return name ? name : name_of(kernel->function);
}

static const char *file_of(LLVMMetadataRef scope)
{
    unsigned length = 0, folder_length = 0;
    LLVMMetadataRef file = scope ? LLVMDIScopeGetFile(scope) : NULL;
    const char *name = file ? LLVMDIFileGetFilename(file, &length) : NULL;
    if (!length)
        return "<SPIR-V>";
    name = intern_part(name, length);
    const char *folder = LLVMDIFileGetDirectory(file, &folder_length);
    const char *found =
        *name == '/' || !folder_length ? name : real_path(format("%.*s/%s", (int)folder_length, folder, name));
    return found ? found : name;
}

unsigned add_site(struct kernel *kernel, LLVMValueRef instruction, struct twin_site site)
{
    struct twin_frame frames[MOST_FRAMES];
    const char *file = NULL;
    for (LLVMMetadataRef at = instruction ? LLVMInstructionGetDebugLoc(instruction) : NULL;
         at && site.depth < MOST_FRAMES; at = LLVMDILocationGetInlinedAt(at)) {
        LLVMMetadataRef scope = LLVMDILocationGetScope(at);
        file = file ? file : file_of(scope);
        frames[site.depth++] = (struct twin_frame){reply_text(function_of(kernel, scope)), reply_text(file_of(scope)),
                                                   LLVMDILocationGetLine(at)};
    }
    if (!file) {
        LLVMMetadataRef head = LLVMGetSubprogram(kernel->function);
        file = file_of(head);
        frames[site.depth++] = (struct twin_frame){reply_text(name_of(kernel->function)), reply_text(file),
                                                   head ? LLVMDISubprogramGetLine(head) : 0};
    }
    if (kernel->sites.count > MOST_SITES)
        refuse(kernel, "has over %d accesses", MOST_SITES);
    site.frames = reply_bytes(frames, site.depth * sizeof *frames);
    site.excerpt = reply_text(excerpt_at(file, frames[0].line, &site.excerpt_line));
    *list_add(&kernel->sites) = site;
    return kernel->sites.count - 1;
}
