#include "hw/pgo/runner.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "hw/ascend/card_chip.h"
#include "hw/ascend/card_lock.h"
#include "hw/pgo/card_process.h"
#include "hw/pgo/own_files.h"
#include "hw/pgo/search_folder.h"
#include "hw/pgo/tiling_library.h"
#include "support/files.h"
#include "support/number_in.h"

namespace ptolab {
namespace {

namespace fs = std::filesystem;

struct RunnerArguments {
  int card;
  uint32_t aiv_num, ub_size;
  std::string kernel_name, tiling_library, manifest, result;
  int topn;
};

uint32_t bounded_number(const std::string& text, std::string_view name, uint32_t least, uint32_t most) {
  const std::optional<uint32_t> value = number_in<uint32_t>(text);
  if (!value || *value < least || *value > most)
    fail("{} must be from {} to {}, but is '{}'", name, least, most, text);
  return *value;
}

const std::string& readable(const std::string& path, std::string_view name) {
  if (access(path.c_str(), R_OK) != 0) fail("cannot read {} '{}': {}", name, path, std::strerror(errno));
  return path;
}

RunnerArguments parse_arguments(const std::vector<std::string>& words) {
  if (words.size() != 8)
    fail(
        "there must be 8 arguments, but there are {}\nusage: {} DEVICE_ID AIV_NUM UB_SIZE KERNEL_NAME "
        "FOLDER/libtiling.so FOLDER/{} RESULT TOPN",
        words.size(), kRunnerName, kManifestName);
  const auto is_plain = [](unsigned char c) { return c == '_' || (c < 0x80 && std::isalnum(c) != 0); };
  if (words[3].empty() || !std::ranges::all_of(words[3], is_plain))
    fail("kernel_name must be letters, digits and underscores, but is '{}'", words[3]);
  if (words[6].empty()) fail("result must be a path, but is empty");
  return {static_cast<int>(bounded_number(words[0], "device_id", 0, INT32_MAX)),
          bounded_number(words[1], "aiv_num", 1, UINT32_MAX),
          bounded_number(words[2], "ub_size", autofuse::kReservedUbBytes + 1, UINT32_MAX),
          words[3],
          readable(words[4], "tiling_so"),
          readable(words[5], "dynamic_kernel"),
          words[6],
          static_cast<int>(bounded_number(words[7], "topn", 1, kMostTopn))};
}

/// Autofuse prescribes the temporary's name. It gets that name only when it is whole.
void publish(const std::string& path, const std::string& temporary, std::string_view bytes) {
  if (std::error_code ignored; fs::exists(path, ignored) && !fs::is_regular_file(path, ignored))
    fail("cannot write {}: it is not a regular file", path);
  unlink(temporary.c_str());
  write_file(temporary, bytes);
  if (rename(temporary.c_str(), path.c_str()) == 0) return;
  const int error = errno;
  unlink(temporary.c_str());
  fail("cannot write {}: {}", path, std::strerror(error));
}

class Runner {
 public:
  explicit Runner(RunnerArguments arguments)
      : arguments_(std::move(arguments)),
        lock_(arguments_.card),
        library_(arguments_.tiling_library),
        search_(read_search(arguments_.manifest)),
        cann_(find_cann()),
        records_(search_.simulated) {
    if (library_.key_count() != search_.tilings.size()) refuse_library();
    require_own_measurements(fs::path(arguments_.manifest).parent_path(), search_.name);
    require_own_topn(arguments_.result);
  }

  /// Returns whether any variant has a time.
  bool run() {
    CardProcess card(cann_, arguments_.card, search_.plan);
    const CardFacts facts = card.facts();
    const auto cores = static_cast<uint32_t>(facts.vector_cores > 0
                                                 ? std::min<int64_t>(arguments_.aiv_num, facts.vector_cores)
                                                 : arguments_.aiv_num);
    for (size_t key = 0; key < records_.size(); ++key) start_record(key, facts, cores);
    const std::optional<TilingLibrary::Solutions> solutions =
        library_.search(arguments_.topn, {1, cores, cores / kVectorCoresPerBlock, arguments_.ub_size, {}},
                        [&](std::vector<autofuse::Perf>& perfs) { measure(card, perfs); });
    for (const ResultRecord& record : records_)
      if (!record.time_us) fmt::print(stderr, "{}: {}\n", record.label(), record.failure);
    solutions ? publish_all(*solutions, facts.source) : publish_failures();
    return solutions.has_value();
  }

 private:
  [[noreturn]] void refuse_library() const {
    fail("{} is not the tiling library of the search in {}", arguments_.tiling_library, arguments_.manifest);
  }

  /// Until it is measured, a record says why the library might not offer it.
  void start_record(size_t key, const CardFacts& facts, uint32_t cores) {
    ResultRecord& record = records_[key];
    const autofuse::AutofuseTilingData tiling = tiling_of(search_.tilings[key]);
    record.time_us.reset();
    record.pipes_us.clear();
    record.details.erase("model");
    record.details["card"] = facts.soc;
    record.set_conditions(search_.plan.conditions);
    record.source = facts.source;
    record.failure =
        fmt::format("skipped: it needs {} vector cores and {} bytes of UB, and may have {} and {}",
                    tiling.corenum, tiling.ub_size, cores, arguments_.ub_size - autofuse::kReservedUbBytes);
  }

  /// Returns false if the variant failed, which its record then says.
  bool attempt(size_t key, const std::function<void()>& action) {
    try {
      action();
      return true;
    } catch (const KernelBuildError& error) {
      records_[key].failure = fmt::format("not built: {}", error.what());
    } catch (const KernelFault& fault) {
      records_[key].failure = fmt::format("{}: {}", kFaultKindNames[fault.kind], fault.what());
    }
    return false;
  }

  void measure(CardProcess& card, std::vector<autofuse::Perf>& perfs) {
    struct Entrant {
      autofuse::Perf* perf;
      size_t key;
      std::vector<double> times_us;
      bool failed = false;
    };
    tried_any_ = true;
    std::vector<Entrant> entrants;
    for (autofuse::Perf& perf : perfs) {
      const size_t key = library_.key_of(perf.tiling_data);
      if (image_of(perf.tiling_data) != search_.tilings[key].tiling) refuse_library();
      const bool is_sound = attempt(key, [&] {
        for (const PlanLaunch& launch : search_.plan.variants[key].launches)
          build_kernel_library(cann_, search_.plan.arch, launch.code);
        card.verify(key);
      });
      if (is_sound) entrants.push_back({&perf, key});
    }
    // In turns, each starting one further on, so that neither drift nor a fixed neighbour favours anyone.
    for (int round = 0; round < search_.plan.options.repeats; ++round) {
      for (size_t i = 0; i < entrants.size(); ++i) {
        Entrant& entrant = entrants[(round + i) % entrants.size()];
        entrant.failed = entrant.failed ||
                         !attempt(entrant.key, [&] { entrant.times_us.push_back(card.sample(entrant.key)); });
      }
    }
    for (const Entrant& entrant : entrants) {
      if (entrant.failed) continue;
      ResultRecord& record = records_[entrant.key];
      record.failure.clear();
      record.set_spread(spread_of(entrant.times_us));
      entrant.perf->best_perf = 1e3 * *record.time_us;
    }
  }

  std::string beside(const std::string& name) const {
    return fs::path(arguments_.manifest).replace_filename(name);
  }

  void publish_beside(const std::string& name, std::string_view bytes) const {
    publish(beside(name), fmt::format("{}.tmp.{}", beside(name), getpid()), bytes);
  }

  /// An earlier result would go on recommending what has failed now. If all were skipped, nothing is new.
  void publish_failures() const {
    if (!tried_any_) fail("no candidate of {} could be measured", arguments_.kernel_name);
    unlink(arguments_.result.c_str());
    unlink(beside(search_.name + kSearchFileEnding).c_str());
    publish_beside(kMeasuredName, to_csv(ResultSet{kMeasuredName, records_}));
    fmt::print(stderr, "{}{}no candidate of {} could be measured\n", kRunnerName, kRunnerNoResultMark,
               arguments_.kernel_name);
  }

  /// The result comes last, so whoever finds it new finds the others new too.
  void publish_all(const TilingLibrary::Solutions& solutions, TimeSource source) const {
    const std::string result = to_topn_bytes(solutions.best);
    publish_beside(kMeasuredName, to_csv(ResultSet{kMeasuredName, records_}));
    // The format has no place for a source, so a stand-in's lines are made to differ from a card's.
    const std::string mark =
        source == TimeSource::Measured ? "" : fmt::format(" {}", kTimeSourceNames[source]);
    std::string lines;
    for (const autofuse::Perf& perf : solutions.kept)
      lines += search_line(image_of(perf.tiling_data), perf.best_perf) + mark + '\n';
    publish_beside(search_.name + kSearchFileEnding, lines);
    publish(arguments_.result, arguments_.result + ".tmp", result);
  }

  const RunnerArguments arguments_;
  const CardLock lock_;
  TilingLibrary library_;
  const ExportedSearch search_;
  const Cann cann_;
  std::vector<ResultRecord> records_;
  bool tried_any_ = false;
};

}  // namespace

int run_pgo_runner(const std::vector<std::string>& arguments) {
  try {
    return Runner(parse_arguments(arguments)).run() ? 0 : 1;
  } catch (const WrongCard& error) {
    fmt::print(stderr, "{}{}{}\n", kRunnerName, kRunnerWrongCardMark, error.what());
  } catch (const MissingError& error) {
    fmt::print(stderr, "{}{}{}\n", kRunnerName, kRunnerMissingMark, error.what());
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: error: {}\n", kRunnerName, error.what());
  }
  return 1;
}

}  // namespace ptolab
