#include "analyzer/sandbox/base/settings.h"

struct settings settings;
