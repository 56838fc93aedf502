#pragma once

#include <string>
#include <vector>

namespace transom {

/// Runs a program to its end, and returns its standard output; nothing if it cannot be run. The calling
/// process does not notice: it gets no SIGCHLD, has no child that `wait` would find, and runs no fork
/// handler. The program must limit its own time. It starts with all signals blocked, and with LD_LIBRARY_PATH
/// as its only variable.
std::string run_unseen(const std::vector<std::string>& command, const std::string& library_path);

}  // namespace transom
