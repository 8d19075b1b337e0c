// The element types that the library takes for each op of vector arithmetic, and the lines of its assertions.
#include "compiler/ir/ops/arithmetic.h"

namespace ptolab::ops {
namespace {

using enum Element;

constexpr std::array kSingle{F32};
constexpr std::array kReals{F16, F32};
constexpr std::array kWords{I32, F32};
constexpr std::array kRealsAndI32{I32, F16, F32};
constexpr std::array kSigned{I16, I32, F16, F32};
constexpr std::array kSignedFrom8{I8, I16, I32, F16, F32};
constexpr std::array kSignedAnd64{I16, I32, I64, U64, F16, F32};
constexpr std::array kRowExtremes{I8, I16, I32, I64, U8, U64, F16, F32};
constexpr std::array kUnsigned{U16, U32, F16, F32};
constexpr std::array kIntegers16To32{I16, I32, U16, U32};
constexpr std::array kIntegersTo32{I8, I16, I32, U8, U16, U32};
constexpr std::array kAllIntegers{I8, I16, I32, I64, U8, U16, U32, U64};
constexpr std::array kTo32NoHalves{I8, I16, I32, U8, U16, U32, F32};
constexpr std::array k16To32NoBf16{I16, I32, U16, U32, F16, F32};
constexpr std::array k16To32{I16, I32, U16, U32, F16, BF16, F32};
constexpr std::array kFrom16NoBf16{I16, I32, I64, U16, U32, U64, F16, F32};
constexpr std::array kFrom16{I16, I32, I64, U16, U32, U64, F16, BF16, F32};
constexpr std::array kTo32NoBf16{I8, I16, I32, U8, U16, U32, F16, F32};
constexpr std::array kTo32{I8, I16, I32, U8, U16, U32, F16, BF16, F32};
constexpr std::array kAllButBf16{I8, I16, I32, I64, U8, U16, U32, U64, F16, F32};
constexpr std::array kAll{I8, I16, I32, I64, U8, U16, U32, U64, F16, BF16, F32};
constexpr std::array kAllAndF8{I8,  I16,  I32, I64,    U8,     U16,  U32,   U64,
                               F16, BF16, F32, F8E4M3, F8E5M2, HiF8, F8E8M0};

struct Header {
  std::string_view name;
  std::span<const Element> elements;
  // The lines that assert the element types, a row-major layout and the valid shapes, or 0.
  int elements_line = 0;
  int layout_line = 0;
  int shape_line = 0;
  bool skips_other_shapes = false;
};
constexpr bool kSkips = true;

struct Row {
  std::vector<std::string_view> ops;
  Header a2a3;
  Header a5;
};

std::vector<Row> rows() {
  return {
      {{"tabs"}, {"TUnaryOp", kReals, 265, 246, 278}, {"TUnaryOp", kSignedFrom8, 316, 130, 324}},
      {{"tneg"}, {"TMulS", kSigned, 52, 0, 60}, {"TMulS", kFrom16, 57, 0, 84}},
      {{"trelu"}, {"TUnaryOp", kRealsAndI32, 408, 246, 278}, {"TUnaryOp", kRealsAndI32, 247, 130, 254}},
      {{"tnot"}, {"TUnaryOp", kIntegersTo32, 391, 246, 278}, {"TUnaryOp", kIntegersTo32, 212, 130, 220}},
      {{"texp"}, {"TUnaryOp", kReals, 265, 246, 278}, {"TUnaryOp", kReals, 149, 130, 185}},
      {{"tlog"}, {"TUnaryOp", kReals, 265, 246, 278}, {"TUnaryOp", kReals, 149, 130, 358}},
      {{"tsqrt"}, {"TUnaryOp", kReals, 265, 246, 278}, {"TUnaryOp", kReals, 149, 130, 289}},
      {{"trsqrt"}, {"TUnaryOp", kReals, 265, 246, 278}, {"TRsqrt", kReals, 194, 175, 200}},
      {{"trecip"}, {"TDivS", kSigned, 278, 0, 304, kSkips}, {"TDivS", kFrom16NoBf16, 138, 0, 195}},

      {{"tadd"}, {"TAdd", kSigned, 62, 67, 72}, {"TAdd", kAll, 60, 66, 74}},
      {{"taddrelu"}, {"TAdd", kSigned, 62, 67, 72}, {}},
      {{"tsub"}, {"TSub", kSigned, 61, 66, 71}, {"TSub", kAll, 59, 65, 73}},
      {{"tmul"}, {"TMul", kSigned, 61, 66, 71}, {"TMul", kFrom16, 59, 64, 72}},
      {{"tdiv"}, {"TDiv", kReals, 58, 62, 67}, {"TDiv", kFrom16NoBf16, 67, 72, 80}},
      {{"tmax"}, {"TMax", kSigned, 61, 66, 71}, {"TMax", kAll, 59, 65, 73}},
      {{"tmin"}, {"TMin", kSigned, 62, 67, 72}, {"TMin", kAll, 59, 65, 73}},
      {{"tand"}, {"TAnd", kIntegersTo32, 51, 78, 83}, {"TAnd", kIntegersTo32, 55, 56, 64}},
      {{"tor"}, {"TOr", kIntegersTo32, 40, 68, 73}, {"TOr", kIntegersTo32, 54, 55, 63}},
      {{"txor"}, {"TXor", kIntegersTo32, 54, 28, 33}, {"TXor", kIntegersTo32, 54, 58, 66}},
      {{"tshl"}, {"TShl", kIntegersTo32, 44, 48, 53}, {"TShl", kAllIntegers, 81, 86, 94}},
      {{"tshr"}, {"TShr", kIntegersTo32, 44, 48, 53}, {"TShr", kAllIntegers, 81, 86, 94}},
      {{"tprelu"}, {"TPrelu", kReals, 27, 29, 34}, {"TPrelu", kReals, 53, 54, 62}},
      {{"tfmod"}, {"TFmod", kSingle, 70, 72, 77}, {"TFMod", k16To32NoBf16, 89, 93, 101}},
      {{"trem"}, {"TRem", kWords, 177, 183, 189}, {"TRem", kFrom16NoBf16, 107, 112, 120}},
      {{"tpow"}, {"TPow", kTo32NoHalves, 265, 261, 282}, {"TPow", kTo32NoBf16, 631, 601, 646}},

      {{"tadds"}, {"TAddS", kSigned, 52, 0, 69, kSkips}, {"TAddS", kAll, 57, 0, 83}},
      {{"tsubs"}, {"TSubS", kSigned, 52, 0, 69, kSkips}, {"TSubS", kAll, 57, 0, 76}},
      {{"tmuls"}, {"TMulS", kSigned, 52, 0, 60}, {"TMulS", kFrom16, 57, 0, 84}},
      {{"tdivs"}, {"TDivS", kSigned, 220, 0, 246, kSkips}, {"TDivS", kFrom16NoBf16, 138, 0, 164}},
      {{"tmaxs"}, {"TMaxS", kSigned, 53, 0, 69}, {"TMaxs", kAll, 57, 0, 81}},
      {{"tmins"}, {"TMins", kSigned, 52, 0, 69, kSkips}, {"TMins", kAll, 57, 0, 86}},
      {{"tands"}, {"TBitwiseSOp", kIntegersTo32, 107, 107, 107}, {"TAndS", kIntegersTo32, 59, 60, 67}},
      {{"tors"}, {"TBitwiseSOp", kIntegersTo32, 119, 119, 119}, {"TOrS", kIntegersTo32, 59, 60, 67}},
      {{"txors"}, {"TBitwiseSOp", kIntegersTo32, 130, 130, 132}, {"TXorS", kIntegersTo32, 59, 60, 67}},
      {{"tshls"}, {"TBitwiseSOp", kIntegers16To32, 24, 0, 36}, {"TShlS", kAllIntegers, 57, 0, 82}},
      {{"tshrs"}, {"TBitwiseSOp", kIntegers16To32, 24, 0, 36}, {"TShrS", kAllIntegers, 57, 0, 75}},
      {{"tlrelu"}, {"TLRelu", kReals, 53, 0, 68}, {"TLRelu", kReals, 50, 0, 66}},
      {{"taxpy"}, {"TAxpy", kReals, 130, 0, 142, kSkips}, {"TAxpy", kReals, 99, 0, 110}},
      {{"tfmods"}, {"TFmodS", kSingle, 73, 78, 81}, {"TFModS", k16To32, 93, 0, 112}},
      {{"trems"}, {"TRemS", kWords, 155, 161, 164}, {"TRemS", kFrom16, 97, 0, 116}},
      {{"tpows"}, {"TPow", kTo32NoHalves, 265, 261, 324}, {"TPow", kTo32NoBf16, 631, 601, 685}},

      {{"trowexpandadd"}, {"TRowExpandAdd", kSigned, 40, 45, 57}, {"TRowExpandAdd", kTo32, 55, 60, 70}},
      {{"trowexpandsub"}, {"TRowExpandSub", kSigned, 54, 58, 71}, {"TRowExpandSub", kTo32, 71, 76, 90}},
      {{"trowexpandmul"}, {"TRowExpandMul", kSigned, 40, 44, 57}, {"TRowExpandMul", kTo32, 55, 60, 74}},
      {{"trowexpanddiv"}, {"TRowExpandDiv", kReals, 55, 59, 72}, {"TRowExpandDiv", kTo32, 84, 89, 103}},
      {{"trowexpandmax"}, {"TRowExpandMax", kSigned, 40, 44, 56}, {"TRowExpandMax", kTo32, 55, 60, 70}},
      {{"trowexpandmin"}, {"TRowExpandMin", kSigned, 40, 44, 56}, {"TRowExpandMin", kTo32, 55, 60, 70}},
      {{"trowexpandexpdif"},
       {"TRowExpandExpdif", kReals, 24, 22, 22},
       {"TRowExpandExpdif", kReals, 81, 82, 92}},
      {{"tcolexpandadd", "tcolexpandsub", "tcolexpandmul", "tcolexpandmax", "tcolexpandmin"},
       {"TColExpandBinOp", kSigned, 89, 97, 110},
       {"TColExpandBinOp", kTo32, 197, 204, 217}},
      {{"tcolexpanddiv"}, {"TColExpandDiv", kReals, 52, 56, 56}, {"TColExpandBinOp", kTo32, 197, 204, 217}},
      {{"tcolexpandexpdif"},
       {"TColExpandExpdif", kReals, 59, 63, 63},
       {"TColExpandExpdif", kReals, 54, 58, 58}},

      {{"tpartadd"}, {"TPartAdd", kSigned, 74, 78, 44}, {"TPartAdd", kAll, 33}},
      {{"tpartmul"}, {"TPartMul", kSigned, 74, 78, 44}, {"TPartMul", kTo32, 32}},
      {{"tpartmax"}, {"TPartMax", kSigned, 74, 81, 44}, {"TPartMax", kAll, 34}},
      {{"tpartmin"}, {"TPartMin", kSigned, 74, 81, 44}, {"TPartMin", kAll, 34}},
      {{"tpartargmax", "tpartargmin"},
       {"TPartArgOp", kReals, 188, 0, 216},
       {"TPartArgBinOps", kReals, 206, 0, 227}},

      {{"tcmp"}, {"TCmp", kRealsAndI32, 119, 0, 133}, {"TCmp", kAll, 138, 145}},
      {{"tcmps"}, {"TCmps", kRealsAndI32, 61, 162, 198}, {"TCmps", kAll, 231, 237, 258}},
      {{"tsel"}, {"TSel", k16To32, 67, 74}, {"TSel", kAllAndF8, 120, 128}},
      {{"tsels"}, {"TSels", k16To32, 54, 60, 64}, {"TSels", kAllButBf16, 124, 130, 140}},

      {{"trowsum"}, {"TRowReduceOps", kSigned, 197, 186, 207}, {"TRowReduce", kSignedAnd64, 393, 181, 203}},
      {{"trowmax"}, {"TRowReduceOps", kSigned, 197, 186, 207}, {"TRowReduce", kRowExtremes, 365, 181, 203}},
      {{"trowmin"}, {"TRowReduceOps", kSigned, 197, 186, 207}, {"TRowReduce", kRowExtremes, 420, 181, 203}},
      {{"trowprod"}, {"TRowReduceOps", kSigned, 197, 186, 207}, {"TRowProd", kSigned, 27, 38, 61}},
      {{"trowargmax", "trowargmin"},
       {"TRowReduceOps", kSigned, 197, 186, 207},
       {"TRowReduceIdx", k16To32, 55, 67, 67}},
      {{"tcolsum"}, {"TColSum", kSigned, 102, 93, 121}, {"TColReduceOps", kAll, 31, 24, 41}},
      {{"tcolmax", "tcolmin"}, {"TColReduceOps", kSigned, 87, 81, 93}, {"TColReduceOps", kAll, 31, 24, 41}},
      {{"tcolprod"}, {"TColReduceOps", kSigned, 87, 81, 93}, {"TColProd", k16To32, 42, 54, 54}},
      {{"tcolargmax", "tcolargmin"},
       {"TColReduceIdx", kUnsigned, 26, 37, 50},
       {"TColReduceIdx", kTo32, 65, 76, 83}},
  };
}

Asserted asserted_in(std::string_view folder, const Header& header) {
  const auto place = [&](int line) {
    return line == 0 ? "" : fmt::format("npu/{}/{}.hpp:{}", folder, header.name, line);
  };
  return {header.elements, place(header.elements_line), place(header.layout_line), place(header.shape_line),
          header.skips_other_shapes};
}

}  // namespace

const Asserted& asserted_of(const Call& call) {
  static const auto by_index = [] {
    std::vector<std::array<Asserted, 2>> all(op_table().size());
    for (const Row& row : rows())
      for (const std::string_view name : row.ops) {
        const OpDef& first = op_named(fmt::format("pto.{}", name));
        for (const OpDef& form : op_table().subspan(first.index))
          if (form.name == first.name)
            all[form.index] = {asserted_in("a2a3", row.a2a3), asserted_in("a5", row.a5)};
      }
    return all;
  }();
  return by_index[call.op.def->index][call.on_a5() ? 1 : 0];
}

}  // namespace ptolab::ops
