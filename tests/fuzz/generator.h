#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace ptolab::testing {

/// A kernel body in the shorthand of tests/kernels.h, made from a list of choices: fewer and smaller choices
/// give a simpler kernel, so RapidCheck can shrink it. For %n and %m from 0 to 3 it stays within bounds and
/// reads only bytes that it has written.
std::string generate_body(const std::vector<uint16_t>& choices);
/// A few ops on each side of a branch in a loop. It takes about 50 choices.
std::string generate_branch_in_loop(const std::vector<uint16_t>& choices);

}  // namespace ptolab::testing
