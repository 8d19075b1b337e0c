#include "lifter/front/definitions.h"

#include <clang/AST/ASTContext.h>
#include <clang/AST/Attr.h>
#include <clang/AST/DeclCXX.h>
#include <clang/Basic/SourceManager.h>
#include <clang/CodeGen/ModuleBuilder.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>

#include "lifter/front/own_headers.h"

namespace ptolab::lifter {
namespace {

bool is_global(const clang::FunctionDecl& function) {
  return llvm::any_of(function.redecls(), [](const clang::Decl* declaration) {
    const auto* mark = declaration->getAttr<clang::AnnotateAttr>();
    return mark != nullptr && mark->getAnnotation() == "global";
  });
}

bool in_main_file(const clang::Decl& declaration) {
  const clang::SourceManager& sources = declaration.getASTContext().getSourceManager();
  return sources.isInMainFile(sources.getExpansionLoc(declaration.getLocation()));
}

std::optional<Element> element_of(clang::QualType type, const clang::ASTContext& context) {
  using enum Element;
  if (type->isBooleanType()) return I1;
  if (type->isFloat16Type()) return F16;
  if (type->isBFloat16Type()) return BF16;
  if (type->isSpecificBuiltinType(clang::BuiltinType::Float)) return F32;
  if (!type->isIntegralOrEnumerationType() || context.getTypeSize(type) > 64) return std::nullopt;
  const Element narrowest = type->isUnsignedIntegerOrEnumerationType() ? U8 : I8;
  return static_cast<Element>(static_cast<int>(narrowest) + std::countr_zero(context.getTypeSize(type) / 8));
}

std::string name_of(const clang::FunctionDecl& function) {
  clang::PrintingPolicy policy = function.getASTContext().getPrintingPolicy();
  policy.SuppressUnwrittenScope = 1;
  std::string name;
  llvm::raw_string_ostream out(name);
  function.getNameForDiagnostic(out, policy, true);
  for (const auto& [own, vendors] :
       {std::pair<std::string_view, std::string_view>{"_Float16", "half"}, {"__bf16", "bfloat16_t"}})
    for (size_t at = 0; (at = name.find(own)) != std::string::npos;) name.replace(at, own.size(), vendors);
  return name;
}

Definition describe(const clang::FunctionDecl& function, llvm::Function& code) {
  const clang::ASTContext& context = function.getASTContext();
  Definition definition{name_of(function), &code, is_global(function), in_main_file(function)};
  for (const clang::ParmVarDecl* parameter : function.parameters()) {
    const clang::QualType type = parameter->getType();
    definition.parameters.push_back(
        {parameter->getNameAsString(), type->isPointerType(),
         element_of(type->isPointerType() ? type->getPointeeType() : type, context),
         type.getAsString(context.getPrintingPolicy())});
  }
  return definition;
}

void keep(clang::Decl* declaration) {
  if (!in_main_file(*declaration)) return;
  if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(declaration)) {
    for (clang::Decl* inner : llvm::cast<clang::DeclContext>(declaration)->decls()) keep(inner);
  } else if (auto* function = llvm::dyn_cast<clang::FunctionDecl>(declaration);
             function != nullptr && !function->isConstexpr()) {
    function->addAttr(clang::UsedAttr::CreateImplicit(function->getASTContext()));
  }
}

}  // namespace

void keep_functions(clang::DeclGroupRef declarations) {
  for (clang::Decl* declaration : declarations) keep(declaration);
}

std::vector<Definition> definitions_of(clang::CodeGenerator& generator) {
  std::vector<std::pair<const clang::FunctionDecl*, llvm::Function*>> found;
  for (llvm::Function& code : *generator.GetModule()) {
    if (code.isDeclaration()) continue;
    const auto* function =
        llvm::dyn_cast_or_null<clang::FunctionDecl>(generator.GetDeclForMangledName(code.getName()));
    if (function == nullptr || llvm::isa<clang::CXXMethodDecl>(function)) continue;
    const clang::SourceManager& sources = function->getASTContext().getSourceManager();
    const clang::SourceLocation where = sources.getExpansionLoc(function->getLocation());
    if (!sources.isInSystemHeader(where) && !sources.getFilename(where).starts_with(kOwnRoot))
      found.emplace_back(function, &code);
  }
  std::ranges::stable_sort(found, [](const auto& a, const auto& b) {
    return a.first->getASTContext().getSourceManager().isBeforeInTranslationUnit(a.first->getLocation(),
                                                                                 b.first->getLocation());
  });
  std::vector<Definition> definitions;
  for (const auto& [function, code] : found) definitions.push_back(describe(*function, *code));
  return definitions;
}

}  // namespace ptolab::lifter
