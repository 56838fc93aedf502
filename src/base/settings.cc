#include "base/settings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <initializer_list>
#include <utility>

#include "base/bytes.h"
#include "base/error.h"

namespace transom {
namespace {

std::string trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kBlank);
  if (first == std::string_view::npos) return {};
  return std::string(text.substr(first, text.find_last_not_of(kBlank) + 1 - first));
}

template <class Value>
bool pick(const std::string& text, std::initializer_list<std::pair<std::string_view, Value>> words,
          Value& into) {
  const std::string word = lower(text);
  const auto found = std::find_if(words.begin(), words.end(), [&](auto& pair) { return pair.first == word; });
  if (found != words.end()) into = found->second;
  return found != words.end();
}

bool parse_switch(const std::string& text, bool& into) {
  return pick(text, {{"on", true}, {"yes", true}, {"true", true}, {"1", true}}, into) ||
         pick(text, {{"off", false}, {"no", false}, {"false", false}, {"0", false}}, into);
}

/// A number, and a unit that may be plural.
bool parse_quantity(const std::string& text, std::initializer_list<std::pair<std::string_view, double>> units,
                    double& into) {
  double unit = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), into);
  if (error != std::errc{}) return false;
  const std::string name = lower(trimmed(rest));
  const bool plural = name.size() > 3 && name.back() == 's';
  const bool known = pick(name.substr(0, name.size() - (plural ? 1 : 0)), units, unit);
  into *= unit;
  return known;
}

bool parse_duration(const std::string& text, Duration& into) {
  constexpr double kLongestSeconds = 1e9;
  double seconds = 0;
  // clang-format off
  const bool parsed = parse_quantity(text, {{"ms", 1e-3}, {"msec", 1e-3}, {"millisecond", 1e-3},
                                            {"", 1}, {"s", 1}, {"sec", 1}, {"second", 1},
                                            {"m", 60}, {"min", 60}, {"minute", 60},
                                            {"h", 3600}, {"hr", 3600}, {"hour", 3600}}, seconds);
  // clang-format on
  if (!parsed || !(seconds > 0 && seconds <= kLongestSeconds)) return false;
  into = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(seconds));
  return true;
}

bool parse_size(const std::string& text, std::uint64_t least, std::uint64_t most, std::uint64_t& into) {
  constexpr double kK = 1 << 10;
  constexpr double kM = 1 << 20;
  constexpr double kG = 1 << 30;
  double bytes = 0;
  // clang-format off
  const bool parsed = parse_quantity(text, {{"", 1}, {"b", 1}, {"byte", 1},
                                            {"k", kK}, {"kb", kK}, {"kib", kK},
                                            {"m", kM}, {"mb", kM}, {"mib", kM},
                                            {"g", kG}, {"gb", kG}, {"gib", kG}}, bytes);
  // clang-format on
  if (!parsed || !(bytes >= static_cast<double>(least) && bytes <= static_cast<double>(most))) return false;
  into = static_cast<std::uint64_t>(bytes);
  return true;
}

bool parse_count(const std::string& text, int& into) {
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), into);
  return error == std::errc{} && *rest == '\0' && into >= 0;
}

bool parse_limit(const std::string& text, std::optional<Duration>& into) {
  into.reset();
  bool on = true;
  return (parse_switch(text, on) && !on) || parse_duration(text, into.emplace());
}

bool parse_name(const std::string& text, std::string& into) {
  into = lower(text) == "auto" ? "" : text;
  return true;
}

bool parse_folder(const std::string& text, std::string& into) {
  bool on = false;
  const bool is_switch = lower(text) == "none" || parse_switch(text, on);
  into = is_switch ? "" : text;
  return !on;
}

constexpr std::array kTable{
    Setting{"provider", "auto", "auto, or a name from fi_info", "The libfabric provider",
            [](const std::string& text, Settings& into) { return parse_name(lower(text), into.provider); }},
    Setting{"device", "auto", "auto, or a domain name from fi_info", "The NIC or network interface",
            [](const std::string& text, Settings& into) { return parse_name(text, into.device); }},
    Setting{"route", "auto", "auto, direct, frames", "How put and get cross the network",
            [](const std::string& text, Settings& into) {
              using enum RouteChoice;
              return pick(text, {{"auto", automatic}, {"direct", direct}, {"frames", frames}}, into.route);
            }},
    Setting{"atomics", "auto", "auto, provider, cpu", "Whether fi_atomic or the target's CPU accumulates",
            [](const std::string& text, Settings& into) {
              using enum AtomicsChoice;
              return pick(text, {{"auto", automatic}, {"provider", provider}, {"cpu", cpu}}, into.atomics);
            }},
    Setting{"keys", "auto", "auto, user, provider", "Who chooses remote keys",
            [](const std::string& text, Settings& into) {
              using enum KeysChoice;
              return pick(text, {{"auto", automatic}, {"user", user}, {"provider", provider}}, into.keys);
            }},
    Setting{"shared_memory", "on", "on, off", "Whether ranks on one node bypass the provider",
            [](const std::string& text, Settings& into) { return parse_switch(text, into.shared_memory); }},
    Setting{"gpu_direct", "auto", "auto, on, off", "Whether the NIC reaches GPU memory itself, with FI_HMEM",
            [](const std::string& text, Settings& into) {
              into.gpu_direct.reset();
              return lower(text) == "auto" || parse_switch(text, into.gpu_direct.emplace());
            }},
    Setting{"gather_limit", "64", "a number of ranks",
            "Larger windows learn of a rank's memory at its first use, not at creation",
            [](const std::string& text, Settings& into) { return parse_count(text, into.gather_limit); }},
    Setting{"warn_after", "60s", "a time such as 90, 500ms, 90s, 2min or 1h",
            "A wait this long is reported, and goes on",
            [](const std::string& text, Settings& into) { return parse_duration(text, into.warn_after); }},
    Setting{"peer_timeout", "300s", "off, or a time such as 90s or 2min",
            "A peer whose engine stays silent this long has timed out",
            [](const std::string& text, Settings& into) { return parse_limit(text, into.peer_timeout); }},
    Setting{"sync_timeout", "off", "off, or a time such as 90s or 2min",
            "A wait for a live peer's fence, lock, post or complete times out after this long",
            [](const std::string& text, Settings& into) { return parse_limit(text, into.sync_timeout); }},
    Setting{
        "log", "warn", "error, warn, info, debug", "What is written to standard error",
        [](const std::string& text, Settings& into) {
          using enum LogLevel;
          return pick(text, {{"error", error}, {"warn", warn}, {"info", info}, {"debug", debug}}, into.log);
        }},
    Setting{"stats", "off", "off, on", "Whether MPI_Finalize prints a summary of the job",
            [](const std::string& text, Settings& into) { return parse_switch(text, into.stats); }},
    Setting{"trace", "none", "none, or a folder", "Where each rank records its events for transom-report",
            [](const std::string& text, Settings& into) { return parse_folder(text, into.trace); }},
    Setting{"trace_size", "16MiB", "a size from 16K to 64G, such as 64K or 1MiB",
            "The size of each rank's trace, which keeps the newest events, of 64 bytes each",
            [](const std::string& text, Settings& into) {
              return parse_size(text, 16 * kKiB, 64 * kKiB * kMiB, into.trace_bytes);
            }},
    Setting{"alloc_mem", "on", "on, off",
            "Whether MPI_Alloc_mem returns memory that ranks on one node can map",
            [](const std::string& text, Settings& into) { return parse_switch(text, into.alloc_mem); }},
    Setting{"small_size", "2KiB", "a size up to 8K, such as 512 or 1KiB",
            "On an RDMA NIC, the longest put or get that may join others in a frame",
            [](const std::string& text, Settings& into) {
              return parse_size(text, 0, 8 * kKiB, into.small_bytes);
            }},
    Setting{"burst", "16", "a number of operations",
            "On an RDMA NIC, frames carry a target's small puts and gets after this many with no flush",
            [](const std::string& text, Settings& into) { return parse_count(text, into.burst); }},
    Setting{"locks", "cpu", "cpu, provider",
            "Whether the target's CPU or fi_atomic takes locks between nodes",
            [](const std::string& text, Settings& into) {
              using enum LocksChoice;
              return pick(text, {{"cpu", cpu}, {"provider", provider}}, into.locks);
            }},
    Setting{"lock_all_limit", "4", "a number of ranks",
            "In larger windows, MPI_Win_lock_all asks only the first rank, not each",
            [](const std::string& text, Settings& into) { return parse_count(text, into.lock_all_limit); }},
    Setting{"races", "off", "off, on, abort",
            "Whether transom-run looks for races, and whether the first ends the job",
            [](const std::string& text, Settings& into) {
              bool on = false;
              const bool is_switch = parse_switch(text, on);
              into.races = on ? RacesChoice::on : RacesChoice::off;
              return is_switch || pick(text, {{"abort", RacesChoice::abort}}, into.races);
            }},
    Setting{"gpu_timeout", "30min", "off, or a time such as 90s or 2min",
            "A wait for a GPU's copy, or for its driver, fails after this long",
            [](const std::string& text, Settings& into) { return parse_limit(text, into.gpu_timeout); }},
    Setting{"races_watch", "250ms", "a time such as 500ms, 10s or 2min",
            "What each rank may spend on seeing loads and stores, beyond a twentieth of the run",
            [](const std::string& text, Settings& into) { return parse_duration(text, into.races_watch); }},
};
static_assert(kTable.size() <= 8 * sizeof(Settings::given));

}  // namespace

std::string Setting::variable() const { return "TRANSOM_" + upper(name); }

std::string Setting::cvar() const { return concat(kToolPrefix, name); }

std::string Setting::mca_variable() const { return concat(kMcaPrefix, cvar()); }

std::string Setting::description() const { return concat(help, " (", allowed, "). Also ", variable(), "."); }

std::string Setting::from_environment() const {
  const char* value = std::getenv(variable().c_str());
  return value != nullptr && *value != '\0' ? value : fallback;
}

void Setting::apply(const std::string& value, Settings& into) const {
  const std::string text = trimmed(value);
  if (!parse(text.empty() ? fallback : text, into)) {
    fail(Errc::setup, variable(), " cannot be '", value, "'; allowed: ", allowed);
  }
}

std::span<const Setting> setting_table() noexcept { return kTable; }

Settings parse_settings(const std::function<std::string(const Setting&)>& value_of) {
  Settings settings;
  for (std::size_t row = 0; row < kTable.size(); ++row) {
    const std::string value = value_of(kTable[row]);
    const std::string bare = lower(trimmed(value));
    kTable[row].apply(value, settings);
    if (!bare.empty() && bare != lower(kTable[row].fallback)) settings.given |= 1U << row;
  }
  return settings;
}

Settings with_row_from_environment(std::string_view name) {
  const Setting& row = *std::ranges::find(kTable, name, &Setting::name);
  const char* by_mca = std::getenv(row.mca_variable().c_str());
  Settings settings;
  if (!row.parse(trimmed(by_mca != nullptr ? by_mca : row.from_environment()), settings))
    row.parse(row.fallback, settings);
  return settings;
}

}  // namespace transom
