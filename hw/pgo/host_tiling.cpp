// The host tiling library of an exported search. ptolab copies this file there, and links it with the table
// of that search. It offers the tilings to the runner, and selects from their times by Autofuse's rules.
#include <algorithm>
#include <cfloat>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "tiling_abi.h"

namespace ptolab::autofuse {

extern const TableEntry kTilingTable[];
extern const uint64_t kTilingCount;

namespace {

struct PgoContext {
  PgoTensorArgs* tensors;
  void* stream;
  BatchCallback measure;
  std::vector<Perf>* kept;
};

std::mutex context_mutex;
std::optional<PgoContext> context;

std::string repr_by_key(const AutofuseTilingData& tiling) {
  return repr_of(tiling, tiling.tiling_key < kTilingCount ? kTilingTable[tiling.tiling_key].choices : "");
}

bool is_within(const AutofuseTilingData& tiling, const ResLimit* limit) {
  return limit == nullptr ||
         (tiling.corenum <= limit->aiv_num && uint64_t{tiling.ub_size} + kReservedUbBytes <= limit->ub_size);
}

/// Leaves the default and what beat it, fastest first. The default is the first that has a time.
void keep_improvements(std::vector<Perf>& perfs) {
  std::erase_if(perfs, [](const Perf& perf) { return !(perf.best_perf > 0 && perf.best_perf < DBL_MAX); });
  if (perfs.empty()) return;
  const Perf standard = perfs[0];
  std::erase_if(perfs, [&](const Perf& perf) { return perf.best_perf >= standard.best_perf; });
  std::sort(perfs.begin(), perfs.end(), [](const Perf& a, const Perf& b) {
    return a.best_perf != b.best_perf ? a.best_perf < b.best_perf
                                      : repr_by_key(a.tiling_data) < repr_by_key(b.tiling_data);
  });
  perfs.push_back(standard);
}

}  // namespace

extern "C" {

uint64_t GetTilingKeyCount() { return kTilingCount; }

size_t GetTilingDataSize() { return sizeof(AutofuseTilingData); }

int64_t FindBestTilingKey(AutofuseTilingData& tiling) {
  return tiling.tiling_key < kTilingCount ? int64_t{tiling.tiling_key} : -1;
}

#ifdef __clang__
#pragma clang diagnostic ignored "-Wreturn-type-c-linkage"
#endif
std::string GetTilingDataRepr(const AutofuseTilingData* tiling) {
  return tiling == nullptr ? "" : repr_by_key(*tiling);
}

int64_t SetTopnPgoContext(PgoTensorArgs* tensors, void* stream, SingleCallback single, BatchCallback batch,
                          std::vector<Perf>* kept) {
  const std::scoped_lock lock(context_mutex);
  if (context || tensors == nullptr || stream == nullptr || single == nullptr || batch == nullptr ||
      kept == nullptr)
    return -1;
  context = {tensors, stream, batch, kept};
  return 0;
}

void ClearTopnPgoContext() {
  const std::scoped_lock lock(context_mutex);
  context.reset();
}

int64_t GenerateMeasuredTopnSolutions(const std::vector<std::map<std::string, std::string>>&, int64_t topn,
                                      std::vector<AutofuseTilingData>& tilings,
                                      std::vector<int64_t>& workspaces, std::vector<int64_t>& block_dims,
                                      ResLimit* limit) {
  std::unique_lock lock(context_mutex);
  const std::optional<PgoContext> current = context;
  lock.unlock();
  if (!current || topn < 1) return -1;

  std::vector<Perf> perfs;
  uint64_t workspace = 0;
  for (uint64_t key = 0; key < kTilingCount; ++key) {
    if (!is_within(kTilingTable[key].tiling, limit)) continue;
    perfs.push_back({kTilingTable[key].tiling, DBL_MAX});
    workspace = std::max(workspace, kTilingTable[key].tiling.workspace0);
  }
  const auto offered = static_cast<uint32_t>(std::min<uint64_t>(workspace, UINT32_MAX));
  if (perfs.empty() || current->measure(current->tensors, current->stream, offered, &perfs) != 0) return -1;
  keep_improvements(perfs);
  if (perfs.empty()) return -1;
  *current->kept = perfs;

  // The default goes to second place, so that a caller who tries two has it to fall back on.
  if (topn > 1 && perfs.size() > 2) std::rotate(perfs.begin() + 1, perfs.end() - 1, perfs.end());
  perfs.resize(std::min<uint64_t>(perfs.size(), topn));
  tilings.clear();
  workspaces.clear();
  block_dims.clear();
  for (const Perf& perf : perfs) {
    tilings.push_back(perf.tiling_data);
    workspaces.push_back(static_cast<int64_t>(perf.tiling_data.workspace0));
    block_dims.push_back(perf.tiling_data.block_dim);
  }
  return 0;
}
}

}  // namespace ptolab::autofuse
