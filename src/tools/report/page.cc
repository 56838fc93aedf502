#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "tools/escape.h"
#include "tools/report/views.h"

namespace transom::tools {
namespace {

constexpr const char* kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Transom trace</title>
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em; color: #1c2530; background: #fff }
h2 { font-size: 1.1em; margin: 1.6em 0 .4em }
table { border-collapse: collapse }
th, td { padding: .15em 1.5em .15em 0; text-align: left; border-bottom: 1px solid #dde2e8; overflow-wrap: anywhere }
.gap { background: #fff4d6; border-left: 4px solid #d99a00; padding: .4em .8em }
.advice { background: #e6f1fb; border-left: 4px solid #2f74b5; padding: .4em .8em }
.row { display: flex; flex-wrap: wrap; gap: 0 3em }
svg { width: 28em; max-width: 100%; font-size: 13px; shape-rendering: crispEdges }
</style>
)";

constexpr std::int64_t kMaxCells = 64;
constexpr double kMargin = 52;
constexpr double kSide = 384;

struct HeatMap {
  const char* title;
  const char* rows;
  const char* columns;
  int hue;
  std::string (*text)(std::uint64_t);

  /// A large job's ranks share cells.
  void write(std::ostream& out, const Matrix& matrix, std::int64_t ranks) const {
    const std::int64_t per_cell = (ranks + kMaxCells - 1) / kMaxCells;
    const std::int64_t cells = (ranks + per_cell - 1) / per_cell;
    const double size = kSide / static_cast<double>(cells);
    const auto edge = [&](std::int64_t cell) { return kMargin + size * static_cast<double>(cell); };
    const auto label = [&](std::int64_t cell) {
      return per_cell == 1 ? concat(cell)
                           : concat(cell * per_cell, '-', std::min(ranks, (cell + 1) * per_cell) - 1);
    };

    Matrix binned;
    std::uint64_t most = 0;
    for (const auto& [pair, value] : matrix)
      most = std::max(most, binned[{pair.first / per_cell, pair.second / per_cell}] += value);

    out << "<section><h2>" << title << (per_cell > 1 ? concat(", by ", per_cell, " ranks") : "")
        << "</h2>\n<svg role=\"img\" viewBox=\"0 0 450 490\" text-anchor=\"middle\">\n"
        << "<text x=\"244\" y=\"18\">" << columns
        << "</text><text transform=\"translate(12 244) rotate(-90)\">" << rows << "</text>\n"
        << R"(<rect x="52" y="52" width="384" height="384" fill="#fff" stroke="#b8c0ca"/>)" << '\n';
    for (std::int64_t cell = 0; cell < cells; cell += (cells + 7) / 8) {
      out << "<text x=\"" << edge(cell) + size / 2 << R"(" y="44">)" << cell * per_cell
          << R"(</text><text text-anchor="end" x="46" y=")" << edge(cell) + size / 2 + 4 << "\">"
          << cell * per_cell << "</text>\n";
    }
    for (const auto& [cell, value] : binned) {
      if (value == 0) continue;
      out << "<rect x=\"" << edge(cell.second) << "\" y=\"" << edge(cell.first) << "\" width=\"" << size
          << "\" height=\"" << size << "\" fill=\""
          << colour(static_cast<double>(value) / static_cast<double>(most)) << "\"><title>" << rows << ' '
          << label(cell.first) << ", " << columns << ' ' << label(cell.second) << ": " << text(value)
          << "</title></rect>\n";
    }
    write_legend(out, most);
    out << "</svg></section>\n";
  }

  /// By the square root, so that small shares still show.
  [[nodiscard]] std::string colour(double share) const {
    return concat("hsl(", hue, ",70%,", 94 - 64 * std::sqrt(share), "%)");
  }

  void write_legend(std::ostream& out, std::uint64_t most) const {
    constexpr int kSteps = 4;
    for (int step = 1; step <= kSteps && most != 0; ++step) {
      const double share = static_cast<double>(step * step) / (kSteps * kSteps);
      const double x = kMargin + (step - 1) * kSide / kSteps;
      out << "<rect x=\"" << x << R"(" y="450" width="96" height="12" fill=")" << colour(share)
          << "\"/><text x=\"" << x + 48 << R"(" y="478">)"
          << text(static_cast<std::uint64_t>(share * static_cast<double>(most))) << "</text>\n";
    }
  }
};

void write_tables(std::ostream& out, const std::vector<Table>& tables) {
  out << "<div class=\"row\">\n";
  for (const Table& table : tables) table.print_html(out);
  out << "</div>\n";
}

}  // namespace

void write_page(std::ostream& out, const Job& job, const Summary& summary) {
  out << kHead << "<h1>Transom trace</h1>\n<p>" << as_html(summary.headline) << "</p>\n";
  for (const std::string& gap : job.gaps()) out << "<p class=\"gap\">" << as_html(gap) << "</p>\n";
  for (const std::string& advice : advice_on(job, summary))
    out << "<p class=\"advice\">" << as_html(advice) << "</p>\n";

  std::int64_t highest = job.ranks().rbegin()->first;
  for (const Matrix* matrix : {&summary.bytes, &summary.waited_ns}) {
    for (const auto& [pair, value] : *matrix) highest = std::max<std::int64_t>(highest, pair.second);
  }
  write_tables(out, summary.ending);
  out << "<div class=\"row\">\n";
  HeatMap{"Traffic", "origin", "target", 215, size_text}.write(out, summary.bytes, highest + 1);
  HeatMap{"Who waited for whom", "waiting rank", "awaited rank", 18, time_text}.write(out, summary.waited_ns,
                                                                                      highest + 1);
  out << "</div>\n";
  if (job.ranks().begin()->second.header.version == 1) {
    out << "<p>This trace is of format 1, in which the awaited rank is a partner in the fence, or a lock's "
           "target.</p>\n";
  }
  write_tables(out, summary.tables);
  out << "</html>\n";
}

}  // namespace transom::tools
