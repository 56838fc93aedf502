#include "base/misspelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/settings.h"

namespace transom {
namespace {

/// The Levenshtein distance.
std::size_t distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j < row.size(); ++j) {
      diagonal =
          std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c != b[j - 1] ? 1 : 0)}));
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string> misspelling_in(std::string_view entry) {
  const std::string name(entry.substr(0, entry.find('=')));
  const bool is_mca = name.starts_with(kMcaPrefix) && name.find(kToolPrefix) == kMcaPrefix.size();
  if (!is_mca && !lower(name).starts_with("transom_")) return std::nullopt;
  // The interposition library reads this one, before there are settings.
  constexpr std::string_view kSwitch = "TRANSOM_ENABLE";
  if (name == kSwitch) return std::nullopt;
  if (const std::string low = lower(name);
      low.find("enable") != std::string::npos || low.ends_with("_disable"))
    return concat(name, " is not a setting, and is ignored; the nearest is ", kSwitch);

  const auto spelling = [&](const Setting& setting) {
    return is_mca ? setting.mca_variable() : setting.variable();
  };
  // A part of a name, such as TIMEOUT, is nearer to that name than the distance says. Of names that end with
  // it, the first in the table wins.
  const auto remoteness =
      [&, typed = lower(name.substr(lower(name).find("transom_") + 8))](const Setting& setting) {
        const std::string_view real = setting.name;
        const bool part = real.find(typed) != std::string::npos || typed.find(real) != std::string::npos;
        return std::pair(!part, real != typed && real.ends_with(typed) ? 1 : distance(typed, real));
      };
  const std::string nearest = spelling(
      *std::min_element(setting_table().begin(), setting_table().end(),
                        [&](const Setting& a, const Setting& b) { return remoteness(a) < remoteness(b); }));
  if (nearest == name) return std::nullopt;
  return concat(name, " is not a setting, and is ignored; the nearest is ", nearest);
}

}  // namespace transom
