// transom-info: what Transom would do on this node, and why.
#include <unistd.h>
#include <algorithm>

#include <cstdlib>
#include <iostream>

#include "base/enabled.h"
#include "base/error.h"
#include "base/misspelling.h"
#include "base/rank_list.h"
#include "fabric/domain.h"
#include "mr/gpu/vendors.h"
#include "os/shared_library.h"
#include "tools/escape.h"
#include "tools/table.h"
#include "tools/tool.h"

namespace transom::tools {
namespace {

constexpr std::string_view kUsage =
    "Usage: transom-info [--json | --markdown]\n"
    "       LAUNCHER [OPTION...] transom-info --check [LIBRARY]\n"
    "Shows what Transom would do on this host, and its settings.\n"
    "\n"
    "  --json      the same, as one JSON object\n"
    "  --markdown  only the manual's table of settings\n"
    "  --check     try registration, put, get, atomics and a sleeping target on all hosts,\n"
    "              with that MPI library or else the launcher's\n"
    "  --help      print this text\n"
    "  --version   print the version, and the ABIs that it serves\n";

struct Facts {
  std::vector<std::pair<std::string, std::string>> plain;
  Table providers{"Providers on offer", {"provider", "device", "verdict"}};
  Table settings{"Settings", {"name", "value", "source", "allowed", "help"}};
  std::vector<std::string> errors;
  std::vector<std::string> warnings;

  void add(const char* name, const std::string& value) { plain.emplace_back(name, value); }
};

/// The variable that gives the setting its value; empty if none does.
std::string source_of(const Setting& setting) {
  for (const std::string& name : {setting.mca_variable(), setting.variable()}) {
    if (const char* value = std::getenv(name.c_str()); value != nullptr && *value != '\0') return name;
  }
  return {};
}

/// A bad value is noted, and the default stands in, so that all else can still be shown.
Settings add_settings(Facts& facts) {
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (auto warning = misspelling_in(*entry)) facts.warnings.push_back(std::move(*warning));
  }
  if (transom_enabled() == 0) facts.warnings.emplace_back("TRANSOM_ENABLE turns Transom off");
  if (transom_enabled() < 0) facts.errors.emplace_back("TRANSOM_ENABLE must be on or off");
  return parse_settings([&](const Setting& setting) {
    const std::string source = source_of(setting);
    const std::string value = source.empty() ? setting.fallback : std::getenv(source.c_str());
    const bool plain = source == setting.variable();
    facts.settings.rows.push_back({setting.variable(), value,
                                   source.empty() ? "default"
                                   : plain        ? "environment"
                                                  : source,
                                   setting.allowed, setting.help});
    Settings trial;
    const auto failure = capture_error([&] { setting.apply(value, trial); });
    if (failure) facts.errors.emplace_back(failure->what());
    return failure ? setting.fallback : value;
  });
}

const char* atomics_of(const fabric::Traits& traits, const Settings& settings) {
  if (!traits.atomics) return "cpu";
  return settings.atomics == AtomicsChoice::provider ? "provider" : "provider_for_counters";
}

void add_network(Facts& facts, const Settings& settings, fabric::Locality locality) {
  facts.add("libfabric", fabric::library_version());
  std::optional<fabric::Domain> domain;
  const auto failure = capture_error([&] {
    while (!domain) {
      fabric::Offer offer = fabric::choose_provider(settings, locality);
      locality.passed_over.push_back(offer.traits.provider);
      const auto refusal = capture_error([&] { domain.emplace(std::move(offer), settings, 0, 0); });
      if (refusal && !settings.provider.empty()) throw Error(*refusal);
      if (refusal)
        facts.warnings.push_back(concat(locality.passed_over.back(), " does not open: ", refusal->what()));
    }
  });
  if (failure) facts.errors.emplace_back(failure->what());
  for (const auto& [provider, device, verdict] :
       fabric::survey_providers(settings, domain ? &domain->traits() : nullptr)) {
    facts.providers.rows.push_back({provider, device, verdict});
  }
  if (!domain) return;

  const fabric::Traits& traits = domain->traits();
  facts.add("provider", traits.provider);
  facts.add("device", traits.device);
  facts.add("key_kind", traits.provider_keys ? "provider" : "user");
  facts.add("key_bytes", std::to_string(traits.key_bytes));
  facts.add("addressing", traits.virtual_addresses ? "virtual" : "offset");
  facts.add("atomics", atomics_of(traits, settings));
  facts.add("gpu_direct", traits.device_memory ? "on" : "off");
  facts.add("offload", name_of(traits.offload));
  facts.add("sleep", name_of(traits.sleep));
  facts.add("cache_monitor", name_of(domain->monitor()));
}

Facts gather() {
  Facts facts;
  facts.add("version", PACKAGE_VERSION);
  facts.add("host_mpi", TRANSOM_HOST_NAME);
  facts.add("mpicc", TRANSOM_MPICC);
  facts.add("abis", TRANSOM_ABIS);
  facts.add("component", *TRANSOM_COMPONENT_HOST != '\0' ? TRANSOM_COMPONENT_HOST : "not_built");
  facts.add("host", host_name());
  const Settings settings = add_settings(facts);

  const auto state_of = [](const mr::GpuVendor& vendor) -> std::string_view {
    if (!vendor.supported()) return "not_built";
    return SharedLibrary(vendor.library, RTLD_LAZY).loaded() ? "ready" : "no_driver";
  };
  const fabric::Cpus binding = fabric::binding_of(0);
  const fabric::Locality locality{fabric::rank_addresses(fabric::own_interfaces(), {}),
                                  {{binding}},
                                  std::ranges::count(mr::gpu_vendors(), "ready", state_of) != 0};
  if (const auto failure = capture_error([&] { add_network(facts, settings, locality); }))
    facts.errors.emplace_back(failure->what());

  const fabric::Cpus spare = fabric::Topology(/*with_devices=*/false).spare_threads(locality.local_ranks);
  facts.add("rank_cpus", concat(RankList(binding)));
  facts.add("progress_cpus", concat(RankList(binding.size() == 1 && !spare.empty() ? spare : binding)));
  for (const mr::GpuVendor& vendor : mr::gpu_vendors()) facts.add(vendor.name, std::string(state_of(vendor)));
  return facts;
}

void print_text(const Facts& facts) {
  for (const auto& [name, value] : facts.plain)
    std::cout << name << ':' << std::string(15 - name.size(), ' ') << value << '\n';
  facts.providers.print(std::cout);
  std::cout << "\nSettings\n";
  for (const Table::Row& row : facts.settings.rows) {
    std::cout << "  " << row[0] << '=' << as_terminal_text(row[1]) << "  (" << row[2] << ")\n      " << row[4]
              << ": " << row[3] << '\n';
  }
}

void print_json(const Facts& facts) {
  std::cout << '{';
  for (const auto& [name, value] : facts.plain) {
    std::cout << "\n  " << as_json(name) << ": " << (name == "key_bytes" ? value : as_json(value)) << ',';
  }
  for (const auto& [name, texts] :
       {std::pair("errors", &facts.errors), std::pair("warnings", &facts.warnings)}) {
    std::cout << "\n  " << as_json(name) << ": [";
    for (const std::string& text : *texts) std::cout << (&text != texts->data() ? ", " : "") << as_json(text);
    std::cout << "],";
  }
  facts.providers.print_json(std::cout << "\n  \"providers\": ");
  facts.settings.print_json(std::cout << ",\n  \"settings\": ");
  std::cout << "\n}\n";
}

void print_markdown() {
  Table table{"", {"Name", "Default", "Values", "Meaning"}};
  for (const Setting& setting : setting_table()) {
    table.rows.push_back({concat('`', setting.variable(), '`'), concat('`', setting.fallback, '`'),
                          setting.allowed, setting.help});
  }
  table.print_markdown(std::cout);
}

[[noreturn]] void become_check(const char* library) {
  const std::string runner = std::filesystem::read_symlink("/proc/self/exe").replace_filename("transom-run");
  ::execl(runner.c_str(), runner.c_str(), installed("transom/check-hosts").c_str(), library, nullptr);
  fail(Errc::setup, "cannot run ", runner, ": ", system_error_text());
}

int run(char** arguments) {
  const std::string_view option = arguments[0] != nullptr ? arguments[0] : "";
  const bool names_library = option == "--check" && arguments[1] != nullptr && *arguments[1] != '-';
  if (!option.empty() && arguments[names_library ? 2 : 1] != nullptr)
    throw UsageError("it takes one option at most");
  if (option == "--check") become_check(arguments[1]);
  if (option == "--markdown") return print_markdown(), EXIT_SUCCESS;
  if (!option.empty() && option != "--json") throw UsageError(concat("unknown option ", option));

  const Facts facts = gather();
  option.empty() ? print_text(facts) : print_json(facts);
  for (const std::string& warning : facts.warnings) std::cerr << "transom-info: warning: " << warning << '\n';
  for (const std::string& error : facts.errors) std::cerr << "transom-info: " << error << '\n';
  return facts.errors.empty() ? EXIT_SUCCESS : EXIT_FAILURE;
}

}  // namespace
}  // namespace transom::tools

int main(int /*argc*/, char** argv) {
  using namespace transom::tools;
  return run_tool("transom-info", kUsage, argv, run);
}
