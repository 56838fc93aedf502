// The settings: their table, and their parsed values.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/clock.h"
#include "base/log.h"

namespace transom {

/// Starts the names of the settings and the counters in MPI_T.
inline constexpr std::string_view kToolPrefix = "osc_transom_";
/// Comes before such a name in the environment.
inline constexpr std::string_view kMcaPrefix = "OMPI_MCA_";

enum class RouteChoice : std::uint8_t { automatic, direct, frames };
enum class AtomicsChoice : std::uint8_t { automatic, provider, cpu };
enum class LocksChoice : std::uint8_t { cpu, provider };
enum class RacesChoice : std::uint8_t { off, on, abort };
enum class KeysChoice : std::uint8_t { automatic, user, provider };

/// The parsed settings. The table in settings.cc gives each its meaning and default.
struct Settings {
  std::string provider;  ///< Empty: the best offered.
  std::string device;    ///< Empty: the best offered.
  RouteChoice route{};
  AtomicsChoice atomics{};
  KeysChoice keys{};
  bool shared_memory{};
  std::optional<bool> gpu_direct;  ///< Unset: if the program uses a GPU by its first window.
  int gather_limit{};
  Duration warn_after{};
  std::optional<Duration> peer_timeout;
  std::optional<Duration> sync_timeout;
  LogLevel log{};
  bool stats{};
  std::string trace;  ///< Empty: none.
  std::uint64_t trace_bytes{};
  bool alloc_mem{};
  std::uint64_t small_bytes{};
  int burst{};
  LocksChoice locks{};
  int lock_all_limit{};
  RacesChoice races{};
  std::optional<Duration> gpu_timeout;
  Duration races_watch{};

  /// A bit for each row of the table whose value is not the default. Ranks compare these bits, so a new row
  /// goes at the end.
  std::uint32_t given{};
};

/// One row of the table from which the environment, MCA and MPI_T names are all derived.
struct Setting {
  const char* name;  ///< Lower case, without prefix.
  const char* fallback;
  const char* allowed;
  const char* help;
  bool (*parse)(const std::string& value, Settings& into);

  /// TRANSOM_NAME.
  [[nodiscard]] std::string variable() const;
  /// The name in MPI_T and MCA, and the environment variable by which Open MPI sets that.
  [[nodiscard]] std::string cvar() const;
  [[nodiscard]] std::string mca_variable() const;
  [[nodiscard]] std::string description() const;
  /// The variable's value, or the default where it is unset or empty.
  [[nodiscard]] std::string from_environment() const;
  /// Throws, naming the setting, the value and what is allowed.
  void apply(const std::string& value, Settings& into) const;
};

std::span<const Setting> setting_table() noexcept;

Settings parse_settings(const std::function<std::string(const Setting&)>& value_of);

/// Reads one row, for what is decided before MPI starts or outside the runtime. A bad value counts as the
/// default; MPI_Init reports it.
Settings with_row_from_environment(std::string_view name);
inline RacesChoice races_in_environment() { return with_row_from_environment("races").races; }

/// The race checker's own window, whose operations are not the program's.
inline constexpr const char* kCheckerWindowName = "transom_races";

}  // namespace transom
