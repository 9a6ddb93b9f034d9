#include "analyzer/sandbox/base/registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

bool registers_read(struct registers *registers, pid_t thread) {
    struct iovec place = {&registers->all, sizeof registers->all};
    return ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &place) == 0;
}

void registers_write(const struct registers *registers, pid_t thread) {
    struct iovec place = {(void *)&registers->all, sizeof registers->all};
    ptrace(PTRACE_SETREGSET, thread, NT_PRSTATUS, &place);
}

#if defined(__x86_64__)

uint64_t *registers_argument(struct registers *registers, int index) {
    struct user_regs_struct *all = &registers->all;
    void *const in_order[] = {&all->rdi, &all->rsi, &all->rdx, &all->r10, &all->r8, &all->r9};
    return in_order[index];
}

int64_t *registers_result(struct registers *registers) {
    return (void *)&registers->all.rax;
}

long registers_call(const struct registers *registers) {
    return (long)registers->all.orig_rax;
}

uint64_t registers_call_instruction(const struct registers *registers) {
    return registers->all.rip - 2;
}

void registers_write_call(struct registers *registers, pid_t thread, long number) {
    registers->all.orig_rax = (uint64_t)number;
    registers_write(registers, thread);
}

void registers_write_jump(struct registers *registers, pid_t thread, long number,
                          uint64_t instruction) {
    registers->all.rip = instruction;
    registers->all.rax = (uint64_t)number;
    registers_write_call(registers, thread, -1);
}

#elif defined(__aarch64__)

uint64_t *registers_argument(struct registers *registers, int index) {
    return (void *)&registers->all.regs[index];
}

int64_t *registers_result(struct registers *registers) {
    return (void *)&registers->all.regs[0];
}

long registers_call(const struct registers *registers) {
    return (long)registers->all.regs[8];
}

uint64_t registers_call_instruction(const struct registers *registers) {
    return registers->all.pc - 4;
}

void registers_write_call(struct registers *registers, pid_t thread, long number) {
    int call = (int)number;
    registers_write(registers, thread);
    ptrace(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &(struct iovec){&call, sizeof call});
}

void registers_write_jump(struct registers *registers, pid_t thread, long number,
                          uint64_t instruction) {
    registers->all.pc = instruction;
    registers->all.regs[8] = (uint64_t)number;
    registers_write(registers, thread);
}

#else
#error "The sandbox is for x86-64 and aarch64. Configure with -DVRAMTRACE_SIMGPU=OFF."
#endif
