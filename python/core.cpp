// The module ptolab._core: runs the command line's commands in this process, on files that are in memory.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "cli/tune_command.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/memory_files.h"

namespace ptolab {
namespace {

namespace nb = nanobind;

using BytesIn = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using BytesOut = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;

/// Carries a Python exception through C++. It is no std::exception, so nothing takes it for a failed run.
struct RaisedInPython {
  std::exception_ptr error;
};

template <class Action>
auto in_python(const Action& action) {
  const nb::gil_scoped_acquire lock;
  try {
    return action();
  } catch (const nb::python_error&) {
    throw RaisedInPython{std::current_exception()};
  }
}

void handle_signals() {
  in_python([] {
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  });
}

/// A kernel's text need not be UTF-8, and messages quote it.
nb::object text_of(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

BytesOut array_of(std::string bytes) {
  auto* kept = new std::string(std::move(bytes));
  const nb::capsule owner(kept, [](void* text) noexcept { delete static_cast<std::string*>(text); });
  return BytesOut(kept->data(), {kept->size()}, owner);
}

std::unique_ptr<Command> command_named(const std::string& name) {
  std::string names;
  for (std::unique_ptr<Command>& command : all_commands()) {
    if (command->name == name) return std::move(command);
    names += (names.empty() ? "" : ", ") + command->name;
  }
  fail("there is no command '{}'; there are: {}", name, names);
}

/// One use of a command: give it options and files, run it, and take what it wrote.
class Call {
 public:
  explicit Call(const std::string& name) : command_(command_named(name)) {}
  /// Of `tune`, on the text that `generate` returns for a dictionary of parameters.
  explicit Call(const nb::callable& generate)
      : command_(make_tune_command_with([generate](const KnobSettings& settings) {
          return in_python([&] { return nb::cast<std::string>(generate(settings)); });
        })) {}

  std::vector<std::string> option_names() const {
    std::vector<std::string> names;
    for (const Option& option : command_->options) names.push_back(option.name);
    return names;
  }

  bool takes_many(size_t option) const {
    return std::holds_alternative<std::vector<std::string>*>(command_->options.at(option).target);
  }

  void set(size_t option, const nb::bytes& value) {
    set_option(command_->options.at(option), std::string(value.c_str(), value.size()));
  }

  void append_to_file(const std::string& path, const BytesIn& bytes) {
    files_[path].append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  }

  BytesOut take_file(const std::string& path) { return array_of(std::move(files_.at(path))); }

  /// The exit status, the JSON and the diagnostics.
  nb::tuple run() {
    command_->json = true;
    CapturedConsole console;
    MemoryFiles files;
    files.contents = std::move(files_);
    int status = 0;
    try {
      const InterruptScope interrupts(handle_signals);
      const nb::gil_scoped_release unlock;
      status = command_->execute();
    } catch (const RaisedInPython& raised) {
      std::rethrow_exception(raised.error);
    }
    files_ = std::move(files.contents);
    return nb::make_tuple(status, text_of(console.json), text_of(console.diagnostics));
  }

 private:
  std::unique_ptr<Command> command_;
  std::map<std::string, std::string> files_;
};

template <class... Args>
void raise(const char* name, const Args&... args) {
  const nb::object type = nb::module_::import_("ptolab.errors").attr(name);
  PyErr_SetObject(type.ptr(), type(args...).ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise("InputError", text_of(error.render()), text_of(error.what()), text_of(error.file),
          error.location.line, error.location.column);
  } catch (const MissingError& error) {
    raise("MissingError", text_of(error.what()));
  } catch (const InternalError& error) {
    raise("InternalError", text_of(error.what()));
  }
}

}  // namespace
}  // namespace ptolab

NB_MODULE(_core, module) {
  using ptolab::Call;
  nanobind::register_exception_translator(ptolab::translate);
  module.attr("version") = PTOLAB_VERSION;
  module.def("command_names", [] {
    std::vector<std::string> names;
    for (const auto& command : ptolab::all_commands()) names.push_back(command->name);
    return names;
  });
  nanobind::class_<Call>(module, "Call")
      .def(nanobind::init<const std::string&>())
      .def(nanobind::init<const nanobind::callable&>())
      .def("option_names", &Call::option_names)
      .def("takes_many", &Call::takes_many)
      .def("set", &Call::set)
      .def("append_to_file", &Call::append_to_file)
      .def("take_file", &Call::take_file)
      .def("run", &Call::run);
}
