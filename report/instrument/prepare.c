/* Leaves each kernel as one function whose loads and stores are those that its source asks for. */
#include "report/instrument/kernel.h"

#include <llvm-c/Error.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

static void run_passes(LLVMModuleRef module, const char *passes)
{
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef error = LLVMRunPasses(module, passes, NULL, options);
    if (error)
        give_up("LLVM says: %s", LLVMGetErrorMessage(error));
    LLVMDisposePassBuilderOptions(options);
}

static void force_inlining(LLVMValueRef function)
{
    LLVMContextRef context = LLVMGetTypeContext(LLVMTypeOf(function));
    LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute_kind("noinline"));
    LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, attribute_kind("optnone"));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex,
                            LLVMCreateEnumAttribute(context, attribute_kind("alwaysinline"), 0));
    if (LLVMGetFunctionCallConv(function) != LLVMSPIRKERNELCallConv)
        LLVMSetLinkage(function, LLVMInternalLinkage);
    USES_EACH(use, function)
    if (LLVMIsACallInst(LLVMGetUser(use)))
        LLVMRemoveCallSiteEnumAttribute(LLVMGetUser(use), LLVMAttributeFunctionIndex, attribute_kind("noinline"));
}

static LLVMValueRef only_user(LLVMValueRef value)
{
    LLVMUseRef use = LLVMGetFirstUse(value);
    return use && !LLVMGetNextUse(use) ? LLVMGetUser(use) : NULL;
}

struct lanes {
    LLVMBuilderRef builder;
    LLVMTargetDataRef layout;
    LLVMValueRef load;
    LLVMTypeRef element;
};

static LLVMValueRef lane_number(const struct lanes *lanes, int lane)
{
    return LLVMConstInt(LLVMInt32TypeInContext(LLVMGetTypeContext(lanes->element)), lane, false);
}

/* Loads the lane, or stores `value` there. */
static LLVMValueRef access_lane(const struct lanes *lanes, LLVMValueRef lane, LLVMValueRef value)
{
    LLVMValueRef whole = LLVMGetOperand(lanes->load, 0);
    LLVMTypeRef type = LLVMPointerType(lanes->element, LLVMGetPointerAddressSpace(LLVMTypeOf(whole)));
    LLVMValueRef first = LLVMBuildBitCast(lanes->builder, whole, type, "");
    LLVMValueRef pointer = LLVMBuildGEP2(lanes->builder, lanes->element, first, &lane, 1, "");
    LLVMValueRef access = value ? LLVMBuildStore(lanes->builder, value, pointer)
                                : LLVMBuildLoad2(lanes->builder, lanes->element, pointer, "");
    unsigned natural = LLVMABISizeOfType(lanes->layout, lanes->element), given = LLVMGetAlignment(lanes->load);
    LLVMSetAlignment(access, given < natural ? given : natural);
    LLVMSetVolatile(access, LLVMGetVolatile(lanes->load));
    return access;
}

/* `user` merges new lanes into the load, and `store` puts the result back. */
static void store_lanes(const struct lanes *lanes, LLVMValueRef user, LLVMValueRef store)
{
    int count = (int)LLVMGetVectorSize(LLVMTypeOf(lanes->load));
    LLVMValueRef given = LLVMGetOperand(user, 1);
    if (LLVMIsAInsertElementInst(user))
        access_lane(lanes, LLVMGetOperand(user, 2), given);
    for (int lane = 0; LLVMIsAShuffleVectorInst(user) && lane < count; lane++) {
        int from = LLVMGetMaskValue(user, lane);
        if (from >= count)
            access_lane(lanes, lane_number(lanes, lane),
                        LLVMBuildExtractElement(lanes->builder, given, lane_number(lanes, from - count), ""));
    }
    LLVMInstructionEraseFromParent(store);
}

static LLVMValueRef load_lanes(const struct lanes *lanes, LLVMValueRef user)
{
    if (LLVMIsAExtractElementInst(user))
        return access_lane(lanes, LLVMGetOperand(user, 1), NULL);
    LLVMValueRef result = LLVMGetUndef(LLVMTypeOf(user));
    for (unsigned lane = 0; lane < LLVMGetNumMaskElements(user); lane++) {
        int from = LLVMGetMaskValue(user, lane);
        if (from >= 0 && from < (int)LLVMGetVectorSize(LLVMTypeOf(lanes->load)))
            result = LLVMBuildInsertElement(lanes->builder, result, access_lane(lanes, lane_number(lanes, from), NULL),
                                            lane_number(lanes, (int)lane), "");
    }
    return result;
}

static bool keeps_other_lanes(LLVMValueRef user)
{
    if (!LLVMIsAShuffleVectorInst(user))
        return LLVMIsAInsertElementInst(user);
    int count = (int)LLVMGetNumMaskElements(user);
    for (int lane = 0; lane < count; lane++)
        if (LLVMGetMaskValue(user, lane) != lane && LLVMGetMaskValue(user, lane) < count)
            return false;
    return LLVMTypeOf(user) == LLVMTypeOf(LLVMGetOperand(user, 0));
}

static bool nothing_is_stored_between(LLVMValueRef first, LLVMValueRef last)
{
    while ((first = LLVMGetNextInstruction(first)) && first != last)
        if (LLVMIsAStoreInst(first) || LLVMIsACallInst(first))
            return false;
    return first;
}

/* For `p[i].x`, clang loads the whole vector, and to assign to it stores the whole vector too. */
static void narrow_to_lanes(struct lanes *lanes, LLVMValueRef load)
{
    LLVMValueRef user = only_user(load), pointer = LLVMGetOperand(load, 0);
    if (!user || !LLVMGetPointerAddressSpace(LLVMTypeOf(pointer)) || LLVMGetOperand(user, 0) != load ||
        !nothing_is_stored_between(load, user))
        return;
    lanes->load = load;
    lanes->element = LLVMGetElementType(LLVMTypeOf(load));
    LLVMValueRef store = keeps_other_lanes(user) ? only_user(user) : NULL;
    bool stores = store && LLVMIsAStoreInst(store) && LLVMGetOperand(store, 1) == pointer &&
                  nothing_is_stored_between(user, store);
    bool loads =
        LLVMIsAExtractElementInst(user) || (LLVMIsAShuffleVectorInst(user) && LLVMIsUndef(LLVMGetOperand(user, 1)));
    if (!stores && !loads)
        return;
    LLVMPositionBuilderBefore(lanes->builder, user);
    LLVMSetCurrentDebugLocation2(lanes->builder, LLVMInstructionGetDebugLoc(stores ? store : load));
    if (stores)
        store_lanes(lanes, user, store);
    else
        LLVMReplaceAllUsesWith(user, load_lanes(lanes, user));
    LLVMInstructionEraseFromParent(user);
    LLVMInstructionEraseFromParent(load);
}

static bool is_left_at_a_constant(LLVMTargetDataRef layout, LLVMValueRef pointer, int64_t offset, uint64_t size)
{
    USES_EACH(use, pointer)
    {
        LLVMValueRef user = LLVMGetUser(use);
        uint64_t bytes = 0;
        int64_t step = 0;
        if (LLVMIsALoadInst(user))
            bytes = LLVMStoreSizeOfType(layout, LLVMTypeOf(user));
        else if (LLVMIsAStoreInst(user) && LLVMGetOperand(user, 1) == pointer)
            bytes = LLVMStoreSizeOfType(layout, LLVMTypeOf(LLVMGetOperand(user, 0)));
        else if (LLVMIsAMemIntrinsic(user) && LLVMIsAConstantInt(LLVMGetOperand(user, 2)))
            bytes = LLVMConstIntGetZExtValue(LLVMGetOperand(user, 2));
        if (bytes && (offset < 0 || offset + bytes > size))
            return true;
        bool follows = LLVMIsABitCastInst(user) || LLVMIsAAddrSpaceCastInst(user) ||
                       (LLVMIsAGetElementPtrInst(user) && !element_offset(layout, user, &step, NULL));
        if (follows && is_left_at_a_constant(layout, user, offset + step, size))
            return true;
    }
    return false;
}

/* SROA would delete such an access. It leaves a variable alone whose address becomes a number. */
static void keep_if_overrun(struct lanes *lanes, LLVMValueRef variable)
{
    LLVMTypeRef type = LLVMGetAllocatedType(variable);
    if (!is_left_at_a_constant(lanes->layout, variable, 0, LLVMABISizeOfType(lanes->layout, type)))
        return;
    LLVMPositionBuilderBefore(lanes->builder, LLVMGetNextInstruction(variable));
    LLVMBuildPtrToInt(lanes->builder, variable, LLVMInt64TypeInContext(LLVMGetTypeContext(type)), "");
}

static void visit_each(LLVMModuleRef module, LLVMOpcode opcode, void (*visit)(struct lanes *, LLVMValueRef))
{
    struct lanes lanes = {LLVMCreateBuilderInContext(LLVMGetModuleContext(module)), LLVMGetModuleDataLayout(module),
                          NULL, NULL};
    LIST(LLVMValueRef) found = {0};
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block))
            for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at))
                if (LLVMGetInstructionOpcode(at) == opcode && (opcode != LLVMLoad || is_vector(LLVMTypeOf(at))))
                    *list_add(&found) = at;
    foreach (instruction, &found)
        visit(&lanes, *instruction);
    LLVMDisposeBuilder(lanes.builder);
}

void prepare_module(LLVMModuleRef module)
{
    visit_each(module, LLVMLoad, narrow_to_lanes);
    for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function))
        if (!LLVMIsDeclaration(function))
            force_inlining(function);
    run_passes(module, "function(mem2reg),always-inline,function(mem2reg)");
    visit_each(module, LLVMAlloca, keep_if_overrun);
    run_passes(module, "function(sroa)");
}
