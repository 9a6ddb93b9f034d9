// What keeps a group's blocks alive, where a scan has found that.
#pragma once

#include "analyzer/diagnose/growth/growth.h"

// Adds the holders, and a fix that names the first; or nothing, if the scans found too little.
void holder_evidence_add(const struct summary *run, const struct group *group,
                         struct finding *finding, struct texts *texts);
