// The library's enumerations and constants.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifndef AICORE
#define AICORE
#endif
#define PTO_INLINE inline
#define PTO_INST inline
#define PTO_INTERNAL inline
#define OP_NAME(name)
#define OP_TYPE(name)
#define PTO_STATIC_ASSERT(...) static_assert(__VA_ARGS__)
#define PTO_ASSERT(...) ((void)0)
#define PTO_CPU_ASSERT(...) ((void)0)
#define PTO_SYNCALL_AIV_KERNEL_META(...) static_assert(true)
#define PTO_SYNCALL_AIC_KERNEL_META(...) static_assert(true)
#define PTO_SYNCALL_MIX_AIC_KERNEL_META(...) static_assert(true)
#define EVENT_ID_MAX 8
#define FFTS_MODE_VAL 2
#if __NPU_ARCH__ == 2201
#define PTO_NPU_ARCH_A2A3
#else
#define PTO_NPU_ARCH_A5
#define PTO_DIV_ROUNDUP(number, unit) (((number) + (unit) - 1) / (unit))
#define PTO_CEIL(number, unit) (PTO_DIV_ROUNDUP(number, unit) * (unit))
#endif

namespace pto {

constexpr int DYNAMIC = -1;
constexpr int BLOCK_BYTE_SIZE = 32, C0_SIZE_BYTE = 32, REPEAT_BYTE = 256, CUBE_BLOCK_SIZE = 512;
constexpr int BLOCK_LEN = 16, FRACTAL_NZ_ROW = 16, FRACTAL_ZZ_ROW = 16, ACC_C0_SIZE = 16;
constexpr int REPEAT_MAX = 255, REPEAT_STRIDE_MAX = 255, FIXP_BURST_UNIT_LEN = 64;
constexpr int MX_ROW_LEN = 16, MX_COL_LEN = 2, MX_BLOCK_SIZE = 32;
constexpr int PTO_RANDOM_KEY_SIZE = 2, PTO_RANDOM_COUNTER_SIZE = 4;
constexpr int32_t SYNCALL_SOFT_WORKSPACE_INT32 = 16;
constexpr uint32_t SHIFT_BLOCK_LEN = 4, SHIFT_BLOCK_BYTE = 5, SHIFT_FRACTAL_BYTE = 9;
constexpr uint32_t SHIFT_MX_ADDR = 4, BLOCK_SIZE = 32;
constexpr uint32_t TMP_UB_OFFSET = 184 << 10, TMP_UB_SIZE = 8 << 10;
constexpr uint64_t BLOCK_MAX_PER_REPEAT = 8, MASK_LEN = 64;
constexpr uint16_t SYNC_AIC_FLAG = 11, SYNC_AIV_FLAG = 12, SYNC_AIC_AIV_FLAG = 13, SYNC_AIV_ONLY_ALL = 14;
constexpr uint16_t SYNC_FLAG_ID_MAX = 16;

namespace GlobalTensorDim {
constexpr int DIM_0 = 0, DIM_1 = 1, DIM_2 = 2, DIM_3 = 3, DIM_4 = 4, TOTAL_DIM = 5;
}
namespace TileConfig {
constexpr int alignedSize = 32, fixedRowSize = 16, fixedColSize = 16, fixedMxRowSize = 16, fixedMxColSize = 2;
constexpr int fractalABSize = 512, fractalCSize = 1024, fractalMxSize = 32;
}  // namespace TileConfig

// The numbers are the library's, because kernels cast integers to these types.
// clang-format off
enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight, Ctrl };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue : uint64_t { Null, Zero, Max, Min, CustomBase = uint64_t{1} << 32 };
enum class CompactMode { Null, Normal, RowPlusOne, RowAlignedPadding };
enum class Layout {
  ND, DN, NZ, SCALE, MX_A_ND, MX_A_DN, MX_A_ZZ, MX_B_ND, MX_B_DN, MX_B_NN, HIF4_A_ZZ, HIF4_B_NN, NC1HWC0,
  GNC1HWC0, NCHW, GNCHW, NHWC, NDC1HWC0, NCDHW, FRACTAL_Z, FRACTAL_Z_S16S8, FRACTAL_Z_3D, MAX
};
// clang-format on
enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_ROUND,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_TRUNC,
  CAST_ODD
};
enum class SaturationMode : uint8_t { ON, OFF };
enum class CmpMode : uint8_t { EQ, NE, LT, LE, GT, GE };
enum class MaskPattern : uint8_t { P0101 = 1, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class STPhase : uint8_t { Unspecified, Partial = 2, Final };
enum class AccPhase : uint8_t { Unspecified, Unknown = 0, Partial = 2, Final };
enum class AtomicType : uint8_t { AtomicNone, AtomicAdd };
enum class ReluPreMode : uint8_t { NoRelu, NormalRelu };
enum class AccToVecMode : uint8_t { SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN };
enum class TInsertMode : uint8_t { SPLIT2 = 2, SPLIT4 };
enum class TFillPadMode : uint8_t { Normal, InPlace, Expand };
enum class QuantType { MXFP8, MXFP4_E2M1, INT8_SYM, INT8_ASYM };
enum class QuantScaleAlg { OCP, NV };
enum class MxQuantAlg { OcpMxFp8E4M3, NvMxFp8E4M3, OcpMxFp4E2M1, NvMxFp4E2M1, Hif4 };
enum class VecStoreMode { ND, NZ };
enum class HistByte : uint8_t { BYTE_0, BYTE_1, BYTE_2, BYTE_3 };
enum class Coalesce : uint8_t { Row, Elem };
enum class GatherAxis : uint8_t { GATHER_ROW, GATHER_COL };
enum class GatherOOB : uint8_t { Undefined, Clamp, Wrap, Zero };
enum class ScatterAxis : uint8_t { SCATTER_ROW, SCATTER_COL };
enum class ScatterAtomicOp : uint8_t { None, Add, Max, Min };
enum class ScatterOOB : uint8_t { Undefined, Skip, Clamp, Wrap };
enum class ScatterConflict : uint8_t { Last, Default };
enum class PrintFormat : uint8_t { Width8_Precision4, Width8_Precision2, Width10_Precision6 };
enum class SyncAllMode : uint8_t { Hard, Soft };
enum class SyncCoreType : uint8_t { AIVOnly, AICOnly, Mix };
enum class TCopyMode : uint8_t { SHALLOW_COPY, DEEP_COPY };
enum class TileLayoutCustom : uint8_t { ND, DN, NZ, ZN, ZZ, NONE };
enum class SetFmatrixMode { FMATRIX_A_AUTO, FMATRIX_B_AUTO, FMATRIX_A_MANUAL, FMATRIX_B_MANUAL };
enum VFImplKind : unsigned {
  VFIMPL_DEFAULT,
  VFIMPL_1D_NO_POST_UPDATE,
  VFIMPL_2D_NO_POST_UPDATE,
  VFIMPL_1D_POST_UPDATE,
  VFIMPL_2D_POST_UPDATE
};

enum class Algorithm : uint8_t { DEFAULT, HIGH_PRECISION };
using DivAlgorithm = Algorithm;
using ExpAlgorithm = Algorithm;
using FmodAlgorithm = Algorithm;
using FmodSAlgorithm = Algorithm;
using LogAlgorithm = Algorithm;
using PowAlgorithm = Algorithm;
using RecipAlgorithm = Algorithm;
using RemAlgorithm = Algorithm;
using RemSAlgorithm = Algorithm;
using RsqrtAlgorithm = Algorithm;
using SqrtAlgorithm = Algorithm;

struct int4b_t {
  uint8_t storage;
};
struct MrgSortExecutedNumList {
  uint16_t mrgSortList0, mrgSortList1, mrgSortList2, mrgSortList3;
};
using TRandomKey = uint32_t[PTO_RANDOM_KEY_SIZE];
using TRandomCounter = uint32_t[PTO_RANDOM_COUNTER_SIZE];

template <class Number>
constexpr PadValue PadValueCustom(Number value) {
  using Bits = std::conditional_t<sizeof value == 4, uint32_t,
                                  std::conditional_t<sizeof value == 2, uint16_t, uint8_t>>;
  return static_cast<PadValue>(static_cast<uint64_t>(PadValue::CustomBase) | __builtin_bit_cast(Bits, value));
}
constexpr PadValue PadValueCustom16(uint16_t bits) { return PadValueCustom(bits); }
constexpr bool isCustomPadValue(PadValue pad) { return pad >= PadValue::CustomBase; }
constexpr uint32_t getCustomPadBits(PadValue pad) { return static_cast<uint32_t>(pad); }

constexpr int32_t CeilDivision(int32_t number, int32_t unit) {
  return unit == 0 ? 0 : (number + unit - 1) / unit;
}
constexpr uint32_t CeilAlignment(uint32_t number, uint32_t unit) {
  return unit == 0 ? 0 : (number + unit - 1) / unit * unit;
}
template <class T>
uint64_t GetScaleAddr(T* operand) {
  return reinterpret_cast<uintptr_t>(operand) >> SHIFT_MX_ADDR;
}
/// The pattern takes one element in so many.
template <MaskPattern kPattern>
constexpr int GetTimesByMask() {
  return kPattern == MaskPattern::P1111 ? 1 : kPattern <= MaskPattern::P1010 ? 2 : 4;
}
constexpr uint16_t getFFTSMsg(uint16_t mode, uint16_t id, uint16_t count = 1) {
  return (id & 15) << 8 | (mode & 3) << 4 | (count & 15);
}

}  // namespace pto

namespace ptolab {

constexpr bool kOnA5 = __NPU_ARCH__ != 2201;

/// The number of an element type in tile IR, or -1.
template <class T>
constexpr int kElement =
    std::is_same_v<T, float>                  ? 12
    : std::is_same_v<T, bfloat16_t>           ? 11
    : std::is_same_v<T, half>                 ? 10
    : std::is_integral_v<T> && sizeof(T) <= 8 ? (std::is_signed_v<T> ? 1 : 5) + __builtin_ctz(sizeof(T))
                                              : -1;
template <int kNumber>
constexpr int kElement<ByteFloat<kNumber>> = kNumber;

}  // namespace ptolab
