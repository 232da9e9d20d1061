/* Code as some releases of GCC and Clang write it, here with no unwind tables. It is never run. */
    .intel_syntax noprefix

    .macro function name
    .p2align 4
    .type \name, @function
\name:
    .endm

    .macro jump_through table
    lea rdx, [rip + \table]
    movsxd rax, dword ptr [rdx + rdi * 4]
    add rax, rdx
    jmp rax
    .endm

    .macro case label, value
    .p2align 4
\label:
    mov eax, \value
    ret
    .endm

    .text
    .globl main
function main
    call early_default
    call no_check
    call in_pieces
    call unnamed_calls
    ret

/* The bound check leads to the first case, so only the table holds the others to their function. */
function early_default
    cmp edi, 2
    ja .Ldefault
    jump_through .Lchecked_table
    case .Ldefault, 0
    case .Lone, 1
    case .Ltwo, 2
    .size early_default, . - early_default

function no_check
    jump_through .Lunchecked_table
    case .Lthree, 3
    case .Lfour, 4
    .size no_check, . - no_check

/* Nothing calls it, and it looks like one more case. */
function no_prologue
    mov eax, 5
    ret
    .size no_prologue, . - no_prologue

function in_pieces
    cmp dword ptr [rdi], 0x6465656e /* "need" */
    je .Lrest
    movabs rax, 0x7473696e696d6461 /* "administ" */
    cmp qword ptr [rsi + 8], rax
    jne .Ldiffers
    movabs rax, 0x726f746172747369 /* "istrator" */
    cmp qword ptr [rsi + 13], rax
    sete al
.Ldiffers:
    ret
.Lrest:
    cmp word ptr [rdi + 4], 0x656c /* "le" */
    sete al
    ret

function unnamed_calls
    lea rdi, [rip + .Ltested]
    call no_check
    test eax, eax
    lea rdi, [rip + .Lprinted]
    call no_check
    movzx eax, byte ptr [rbx]
    test al, al
    ret

    .section .rodata
    .p2align 2
.Lchecked_table:
    .long .Lone - .Lchecked_table, .Ldefault - .Lchecked_table, .Ltwo - .Lchecked_table
.Lunchecked_table:
    .long .Lfour - .Lunchecked_table, .Lthree - .Lunchecked_table
.Ltested:
    .asciz "tested"
.Lprinted:
    .asciz "printed"

    .section .note.GNU-stack, "", @progbits
