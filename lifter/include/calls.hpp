// The library's tile instructions. Each describes its operands to the lifter, which finds the op in its
// table.
#pragma once

#include <ptolab/events.hpp>
#include <ptolab/global_tensor.hpp>
#include <ptolab/tile.hpp>

namespace ptolab {

/// The values among a call's template arguments.
template <auto... kValues>
struct Modes {};

struct Mode {
  const char* attribute;
  int64_t value;
  int ptolab_operand() const { return ptolab_mode(attribute, value); }
};

template <class Enum>
constexpr const char* kAttribute = nullptr;
#define PTOLAB_ATTRIBUTE(Enum, name) \
  template <>                        \
  inline constexpr const char* kAttribute<pto::Enum> = name;
PTOLAB_ATTRIBUTE(AccPhase, "accPhase")
PTOLAB_ATTRIBUTE(AccToVecMode, "accToVecMode")
PTOLAB_ATTRIBUTE(Algorithm, "precisionType")
PTOLAB_ATTRIBUTE(AtomicType, "atomicType")
PTOLAB_ATTRIBUTE(CmpMode, "cmpMode")
PTOLAB_ATTRIBUTE(Coalesce, "coalesce")
PTOLAB_ATTRIBUTE(GatherAxis, "axis")
PTOLAB_ATTRIBUTE(GatherOOB, "gatherOob")
PTOLAB_ATTRIBUTE(HistByte, "byte")
PTOLAB_ATTRIBUTE(MaskPattern, "maskPattern")
PTOLAB_ATTRIBUTE(PrintFormat, "printFormat")
PTOLAB_ATTRIBUTE(QuantScaleAlg, "quantScaleAlg")
PTOLAB_ATTRIBUTE(QuantType, "quant_type")
PTOLAB_ATTRIBUTE(ReluPreMode, "reluPreMode")
PTOLAB_ATTRIBUTE(RoundMode, "rmode")
PTOLAB_ATTRIBUTE(SaturationMode, "satmode")
PTOLAB_ATTRIBUTE(ScatterAtomicOp, "scatterAtomicOp")
PTOLAB_ATTRIBUTE(ScatterAxis, "axis")
PTOLAB_ATTRIBUTE(ScatterConflict, "scatterConflict")
PTOLAB_ATTRIBUTE(ScatterOOB, "scatterOob")
PTOLAB_ATTRIBUTE(STPhase, "stPhase")
PTOLAB_ATTRIBUTE(TInsertMode, "tinsertMode")
#undef PTOLAB_ATTRIBUTE

template <class T>
constexpr bool kIsEvent = std::is_base_of_v<pto::EventBaseTag, std::remove_cv_t<std::remove_reference_t<T>>>;
template <class... Arguments>
constexpr int kOperands = (!kIsEvent<Arguments> + ... + 0);

/// An event is awaited here, and is no operand.
template <class T>
int operand(T& value) {
  using Plain = std::remove_cv_t<T>;
  if constexpr (kIsEvent<Plain>)
    return value.Wait(), 0;
  else if constexpr (std::is_pointer_v<Plain>)
    return value == nullptr ? 0 : operand(*value);
  else if constexpr (std::is_null_pointer_v<Plain>)
    return 0;
  else if constexpr (kAttribute<Plain> != nullptr)
    return ptolab_mode(kAttribute<Plain>, static_cast<int64_t>(value));
  else if constexpr (std::is_class_v<Plain> && kElement<Plain> < 0)
    return value.ptolab_operand();
  else
    return number(value);
}
template <class T>
int operand(T&& value) {
  return operand(value);
}

template <auto... kModes, class... Arguments>
void call(const char* function, Modes<kModes...>, Arguments&&... arguments) {
  ptolab_call(function, operand(arguments)..., operand(kModes)...);
}

inline void refuse(const char* function) { ptolab_refuse(function, "this instruction is not simulated"); }

}  // namespace ptolab

// A call may have values, then types, and then values again among its template arguments.
#define PTOLAB_FORM(name, modes, ...)                                                          \
  template <__VA_ARGS__, class... Arguments>                                                   \
  RecordEvent name(Arguments&&... arguments) {                                                 \
    return ptolab::name##_of(ptolab::Modes<PTOLAB_LIST modes>{}, arguments...), RecordEvent{}; \
  }
#define PTOLAB_LIST(...) __VA_ARGS__
#define PTOLAB_FORMS(name)                                  \
  PTOLAB_FORM(name, (), class...)                           \
  PTOLAB_FORM(name, (kA, kRest...), auto kA, auto... kRest) \
  PTOLAB_FORM(name, (kA), auto kA, class, class...)
#define PTOLAB_AFTER_TYPES(name, ...)                                    \
  PTOLAB_FORM(name, (kA, kRest...), __VA_ARGS__, auto kA, auto... kRest) \
  PTOLAB_FORM(name, (kA, kB, kRest...), auto kA, __VA_ARGS__, auto kB, auto... kRest)

#define PTOLAB_PLAIN(name)                   \
  namespace ptolab {                         \
  template <class... Arguments>              \
  void name##_of(Arguments&&... arguments) { \
    call(#name, arguments...);               \
  }                                          \
  }                                          \
  namespace pto {                            \
  PTOLAB_FORMS(name)                         \
  }
#define PTOLAB_REFUSED(name)       \
  namespace ptolab {               \
  template <class... Arguments>    \
  void name##_of(Arguments&&...) { \
    refuse(#name);                 \
  }                                \
  }                                \
  namespace pto {                  \
  PTOLAB_FORMS(name)               \
  PTOLAB_AFTER_TYPES(name, class)  \
  }

#include <ptolab/special_calls.hpp>
// The lifter writes this from its table: PTOLAB_PLAIN for each function that special_calls.hpp lacks.
#include <ptolab/plain_calls.hpp>

PTOLAB_REFUSED(SETFMATRIX)
PTOLAB_REFUSED(SET_IMG2COL_PADDING)
PTOLAB_REFUSED(SET_IMG2COL_RPT)
PTOLAB_REFUSED(TADDDEQRELU)
PTOLAB_REFUSED(TADDRELUCONV)
PTOLAB_REFUSED(TDEINTERLEAVE)
PTOLAB_REFUSED(TFUSEDMULADD)
PTOLAB_REFUSED(TFUSEDMULADDRELU)
PTOLAB_REFUSED(TIMG2COL)
PTOLAB_REFUSED(TINTERLEAVE)
PTOLAB_REFUSED(TMULADDDST)
PTOLAB_REFUSED(TPAIRREDUCESUM)
PTOLAB_REFUSED(TPREFETCH_ASYNC)
PTOLAB_REFUSED(TSUBRELU)
PTOLAB_REFUSED(TSUBRELUCONV)
