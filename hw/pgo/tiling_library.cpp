#include "hw/pgo/tiling_library.h"

#include <dlfcn.h>

#include <cfloat>

#include "compiler/emit/code.h"
#include "hw/toolchain/build_cache.h"
#include "hw/toolchain/embedded_text.h"
#include "support/error.h"

namespace ptolab {

namespace {

using autofuse::AutofuseTilingData;
using autofuse::Perf;
using autofuse::PgoTensorArgs;

constexpr std::array kRequiredExports{"GenerateMeasuredTopnSolutions",
                                      "SetTopnPgoContext",
                                      "ClearTopnPgoContext",
                                      "GetTilingDataRepr",
                                      "GetTilingKeyCount",
                                      "FindBestTilingKey"};

std::string table_source(const std::vector<TopnRecord>& tilings) {
  std::string text =
      "// The candidates of one search, the simulator's fastest first.\n#include \"tiling_data.h\"\n\n"
      "namespace ptolab::autofuse {\n\nextern const TableEntry kTilingTable[] = {\n";
  for (const TopnRecord& record : tilings) {
    const AutofuseTilingData tiling = tiling_of(record);
    text += fmt::format("    {{{{{}, {}, {}, {}, {}, {}, {}}}, {}}},\n", tiling.block_dim, tiling.corenum,
                        tiling.ub_size, tiling.hbm_size, tiling.workspace0, tiling.tiling_key,
                        tiling.choices_hash, as_string_literal(choices_of(record).value()));
  }
  return text + fmt::format("}};\nextern const uint64_t kTilingCount = {};\n\n}}\n", tilings.size());
}

/// What the library hands back to the callbacks in place of a stream, which lives where the card is driven.
struct CallbackState {
  const TilingLibrary::Measure& measure;
  std::exception_ptr error;
};

long measure_batch(PgoTensorArgs*, void* stream, uint32_t, std::vector<Perf>* perfs) {
  CallbackState& state = *static_cast<CallbackState*>(stream);
  try {
    state.measure(*perfs);
    return 0;
  } catch (...) {
    state.error = std::current_exception();
    return -1;
  }
}

long measure_single(PgoTensorArgs* tensors, void* stream, uint32_t workspace, AutofuseTilingData* tiling,
                    double* nanoseconds) {
  std::vector<Perf> one{{*tiling, DBL_MAX}};
  const long status = measure_batch(tensors, stream, workspace, &one);
  *nanoseconds = one[0].best_perf;
  return status == 0 && *nanoseconds < DBL_MAX ? 0 : -1;
}

}  // namespace

std::map<std::string, std::string> tiling_library_sources(const std::vector<TopnRecord>& tilings) {
  return {{"tiling_data.h", std::string(kTilingDataText)},
          {"tiling_abi.h", std::string(kTilingAbiText)},
          {"host_tiling.cpp", std::string(kHostTilingText)},
          {"tiling_table.cpp", table_source(tilings)}};
}

std::string build_tiling_library(const std::vector<TopnRecord>& tilings) {
  const std::string compiler = find_host_compiler("the host tiling library");
  const std::map<std::string, std::string> sources = tiling_library_sources(tilings);
  const auto build = [&](const std::string& source, const std::string& option, const std::string& other,
                         const std::string& product) {
    return cached_build({stamp_of(compiler), sources.at("tiling_data.h"), sources.at("tiling_abi.h"),
                         sources.at(source), other},
                        product, [&](const ScratchFolder& folder) {
                          for (const auto& [name, text] : sources) folder.write(name, text);
                          const ProcessResult result = run_process(
                              {compiler, "-std=c++20", "-fPIC", option, source, other, "-o", product},
                              {.timeout = std::chrono::minutes(10), .directory = folder.path()});
                          if (!result.succeeded())
                            throw MissingError(fmt::format("cannot build the host tiling library: {} {}: {}",
                                                           compiler, result.ending(), result.errors));
                        });
  };
  // The part that every search shares takes nearly all of the time, so it is an entry of its own.
  return build("tiling_table.cpp", "-shared", build("host_tiling.cpp", "-c", "-O0", "host_tiling.o"),
               "libtiling.so");
}

class TilingLibrary::ActiveCall {
 public:
  explicit ActiveCall(TilingLibrary& owner) : owner_(owner) {
    const std::scoped_lock lock(owner.mutex_);
    if (owner.library_ == nullptr) fail("{} has been unloaded", owner.path_);
    ++owner.active_calls_;
  }
  ActiveCall(const ActiveCall&) = delete;
  ~ActiveCall() {
    const std::scoped_lock lock(owner_.mutex_);
    if (--owner_.active_calls_ == 0) owner_.idle_.notify_all();
  }

  template <class Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(dlsym(owner_.library_, name));
  }

 private:
  TilingLibrary& owner_;
};

TilingLibrary::TilingLibrary(const std::string& path) : path_(path) {
  // Without a slash, the loader would search its own folders.
  std::unique_ptr<void, int (*)(void*)> library(
      dlopen(absolute_path(path).c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE), dlclose);
  if (!library) fail("cannot load the tiling library: {}", dlerror());
  for (const char* name : kRequiredExports)
    if (dlsym(library.get(), name) == nullptr) fail("the tiling library {} does not export {}", path, name);
  auto* const size = reinterpret_cast<size_t (*)()>(dlsym(library.get(), "GetTilingDataSize"));
  if (size != nullptr && size() != sizeof(AutofuseTilingData))
    fail("{} has tilings of {} bytes, but ptolab's have {}", path, size(), sizeof(AutofuseTilingData));
  library_ = library.release();
}

uint64_t TilingLibrary::key_count() { return ActiveCall(*this).function<uint64_t()>("GetTilingKeyCount")(); }

size_t TilingLibrary::key_of(AutofuseTilingData tiling) {
  const int64_t key = ActiveCall(*this).function<int64_t(AutofuseTilingData&)>("FindBestTilingKey")(tiling);
  if (key < 0 || static_cast<uint64_t>(key) >= key_count())
    fail("{} chose the tiling key {}, but has only {}", path_, key, key_count());
  return key;
}

std::string TilingLibrary::repr_of(const AutofuseTilingData& tiling) {
  return ActiveCall(*this).function<std::string(const AutofuseTilingData*)>("GetTilingDataRepr")(&tiling);
}

std::optional<TilingLibrary::Solutions> TilingLibrary::search(int topn, autofuse::ResLimit limit,
                                                              const Measure& measure) {
  using SetContext =
      int64_t(PgoTensorArgs*, void*, autofuse::SingleCallback, autofuse::BatchCallback, std::vector<Perf>*);
  using Generate = int64_t(const std::vector<std::map<std::string, std::string>>&, int64_t,
                           std::vector<AutofuseTilingData>&, std::vector<int64_t>&, std::vector<int64_t>&,
                           autofuse::ResLimit*);
  const ActiveCall call(*this);
  Solutions solutions;
  PgoTensorArgs tensors{};
  CallbackState state{measure};
  if (call.function<SetContext>("SetTopnPgoContext")(&tensors, &state, measure_single, measure_batch,
                                                     &solutions.kept) != 0)
    fail("{} refused the context of a search; another may be under way", path_);
  std::vector<AutofuseTilingData> tilings;
  std::vector<int64_t> workspaces, block_dims;
  const int64_t status = call.function<Generate>("GenerateMeasuredTopnSolutions")(
      {}, topn, tilings, workspaces, block_dims, &limit);
  call.function<void()>("ClearTopnPgoContext")();
  if (state.error) std::rethrow_exception(state.error);
  if (status != 0 || tilings.empty()) return std::nullopt;
  if (workspaces.size() != tilings.size() || block_dims.size() != tilings.size() ||
      std::ssize(tilings) > topn)
    fail("{} gave {} tilings, {} workspaces and {} block counts for a top {}", path_, tilings.size(),
         workspaces.size(), block_dims.size(), topn);
  for (size_t i = 0; i < tilings.size(); ++i)
    solutions.best.push_back({image_of(tilings[i]), repr_of(tilings[i]), workspaces[i], block_dims[i]});
  return solutions;
}

void TilingLibrary::unload() {
  std::unique_lock lock(mutex_);
  idle_.wait(lock, [&] { return active_calls_ == 0; });
  if (library_ != nullptr) dlclose(std::exchange(library_, nullptr));
}

}  // namespace ptolab
