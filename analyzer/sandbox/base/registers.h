// A stopped thread's registers, as far as system calls use them, on x86-64 and aarch64.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

#define CALL_ARGUMENTS 6

struct registers {
    struct user_regs_struct all;
};

bool registers_read(struct registers *registers, pid_t thread);
void registers_write(const struct registers *registers, pid_t thread);

uint64_t *registers_argument(struct registers *registers, int index);
int64_t *registers_result(struct registers *registers);
long registers_call(const struct registers *registers);
// The address of the instruction with which a thread that is in a call has made it.
uint64_t registers_call_instruction(const struct registers *registers);

// Writes the registers of a thread at the start of a call, which becomes that call; -1 skips it.
void registers_write_call(struct registers *registers, pid_t thread, long number);
// Writes those of a thread outside a call, so that it next makes that call with that instruction.
void registers_write_jump(struct registers *registers, pid_t thread, long number,
                          uint64_t instruction);
