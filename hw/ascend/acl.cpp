#include "hw/ascend/acl.h"

#include <dlfcn.h>

#include <algorithm>

namespace ptolab {
namespace {

/// Global, because kernel libraries name no runtime library and take its symbols from the process.
constexpr int kOpenFlags = RTLD_NOW | RTLD_GLOBAL | RTLD_NODELETE;

constexpr std::array<std::pair<int, std::string_view>, 28> kMeanings{
    {{100000, "bad parameter"},
     {100001, "not initialised"},
     {100002, "initialised already"},
     {100037, "finalised already"},
     {107000, "bad parameter"},
     {107001, "bad device id"},
     {107002, "the thread has no context"},
     {107003, "the stream belongs to another context"},
     {107006, "invalid event timestamp"},
     {107007, "reversed event timestamps"},
     {107008, "unaligned address"},
     {107017, "bad handle"},
     {207000, "unsupported feature"},
     {207001, "the card is out of memory"},
     {207007, "out of events"},
     {207008, "out of streams"},
     {500000, "internal error"},
     {507000, "internal error"},
     {507008, "SoC version error"},
     {507014, "AI core timeout"},
     {507015, "AI core exception"},
     {507017, "AICPU timeout"},
     {507018, "AICPU exception"},
     {507033, "device set-up failed"},
     {507034, "vector core timeout"},
     {507035, "vector core exception"},
     {507046, "the stream timed out"},
     {507899, "internal error of the driver"}}};

/// The toolkit's own copy comes before any that the loader would find.
void* open_first(const Cann& cann, std::initializer_list<const char*> names, std::string& errors) {
  for (const std::string& folder : {cann.root + "/lib64/", std::string()}) {
    for (const char* name : names) {
      if (void* library = dlopen((folder + name).c_str(), kOpenFlags)) return library;
      const char* error = dlerror();
      if (!folder.empty()) errors += fmt::format("\n  {}", error);
    }
  }
  return nullptr;
}

}  // namespace

Acl load_acl(const Cann& cann) {
  std::string errors, ignored;
  void* const runtime = open_first(cann, {"libruntime.so"}, ignored);
  void* const library = open_first(cann, {"libacl_rt.so", "libascendcl.so"}, errors);
  if (library == nullptr)
    throw MissingError(fmt::format(
        "cannot load CANN's ACL runtime; source {}/set_env.sh, and see that the driver is installed:{}",
        cann.root, errors));
  const auto find = [&]<class Signature>(AclFunction<Signature>& function) {
    void* address = dlsym(library, function.name);
    if (address == nullptr && runtime != nullptr) address = dlsym(runtime, function.name);
    function.call = reinterpret_cast<Signature*>(address);
  };
  const auto require = [&](auto& function) {
    find(function);
    if (function.call == nullptr)
      throw MissingError(
          fmt::format("the ACL runtime in {} has no {}; a later CANN is needed", cann.root, function.name));
  };
  const auto each = [](const auto& action, auto&... functions) { (action(functions), ...); };
  Acl acl;
  each(require, acl.init, acl.finalize, acl.device_count, acl.set_device, acl.reset_device, acl.soc_name,
       acl.create_stream, acl.create_event, acl.destroy_stream, acl.destroy_event, acl.free, acl.synchronise,
       acl.malloc, acl.memcpy, acl.memset, acl.memset_async, acl.record_event, acl.elapsed_ms);
  each(find, acl.recent_error, acl.get_device, acl.force_reset_device, acl.synchronise_device,
       acl.force_destroy_stream, acl.abort_stream, acl.limit_kernels, acl.device_info, acl.capability,
       acl.sync_address, acl.old_sync_address, acl.cache_offset, acl.operate_on_cache);
  acl.is_stand_in = dlsym(library, "ptolab_is_stand_in") != nullptr;
  return acl;
}

std::string describe_acl_error(int code) {
  const auto* const known = std::ranges::find(kMeanings, code, &std::pair<int, std::string_view>::first);
  return known == kMeanings.end() ? std::to_string(code) : fmt::format("{} ({})", code, known->second);
}

bool is_acl_timeout(int code) {
  return code == 507014 || code == 507017 || code == 507034 || code == 507046 || code == 507047;
}

}  // namespace ptolab
