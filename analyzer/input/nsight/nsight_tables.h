// The tables of an Nsight Systems export that others refer to: strings, call chains and API calls.
// They are joined here and not in SQL, so that no file can make a join slow.
#pragma once

#include "analyzer/input/common/builder.h"
#include "analyzer/input/nsight/foreign_database.h"

// A global id has the thread in its low 24 bits, and the process above them.
#define NSIGHT_THREAD_BITS 24

struct api_call {
    uint64_t key; // its correlation id
    uint64_t time_ns;
    uint32_t thread;
    uint32_t stack;
};

// Each pointer is an stb_ds map.
struct nsight {
    struct foreign_database database;
    struct builder *builder;
    int64_t process; // a global id, without the thread's bits
    struct nsight_string *strings;
    struct nsight_chain *chains;
    struct api_call *calls;
    bool has_chains;
};

void nsight_deinit(struct nsight *nsight);

void nsight_load_strings(struct nsight *nsight);
void nsight_load_chains(struct nsight *nsight);

const char *nsight_string(struct nsight *nsight, uint64_t id);
uint32_t nsight_stack(struct nsight *nsight, uint64_t chain_id);
