// Locations as reports name them. One without an origin is a line of the text that the reader was given.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/error.h"

namespace ptolab {

/// What reports tell apart: the lines of .pto, and each call of C++ with the calls that lead to it.
inline Location as_reported(Location where) { return where.origin == nullptr ? Location{where.line} : where; }

/// From the entry inwards, with `where` last.
std::vector<Location> calls_to(Location where);

/// `given` is the file whose text the reader was given.
std::string_view file_of(Location where, std::string_view given = {});
/// As in "flags.h:31".
std::string file_and_line(Location where, std::string_view given);
/// As in "flags.h:40, add.cpp:122": the calls that lead to it, innermost first, without their folders.
std::string callers_of(Location where);

/// As line_name(), but with no more than so many of the calls that lead to it.
std::string line_name_with(Location where, size_t callers);
/// For a message that stands at `reported` and is also about `other`. It names files other than that of
/// `reported`, and leaves out the calls that lead to both.
std::string line_name(Location where, Location reported, Location other);
inline std::string line_name(Location other, Location reported) { return line_name(other, reported, other); }

}  // namespace ptolab
