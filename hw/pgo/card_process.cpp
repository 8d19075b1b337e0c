#include "hw/pgo/card_process.h"

#include <chrono>
#include <sstream>

#include "hw/ascend/card_chip.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

using Clock = std::chrono::steady_clock;

// The runtime's own time-outs come first. These are for a call into it that never returns.
constexpr double kOpenSeconds = 300;
constexpr double kGraceSeconds = 2;
constexpr double kSlowestBytesPerSecond = 1e7;
constexpr double kLongestSeconds = 1e8;

constexpr std::string_view kDone = "done ", kWrongCard = "refused ";

}  // namespace

struct CardProcess::Remote {
  Remote(const Cann& cann, int id, const LaunchPlan& plan) : card(cann, id), bench(cann, card, plan) {}
  Card card;
  Bench bench;
};

CardProcess::CardProcess(Cann cann, int card, const LaunchPlan& plan)
    : cann_(std::move(cann)), card_(card), plan_(plan) {
  open();
}

/// A reply is "done", "refused" or a kind of fault, then a space and the rest.
std::string CardProcess::serve(const std::string& request) try {
  std::istringstream words(request);
  std::string action, answer;
  size_t variant = 0;
  words >> action >> variant;
  if (action == "open") {
    remote_ = std::make_shared<Remote>(cann_, card_, plan_);
    const CardFacts& facts = remote_->card.facts();
    answer = fmt::format("{} {} {}", kTimeSourceNames[facts.source], facts.vector_cores, facts.soc);
  }
  if (action == "verify") remote_->bench.verify(variant);
  if (action == "sample") answer = fmt::format("{}", remote_->bench.sample(variant));
  if (action == "close") remote_.reset();
  return std::string(kDone) + answer;
} catch (const KernelFault& fault) {
  return fmt::format("{} {}", kFaultKindNames[fault.kind], fault.what());
} catch (const std::runtime_error& error) {
  if (request == "open" && dynamic_cast<const InputError*>(&error) != nullptr)
    return std::string(kWrongCard) + error.what();
  return fmt::format("{} {}", kFaultKindNames[FaultKind::Crashed], error.what());
}

std::string CardProcess::ask(const std::string& request, double timeout_s) {
  const Clock::time_point deadline =
      Clock::now() + std::chrono::duration_cast<Clock::duration>(
                         std::chrono::duration<double>(std::min(timeout_s, kLongestSeconds)));
  JobOutcome outcome;
  try {
    const InterruptScope watchdog([&] {
      if (Clock::now() > deadline)
        throw KernelFault(FaultKind::Hung,
                          "a call into the runtime did not return, so its process was killed");
    });
    pool_->run(1, [&](size_t) { return request; }, [&](size_t, const JobOutcome& done) { outcome = done; });
    if (!outcome.failure.empty()) throw KernelFault(FaultKind::Crashed, outcome.failure);
  } catch (const KernelFault&) {
    pool_.reset();
    throw;
  }
  if (outcome.reply.starts_with(kDone)) return outcome.reply.substr(kDone.size());
  if (outcome.reply.starts_with(kWrongCard)) throw WrongCard(outcome.reply.substr(kWrongCard.size()));
  const size_t space = outcome.reply.find(' ');
  throw KernelFault(kFaultKindNames.find(outcome.reply.substr(0, space)).value(),
                    outcome.reply.substr(space + 1));
}

void CardProcess::open() try {
  pool_.emplace([this](const std::string& request) { return serve(request); },
                WorkerOptions{1, 2 * kLongestSeconds});
  std::istringstream words(ask("open", kOpenSeconds));
  std::string source;
  words >> source >> facts_.vector_cores >> facts_.soc;
  facts_.source = kTimeSourceNames.find(source).value();
} catch (const KernelFault& fault) {
  pool_.reset();
  throw MissingError(fmt::format("cannot open card {}: {}", card_, fault.what()));
}

void CardProcess::close() noexcept {
  try {
    if (pool_) ask("close", 3 * plan_.options.timeout_s + kGraceSeconds);
  } catch (const std::exception& error) {
    fmt::print(stderr, "card {} was not released in order: {}\n", card_, error.what());
  }
  pool_.reset();
}

std::string CardProcess::ask_of_variant(std::string_view action, size_t variant, double waits) {
  if (!pool_) open();
  double bytes = 0;
  for (const PlanBuffer& buffer : plan_.buffers) bytes += static_cast<double>(buffer.bytes);
  bytes *= static_cast<double>(sets_of_buffers(plan_, plan_.l2_bytes));
  if (plan_.variants.at(variant).needs_restoring) bytes *= waits + 1;
  try {
    return ask(fmt::format("{} {}", action, variant),
               waits * plan_.options.timeout_s + kGraceSeconds + bytes / kSlowestBytesPerSecond);
  } catch (const KernelFault& fault) {
    if (fault.kind != FaultKind::Wrong) close();
    throw;
  }
}

void CardProcess::verify(size_t variant) { ask_of_variant("verify", variant, 2); }

double CardProcess::sample(size_t variant) {
  return std::stod(ask_of_variant("sample", variant, plan_.options.warmups + 2.0));
}

}  // namespace ptolab
