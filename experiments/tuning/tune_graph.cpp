#include "experiments/tuning/tune_graph.h"

#include <algorithm>
#include <set>

#include "experiments/tuning/choices.h"
#include "experiments/tuning/knob_search.h"

namespace ptolab {
namespace {

/// How many of a kernel's runners-up are tried within the whole graph, where L2 and the cores are shared.
constexpr size_t kAlternatives = 2;

void list_value(Knob& knob, const std::string& value) {
  if (std::ranges::find(knob.values, value) != knob.values.end()) return;
  knob.values.push_back(value);
  if (is_numeric(knob))
    std::ranges::sort(knob.values, {}, [](const std::string& text) { return std::pair(text.size(), text); });
}

class GraphTuner {
 public:
  GraphTuner(Compilation& graph, std::string path, const Build& standard, CandidateRunner& runner,
             const TuneOptions& options)
      : graph_(graph), path_(std::move(path)), runner_(runner), options_(options), kernels_(graph.knobs()) {
    BuildOptions plain{options.fixed.compile, options.fixed.settings, {}, {}, false, options.fixed.blocks};
    add_start("default", standard);
    BuildOptions greedy = plain;
    greedy.greedy = true;
    try_start("greedy", greedy);
    plain.tuned = options.fixed.tuned;
    if (!plain.tuned.empty()) try_start("table", plain);
  }

  GraphSearch search(bool check) {
    for (size_t i = 0; i < kernels_.size(); ++i) runner_.expect(expected_runs(i));
    // A fault of the request shows in the default schedule, before a search has cost anything.
    if (kernels_.size() != 1) run_whole(starts_, 1);
    for (size_t i = 0; i < kernels_.size(); ++i) search_kernel(static_cast<int>(i));
    if (kernels_.size() != 1) combine();
    const std::vector<CompileOptions> space = choice_space(nullptr, options_.fixed.compile);
    vary_choices(
        result_.attempts, [&](const Candidate&) { return space; }, runner_, false, options_.exhaustive);
    vary_order();
    if (options_.for_shortlist) vary_depth();
    if (check) check_leaders();
    return std::move(result_);
  }

 private:
  void add_start(const std::string& label, const Build& build) {
    starts_.push_back({.file = path_,
                       .choices = build.graph.tasks.at(0).compiled.choices,
                       .build = {.compile = options_.fixed.compile, .settings = build.settings},
                       .label = label});
    // A single kernel's choices can be set like knobs.
    for (const auto& [name, value] : options_.fixed.settings)
      if (name.ends_with("sync") || name.ends_with("memory") || name.ends_with("reorder") ||
          name.ends_with("lead"))
        starts_.back().build.settings[name] = value;
  }

  void try_start(const std::string& label, const BuildOptions& build) {
    try {
      add_start(label, graph_.build(build));
    } catch (const InputError&) {
      // A start that does not fit what is fixed is merely no start.
    }
  }

  /// Equal kernels are tuned as one, unless some knob is set for a single kernel.
  size_t first_like(size_t kernel) const {
    const auto is_for_one = [](const auto& setting) { return setting.first.find('.') != std::string::npos; };
    if (std::ranges::any_of(options_.fixed.settings, is_for_one)) return kernel;
    return std::ranges::find(kernels_, kernels_[kernel].key, &KernelKnobs::key) - kernels_.begin();
  }

  int expected_runs(size_t kernel) const {
    return first_like(kernel) == kernel ? std::min(options_.budget, 100'000) : 0;
  }

  bool is_fixed(const KernelKnobs& kernel, const std::string& knob) const {
    const auto has = [&](const std::string& name) {
      const auto found = options_.fixed.settings.find(name);
      return found != options_.fixed.settings.end() && !found->second.empty();
    };
    return has(knob) || has(kernel.prefix + knob) || (knob == "cores" && options_.fixed.blocks) ||
           (knob == "buffers" && options_.fixed.compile.buffers);
  }

  static Candidate with_schedule(const Candidate& base, const KernelKnobs& kernel, const KnobSettings& own) {
    Candidate candidate{.file = base.file, .choices = base.choices, .build = base.build};
    for (const auto& [knob, value] : own) candidate.build.settings[kernel.prefix + knob] = value;
    return candidate;
  }

  /// For the kernel `first` and those like it.
  Candidate with_schedule_for_all(const Candidate& base, size_t first, const KnobSettings& own) const {
    Candidate candidate = with_schedule(base, kernels_[first], own);
    for (size_t i = first + 1; i < kernels_.size(); ++i)
      if (first_like(i) == first)
        for (const auto& [knob, value] : own) candidate.build.settings[kernels_[i].prefix + knob] = value;
    return candidate;
  }

  /// The kernel with the values that the search may take: the listed ones and those of the starts.
  KernelKnobs open_knobs(KernelKnobs kernel) const {
    for (Knob& knob : kernel.knobs) {
      if (is_fixed(kernel, knob.name)) knob.values.clear();
      for (const Candidate& start : starts_)
        list_value(knob, start.build.settings.at(kernel.prefix + knob.name));
    }
    return kernel;
  }

  void search_kernel(int index) {
    const KernelKnobs kernel = open_knobs(kernels_[index]);
    runner_.expect(-expected_runs(index));
    if (const size_t twin = first_like(index); twin != static_cast<size_t>(index)) {
      result_.kernels.push_back({kernel});
      return leaders_.push_back(std::vector(leaders_[twin]));
    }

    std::vector<KnobSettings> starts;
    for (const Candidate& start : starts_) starts.push_back(start.schedule_of(kernel));
    const auto estimate = [&](const KnobSettings& settings) { return graph_.estimate_us(index, settings); };
    KnobSearch search(kernel.knobs, estimate, starts, options_.exhaustive ? SIZE_MAX : options_.budget,
                      options_.seed);
    runner_.expect(static_cast<int>(search.planned()));

    std::vector<Attempt> attempts;
    for (std::vector<KnobSettings> batch; !(batch = search.next_batch()).empty();) {
      std::vector<Candidate> candidates;
      for (const KnobSettings& settings : batch) {
        Candidate& candidate = candidates.emplace_back(with_schedule(starts_[0], kernel, settings));
        candidate.estimate_us = estimate(settings);
        if (kernels_.size() > 1) candidate.build.only_kernel = index;
        for (size_t i = 0; i < starts.size(); ++i)
          if (starts[i] == settings) add_label(candidate, starts_[i].label);
      }
      std::vector<std::optional<double>> times;
      const size_t vital = kernels_.size() == 1 && attempts.empty() ? 1 : 0;
      for (Attempt& attempt : runner_.run(candidates, false, vital)) {
        times.push_back(attempt.is_timed() ? std::optional(attempt.candidate.time_us) : std::nullopt);
        attempts.push_back(std::move(attempt));
      }
      search.report(times);
    }

    result_.kernels.push_back({kernel, search.schedules(), search.considered(), search.fitting()});
    for (const Attempt& attempt : attempts) result_.kernels.back().tried.push_back(attempt.candidate);
    leaders_.emplace_back();
    for (const size_t i : fastest_first(attempts))
      if (leaders_.back().size() <= kAlternatives)
        leaders_.back().push_back(attempts[i].candidate.schedule_of(kernel));
    if (kernels_.size() == 1) result_.attempts = std::move(attempts);
  }

  static void add_label(Candidate& candidate, const std::string& label) {
    candidate.label += (candidate.label.empty() ? "" : "+") + label;
  }

  void run_whole(const std::vector<Candidate>& candidates, size_t vital = 0) {
    std::vector<Candidate> fresh;
    for (const Candidate& candidate : candidates) {
      if (tried_.insert(candidate.build.settings).second) {
        fresh.push_back(candidate);
      } else if (!candidate.label.empty()) {
        for (Candidate& same : fresh)
          if (same.build.settings == candidate.build.settings) add_label(same, candidate.label);
      }
    }
    runner_.expect(static_cast<int>(fresh.size()));
    for (Attempt& attempt : runner_.run(fresh, false, vital)) result_.attempts.push_back(std::move(attempt));
  }

  /// Times the kernels' winners as a whole graph, then swaps each kind of kernel's schedule.
  void combine() {
    Candidate winners = starts_[0];
    for (size_t i = 0; i < kernels_.size(); ++i)
      if (!leaders_[i].empty()) winners = with_schedule(winners, kernels_[i], leaders_[i][0]);
    winners.label.clear();
    run_whole({winners});

    const size_t most = result_.attempts.size() + options_.budget / 2;
    for (size_t i = 0; i < kernels_.size() && result_.attempts.size() < most; ++i) {
      if (first_like(i) != i) continue;
      const std::vector<size_t> order = fastest_first(result_.attempts);
      if (order.empty()) return;
      const Candidate& best = result_.attempts[order[0]].candidate;
      std::vector<Candidate> candidates{with_schedule_for_all(best, i, starts_[0].schedule_of(kernels_[i]))};
      for (const KnobSettings& own : leaders_[i]) candidates.push_back(with_schedule_for_all(best, i, own));
      run_whole(candidates);
    }
  }

  /// Whether a kernel is reordered by default rests on its estimate, so the winner is timed both ways.
  void vary_order() {
    const std::vector<size_t> order = fastest_first(result_.attempts);
    const auto fixes_order = [](const auto& setting) { return setting.first.ends_with("reorder"); };
    if (order.empty() || options_.fixed.compile.reorder ||
        std::ranges::any_of(options_.fixed.settings, fixes_order))
      return;
    std::vector<Candidate> candidates;
    for (const char* value : {"false", "true"}) {
      const Candidate& best = result_.attempts[order[0]].candidate;
      candidates.push_back(
          {.file = best.file, .choices = best.choices, .build = best.build, .estimate_us = best.estimate_us});
      candidates.back().build.settings["reorder"] = value;
    }
    runner_.expect(static_cast<int>(candidates.size()));
    for (Attempt& attempt : runner_.run(candidates, false))
      if (std::ranges::count(result_.attempts, attempt.kernel_hash, &Attempt::kernel_hash) == 0)
        result_.attempts.push_back(std::move(attempt));
  }

  /// The search seldom runs a depth that the estimate finds poor, but a card should see each.
  void vary_depth() {
    const std::vector<size_t> order = fastest_first(result_.attempts);
    if (order.empty()) return;
    std::vector<Candidate> candidates;
    for (const char* depth : {"1", "2", "3"}) {
      Candidate candidate = result_.attempts[order[0]].candidate;
      for (const KernelKnobs& kernel : kernels_)
        if (!is_fixed(kernel, "buffers") && candidate.build.settings.contains(kernel.prefix + "buffers"))
          candidate = with_schedule(candidate, kernel, {{"buffers", depth}});
      const auto has_run = [&](const Attempt& each) {
        return each.candidate.build.settings == candidate.build.settings;
      };
      if (std::ranges::none_of(result_.attempts, has_run)) candidates.push_back(std::move(candidate));
    }
    runner_.expect(static_cast<int>(candidates.size()));
    for (Attempt& attempt : runner_.run(candidates, false))
      if (attempt.is_timed() &&
          std::ranges::count(result_.attempts, attempt.kernel_hash, &Attempt::kernel_hash) == 0)
        result_.attempts.push_back(std::move(attempt));
  }

  /// Until the fastest that remain have all passed the checker.
  void check_leaders() {
    std::set<size_t> checked;
    for (;;) {
      std::vector<size_t> places = fastest_first(result_.attempts);
      places.resize(std::min<size_t>(places.size(), std::max(options_.check_best, 1)));
      std::erase_if(places, [&](size_t i) { return !checked.insert(i).second; });
      if (places.empty()) return;
      std::vector<Candidate> candidates;
      for (const size_t i : places) candidates.push_back(result_.attempts[i].candidate);
      runner_.expect(static_cast<int>(places.size()));
      std::vector<Attempt> attempts = runner_.run(candidates, true);
      for (size_t k = 0; k < places.size(); ++k) result_.attempts[places[k]] = std::move(attempts[k]);
    }
  }

  Compilation& graph_;
  std::string path_;
  CandidateRunner& runner_;
  const TuneOptions& options_;
  const std::vector<KernelKnobs> kernels_;
  std::vector<Candidate> starts_;                   ///< The default comes first.
  std::vector<std::vector<KnobSettings>> leaders_;  ///< For each kernel, its fastest schedules.
  std::set<KnobSettings> tried_;
  GraphSearch result_;
};

}  // namespace

GraphSearch search_graph(Compilation& graph, const std::string& path, const Build& standard,
                         CandidateRunner& runner, const TuneOptions& options, bool check) {
  return GraphTuner(graph, path, standard, runner, options).search(check);
}

}  // namespace ptolab
