#pragma once

#include <map>

#include "races/exchange/board.h"
#include "stack/stack_table.h"

namespace transom::races {

/// Names the places of any rank. Each keeps its stacks on the board, as offsets into its libraries, and
/// whoever finds a race looks them up in its own copies of those. Needs the checker's lock.
class Sites {
 public:
  static const std::size_t kArchiveBytes;

  Sites(int rank, Board& board) : rank_(rank), board_(board) {}

  /// Must come before another rank hears of the site.
  void publish(StackId site);
  /// As a log line has it.
  const std::string& name(int rank, StackId site);

 private:
  struct Library {
    std::string name;
    std::uint64_t code;  ///< A short hash of the name.
    Bounds memory;
    std::uintptr_t base;
  };
  struct Record;

  const std::vector<Library>& libraries();

  int rank_;
  Board& board_;
  std::uint32_t published_ = 0;
  std::uint64_t loads_ = 0;
  std::vector<Library> libraries_;  ///< The main program first.
  std::map<std::pair<int, StackId>, std::string> names_;
};

}  // namespace transom::races
