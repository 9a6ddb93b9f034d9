#include "tracer/sources/torch_profiler.h"

#include "tracer/imports.h"
#include "tracer/recorder.h"
#include "tracer/sources/activity.h"
#include "tracer/sources/cupti_api.h"

#define LIBRARY "libtorch_cpu"
#define REGISTER_SYMBOL "cuptiActivityRegisterCallbacks"

bool torch_profiler_cannot_share(void) {
    struct module torch;
    return module_named(LIBRARY, &torch) && module_imports(&torch, REGISTER_SYMBOL) &&
           !module_imports(&torch, "cuptiSubscribe_v2");
}

static CUptiResult on_register(CUpti_BuffersCallbackRequestFunc request,
                               CUpti_BuffersCallbackCompleteFunc complete) {
    if (recorder_is_on() && activity_hand_over())
        record_trouble("torch.profiler has started, so kernel times and the size of "
                       "stream-ordered pools are not recorded from here on");
    return cupti.cuptiActivityRegisterCallbacks(request, complete);
}

void torch_profiler_give_way(void) {
    struct module torch;
    if (!cupti.is_sharing && module_named(LIBRARY, &torch))
        module_redirect(&torch, REGISTER_SYMBOL, on_register);
}
