#include "host/support/startup.h"

#include <unistd.h>

#include <bit>
#include <thread>

#include "base/error.h"
#include "base/misspelling.h"
#include "host/support/pmix.h"
#include "host/support/world.h"
#include "os/shared_library.h"

namespace transom::host {

Settings read_settings(const SettingSource& source) noexcept {
  try {
    return parse_settings(source);
  } catch (...) {
    // Most likely all ranks have this value. The first to go on says why, and ends the rest.
    const auto rank = static_cast<unsigned>(launcher_rank());
    std::this_thread::sleep_for(std::chrono::seconds(rank != 0 ? 3 + 2 * std::bit_width(rank) : 0));
    configure_log(LogLevel::error, launcher_rank());
    current_error().report();
    end_job(EXIT_FAILURE);
  }
}

void check_settings(const SettingSource& source) noexcept {
  const int rank = launcher_rank();
  const Settings settings = read_settings(source);
  configure_log(settings.log, rank);
  if (rank == 0 && settings.races != RacesChoice::off &&
      (races_in_environment() == RacesChoice::off || loaded_function<void()>("transom_races") == nullptr)) {
    log(LogLevel::warn, "setup",
        Fields().add("hint",
                     "races are looked for only if transom-run starts the program, with TRANSOM_RACES set"));
  }
  for (char** entry = environ; rank == 0 && *entry != nullptr; ++entry) {
    if (const auto warning = misspelling_in(*entry))
      log(LogLevel::warn, "setup", Fields().add("hint", *warning));
  }
}

}  // namespace transom::host
