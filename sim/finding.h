#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "sim/instruction.h"

namespace ptolab {

/// Only a card shows the last two.
enum class FaultKind : uint8_t {
  Race,
  Deadlock,
  Flag,
  Bounds,
  Uninitialised,
  Overlap,
  Arithmetic,
  Illegal,
  Crashed,
  Hung,
  Wrong
};
inline constexpr EnumNames<FaultKind, 11> kFaultKindNames{
    {{"race", "deadlock", "flag", "bounds", "uninitialised", "overlap", "arithmetic", "illegal", "crashed",
      "hung", "wrong"}}};

struct Finding {
  FaultKind kind = FaultKind::Race;
  std::string message;
  int line = 0;
  int other_line = 0;  ///< Of the earlier op, where two are involved.
  /// It may be the doing of a made-up argument, so `check` looks for values that avoid it.
  bool provisional = false;
};

/// Keeps the first finding of each kind at each pair of lines.
class FindingLog {
 public:
  /// `message` is called only for a new finding.
  template <class Message>
  void add(FaultKind kind, const Site* site, const Site* other, bool provisional, Message&& message) {
    const int other_line = other != nullptr ? other->line : 0;
    if (seen_.size() >= kMostPerKind && count_of(kind, provisional) >= kMostPerKind) return;
    if (seen_.emplace(kind, site->line, other_line, provisional).second)
      findings_.push_back({kind, message(), site->line, other_line, provisional});
  }

  const std::vector<Finding>& findings() const { return findings_; }
  /// Whether no finding can have been dropped.
  bool is_whole() const { return findings_.size() < kMostPerKind; }

 private:
  static constexpr size_t kMostPerKind = 100;

  size_t count_of(FaultKind kind, bool provisional) const {
    return std::count_if(findings_.begin(), findings_.end(), [&](const Finding& finding) {
      return finding.kind == kind && finding.provisional == provisional;
    });
  }

  std::set<std::tuple<FaultKind, int, int, bool>> seen_;
  std::vector<Finding> findings_;
};

}  // namespace ptolab
