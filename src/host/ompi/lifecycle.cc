// The component's start and end, and its windows'.

#include <cstdlib>

#include "fabric/api/types.h"
#include "host/ending.h"
#include "host/ompi/settings.h"
#include "host/support/opal.h"
#include "host/window.h"
#include "os/engine_lock.h"

namespace transom::host {
namespace {

/// Runs after the program's exit handlers, and before the destructors of libraries that are loaded later.
[[gnu::destructor]] void on_unload() { Process::halt_threads(); }

void on_first_window() {
  transom_enter_progress_loop();
  // If the host MPI has loaded libfabric, that may be destroyed before this module is.
  if (fabric::library_is_loaded()) std::atexit(Process::halt_threads);
}

void drive_host() {
  TRANSOM_ASSERT(engine_unlocked());
  transom_drive_host();
}

Process& process() {
  return Process::start({variable, drive_host, transom_finish_request, {}}, on_first_window);
}

}  // namespace

extern "C" {

int transom_describe_setting(size_t index, transom_setting* setting) {
  if (index >= setting_table().size()) return 0;
  const Setting& row = setting_table()[index];
  static auto& help = *new std::string;
  static auto& value = *new std::string;
  help = row.description();
  value = row.from_environment();
  *setting = {row.name, help.c_str(), value.c_str()};
  return 1;
}

void transom_register_counters() { register_opal_counters(); }

void transom_check_settings() { check_settings(variable); }

void transom_watch_for_finalize() {
  // This module came during MPI_Init, so none of the program's libraries follows it yet.
  mr::GpuDetector::claim_libraries_after({});
  watch_for_finalize(variable, [] {});
}

int transom_progress() {
  Process* running = Process::current();
  return running != nullptr && running->requests.progress() ? 1 : 0;
}

void transom_stop() { Process::stop(); }

extern const size_t transom_window_bytes = sizeof(Window);
static_assert(alignof(Window) <= alignof(transom_module_t));

int transom_open_window(MPI_Win win, void** base, size_t size, int disp_unit, MPI_Comm comm, MPI_Info info,
                        int flavor, void* window) {
  const char* call = flavor == MPI_WIN_FLAVOR_CREATE     ? "MPI_Win_create"
                     : flavor == MPI_WIN_FLAVOR_ALLOCATE ? "MPI_Win_allocate"
                     : flavor == MPI_WIN_FLAVOR_SHARED   ? "MPI_Win_allocate_shared"
                                                         : "MPI_Win_create_dynamic";
  return guarded(call, nullptr, [&] {
    Process& started = Window::start_process(comm, process);
    const osc::WindowSpec spec{.flavor = flavor_of(flavor),
                               .base = flavor == MPI_WIN_FLAVOR_CREATE ? *base : nullptr,
                               .size = static_cast<std::int64_t>(size),
                               .disp_unit = disp_unit,
                               .name = [win] { return std::string(transom_window_name(win)); }};
    auto* opened = new (window) Window(started, comm, info, spec);
    if (spec.flavor != osc::Flavor::dynamic) *base = opened->core().base();
  });
}

int transom_close_window(void* window) {
  Window& closed = *static_cast<Window*>(window);
  return guarded("MPI_Win_free", &closed.core(), [&] {
    closed.close();
    closed.free_group();
  });
}

void transom_destroy_window(void* window) {
  if (Process::current() != nullptr) std::destroy_at(static_cast<Window*>(window));
}

const char* transom_hint(void* window, size_t index, const char** key) {
  if (index >= Hints::keys().size()) return nullptr;
  *key = Hints::keys()[index];
  return static_cast<Window*>(window)->hints().value(index);
}

const char* transom_set_hint(void* window, const char* key, const char* value) {
  const char* in_use = nullptr;
  guarded("MPI_Win_set_info", nullptr, [&] { in_use = static_cast<Window*>(window)->set_hint(key, value); });
  return in_use;
}

}  // extern "C"
}  // namespace transom::host
