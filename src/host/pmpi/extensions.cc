// A window call of the host MPI's that the library does not export would act on the empty shadow. This file
// finds such calls by their names among the imports of the program and its libraries, and leads them to an
// error.

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <set>

#include "host/pmpi/module.h"
#include "host/support/world.h"
#include "os/environment.h"
#include "os/imports.h"

namespace transom::host::pmpi {
namespace {

bool takes_window(std::string_view name) {
  constexpr auto kStems = std::to_array<std::string_view>(
      {"Win_", "Put_", "Rput_", "Rget_", "Get_notif", "Get_enqueue", "Get_stream", "Accumulate_",
       "Raccumulate_", "Get_accumulate_", "Fetch_and_op_", "Compare_and_swap_"});
  // What a shadow is for, and the C halves of Fortran's bindings.
  constexpr auto kHarmless = std::to_array<std::string_view>(
      {"errhandler", "keyval", "_attr", "et_name", "_c2f", "_f2c", "_fromint", "_toint"});
  if (name.starts_with('P')) name.remove_prefix(1);
  if (!name.starts_with("MPI_") && !name.starts_with("MPIX_")) return false;
  name.remove_prefix(name.find('_') + 1);
  return std::ranges::any_of(kStems, [&](auto stem) { return name.starts_with(stem); }) &&
         std::ranges::none_of(kHarmless,
                              [&](auto part) { return name.find(part) != std::string_view::npos; }) &&
         !name.ends_with("_f") && !name.ends_with("_f08");
}

std::mutex refusal_mutex;
/// Never destroyed, since the program may call MPI from an exit handler.
std::set<std::string>& refused = *new std::set<std::string>;

/// With no known window to raise an error on, this ends the job.
[[noreturn]] void refuse_call() {
  std::string names;
  {
    const std::lock_guard lock(refusal_mutex);
    for (const std::string& name : refused) names += concat(names.empty() ? "" : " or ", name);
  }
  Error(Errc::setup, concat("Transom does not provide ", names, "; set TRANSOM_ENABLE=off")).report();
  end_job(EXIT_FAILURE);
}

void redirect_unknown_calls() {
  std::set<std::string> names;
  Image::for_each([&](const Image& image) {
    Import::for_each(image, [&](std::string_view name, const Import& /*import*/) {
      if (takes_window(name)) names.emplace(name);
    });
  });
  // The others are Transom's, a profiler's or the program's own.
  const std::uintptr_t host = Image::at(reinterpret_cast<void*>(real.Test)).base;
  std::erase_if(names, [&](const std::string& name) {
    const void* function = ::dlsym(RTLD_DEFAULT, name.c_str());
    return function == nullptr || Image::at(function).base != host;
  });
  if (names.empty()) return;
  Image::for_each([&](const Image& image) {
    Import::for_each(image, [&](std::string_view name, const Import& import) {
      if (names.contains(std::string(name)))
        std::ignore = import.redirect(reinterpret_cast<void*>(refuse_call));
    });
  });
  const std::lock_guard lock(refusal_mutex);
  refused.merge(names);
}

}  // namespace

void refuse_extensions() {
  static std::atomic<std::uint64_t> loads_seen{0};
  const std::uint64_t loads = Image::loads();
  if (loads_seen == loads) return;
  constexpr const char* kFromKernels = "I_MPI_OFFLOAD_ONESIDED_DEVICE_INITIATED";
  if (std::set<std::string>{"1", "on", "yes", "enable", "true"}.contains(
          lower(environment_value(kFromKernels)))) {
    fail(Errc::setup, "Transom cannot serve RMA from GPU kernels, which ", kFromKernels,
         " asks for; set TRANSOM_ENABLE=off");
  }
  static std::mutex mutex;  // Two threads must not change the protection of one page.
  const std::lock_guard lock(mutex);
  redirect_unknown_calls();
  loads_seen = loads;
}

}  // namespace transom::host::pmpi
