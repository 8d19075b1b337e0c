// From the simulator's ranking to what a card can measure, and to Autofuse's top-N format.
#pragma once

#include "experiments/tuning/shortlist_choice.h"
#include "hw/results/result_record.h"

namespace ptolab {

/// Writes what choose_shortlist picks as a search folder (hw/pgo/search_folder.h). If their
/// request asks for the vendor's auto mode, that is one more variant. The result has a record for each
/// variant, and a note for each candidate that no card can run.
ResultSet export_search(const Tuning& tuning, const std::string& folder, const ShortlistSize& size = {});

struct ShortlistSpan {
  double percent = 0;                    ///< How much longer the slowest variant takes than the fastest.
  std::map<std::string, size_t> values;  ///< How many there are of each kind of choice that varies.
};
ShortlistSpan span_of(const ResultSet& exported);

/// The detail `hash` that each ranked candidate would have in an exported search. It covers the kernels, the
/// launch, the chip and the scalars.
std::vector<std::string> identities_of(const Tuning& tuning);

/// The `count` fastest. One that is in `exported` has its tiling key there; the others' keys follow.
std::string to_topn_bytes(const Tuning& tuning, int count, const ResultSet& exported = {});

/// The scalars of the first task, as NAME=VALUE words for --arg or a table of measurements.
std::string scalar_arguments(const Runnable& runnable);
/// Those of a .pto kernel, or a graph's dimensions in the same form.
std::string job_arguments(const Runnable& runnable);

}  // namespace ptolab
