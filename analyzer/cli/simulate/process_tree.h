// The host's memory that a job takes, with its loader's workers and a server's front end.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Of a process and all below it, as Linux's Pss: a page that several share is counted once.
int64_t process_tree_bytes(pid_t root);
