#include "host/support/opal.h"

#include "os/shared_library.h"
#include "telemetry/counters.h"

namespace transom::host {
namespace {

using Notify = int(void* variable, int event, void* object, int* count);
using RegisterCounter = int(const char* project, const char* framework, const char* component,
                            const char* name, const char* help, int level, int variable_class, int type,
                            void* values, int bind, int flags, void* get, void* set, Notify* notify,
                            const void* storage);

// From mca_base_pvar.h and mca_base_var.h.
constexpr int kClassCounter = 6;
constexpr int kTypeUnsignedLongLong = 3;
constexpr int kReadOnlyAndContinuous = 0x180;
constexpr int kEventBind = 0;

int notify(void* /*variable*/, int event, void* /*object*/, int* count) {
  if (event != kEventBind) return 0;
  counters.enable();
  *count = 1;
  return 0;
}

}  // namespace

void register_opal_counters() {
  auto* add = loaded_function<RegisterCounter>("mca_base_pvar_register");
  for (std::size_t i = 0; add != nullptr && i < kCounters; ++i) {
    add("ompi", "osc", "transom", kCounterNames[i].name, kCounterNames[i].help, kLevelUserBasic,
        kClassCounter, kTypeUnsignedLongLong, nullptr, 0, kReadOnlyAndContinuous, nullptr, nullptr, notify,
        &counters[i]);
  }
}

}  // namespace transom::host
