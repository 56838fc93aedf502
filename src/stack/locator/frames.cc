#include "stack/locator/frames.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"

namespace transom::locator {
namespace {

enum class Layer : std::uint8_t {
  program,  ///< Or a library that MPI uses, such as UCX.
  system,
  transom,
  mpi,     ///< With its bindings.
  client,  ///< ARMCI-MPI and OpenCoarrays, which are often linked statically.
};

bool fits(const char* pattern, const std::string& text) {
  return ::fnmatch(pattern, text.c_str(), FNM_EXTMATCH) == 0;
}

Layer layer_of(const std::string& file, const std::string& function) {
  if (fits("*/@(libtransom.so*|libtransom-races.so|interposer-*.so|mca_osc_transom.so)", file))
    return Layer::transom;
  if (fits("*/@(libmpi?(ch)?(fort|cxx)[._-]*|libopen-@(pal|rte)*|mca_*.so|mpi4py/MPI*)", file) ||
      fits("?(P)MPI?(X)_[A-Z][a-z_]*", function)) {
    return Layer::mpi;
  }
  if (fits("*/lib@(armci|caf_*)[._-]*", file) ||
      fits("@(?(P)ARMCI?([IX])|?(p)armci|gmr|_gfortran_caf)_*", function)) {
    return Layer::client;
  }
  const bool system =
      fits("@(|[[]*|*/ld-*|*/lib@(c|m|dl|rt|pthread|gcc_s|stdc++|gfortran|gomp|asan|tsan)[.-]*)", file);
  return system ? Layer::system : Layer::program;
}

/// The C name of an MPI function, or of its Fortran binding. Empty for any other function.
std::string call_of(std::string function) {
  if (fits("?(P)MPI?(X)_[A-Z][a-z_]*", function)) return function.substr(function.find('M'));
  function = lower(function);
  if (!fits("?([op])mpi_[a-z]*", function) || (function[0] == 'o' && !function.ends_with("_f"))) return {};
  function.erase(0, function.find('_') + 1);
  while (fits("*?@(_|_f|_f08|_f08ts)", function)) function.erase(function.rfind('_'));
  return concat("MPI_", upper(function.substr(0, 1)), function.substr(1));
}

/// The function that the instruction which ends at `next` has called, through a table of the dynamic
/// linker's. It may have left no frame, having jumped on to another. Zero if that cannot be told.
std::uint64_t callee_before([[maybe_unused]] const Memory& memory, [[maybe_unused]] std::uint64_t next) {
#ifdef __x86_64__
  const auto starts = [&](std::uint64_t at, std::string_view code) {
    return memory.text(at).starts_with(code);
  };
  const auto target = [&](std::uint64_t end) {
    return end + static_cast<std::int32_t>(memory.word(end - 4).value_or(0));
  };
  if (!starts(next - 6, "\xff\x15")) {        // call *slot(%rip)
    if (!starts(next - 5, "\xe8")) return 0;  // call stub
    next = target(next);
    if (starts(next, "\xf3\x0f\x1e\xfa")) next += 4;  // endbr64
    if (starts(next, "\xf2")) next += 1;              // bnd
    if (!starts(next, "\xff\x25")) return 0;          // jmp *slot(%rip)
    next += 6;
  }
  return memory.word(target(next)).value_or(0);
#else
  return 0;
#endif
}

}  // namespace

/// The outermost frame of MPI's counts, since nothing tells the libraries below it from the program's.
Place place_of(const Modules& modules, const Memory& memory, std::span<const std::uint64_t> frames,
               const std::string& last_call) {
  if (frames.empty()) return {};
  Place place{"none", {}};
  std::uint64_t site = 0;
  for (const std::uint64_t frame : frames) {
    const std::string function = modules.function_at(frame);
    const Layer layer = layer_of(modules.file_at(frame), function);
    if (layer == Layer::program && site == 0) site = frame;
    if (layer == Layer::program || layer == Layer::system) continue;
    site = 0;
    if (layer == Layer::transom) {
      // These pass through Transom to the host MPI. Any other call of MPI's within Transom is its own.
      if (!fits("MPI_@(Wait|Test|Request_|Finalize|Session_|Comm_spawn)*", place.call))
        place.call = last_call;
    } else if (layer == Layer::mpi) {
      const std::string call = call_of(function);
      if (!call.empty() || place.call == "none") place.call = call;
    }
  }
  if (site == 0) return place;
  place.site = modules.site_at(site);
  const std::string called =
      place.call != "none" ? call_of(modules.function_at(callee_before(memory, site + 1))) : "";
  if (!called.empty()) place.call = called;
  return place;
}

}  // namespace transom::locator
