#include "lifter/reading.h"

#include <llvm/IR/Function.h>

#include "lifter/entries.h"
#include "lifter/front/compile.h"
#include "lifter/lift/kernel.h"
#include "lifter/prepare/launch_size.h"
#include "lifter/prepare/parameters.h"

namespace ptolab::lifter {
namespace {

/// What a file tests to tell the kinds of core apart.
constexpr std::string_view kCoreMacroStart = "__DAV_";
constexpr std::string_view kAutoMacro = "__PTO_AUTO__";

/// A unit, and the kinds of core that it is the file's text for.
struct Version {
  const CppFile* file = nullptr;
  Unit unit;
  std::vector<CoreKind> cores;
};
using Versions = std::vector<Version>;

std::vector<const Unit*> units_of(const Versions& versions) {
  std::vector<const Unit*> units;
  for (const Version& version : versions) units.push_back(&version.unit);
  return units;
}

class Reading {
 public:
  explicit Reading(const LiftRequest& request) : files(new SourceFiles(request)), request_(request) {}

  std::vector<LiftedKernel> kernels() {
    versions_ = compile_all(false);
    std::vector<LiftedKernel> kernels;
    const std::vector<std::string> names = chosen_kernels();
    // Before any is lifted, since inlining takes the calls that tell of launches.
    std::map<std::string, AsWritten> written;
    for (const Version& version : versions_)
      for (const Definition& definition : version.unit.definitions) {
        if (!llvm::is_contained(names, definition.name)) continue;
        auto& [blocks, words] = written[definition.name];
        if (form_of(definition) == EntryForm::Runtime) words.merge(words_read_by(*definition.function));
        if (definition.is_global && !blocks) blocks = launch_size(*definition.function, simplifier_);
      }
    for (const std::string& name : names) {
      LiftedKernel& kernel = kernels.emplace_back(LiftedKernel{{name}});
      try {
        lift(written[name], kernel);
      } catch (const ClangError&) {
        throw;
      } catch (const InputError& error) {
        kernel.refusal = error;
      }
    }
    return kernels;
  }

  const llvm::IntrusiveRefCntPtr<SourceFiles> files;

 private:
  Versions compile_all(bool automatic) {
    Versions versions;
    for (const CppFile& file : request_.files) {
      const auto add = [&](CoreKind core) {
        versions.push_back({&file, compile_with_entry(file, core, automatic), {core}});
      };
      add(CoreKind::Vector);
      if (files->mentions(kCoreMacroStart))
        add(CoreKind::Cube);
      else
        versions.back().cores.push_back(CoreKind::Cube);
    }
    return versions;
  }

  /// A template may exist for one kind of core alone, so that its instance is an error for the other.
  Unit compile_with_entry(const CppFile& file, CoreKind core, bool automatic) {
    if (!instantiation_.empty()) {
      files->append(file, instantiation_);
      try {
        return compile(file, request_, core, automatic, *files);
      } catch (const ClangError& error) {
        if (!instantiation_error_ || error.file != "--entry") instantiation_error_ = error;
      }
      files->append(file, {});
    }
    return compile(file, request_, core, automatic, *files);
  }

  std::vector<std::string> chosen_kernels() {
    const std::vector<std::string> all = kernels_in(units_of(versions_));
    const std::string& entry = request_.entry;
    const std::vector<std::string> names = entry.empty() ? all : named_by(entry, all, units_of(versions_));
    if (names.empty() && entry.find('<') != std::string::npos) return {instantiate(entry)};
    const std::string& path = request_.files[0].path;
    if (all.empty() && names.empty())
      fail(
          "{} holds no kernel for {}: no __global__ function, no kernel_entry, and no other function that "
          "runs a tile "
          "instruction. For a template, name an instance with --entry{}",
          path, request_.arch == Arch::A5 ? "A5" : "A2/A3",
          files->mentions("__CCE_AICORE__") || files->mentions("__NPU_ARCH__")
              ? "; for another architecture, give its --chip"
              : "");
    if (names.empty()) fail("{} has no kernel '{}'; there are:{}", path, entry, numbered(all, all));
    if (names.size() > 1 && !request_.every_kernel)
      fail("{} holds several kernels; choose one with --entry, by its number or its name:{}", path,
           numbered(all, names));
    return names;
  }

  std::string instantiate(const std::string& entry) {
    instantiation_ = instantiation_of(entry);
    versions_ = compile_all(false);
    for (const Version& version : versions_)
      if (std::string name = instantiated_in(version.unit); !name.empty()) return name;
    if (instantiation_error_) throw ClangError(*instantiation_error_);
    fail("--entry '{}' is no function of {}", entry, request_.files[0].path);
  }

  /// A file is compiled for both kinds of core, but a side counts only if it has work of that kind.
  std::vector<Side> sides_of(const std::string& name, const CppFile& file, const Versions& versions) {
    std::vector<Side> sides;
    for (const Version& version : versions) {
      if (version.file != &file) continue;
      const std::vector<Definition>& all = version.unit.definitions;
      const auto found = std::ranges::find(all, name, &Definition::name);
      if (found == all.end()) continue;
      if (std::ranges::count(all, name, &Definition::name) > 1)
        fail_at(places_.of(*found->function),
                "unsupported: several functions are called {}, so --entry cannot tell them apart", name);
      for (const CoreKind core : version.cores) sides.emplace_back(*found, core, tools_);
    }
    const auto has_own = [](const Side& side) { return side.first_op[side.core] != nullptr; };
    const auto has_foreign = [](const Side& side) { return side.first_op[other_than(side.core)] != nullptr; };
    for (const Side& side : sides)
      if (has_own(side) && has_foreign(side))
        places_.refuse(
            *side.first_op[other_than(side.core)],
            "the {} core would run this instruction of the other kind beside its own; put each kind under "
            "#if defined(__DAV_CUBE__) or __DAV_VEC__",
            kCoreKindNames[side.core]);
    const bool any_ops = llvm::any_of(sides, has_own);
    const bool all_store = llvm::all_of(sides, [](const Side& side) { return side.stores; });
    const bool differ = files->mentions(kCoreMacroStart) || files->mentions("ASCEND_IS_AI");
    std::vector<Side> kept;
    for (const Side& side : sides) {
      // One of two halves has only the side that its instructions are for.
      const bool helps = differ && !(any_ops && request_.files.size() > 1) &&
                         (side.signals || side.is_refused || (side.stores && !(all_store && any_ops)));
      if (!has_foreign(side) && (has_own(side) || helps)) kept.push_back(side);
    }
    if (kept.empty() && !sides.empty()) kept.push_back(sides[0]);
    return kept;
  }

  std::vector<Side> sides_of(const std::string& name, const Versions& versions) {
    std::vector<Side> sides;
    for (const CppFile& file : request_.files)
      for (const Side& side : sides_of(name, file, versions)) sides.push_back(side);
    if (request_.files.size() > 1 && (sides.size() != 2 || sides[0].core == sides[1].core))
      fail("{} and {} are not the cube half and the vector half of one kernel {}", request_.files[0].path,
           request_.files[1].path, name);
    if (sides.empty()) fail("{} does not exist once {} is defined", name, kAutoMacro);
    if (sides[0].core == CoreKind::Vector) std::swap(sides.front(), sides.back());
    return sides;
  }

  bool defines(const CppFile& file, const Definition& definition) const {
    return llvm::any_of(
        llvm::concat<const Version>(versions_, automatic_versions_), [&](const Version& version) {
          return version.file == &file && version.unit.module.get() == definition.function->getParent();
        });
  }

  void lift(const AsWritten& written, LiftedKernel& kernel) {
    std::vector<Side> sides = sides_of(kernel.entry.name, versions_);
    kernel.entry.form = form_of(*sides[0].definition);
    kernel.entry.automatic = llvm::any_of(sides, std::mem_fn(&Side::has_tile_ops)) &&
                             llvm::none_of(sides, std::mem_fn(&Side::assigns));
    const bool is_defined = llvm::any_of(
        request_.settings.definitions, [](const std::string& each) { return each.starts_with(kAutoMacro); });
    if (kernel.entry.automatic && !is_defined && files->mentions(kAutoMacro)) {
      if (automatic_versions_.empty()) automatic_versions_ = compile_all(true);
      sides = sides_of(kernel.entry.name, automatic_versions_);
    }
    kernel.entry.cube_file =
        request_.files.size() > 1 && defines(request_.files[1], *sides[0].definition) ? 1 : 0;
    lift_kernel(sides, written, request_, tools_, kernel);
  }

  const LiftRequest& request_;
  Versions versions_, automatic_versions_;
  std::string instantiation_;
  std::optional<ClangError> instantiation_error_;
  Simplifier simplifier_;
  Places places_{*files};
  Inliner inliner_{simplifier_, places_, request_.most_nesting};
  Tools tools_{simplifier_, inliner_, places_};
};

}  // namespace

LiftAnswer answer(const LiftRequest& request) {
  // Freeing all that clang has made would only cost time.
  Reading& reading = *new Reading(request);
  LiftAnswer result;
  try {
    result.kernels = reading.kernels();
  } catch (const InputError& error) {
    result.refusal = error;
    result.refused_by_clang = dynamic_cast<const ClangError*>(&error) != nullptr;
  }
  result.files_read = reading.files->files_read();
  return result;
}

}  // namespace ptolab::lifter
