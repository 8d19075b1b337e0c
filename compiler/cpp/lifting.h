// What ptolab asks of ptolab-lift, the program that turns PTO C++ into tile IR, and what it gets back.
//   ptolab-lift REQUEST_FILE ANSWER_FILE
// It exits with 0 if it has written an answer, which may be a refusal.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "models/hardware.h"
#include "support/error.h"

namespace ptolab {

inline constexpr std::string_view kLifterName = "ptolab-lift";
/// The lifter's exit status once it can allocate no more.
inline constexpr int kLifterOutOfMemory = 4;

struct CppSettings {
  std::vector<std::string> include_folders;
  std::vector<std::string> definitions;  ///< NAME or NAME=VALUE.
};

struct CppFile {
  std::string path;  ///< As messages name it. It need not exist.
  std::string text;
};

struct LiftRequest {
  /// One file, or the two halves of a mixed kernel in either order.
  std::vector<CppFile> files;
  Arch arch = Arch::A2A3;
  CppSettings settings;
  std::string entry;  ///< A name, a template instance or its number; empty for the file's own kernels.
  /// Without it, several kernels are refused with a list of them.
  bool every_kernel = false;
  int most_nesting = 0;
  int64_t most_bytes = 0;  ///< Of the lifter's memory.
  int64_t most_text_bytes = 0;
};

enum class EntryForm : uint8_t {
  Global,    ///< A `__global__` function.
  Runtime,   ///< `kernel_entry(args)`, whose parameters are the words of `args`.
  Function,  ///< A function that only other device code can call.
};

/// Where `kernel_entry` finds one parameter of the lifted function.
struct RuntimeWord {
  int word = 0;
  bool is_record = false;        ///< The word is read as a `Tensor`, and the parameter is its address,
  std::optional<int> dimension;  ///< or else this one of its `shapes`.
};

/// How C++ calls the kernel. Unless it is the runtime's, its parameters are those of the lifted function.
struct CppEntry {
  std::string name;  ///< With its template arguments, as --entry takes it.
  EntryForm form = EntryForm::Global;
  bool automatic = false;
  std::optional<int> sync_parameter;  ///< The one that goes to `set_ffts_base_addr`.
  std::vector<RuntimeWord> words;     ///< Of the runtime's entry: one for each parameter.
  int cube_file = 0;                  ///< Of two halves, the one that the cube core runs.
};

struct LiftedKernel {
  CppEntry entry;
  std::optional<InputError> refusal;
  std::string text;              ///< A module in `.pto`.
  std::vector<Location> places;  ///< For each line of `text`, counted from 1, the C++ that it stands for.
};

struct LiftAnswer {
  /// Of the whole file. clang's errors are its message, whole, and it has the first one's location.
  std::optional<InputError> refusal;
  bool refused_by_clang = false;
  std::vector<LiftedKernel> kernels;
  /// Every file that the answer depends on, other than the request's, with the hash of its bytes. The hash is
  /// empty for a file that was looked for in vain. Relative paths start at the working directory.
  std::map<std::string, std::string> files_read;
};

std::string encoded(const LiftRequest& request);
std::string encoded(const LiftAnswer& answer);
/// These throw InputError for other bytes.
LiftRequest decode_request(std::string_view bytes);
LiftAnswer decode_answer(std::string_view bytes);

}  // namespace ptolab
