// What keeps a group's blocks alive, where the helper has found that.
#pragma once

#include "analyzer/diagnoses/growth.h"

// Adds the holders, and a fix that names the first; or nothing, if the looks found too little.
void holder_evidence_add(const struct replay *stock, const struct group *group,
                         struct finding *finding, struct texts *texts);
