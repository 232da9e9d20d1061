/* ir_properties.c: counts in LLVM bitcode what the SLIME paper's compiler pass counts.
 *
 * Reads the bitcode from standard input, and prints a line for each function:
 * NAME CMP_CONST MEM FUNC GLOBAL GLOBAL_ASSIGN. It shares no code with props/. */
#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

struct counted {
    unsigned cmp_const, mem, func, global, global_assign;
};

static const char *name_of(LLVMValueRef value)
{
    size_t length;
    return LLVMGetValueName2(value, &length);
}

/* A global variable, or a constant offset from one. */
static bool is_global(LLVMValueRef value)
{
    while (LLVMIsAConstantExpr(value))
        value = LLVMGetOperand(value, 0);
    return LLVMIsAGlobalVariable(value);
}

static bool is_number(LLVMValueRef value)
{
    return LLVMIsAConstantInt(value) || LLVMIsAConstantFP(value) ||
           LLVMIsAConstantPointerNull(value);
}

static bool branches_on_constant(LLVMValueRef branch)
{
    if (!LLVMIsConditional(branch) || !LLVMIsACmpInst(LLVMGetCondition(branch)))
        return false;
    LLVMValueRef compare = LLVMGetCondition(branch);
    return is_number(LLVMGetOperand(compare, 0)) != is_number(LLVMGetOperand(compare, 1));
}

static bool has_attribute(LLVMValueRef call, const char *name)
{
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    return LLVMGetCallSiteEnumAttribute(call, LLVMAttributeFunctionIndex, kind) ||
           (callee && LLVMGetEnumAttributeAtIndex(callee, LLVMAttributeFunctionIndex, kind));
}

static void count_call(LLVMValueRef call, struct counted *counted)
{
    static const char listed[] =
        " malloc calloc realloc free memchr memcmp memcpy memmove memset strcat strchr strcmp"
        " strcoll strcpy strcspn strerror strlen strncat strncmp strncpy strpbrk strrchr strspn"
        " strstr strtok strxfrm ";
    if (!has_attribute(call, "readnone"))
        counted->mem += !has_attribute(call, "writeonly") + !has_attribute(call, "readonly");
    char word[16];
    snprintf(word, sizeof word, " %s ", name_of(LLVMGetCalledValue(call)));
    counted->func += LLVMIsAFunction(LLVMGetCalledValue(call)) && strstr(listed, word);
}

static void count_instruction(LLVMValueRef instruction, struct counted *counted)
{
    unsigned globals = 0;
    for (int i = 0; i < LLVMGetNumOperands(instruction); i++)
        globals += is_global(LLVMGetOperand(instruction, (unsigned)i));
    counted->global += globals;
    switch (LLVMGetInstructionOpcode(instruction)) {
    case LLVMBr:
        counted->cmp_const += branches_on_constant(instruction);
        break;
    case LLVMLoad:
        counted->mem++;
        break;
    case LLVMStore:
        counted->mem++;
        counted->global_assign += globals != 0;
        break;
    case LLVMAtomicRMW:
    case LLVMAtomicCmpXchg:
    case LLVMVAArg:
        counted->mem += 2;
        break;
    case LLVMCall:
    case LLVMInvoke:
        count_call(instruction, counted);
        break;
    default:
        break;
    }
}

static void print_function(LLVMValueRef function)
{
    struct counted counted = {0};
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (LLVMValueRef next = LLVMGetFirstInstruction(block); next;
             next = LLVMGetNextInstruction(next))
            count_instruction(next, &counted);
    printf("%s %u %u %u %u %u\n", name_of(function), counted.cmp_const, counted.mem, counted.func,
           counted.global, counted.global_assign);
}

int main(void)
{
    LLVMMemoryBufferRef buffer;
    LLVMModuleRef module;
    char *message;
    if (LLVMCreateMemoryBufferWithSTDIN(&buffer, &message) || LLVMParseBitcode2(buffer, &module)) {
        fputs("ir_properties: the input is not LLVM bitcode\n", stderr);
        return 1;
    }
    for (LLVMValueRef next = LLVMGetFirstFunction(module); next; next = LLVMGetNextFunction(next))
        if (!LLVMIsDeclaration(next))
            print_function(next);
    LLVMDisposeModule(module);
    LLVMDisposeMemoryBuffer(buffer);
    return 0;
}
