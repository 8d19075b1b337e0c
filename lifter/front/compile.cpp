#include "lifter/front/compile.h"

#include <clang/CodeGen/ModuleBuilder.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>
#include <clang/Frontend/MultiplexConsumer.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Frontend/Utils.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>

#include "lifter/front/definitions.h"
#include "lifter/front/own_headers.h"

namespace ptolab::lifter {
namespace {

class FunctionKeeper final : public clang::ASTConsumer {
  bool HandleTopLevelDecl(clang::DeclGroupRef declarations) override {
    keep_functions(declarations);
    return true;
  }
};

class UnitMaker final : public clang::ASTFrontendAction {
 public:
  Unit unit;

 private:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef file) override {
    // A context for each unit, so that its types keep their names.
    context_ = std::make_shared<llvm::LLVMContext>();
    generator_ = clang::CreateLLVMCodeGen(compiler.getDiagnostics(), file, &compiler.getVirtualFileSystem(),
                                          compiler.getHeaderSearchOpts(), compiler.getPreprocessorOpts(),
                                          compiler.getCodeGenOpts(), *context_);
    std::vector<std::unique_ptr<clang::ASTConsumer>> consumers;
    consumers.push_back(std::make_unique<FunctionKeeper>());
    consumers.emplace_back(generator_);
    return std::make_unique<clang::MultiplexConsumer>(std::move(consumers));
  }

  void ExecuteAction() override {
    ASTFrontendAction::ExecuteAction();
    if (getCompilerInstance().getDiagnostics().hasErrorOccurred()) return;
    unit.definitions = definitions_of(*generator_);
    unit.module = {generator_->ReleaseModule(),
                   [context = context_](llvm::Module* module) { delete module; }};
  }

  std::shared_ptr<llvm::LLVMContext> context_;
  clang::CodeGenerator* generator_ = nullptr;
};

/// Prints as clang does, and remembers where the first error is.
class ErrorLog final : public clang::TextDiagnosticPrinter {
 public:
  ErrorLog(llvm::raw_ostream& out, clang::DiagnosticOptions& options, SourceFiles& files)
      : TextDiagnosticPrinter(out, &options), files_(files) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    TextDiagnosticPrinter::HandleDiagnostic(level, diagnostic);
    if (first.line > 0 || !diagnostic.getLocation().isValid()) return;
    const clang::PresumedLoc where = diagnostic.getSourceManager().getPresumedLoc(diagnostic.getLocation());
    if (where.isInvalid() || !files_.is_users(where.getFilename())) return;
    const auto line = static_cast<int>(where.getLine());
    first = {line, static_cast<int>(where.getColumn()),
             lasting({where.getFilename(), std::string(files_.line(where.getFilename(), line))})};
  }

  Location first;

 private:
  SourceFiles& files_;
};

std::vector<std::string> command_line(const CppFile& file, const LiftRequest& request, CoreKind core,
                                      bool automatic) {
  // -O1 only keeps clang from marking functions as never to be optimised.
  std::vector<std::string> words{PTOLAB_CLANG_DRIVER, "-c", "-std=c++17", "-O1", "-w", "-ferror-limit=10"};
  words.insert(words.end(), {"-gline-tables-only", "-fdebug-compilation-dir=.", "-fno-discard-value-names",
                             "-fno-exceptions", "-fno-threadsafe-statics", "-fno-math-errno",
                             "-ffp-contract=off", "-fexcess-precision=16", "-fno-color-diagnostics"});
  // A mistake in the kernel must not make LLVM drop the code around it.
  words.insert(words.end(), {"-fno-strict-aliasing", "-fno-strict-return", "-fno-finite-loops",
                             "-fno-delete-null-pointer-checks"});
  for (const char* option :
       {"-disable-lifetime-markers", "-no-enable-noundef-analysis", "-fnative-half-arguments-and-returns"})
    words.insert(words.end(), {"-Xclang", option});

  const bool on_a5 = request.arch == Arch::A5;
  const std::string_view kind = core == CoreKind::Cube ? "CUBE" : "VEC";
  const int generation = on_a5 ? 310 : 220;
  words.insert(words.end(),
               {"-D__CCE__", "-D__CCE_IS_AICORE__", fmt::format("-D__CCE_AICORE__={}", generation),
                fmt::format("-D__NPU_ARCH__={}", on_a5 ? 3510 : 2201), fmt::format("-D__DAV_{}__", kind),
                fmt::format("-D__DAV_C{}_{}__", generation, kind)});
  words.emplace_back(on_a5 ? "-DREGISTER_BASE" : "-DMEMORY_BASE");
  if (on_a5) words.emplace_back("-D__DAV_C310__");
  if (automatic) words.emplace_back("-D__PTO_AUTO__");
  for (const std::string& definition : request.settings.definitions)
    words.insert(words.end(), {"-D", definition});

  // Only for a kernel of the runtime does a name as common as tensor.h surely mean the runtime's.
  std::vector<std::string> folders = request.settings.include_folders;
  folders.emplace(file.text.find("kernel_entry") != std::string::npos ? folders.begin() : folders.end(),
                  kRuntimeFolder);
  folders.emplace(folders.begin(), kLibraryFolder);
  for (const std::string& folder : folders) words.insert(words.end(), {"-I", folder});
  words.insert(words.end(), {"-include", std::string(kCompilerHeader), "-x", "c++", "-"});
  return words;
}

}  // namespace

Unit compile(const CppFile& file, const LiftRequest& request, CoreKind core, bool automatic,
             SourceFiles& files) {
  const std::vector<std::string> words = command_line(file, request, core, automatic);
  std::vector<const char*> arguments;
  for (const std::string& word : words) arguments.push_back(word.c_str());
  std::shared_ptr<clang::CompilerInvocation> invocation = clang::createInvocation(arguments);
  if (invocation == nullptr) fail("clang does not take these -I and -D");
  clang::FrontendOptions& frontend = invocation->getFrontendOpts();
  frontend.Inputs = {clang::FrontendInputFile(file.path, frontend.Inputs[0].getKind())};
  invocation->getCodeGenOpts().MainFileName.clear();
  invocation->getCodeGenOpts().CXXCtorDtorAliases = 0;
  for (const clang::HeaderSearchOptions::Entry& folder : invocation->getHeaderSearchOpts().UserEntries)
    if (folder.Group >= clang::frontend::System) files.add_system_folder(folder.Path);

  std::string errors;
  llvm::raw_string_ostream out(errors);
  ErrorLog log(out, invocation->getDiagnosticOpts(), files);
  clang::CompilerInstance compiler;
  compiler.setInvocation(std::move(invocation));
  compiler.createDiagnostics(&log, false);
  compiler.setVerboseOutputStream(out);
  compiler.createFileManager(&files);
  UnitMaker maker;
  if (!compiler.ExecuteAction(maker)) throw ClangError(errors, log.first);
  return std::move(maker.unit);
}

}  // namespace ptolab::lifter
