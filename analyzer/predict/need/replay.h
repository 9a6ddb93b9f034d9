// A step model's requests, played through the model of PyTorch's allocator: as they were, with
// named blocks freed, or under another setting. Nothing is added that was not recorded.
#pragma once

#include "analyzer/predict/need/step_model.h"

// How a site has been found to grow.
enum site_growth {
    SITE_STEADY,
    SITE_KEEPS_BLOCKS,
    SITE_SWELLS
};

enum replay_change {
    REPLAY_WITHOUT_GROWTH,
    REPLAY_WITHOUT_UNUSED,
    REPLAY_EXPANDABLE,
    REPLAY_LIMIT
};

struct replay {
    uint64_t peak_allocated; // 0 if the change does nothing
    bool fits;               // as far as the job got
};

// `growth` has an enum site_growth for each site. `room` is for the job's blocks; 0 if unknown.
struct replay replay_with(const struct step_model *model, enum replay_change change,
                          const uint8_t *growth, uint64_t room);

// In which the job runs as it is, if the pool empties its cache when it must.
uint64_t replay_least_room(const struct step_model *model);
