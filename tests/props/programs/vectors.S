/* Small functions whose blocks and properties the unit tests know. It is never run. A label that
 * they need is a function symbol without a size, which divides no function. */
    .intel_syntax noprefix
    .macro function name
    .balign 16
    .type \name, @function
\name:
    .cfi_startproc
    .endm
    .macro end
    .cfi_endproc
    .endm
    .macro label name
    .type \name, @function
\name:
    .endm
    .macro vector name, code:vararg
    function \name
    \code
    ret
    end
    .endm

    .data
g:  .fill 16, 4, 0
    .section .rodata
string: .asciz "a string"
magic:  .asciz "MAGIC"
header: .ascii "\211P\0G...."
format: .asciz "count %d"
    .balign 16
pool:   .ascii "0123456789abcdef"
offsets: .long case_a - offsets, case_b - offsets, case_a - offsets, case_c - offsets
open_offsets: .long open_a - open_offsets, open_b - open_offsets
next_offsets: .long open_c - open_offsets

    .text
    .globl main
    vector main, nop

    vector add_global, add dword ptr [rip + g], 1
    vector lea_string, lea rdi, [rip + string]
    vector spill, mov [rsp + 8], rax
    vector stack_array, mov [rsp + rcx + 16], al
    vector call_checked, call __strcpy_chk@plt
    vector call_bcmp, call bcmp@plt
    vector call_memcpy, call memcpy@plt
    vector call_other, call puts@plt
    vector call_slot, call [rip + strlen@GOTPCREL]
    vector call_pointer, call [rax + 8]
    vector copy_string, rep movsb
    vector long_nop, nop dword ptr [rax + rax]
    vector prefetch, prefetcht0 [rax]
    vector push_memory, push qword ptr [rax]
    vector load_canary, mov rax, fs:0x28
    vector thread_local, mov dword ptr fs:-16, 1
    vector load_pool, movaps xmm0, [rip + pool]
    vector load_float, movss xmm0, [rip + g]
    vector got_data, mov rax, [rip + stderr@GOTPCREL]
    vector got_function, mov rax, [rip + strlen@GOTPCREL]
    vector lea_code, lea rax, [rip + main]
    vector plain_rbp, mov eax, [rbp - 8]
#ifndef __PIE__
    vector absolute_index, mov eax, [g + rcx * 4]
    vector absolute_immediate, mov edi, offset string
#endif

    function tail_call
    jmp free@plt
    end

    function frame_pointer
    push rbp
    .cfi_def_cfa_offset 16
    mov rbp, rsp
    .cfi_def_cfa_register rbp
    mov eax, [rbp - 8]
    mov eax, [rbp + rcx - 64]
    leave
    ret
    end

    function store_through_address
    lea rax, [rip + g]
    mov [rax + rcx], dl
    mov [rdi], rax
    xor eax, eax
    mov [rdi], rax
    ret
    end

    .macro branch name, jump, compare:vararg
    function \name
    \compare
    \jump 1f
    nop
1:  ret
    end
    .endm
    branch equal, je, cmp eax, 5
    branch unequal, jne, test eax, eax
    branch above, ja, sub eax, 5
    branch at_least, jge, dec eax
    branch overflow, jo, add eax, 5
    branch two_registers, je, cmp eax, ecx
    branch two_masks, je, test eax, ecx
    branch float_constant, jbe, ucomisd xmm0, [rip + pool]
    branch float_variable, ja, ucomisd xmm0, [rip + g]

    function three_way
    cmp eax, 5
    je 1f
    label three_way_second
    mov ecx, 1
    jl 1f
    nop
1:  ret
    end

    /* The table's address is hoisted out of a loop. */
    function switch
    lea r12, [rip + offsets]
1:  movzx eax, byte ptr [rdi]
    cmp al, 3
    label switch_check
    ja switch_default
    label switch_load
    movsxd rax, dword ptr [r12 + rax * 4]
    mov rbx, [rsp + 0x38]
    add rax, r12
    label switch_jump
    jmp rax
    label case_a
    jmp 1b
    label case_b
    ret
    label case_c
    ret
    label switch_default
    ret
    end

    function open_switch
    lea rcx, [rip + open_offsets]
    movsxd rax, dword ptr [rcx + rdi * 4]
    add rax, rcx
    jmp rax
    label open_a
    lea rax, [rip + next_offsets]
    label open_b
    nop
    label open_c
    ret
    end

    function overlap
    test eax, eax
    je 1f
    lock
1:  inc dword ptr [rdi]
    label overlap_branch
    jne overlap
    label overlap_end
    ret
    end

    /* For measuring runs. */
    function parse
    mov eax, [rdi]
    cmp eax, 0x46554747
    label parse_branch
    jne parse_bad
    label parse_good
    call helper
    jmp parse_check
    label parse_bad
    call fail
    label parse_dead
    mov eax, [rip + g]
    label parse_check
    mov rax, [rsp + 8]
    sub rax, fs:0x28
    label parse_guard
    jne parse_smashed
    label parse_return
    ret
    label parse_smashed
    call __stack_chk_fail@plt
    end

    function helper
    mov [rip + g], eax
    jmp free@plt
    end

    function fail
    call give_up
    ret
    end

    function give_up
    test eax, eax
    je 1f
    call abort@plt
1:  jmp exit@plt
    end

    function compares
    test eax, eax
    label compares_branch
    je 1f
    label compares_body
    lea rsi, [rip + magic]
    call strcmp@plt
    lea rdi, [rip + string]
    call puts@plt
    lea rsi, [rip + header]
    mov edx, 4
    call memcmp@plt
    lea rdi, [rip + format]
    call helper
    test eax, eax
    cmp eax, 200
    cmp eax, 0xd8ff
    cmp dword ptr [rdi], 0x1234
    movabs rax, 0x4847464544434241
    cmp [rdi], rax
    lea rax, [rip + helper]
    cmp [rdi], rax
    pcmpeqb xmm0, [rip + pool]
1:  ret
    end

    .section .note.GNU-stack, "", @progbits
