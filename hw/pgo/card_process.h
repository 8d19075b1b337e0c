#pragma once

#include "hw/ascend/bench.h"
#include "support/workers.h"

namespace ptolab {

/// A Bench in a process of its own. A variant that crashes or hangs, on the card or on the host, costs only
/// that process: the next call starts another, which opens the card afresh.
class CardProcess {
 public:
  /// Opens the card, or throws MissingError, as a later call does if the card cannot be opened again.
  /// Throws WrongCard if it is not the plan's chip.
  CardProcess(Cann cann, int card, const LaunchPlan& plan);
  ~CardProcess() { close(); }

  const CardFacts& facts() const { return facts_; }
  /// As those of Bench, but every failure of the variant is a KernelFault.
  void verify(size_t variant);
  double sample(size_t variant);

 private:
  /// Exists only in the other process.
  struct Remote;

  void open();
  void close() noexcept;
  std::string ask(const std::string& request, double timeout_s);
  std::string ask_of_variant(std::string_view action, size_t variant, double waits);
  std::string serve(const std::string& request);

  const Cann cann_;
  const int card_;
  const LaunchPlan& plan_;
  CardFacts facts_;
  std::optional<WorkerPool> pool_;

  std::shared_ptr<Remote> remote_;
};

}  // namespace ptolab
