// The module ptolab._core: calls api/ with the values that ptolab/_call.py has sorted.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "api/advise_command.h"
#include "api/commands.h"
#include "api/kernel_commands.h"
#include "compiler/cpp/cpp_files.h"
#include "support/interrupt.h"

namespace ptolab {
namespace {

namespace nb = nanobind;

using BytesIn = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using BytesOut = nb::ndarray<nb::numpy, uint8_t, nb::ndim<1>>;
/// Each is an option's place in its table, and its value: as text, or as the name and contents of an Input.
/// The last member says that it is the other half of the kernel before it.
using Settings = std::vector<std::tuple<size_t, nb::bytes, nb::object, bool>>;
using Arrays = std::map<std::string, std::tuple<std::string, std::vector<int64_t>, BytesIn>>;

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

std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

/// With the names that ml_dtypes adds to NumPy.
std::string dtype_of(Element element) {
  switch (element) {
    case Element::BF16: return "bfloat16";
    case Element::F8E4M3: return "float8_e4m3fn";
    case Element::F8E5M2: return "float8_e5m2";
    case Element::F8E8M0: return "float8_e8m0fnu";
    default: return type_code(element);
  }
}

/// Its type, shape and bytes.
nb::tuple parts_of(Tensor tensor) {
  auto* kept = new std::string(std::move(tensor.bytes));
  const nb::capsule owner(kept, [](void* text) noexcept { delete static_cast<std::string*>(text); });
  return nb::make_tuple(dtype_of(tensor.element), tensor.shape,
                        BytesOut(kept->data(), {kept->size()}, owner));
}

void set_options(const Settings& settings, const api::OptionTable& table) {
  for (const auto& [place, text, contents, is_half] : settings) {
    const api::Option& option = table.at(place);
    Input input(string_of(text));
    if (!contents.is_none()) input.contents = string_of(nb::cast<nb::bytes>(contents));
    if (const auto* kernels = std::get_if<std::vector<Input>*>(&option.target); kernels != nullptr && is_half)
      add_half(std::move(input), (*kernels)->back());
    else if (input.contents)
      option.set_input(std::move(input));
    else
      option.set(input.path);
  }
}

template <class Options>
Options options_from(const Settings& settings, const Arrays& arrays) {
  Options options;
  set_options(settings, options_of(options));
  for (const auto& [name, parts] : arrays) {
    const auto& [type, shape, bytes] = parts;
    options.arguments.arrays[name] = {
        type, shape, {reinterpret_cast<const char*>(bytes.data()), bytes.size()}};
  }
  return options;
}

/// Calls a function of api/ without the GIL, and so that Ctrl-C stops it.
auto interruptibly(const auto& function, const auto&... options) try {
  ProgressBar bar;
  const InterruptScope interrupts(handle_signals);
  const nb::gil_scoped_release unlock;
  return function(options..., api::Audience{.wants_json = true,
                                            .on_progress = [&](const Progress& now) { bar.show(now); }});
} catch (const RaisedInPython& raised) {
  std::rethrow_exception(raised.error);
}

nb::tuple outcome_of(const api::Report& report, const nb::list& tensors = {}) {
  return nb::make_tuple(report.status, text_of(report.text), text_of(report.diagnostics), tensors);
}

api::Command command_named(const std::string& name) {
  std::string names;
  for (const api::Command& command : api::all_commands()) {
    if (command.name == name) return command;
    names += (names.empty() ? "" : ", ") + command.name;
  }
  fail("there is no command '{}'; there are: {}", name, names);
}

nb::tuple call_by_name(const Settings& settings, const std::string& name) {
  const api::Command chosen = command_named(name);
  set_options(settings, chosen.options);
  return outcome_of(interruptibly(chosen.run));
}

nb::tuple call_check(const Settings& settings, const Arrays& arrays) {
  return outcome_of(interruptibly(api::check, options_from<api::CheckOptions>(settings, arrays)));
}

nb::tuple call_advise(const Settings& settings, const Arrays& arrays) {
  return outcome_of(interruptibly(api::advise, options_from<api::AdviseOptions>(settings, arrays)));
}

nb::tuple call_run(const Settings& settings, const Arrays& arrays, const std::vector<std::string>& outputs) {
  auto options = options_from<api::RunOptions>(settings, arrays);
  options.outputs = outputs;
  api::RunReport report = interruptibly(api::run, options);
  nb::list tensors;
  for (Tensor& tensor : report.result.outputs) tensors.append(parts_of(std::move(tensor)));
  return outcome_of(report, tensors);
}

nb::tuple call_tune(const Settings& settings, const Arrays& arrays, const nb::object& generate) {
  auto options = options_from<api::TuneOptions>(settings, arrays);
  if (!generate.is_none())
    options.generate = [&](const KnobSettings& point) {
      return in_python([&] { return nb::cast<std::string>(generate(point)); });
    };
  return outcome_of(interruptibly(api::tune, options));
}

template <class... Args>
void raise(const char* name, const Args&... args) {
  const nb::object type = nb::module_::import_("ptolab.errors").attr(name);
  PyErr_SetObject(type.ptr(), type(args...).ptr());
}

void raise_input_error(const InputError& error) {
  raise("InputError", text_of(error.render()), text_of(error.what()), text_of(error.file),
        error.location.line, error.location.column);
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise_input_error(error);
  } catch (const FileConflict& conflict) {
    raise_input_error(InputError(conflict.what()));
  } catch (const MissingError& error) {
    raise("MissingError", text_of(error.what()));
  } catch (const InternalError& error) {
    raise("InternalError", text_of(error.what()));
  }
}

}  // namespace
}  // namespace ptolab

NB_MODULE(_core, module) {
  using namespace ptolab;
  nb::register_exception_translator(translate);
  module.attr("version") = PTOLAB_VERSION;
  module.def("command_names", [] {
    std::vector<std::string> names;
    for (const auto& command : api::all_commands()) names.push_back(command.name);
    return names;
  });
  module.def("options_of", [](const std::string& name) {
    std::vector<std::pair<std::string, bool>> options;
    for (const auto& option : command_named(name).options)
      options.emplace_back(option.name, option.takes_many());
    return options;
  });
  module.def("command", call_by_name).def("check", call_check).def("run", call_run);
  module.def("advise", call_advise);
  module.def("tune", call_tune, nb::arg(), nb::arg(), nb::arg().none());
}
