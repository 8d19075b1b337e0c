// A command's options as data, which the command line, `sweep` and Python all read.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <variant>
#include <vector>

#include "support/enum_array.h"
#include "support/file_claims.h"
#include "support/input.h"

namespace ptolab::api {

/// A chip and an argument have no trait of a file, since they are claimed when they are read.
enum OptionTrait : uint8_t {
  kSwept = 1,       ///< An experiment may vary it.
  kInput = 2,       ///< It names a file to read,
  kPlugin = 4,      ///< a built-in or a library to load,
  kOutput = 8,      ///< a file to write,
  kOwnFolder = 16,  ///< or a folder whose files the command may renew.
  kOptional = 32,   ///< Of a positional argument.
  kHalves = 64,     ///< Of one Input: a second value is the other half of a mixed kernel.
};

struct Option {
  /// For a value of another type. `parse` throws InputError.
  struct Parser {
    std::function<void(const Option&, const std::string&)> parse;
    bool takes_many = false;
  };

  /// "--name", "-o,--output", or a word in capitals for a positional argument.
  std::string name;
  std::string value_name;  ///< Shown in the help. Empty for a switch.
  std::variant<bool*, int*, int64_t*, double*, std::optional<int>*, std::optional<uint64_t>*,
               std::optional<double>*, std::string*, std::vector<std::string>*, Input*, std::vector<Input>*,
               Parser>
      target;
  std::string help;
  unsigned traits = 0;

  bool is_positional() const { return !name.starts_with('-'); }
  bool is_switch() const { return value_name.empty() && !is_positional(); }
  bool takes_many() const;
  /// "--output" for "-o,--output".
  std::string long_name() const { return name.substr(name.find(',') + 1); }
  /// Gives it a value, or one more. A switch takes "true" or "false". Throws InputError.
  void set(const std::string& text) const;
  void set_input(Input input) const;
};

/// It points into the struct that it was made for.
using OptionTable = std::vector<Option>;

OptionTable joined(std::initializer_list<OptionTable> tables);
OptionTable without(OptionTable table, std::initializer_list<std::string_view> names);

/// Throws InputError unless `text` is one of `names`, or is empty and so leaves the default.
void require_choice(std::string_view option, const std::string& text,
                    std::span<const std::string_view> names);

template <class Enum, size_t N>
Option::Parser choice(std::optional<Enum>& into, const EnumNames<Enum, N>& names) {
  return {[&](const Option& option, const std::string& text) {
    require_choice(option.name, text, names);
    into = names.find(text);
  }};
}
/// Sets `into` for the second word.
Option::Parser either(bool& into, const char* first, const char* second);

/// Claims at once the files that the options name, since some are read or written late, or by a worker, a
/// compiler or the loader. Throws FileConflict if an output is also an input or another output.
class CommandFiles : FileClaims {
 public:
  /// The table is only read.
  template <class Options>
  explicit CommandFiles(const Options& options) {
    for (const Option& option : options_of(const_cast<Options&>(options))) claim(option);
  }

 private:
  static void claim(const Option& option);
};

}  // namespace ptolab::api
