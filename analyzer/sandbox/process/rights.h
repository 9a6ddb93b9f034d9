// Takes from the job the rights that it needs only to get out. For the job's first process.
#pragma once

// Root keeps its rights over files and processes, and loses those over the machine.
void rights_drop_capabilities(void);
// Where the kernel has Landlock, it refuses any write that our own handling of paths has missed.
void rights_restrict_writes(void);
