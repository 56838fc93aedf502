#include "tools/table.h"

#include <algorithm>

#include "tools/escape.h"

namespace transom::tools {

void Table::print(std::ostream& out) const {
  if (rows.empty()) return;
  std::vector<Row> lines{heads};
  lines.insert(lines.end(), rows.begin(), rows.end());
  std::vector<std::size_t> widths(heads.size());
  for (Row& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      line[i] = as_terminal_text(line[i]);
      widths[i] = std::max(widths[i], line[i].size());
    }
  }

  out << '\n' << as_terminal_text(title) << '\n';
  for (const Row& line : lines) {
    std::size_t last = line.size() - 1;
    while (last != 0 && line[last].empty()) --last;
    for (std::size_t i = 0; i < last; ++i)
      out << "  " << line[i] << std::string(widths[i] - line[i].size(), ' ');
    out << "  " << line[last] << '\n';
  }
}

void Table::print_html(std::ostream& out) const {
  if (rows.empty()) return;
  out << "<section><h2>" << as_html(title) << "</h2>\n<table><tr>";
  for (const std::string& head : heads) out << "<th>" << as_html(head);
  for (const Row& row : rows) {
    out << "\n<tr>";
    for (const std::string& cell : row) out << "<td>" << as_html(cell);
  }
  out << "</table></section>\n";
}

void Table::print_markdown(std::ostream& out) const {
  const auto print_row = [&](const Row& row) {
    for (const std::string& cell : row) out << "| " << cell << ' ';
    out << "|\n";
  };
  print_row(heads);
  print_row(Row(heads.size(), "---"));
  std::for_each(rows.begin(), rows.end(), print_row);
}

void Table::print_json(std::ostream& out) const {
  out << '[';
  for (const Row& row : rows) {
    out << (&row != rows.data() ? "," : "") << "\n    {";
    for (std::size_t i = 0; i < row.size(); ++i)
      out << (i != 0 ? ", " : "") << as_json(heads[i]) << ": " << as_json(row[i]);
    out << '}';
  }
  out << "\n  ]";
}

}  // namespace transom::tools
