"""Random instruction sequences leave the same registers, flags and memory when translated.

No sequence reads a flag that the processor leaves undefined. The red zone is kept in use, except
for what a call would overwrite anyway and the 8 bytes under its return address."""
import itertools
import random

import pytest

from tests.support.commands import run
from tests.support.scenarios import TRACERS, outcome, outcomes, plain, replay, showmap, write_inputs

REGISTERS = "rax rcx rdx rbx rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split()
CONDITIONS = "o no b ae e ne be a s ns p np l ge le g".split()
FLAGS, VECTORS, MEMORY = 15 * 8, 16 * 8, 20 * 8  # offsets in `machine`
RED_ZONE = range(-128, -48, 8)  # under the deepest frame of a sequence

# a and b are registers, m is memory, n a number and cc a condition.
STRAIGHT = [
    *(f"{op} {operands}" for op in "addq subq adcq sbbq andq orq xorq cmpq testq movq".split()
      for operands in ("{a}, {b}", "${n}, {b}", "{a}, {m}", "${n}, {m}")),
    *(f"{op} {operand}" for op in ("incq", "decq", "negq", "notq") for operand in ("{a}", "{m}")),
    "movq {m}, {a}", "addq {m}, {a}", "cmpb $7, {m}", "cmpw $300, {m}", "cmp %ah, %cl",
    "cmp %ecx, %eax", "lea {n}({a},{b},4), {b}", "lea machine(%rip), {a}", "xchg {a}, {m}",
    "lock xadd {a}, {m}", "lock cmpxchg {a}, {m}", "bswap {a}", "popcnt {m}, {a}",
    "cmov{cc} {a}, {b}", "cmov{cc} {m}, {b}", "set{cc} {m}", "set{cc} %al",
    "stc", "clc", "cmc", "sahf", "lahf; and $0xef, %ah", "rol $1, {a}", "rcr $1, {a}",
    "mov $0, %ecx; shl %cl, {a}", "shl $0, {a}", "mov $64, %ecx; sar %cl, {a}",
    "mov $0, %ecx; shld %cl, {a}, {b}", "mov $0, %ecx; repe cmpsb",
    "imul ${n}, {m}, {a}; seto {m}; cmp {a}, {b}", "bt $3, {a}; setc {m}; test {a}, {b}",
    "lea machine+192(%rip), %rsi; lea 99(%rsi), %rdi; mov $9, %ecx; std; rep movsb; cld",
    "movq {a}, %xmm0", "movq %xmm1, {a}", "movhps {m}, %xmm1", "paddq %xmm0, %xmm1",
    "ucomisd %xmm0, %xmm1", "pinsrw $2, {m}, %xmm0", "pushq {m}; popq {m}", "push {a}; pop {b}",
    "mov %fs:0x10, {a}; cmp %fs:0, {a}; mov $0, {a}",
    "mov $110, %eax; syscall; mov $0, %eax; and $0xcc5, %r11d",
    "mov $0, %eax; cpuid", "mov $13, %eax; and $1, %ecx; cpuid",
    "pushf; andq $-17, (%rsp); popq {m}", "endbr64", "nopw 0(%rax,%rax)",
]

# A and B are nested code, and L is a prefix for labels.
BRANCHING = [
    *["j{cc} {L}a; {A}; {L}a:"] * 4,
    "j{cc} {L}a; {A}; jmp {L}b; {L}a: {B}; {L}b:",
    "j{cc} {L}a; j{cd} {L}b; {A}; {L}a: {B}; {L}b:",
    "cmp {a}, {b}; j{cc} {L}a; j{cd} {L}b; {A}; {L}a: {B}; {L}b:",
    "j{cc} {L}a; {L}a:",
    "add {a}, {b}; j{cc} {L}a; nop; {L}a: lahf",
    "jrcxz {L}a; jmp {L}b; {L}a: {A}; {L}b:",
    "mov $3, %ecx; {L}a: adc {b}, %rax; loop {L}a",
    "mov $5, %ecx; {L}a: inc %rax; loopne {L}a",
    ".data; {L}n: .long 0; .text; movl $3, {L}n(%rip); {L}a: {A}; decl {L}n(%rip); jnz {L}a",
    "lea {L}a(%rip), {a}; lea {L}b(%rip), {b}; cmov{cc} {b}, {a}; jmp *{a}; {L}a: {A}; {L}b:",
    "lea {L}a(%rip), {a}; mov {a}, -8(%rsp); jmp *-8(%rsp); .byte 0xe8; {L}a:",
    ".data; {L}t: .quad {L}a, {L}b; .text; set{cc} %al; movzbl %al, %eax; lea {L}t(%rip), %rdx;"
    "jmp *(%rdx,%rax,8); {L}a: {A}; {L}b:",
    ".data; {L}t: .quad {L}a; .text; jmp *{L}t(%rip); {L}a:",
    "call {L}a; jmp {L}b; {L}a: {A}; ret; {L}b:",
    "call {L}a; jmp {L}b; {L}a: j{cc} {L}c; ret; {L}c: {A}; ret; {L}b:",
    "lea {L}a(%rip), {a}; call *{a}; jmp {L}b; {L}a: {A}; ret; {L}b:",
    ".data; {L}t: .quad {L}a; .text; call *{L}t(%rip); jmp {L}b; {L}a: {A}; ret; {L}b:",
    "lea {L}a(%rip), {a}; push {a}; call *(%rsp); jmp {L}b; {L}a: ret $8; {L}b:",
    "call {L}a; {L}a: pop {a}",
    "call {L}a; ud2; {L}a: lea {L}b(%rip), {a}; mov {a}, (%rsp); ret; {L}b:",
]


class Generator:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.labels = itertools.count()

    def code(self, depth):
        return "; ".join(self.piece(depth) for _ in range(self.rng.randint(1, 2 + 3 * depth)))

    def piece(self, depth):
        pick = self.rng.choice
        form = pick(BRANCHING if depth and self.rng.random() < 0.5 else STRAIGHT)
        a, b = self.rng.sample(REGISTERS, 2)
        nested = {key: self.code(depth - 1) for key in "AB" if f"{{{key}}}" in form}
        return form.format(a="%" + a, b="%" + b, n=pick([0, 1, -1, 127, 1 << 30]),
                           m=f"machine+{MEMORY + 8 * self.rng.randrange(50)}(%rip)",
                           cc=pick(CONDITIONS), cd=pick(CONDITIONS), L=f".L{next(self.labels)}",
                           **nested)

    def program(self, count):
        def moves(form, places):
            return [form.format(place, f"machine+{offset}(%rip)") for place, offset in places]

        saved = ["%rbx", "%rbp", "%r12", "%r13", "%r14", "%r15"]
        registers = [("%" + name, 8 * index) for index, name in enumerate(REGISTERS)]
        vectors = [("%xmm0", VECTORS), ("%xmm1", VECTORS + 16)]
        red = [(f"{at}(%rsp)", MEMORY + 400 + 8 * index) for index, at in enumerate(RED_ZONE)]
        enter = [*(f"push {name}" for name in saved), *moves("mov {1}, %rax; mov %rax, {0}", red),
                 f"push machine+{FLAGS}(%rip); popf", *moves("mov {1}, {0}", registers),
                 *moves("movups {1}, {0}", vectors)]
        leave = [f"pushf; pop machine+{FLAGS}(%rip)", *moves("mov {0}, {1}", registers),
                 *moves("movups {0}, {1}", vectors), *moves("mov {0}, %rax; mov %rax, {1}", red),
                 *(f"pop {name}" for name in reversed(saved)), "ret"]
        lines = [".text; .balign 4096; code:"]
        for index in range(count):
            lines += [f"sequence{index}:", *enter, self.code(2), *leave]
        table = "".join(f"sequence{index}, " for index in range(count))
        return "\n".join([*lines, "code_end: .data; .balign 64; machine: .skip 1024",
                          f".globl generated; generated: .quad code, code_end, machine, {table}0",
                          '.section .note.GNU-stack, "", @progbits', ""])


# Beside the executable, where the code cache reaches the data, and far from everything.
NEAR, FAR = "0x10000000", "0x300000000"
PLACES = [(NEAR, "early"), (FAR, "late"), (FAR, "writable")]


@pytest.mark.every(3)
@pytest.mark.parametrize("seed, count", [(1, 150), *(
    pytest.param(seed, 400, marks=pytest.mark.wide) for seed in range(2, 7))])
@pytest.mark.parametrize("address, loading", PLACES)
def test_translated_sequences_equal_native(slime, build, tmp_path, address, loading, seed, count):
    """At a fixed address, so that registers that hold addresses compare."""
    (tmp_path / "generated.s").write_text(Generator(f"{seed} {loading}").program(count))
    library = tmp_path / "generated.so"
    run("gcc", "-shared", f"-Wl,-Ttext-segment={address}", "generated.s", "-o", library,
        cwd=tmp_path)
    program = build("tests/soft/programs/sequences.c", "-O1", "-no-pie", compiler="gcc")
    command = [program, library, loading, "@@"]
    [path] = write_inputs(tmp_path / "inputs", ["a"])
    expected = plain(path, *command)
    lines = expected.stdout.splitlines()
    assert len(lines) > count
    for tracer in TRACERS:
        done = showmap(slime, path, "--tracer", tracer, "--", *command)
        last_run = done.stdout[done.stdout.rindex(lines[0]):]
        for line, right in zip(last_run.splitlines(), lines, strict=True):
            assert line == right, f"under {tracer}; see {tmp_path}/generated.s"
    for mode in ("soft", "comparisons"):
        assert outcomes(replay(mode, [path, path], *command)) == [outcome(expected)] * 2, mode
