// transom-report: what the traces of a job say.
#include <sys/stat.h>

#include <charconv>
#include <fstream>
#include <iostream>
#include <optional>

#include "base/error.h"
#include "tools/escape.h"
#include "tools/report/views.h"
#include "tools/tool.h"

namespace transom::tools {
namespace {

constexpr std::string_view kUsage =
    "Usage: transom-report [OPTION...] FOLDER | TRACE...\n"
    "Summarizes what a job has recorded under TRANSOM_TRACE=FOLDER.\n"
    "\n"
    "  --html FILE      also write a page with the traffic and the waits as heat maps\n"
    "  --timeline FILE  also write a timeline that Perfetto opens\n"
    "  --keys           list the remote keys instead\n"
    "  --key 0xVALUE    follow one key from its creation to every use instead\n"
    "  --help           print this text\n"
    "  --version        print the version\n";

struct Options {
  std::vector<std::filesystem::path> paths;
  std::string html;
  std::string timeline;
  bool keys = false;
  std::optional<std::uint64_t> key;
};

std::uint64_t parse_key(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0);
  std::uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, 16);
  if (error != std::errc{} || end != digits.end())
    throw UsageError(concat("a key is hexadecimal, as in 0x51c07e3a, and not '", text, "'"));
  return value;
}

Options parse(char** arguments) {
  Options options;
  while (*arguments != nullptr) {
    const std::string_view word = *arguments++;
    const std::string_view name = word.substr(0, word.find('='));
    const auto value = [&] {
      const std::string_view text = name != word            ? word.substr(name.size() + 1)
                                    : *arguments != nullptr ? *arguments++
                                                            : "";
      if (text.empty()) throw UsageError(concat(name, " needs a value"));
      return text;
    };
    if (name == "--html") {
      options.html = value();
    } else if (name == "--timeline") {
      options.timeline = value();
    } else if (name == "--key") {
      options.key = parse_key(value());
    } else if (word == "--keys") {
      options.keys = true;
    } else if (word.starts_with('-')) {
      throw UsageError(concat("unknown option ", word));
    } else {
      options.paths.emplace_back(word);
    }
  }
  if (options.paths.empty()) throw UsageError("no folder is named");
  return options;
}

template <class Write>
void write_file(const std::string& path, const Write& write) {
  if (path.empty()) return;
  decltype(trace::Header::magic) magic{};
  if (std::filesystem::is_regular_file(path)) std::ifstream(path).read(magic.data(), magic.size());
  if (magic == trace::kMagic) fail(Errc::setup, "will not write over a trace: ", path);
  std::ofstream out(path);
  if (out) write(out);
  if (!out.flush()) fail(Errc::setup, "cannot write ", path, ": ", system_error_text());
}

int run(char** arguments) {
  const Options options = parse(arguments);
  const Job job(options.paths);
  const Summary summary(job);
  std::vector<Table> tables = summary.ending;
  tables.insert(tables.end(), summary.tables.begin(), summary.tables.end());
  if (options.keys) tables = {list_keys(job)};
  if (options.key) tables = follow_key(job, *options.key);

  std::cout << summary.headline << '\n';
  for (const std::string& gap : job.gaps()) std::cout << "Incomplete: " << as_terminal_text(gap) << '\n';
  if (!options.keys && !options.key) {
    for (const std::string& advice : advice_on(job, summary))
      std::cout << "Advice: " << as_terminal_text(advice) << '\n';
  }
  for (const Table& table : tables) table.print(std::cout);
  if (options.keys && tables.front().rows.empty())
    std::cout << "There are no keys; ranks of one node need none.\n";
  write_file(options.html, [&](std::ostream& out) { write_page(out, job, summary); });
  ::umask(S_IRWXG | S_IRWXO);  // Keys are in the timeline.
  write_file(options.timeline, [&](std::ostream& out) { write_timeline(out, job); });
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace transom::tools

int main(int /*argc*/, char** argv) {
  using namespace transom::tools;
  return run_tool("transom-report", kUsage, argv, run);
}
