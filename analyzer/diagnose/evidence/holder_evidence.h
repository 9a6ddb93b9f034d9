// What keeps a group's blocks alive, where a scan has found that.
#pragma once

#include "analyzer/diagnose/growth/growth.h"

// Adds the holders, and a fix that names the first; or nothing, if the scans found too little.
void holder_evidence_add(const struct summary *run, const struct group *group,
                         struct finding *finding, struct texts *texts);

// With no figures. `ending` follows its path.
struct held_by holder_in_words(const struct summary *run, struct holder_key key, const char *ending,
                               struct texts *texts);

// Says so if a finding has no holder, and a scan's limits may be why.
void holder_evidence_note_partial_scan(const struct summary *run, struct report *report);
