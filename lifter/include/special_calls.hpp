// The instructions whose arguments are not simply their op's operands, and those that only set a tile's
// fields. calls.hpp includes this.
#pragma once

namespace ptolab {

template <class T>
constexpr bool kIsTile = pto::is_tile_data_v<std::remove_cv_t<std::remove_reference_t<T>>>;
template <class T>
constexpr bool kIsNumber = std::is_integral_v<std::remove_reference_t<T>>;

#define PTOLAB_PASS_ON(name, function)       \
  template <class... Arguments>              \
  void name##_of(Arguments&&... arguments) { \
    call(function, arguments...);            \
  }
PTOLAB_PASS_ON(TSTORE, "TSTORE")
PTOLAB_PASS_ON(TSTORE_FP, "TSTORE")
PTOLAB_PASS_ON(TMOV_FP, "TMOV")
#undef PTOLAB_PASS_ON

template <auto... kModes, class To, class From, class... Rest>
void TMOV_of(Modes<kModes...> modes, To& to, From& from, Rest&... rest) {
  if constexpr (sizeof...(kModes) == 1 && (kIsNumber<decltype(kModes)> && ...))
    call("TMOV", Modes<>{}, to, from, rest..., Mode{"grpAxis", kModes}...);
  else
    call("TMOV", modes, to, from, rest...);
}

/// The library takes offsets in 16 bits. They follow the quantisation, if there is one, and default to 0.
template <class Given, class To, class From, class... Rest>
void copy_at(const char* function, Given modes, To& to, From& from, Rest&... rest) {
  const auto offsets = [&](auto&& quantisation, uint16_t row, uint16_t col, auto&... events) {
    call(function, modes, to, from, quantisation, row, col, events...);
  };
  if constexpr (kOperands<Rest...> == 0)
    offsets(nullptr, 0, 0, rest...);
  else if constexpr (kOperands<Rest...> == 1)
    offsets(nullptr, rest..., 0);
  else if constexpr (kOperands<Rest...> == 2)
    offsets(nullptr, rest...);
  else if constexpr (kOperands<Rest...> == 3 && From::Loc == pto::TileType::Acc)
    offsets(rest...);
  else
    refuse("TEXTRACT into two tiles");
}
#define PTOLAB_COPY_AT(name, function)       \
  template <class... Arguments>              \
  void name##_of(Arguments&&... arguments) { \
    copy_at(function, arguments...);         \
  }
PTOLAB_COPY_AT(TEXTRACT, "TEXTRACT")
PTOLAB_COPY_AT(TEXTRACT_FP, "TEXTRACT")
PTOLAB_COPY_AT(TINSERT, "TINSERT")
PTOLAB_COPY_AT(TINSERT_FP, "TINSERT")
#undef PTOLAB_COPY_AT

template <class Given, class Sum, class Second, class... Rest>
void TMATMUL_ACC_of(Given modes, Sum& sum, Second& second, Rest&... rest) {
  if constexpr (Second::Loc == pto::TileType::Acc)
    call("TMATMUL_ACC", modes, sum, second, rest...);
  else
    call("TMATMUL_ACC", modes, sum, sum, second, rest...);
}

template <class Scales, class Operand, class... Events>
void TGET_SCALE_ADDR_of(Modes<> modes, Scales& scales, Operand& operand, Events&... events) {
  scales.ptolab_alias(pto::GetScaleAddr(operand.data()));
  call("TGET_SCALE_ADDR", modes, scales, operand, events...);
}

/// Unless it is told otherwise, the library saturates all but these conversions.
template <class From, class To>
constexpr bool kWraps =
    (std::is_same_v<From, half> && std::is_integral_v<To> && sizeof(To) <= 2 &&
     !std::is_same_v<To, uint16_t>) ||
    (std::is_same_v<To, int16_t> && (std::is_same_v<From, float> || std::is_same_v<From, int32_t>)) ||
    (std::is_same_v<From, int64_t> && std::is_same_v<To, int32_t>);

template <class Given, class To, class From, class... Rest>
void TCVT_of(Given, To& to, From& from, Rest&... rest) {
  if constexpr ((std::is_same_v<std::remove_cv_t<Rest>, pto::SaturationMode> || ...))
    call("TCVT", Modes<>{}, to, from, rest...);
  else
    call("TCVT", Modes<>{}, to, from, rest...,
         Mode{"satmode", kWraps<typename From::DType, typename To::DType>});
}

template <class Given, class To, class From, class... Rest>
void TCOLSUM_of(Given modes, To& to, From& from, Rest&... rest) {
  if constexpr (kOperands<Rest...> == 0)
    call("TCOLSUM", modes, to, from, rest...);
  else
    [&](auto& scratch, bool binary, auto&... events) {
      call("TCOLSUM", modes, to, from, scratch, Mode{"isBinary", binary}, events...);
    }(rest...);
}

template <auto... kModes, class To, class From, class... Events>
void TFILLPAD_of(Modes<kModes...>, To& to, From& from, Events&... events) {
  if constexpr (To::Loc == pto::TileType::Mat) {
    constexpr pto::PadValue kPad = (pto::PadValue::Zero, ..., kModes);
    pto::WaitAllEvents(events...);
    ptolab_call("TFILLPAD", to.ptolab_operand(kPad), from.ptolab_operand(kPad));
  } else {
    constexpr auto kMode = static_cast<int>((pto::TFillPadMode::Normal, ..., kModes));
    call(kMode == 0   ? "TFILLPAD"
         : kMode == 1 ? "TFILLPAD_INPLACE"
                      : "TFILLPAD_EXPAND",
         Modes<>{}, to, from, events...);
  }
}

/// The library packs what a pattern takes from the rows into one run, whatever the shape of its result.
template <auto... kModes, class To, class From, class... Events>
void gather_by_pattern(Modes<kModes...>, To& to, From& from, Events&... events) {
  constexpr int kGiven[]{static_cast<int>(kModes)..., sizeof...(kModes) == 0 ? 7 : 0, 0};
  constexpr auto kPattern = static_cast<pto::MaskPattern>(kGiven[0]);
  constexpr auto kAxis = static_cast<pto::GatherAxis>(kGiven[1]);
  constexpr int kCols =
      (From::ValidCol == pto::DYNAMIC ? From::Cols : From::ValidCol) / pto::GetTimesByMask<kPattern>();
  if constexpr (kAxis == pto::GatherAxis::GATHER_ROW && kCols > 0 &&
                kCols * sizeof(typename To::DType) % 32 == 0 && From::Rows * kCols <= To::Numel &&
                (To::Cols > kCols || To::Rows < From::Rows)) {
    pto::Tile<pto::TileType::Vec, typename To::DType, From::Rows, kCols, pto::BLayout::RowMajor, -1, -1>
        packed(from.GetValidRow(), from.GetValidCol() / pto::GetTimesByMask<kPattern>());
    packed.ptolab_alias(reinterpret_cast<uint64_t>(to.data()));
    call("TGATHER", Modes<kPattern, kAxis>{}, packed, from, events...);
  } else {
    call("TGATHER", Modes<kPattern, kAxis>{}, to, from, events...);
  }
}

/// With two tiles, each of these takes a pattern.
template <auto... kModes, class... Arguments>
void TGATHER_of(Modes<kModes...> modes, Arguments&... arguments) {
  if constexpr (kOperands<Arguments...> == 2)
    gather_by_pattern(modes, arguments...);
  else if constexpr (kOperands<Arguments...> == 4)
    call("TGATHER", modes, arguments...);
  else
    refuse("TGATHER with a tile of thresholds");
}
template <auto... kModes, class... Arguments>
void TSCATTER_of(Modes<kModes...> modes, Arguments&... arguments) {
  if constexpr (kOperands<Arguments...> == 2)
    call("TSCATTER", Modes<pto::MaskPattern::P1111, pto::ScatterAxis::SCATTER_ROW, kModes...>{},
         arguments...);
  else
    call("TSCATTER", modes, arguments...);
}

/// The op counts in integers. The library counts in floats with such a scalar loop.
template <auto kDescending, class To, class Start, class... Rest>
void TCI_of(Modes<kDescending>, To& to, Start& start, Rest&... rest) {
  if constexpr (std::is_integral_v<typename To::DType> || kOperands<Rest...> > 0) {
    call("TCI", Modes<>{}, to, start, rest..., Mode{"descending", kDescending != 0});
  } else {
    pto::WaitAllEvents(rest...);
    for (int i = 0; i < static_cast<int>(to.GetValidCol()); ++i)
      to.SetValue(i, kDescending != 0 ? start - i : start + i);
  }
}
template <auto kUpper, class... Arguments>
void TTRI_of(Modes<kUpper>, Arguments&... arguments) {
  call("TTRI", Modes<>{}, arguments..., Mode{"upperOrLower", kUpper != 0});
}
template <auto... kRounds, class To, class... Events>
void TRANDOM_of(Modes<kRounds...>, To& to, pto::TRandomKey& key, pto::TRandomCounter& counter,
                Events&... events) {
  call("TRANDOM", Modes<>{}, to, key[0], key[1], counter[0], counter[1], counter[2], counter[3], events...,
       Mode{"rounds", kRounds}...);
}

template <class... Arguments>
void TMRGSORT_of(Modes<>, Arguments&... arguments) {
  call("TMRGSORT", Modes<>{}, arguments...);
}
/// The counts of a merge are not simulated, so a kernel that reads them is refused.
extern "C" uint16_t ptolab_merged_count() __attribute__((const));
template <auto kExhausted, class To, class Scratch, class... Lists>
void TMRGSORT_of(Modes<kExhausted>, To& to, pto::MrgSortExecutedNumList& counts, Scratch& scratch,
                 Lists&... lists) {
  call("TMRGSORT", Modes<>{}, to, lists..., scratch, Mode{"exhausted", kExhausted});
  if constexpr (kExhausted)
    counts = {ptolab_merged_count(), ptolab_merged_count(), ptolab_merged_count(), ptolab_merged_count()};
}

template <auto kType, auto... kModes, class To, class From, class Third, class... Rest>
void TQUANT_of(Modes<kType, kModes...> modes, To& to, From& from, Third& third, Rest&... rest) {
  if constexpr (kIsTile<Third> && (kIsTile<Rest> || ...)) {
    const char* form =
        kType == pto::QuantType::INT8_ASYM ? "pto.tquant/offset-scratch" : "pto.tquant/scratch";
    [&](auto& scratch, auto&... others) { call(form, modes, to, scratch, from, third, others...); }(rest...);
  } else if constexpr (kIsTile<Third>) {
    call("TQUANT", modes, to, from, third, rest...);
  } else if constexpr (kOperands<Rest...> != 2) {
    refuse("TQUANT with a fifth result");
  } else if constexpr (kIsNumber<decltype(kType)>) {
    constexpr int kGiven[]{static_cast<int>(kModes)..., 0};
    call("pto.tquant.mx", Modes<>{}, to, third, rest..., from, Mode{"grpAxis", kType},
         Mode{"quant_type", kGiven[0] < 4 ? kGiven[0] / 2 : -1}, Mode{"quantScaleAlg", kGiven[0] % 2},
         Mode{"interleave", kGiven[1]});
  } else {
    call("pto.tquant.mx", modes, to, third, rest..., from);
  }
}

}  // namespace ptolab

namespace pto {

#define PTOLAB_COPY_FORMS(name)          \
  PTOLAB_FORMS(name)                     \
  PTOLAB_AFTER_TYPES(name, class, class) \
  PTOLAB_AFTER_TYPES(name, class, class, class)
PTOLAB_COPY_FORMS(TSTORE)
PTOLAB_COPY_FORMS(TSTORE_FP)
PTOLAB_COPY_FORMS(TMOV)
PTOLAB_COPY_FORMS(TMOV_FP)
PTOLAB_COPY_FORMS(TEXTRACT)
PTOLAB_COPY_FORMS(TEXTRACT_FP)
PTOLAB_COPY_FORMS(TINSERT)
PTOLAB_COPY_FORMS(TINSERT_FP)
PTOLAB_COPY_FORMS(TGATHER)
PTOLAB_AFTER_TYPES(TGATHER, class, class, class, class, class)
PTOLAB_COPY_FORMS(TCI)
PTOLAB_FORMS(TMATMUL_ACC)
PTOLAB_FORMS(TGET_SCALE_ADDR)
PTOLAB_FORMS(TCVT)
PTOLAB_FORMS(TCOLSUM)
PTOLAB_FORMS(TSCATTER)
PTOLAB_FORMS(TRANDOM)
PTOLAB_FORMS(TFILLPAD)
PTOLAB_AFTER_TYPES(TFILLPAD, class)
PTOLAB_FORMS(TTRI)
PTOLAB_AFTER_TYPES(TTRI, class)
PTOLAB_FORMS(TMRGSORT)
PTOLAB_AFTER_TYPES(TMRGSORT, class, class, class, class)
PTOLAB_AFTER_TYPES(TMRGSORT, class, class, class, class, class)
PTOLAB_AFTER_TYPES(TMRGSORT, class, class, class, class, class, class)
PTOLAB_FORMS(TQUANT)
PTOLAB_FORM(TQUANT, (kA, kB), auto kA, auto kB, class, class...)
PTOLAB_FORM(TQUANT, (kA, kB, kC), auto kA, auto kB, auto kC, class, class...)
PTOLAB_AFTER_TYPES(TQUANT, class, class, class, class, class)
#undef PTOLAB_COPY_FORMS

template <class Object, class Address>
void TASSIGN(Object& object, Address address) {
  static_assert(is_tile_data_v<Object> != std::is_pointer_v<Address>,
                "a tile takes an integer for its address, and a tensor a pointer");
  object.ptolab_assign(address);
}
template <uint64_t kAddress, class Object>
void TASSIGN(Object& tile) {
  TASSIGN(tile, kAddress);
}

template <class To, class From, class... Events>
RecordEvent TRESHAPE(To& to, From& from, Events&... events) {
  static_assert(To::Loc == From::Loc, "TRESHAPE stays within one memory");
  static_assert(sizeof(typename To::DType) * To::Numel == sizeof(typename From::DType) * From::Numel,
                "TRESHAPE needs tiles of as many bytes");
  WaitAllEvents(events...);
  to.ptolab_alias(reinterpret_cast<uint64_t>(from.data()));
  return {};
}
template <class To, class From, class... Events>
RecordEvent TSUBVIEW(To& to, From& from, uint16_t row, uint16_t col, Events&... events) {
  WaitAllEvents(events...);
  int64_t elements = int64_t{row} * From::RowStride + int64_t{col} * From::ColStride;
  // A part starts within its tile. Saying so lets the tile be placed, whatever the offsets come to.
  ptolab_if_unset(ptolab_is_automatic() && elements > From::Numel, "a TSUBVIEW that starts outside its tile",
                  false);
  if (ptolab_is_automatic()) elements = elements < From::Numel ? elements : From::Numel;
  to.ptolab_alias(reinterpret_cast<uint64_t>(from.data()) + elements * sizeof(typename From::DType));
  return {};
}

}  // namespace pto

#define TASSIGN_IMPL TASSIGN
#define TRESHAPE_IMPL TRESHAPE
#define TSUBVIEW_IMPL TSUBVIEW
