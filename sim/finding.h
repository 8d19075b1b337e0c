#pragma once

#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/ir/cpp_spelling.h"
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
  Location where;
  Location other;  ///< Of the earlier op, where two are involved.
  /// It may be the doing of a made-up argument, so `check` looks for values that avoid it.
  bool provisional = false;
};

/// Keeps the first finding of each kind at each pair of places.
class FindingLog {
 public:
  /// `message` is called only for a new finding.
  template <class Message>
  void add(FaultKind kind, const Site* site, const Site* other, bool provisional, Message&& message) {
    const Location earlier = other != nullptr ? other->where : Location{};
    if (seen_.size() >= kMostPerKind && count_of(kind, provisional) >= kMostPerKind) return;
    if (seen_.emplace(kind, site->where, earlier, provisional).second)
      findings_.push_back({kind, spelt_for(site->where, message()), site->where, earlier, provisional});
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

  std::set<std::tuple<FaultKind, Location, Location, bool>> seen_;
  std::vector<Finding> findings_;
};

}  // namespace ptolab
