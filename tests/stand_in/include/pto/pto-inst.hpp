// Declares what emitted kernels may call, so that any compiler can check their names and operands without the
// PTO library. Nothing here can run.
#pragma once

#include <stdint.h>

#define __gm__
#define __global__
#define AICORE
#define PTO_INTERNAL inline

template <int kMantissaBits>
struct ShortFloat {
  ShortFloat() = default;
  ShortFloat(float);
  operator float() const;
  uint16_t bits;
};
using half = ShortFloat<10>;
using bfloat16_t = ShortFloat<7>;
template <int kFormat>
struct ByteFloat {
  ByteFloat() = default;
  ByteFloat(float);
  operator float() const;
  uint8_t bits;
};
using float8_e4m3_t = ByteFloat<0>;
using float8_e5m2_t = ByteFloat<1>;
using hifloat8_t = ByteFloat<2>;
using float8_e8m0_t = ByteFloat<3>;
using float4_e2m1x2_t = ByteFloat<4>;
using float4_e1m2x2_t = ByteFloat<5>;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum class cache_line_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum mem_dsb_t { DSB_DDR };

int64_t get_block_idx(), get_block_num(), get_subblockid(), get_subblockdim();
void set_flag(pipe_t, pipe_t, event_t), wait_flag(pipe_t, pipe_t, event_t), pipe_barrier(pipe_t);
void get_buf(pipe_t, uint64_t, bool), rls_buf(pipe_t, uint64_t, bool);
void set_mask_norm(), set_vector_mask(uint64_t, uint64_t);
void dcci(void*, cache_line_t), dsb(mem_dsb_t);
void set_ffts_base_addr(uint64_t), ffts_cross_core_sync(pipe_t, uint64_t);
void wait_flag_dev(int64_t), wait_flag_dev(pipe_t, int64_t);
void set_intra_block(pipe_t, int64_t), wait_intra_block(pipe_t, int64_t);
namespace cce {
void printf(const char*, ...);
}

namespace pto {

enum class TileType { Vec, Mat, Left, Right, Acc, Bias, Scaling, ScaleLeft, ScaleRight };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox, RowMajor, ColMajor };
enum class PadValue { Null, Zero, Max, Min };
enum class CompactMode { Null, Normal, RowPlusOne };
enum class Layout { ND, DN, NZ, MX_A_ZZ, MX_B_NN };
enum class RoundMode { CAST_RINT, CAST_ROUND, CAST_FLOOR, CAST_CEIL, CAST_TRUNC, CAST_ODD };
enum class SaturationMode { ON, OFF };
enum class CmpMode { EQ, NE, LT, LE, GT, GE };
enum class AtomicType { AtomicNone, AtomicAdd };
enum class ReluPreMode { NoRelu, NormalRelu };
enum class STPhase { Unspecified, Partial, Final };
enum class AccPhase { Unspecified, Partial, Final };
enum class SyncCoreType { AIVOnly, AICOnly, Mix };
enum class Direction { DIR_C2V, DIR_V2C, DIR_BOTH, DIR_C2V_GM, DIR_V2C_GM, DIR_BOTH_GM };
enum class TileSplitAxis { TILE_NO_SPLIT, TILE_UP_DOWN, TILE_LEFT_RIGHT, TILE_UP_DOWN_ODD, TILE_LEFT_RIGHT_ODD };
enum class AccToVecMode { SingleModeVec0, SingleModeVec1, DualModeSplitM, DualModeSplitN };
enum class TInsertMode { SPLIT2, SPLIT4 };
enum class LayoutMode_t { NZ2NZ, NZ2ND, NZ2DN };
enum class QuantMode_t {
  NoQuant, F322F16, F322BF16, REQ8, VREQ8, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, QF322F16_PRE, QF322BF16_PRE,
  QS322BF16_PRE, VQS322BF16_PRE, QF322HIF8_PRE, QF322FP8_PRE,
};

uint16_t getFFTSMsg(uint16_t mode, uint16_t id);

template <TileType>
struct TileIn {};
using Vector = TileIn<TileType::Vec>;
using Left = TileIn<TileType::Left>;
using Right = TileIn<TileType::Right>;
using Sum = TileIn<TileType::Acc>;
struct AnyTile {};
struct AnyWindow {};
/// Any number, but no tile.
struct Scalar {
  Scalar(double);
  template <int kMantissaBits>
  Scalar(ShortFloat<kMantissaBits>);
  template <int kFormat>
  Scalar(ByteFloat<kFormat>);
};

template <TileType kType, class T, int kRows, int kCols, BLayout = BLayout::RowMajor, int kValidRows = kRows,
          int kValidCols = kCols, SLayout = SLayout::NoneBox, int kFractal = 512, PadValue kPad = PadValue::Null,
          CompactMode = CompactMode::Null>
struct Tile : AnyTile, TileIn<kType> {
  static constexpr PadValue PadVal = kPad;
  template <class... Sizes>
  explicit Tile(Sizes...) {
    static_assert(sizeof...(Sizes) == (kValidRows < 0) + (kValidCols < 0), "one size for each open side");
  }
  int GetValidRow(), GetValidCol();
  void SetValidShape(int rows, int cols), SetKAligned(bool), SetValue(uint32_t, T);
  T GetValue(uint32_t);
};

template <int64_t k0, int64_t k1, int64_t k2, int64_t k3, int64_t k4>
struct Shape {
  Shape() = default;
  template <class... Sizes>
  Shape(Sizes...) {
    static_assert(sizeof...(Sizes) == (k0 == -1) + (k1 == -1) + (k2 == -1) + (k3 == -1) + (k4 == -1));
  }
};
template <int64_t k0, int64_t k1, int64_t k2, int64_t k3, int64_t k4>
using Stride = Shape<k0, k1, k2, k3, k4>;

template <class T, class Sizes, class Strides, Layout>
struct GlobalTensor : AnyWindow {
  explicit GlobalTensor(T*, Sizes = {}, Strides = {});
  T* data();
};

template <int kSignal, Direction, int kSlotBytes, int kSlots, int kLocalSlots, bool kWhole>
struct TPipe {
  TPipe(void* slots, uint32_t ring_in_ub, uint32_t ring_in_l1);
};
template <class Pipe, class T, TileSplitAxis> void TPUSH(Pipe&, T&);
template <class Pipe, class T, TileSplitAxis> void TPOP(Pipe&, T&);
template <class Pipe, TileSplitAxis> void TFREE(Pipe&);
template <class Pipe, class T, TileSplitAxis> void TPUSH(Pipe&, T&, int32_t half);
template <class Pipe, class T, TileSplitAxis> void TPOP(Pipe&, T&, int32_t half);
template <class Pipe, class Slot, TileSplitAxis> void TALLOC(Pipe&, Slot&);
template <class Pipe, class Slot, TileSplitAxis> void TFREE(Pipe&, Slot&);
template <LayoutMode_t, QuantMode_t, ReluPreMode> struct FixpipeParams;
template <class Pipe, class T, class Epilogue> void TPUSH(Pipe&, T&);
template <class Result> void SET_QUANT_SCALAR(float);
void SET_QUANT_VECTOR(TileIn<TileType::Scaling>&);
template <SyncCoreType> void SYNCALL();

void TASSIGN(AnyTile&, int64_t), TRESHAPE(AnyTile&, AnyTile&), TSUBVIEW(AnyTile&, AnyTile&, uint16_t, uint16_t);
void TLOAD(AnyTile&, AnyWindow&), TPREFETCH(AnyTile&, AnyWindow&);

template <STPhase = STPhase::Unspecified> void TSTORE(AnyWindow&, AnyTile&);
template <class T, class Window, AtomicType, ReluPreMode = ReluPreMode::NoRelu> void TSTORE(Window&, T&);
template <STPhase, class T, class Window, AtomicType, ReluPreMode = ReluPreMode::NoRelu> void TSTORE(Window&, T&);
template <STPhase = STPhase::Unspecified> void TMOV(AnyTile&, AnyTile&);
template <class To, class From, ReluPreMode> void TMOV(To&, From&);
template <STPhase, class To, class From, ReluPreMode> void TMOV(To&, From&);
void TEXTRACT(AnyTile&, AnyTile&, uint16_t, uint16_t), TINSERT(AnyTile&, AnyTile&, uint16_t, uint16_t);
template <class To, class From, ReluPreMode> void TEXTRACT(To&, From&, uint16_t, uint16_t);
template <class To, class From, ReluPreMode> void TINSERT(To&, From&, uint16_t, uint16_t);
template <TInsertMode> void TINSERT(AnyTile&, AnyTile&, uint16_t, uint16_t);
template <int kGroupAxis> void TMOV(Vector&, Vector&, Vector& scratch);
template <class T, class Window, AtomicType, ReluPreMode = ReluPreMode::NoRelu> void TSTORE(Window&, T&, uint64_t);
template <STPhase, class T, class Window, AtomicType, ReluPreMode = ReluPreMode::NoRelu> void TSTORE(Window&, T&, uint64_t);
template <class T, class Window, class Fp, AtomicType, ReluPreMode = ReluPreMode::NoRelu> void TSTORE_FP(Window&, T&, Fp&);
#define FIXPIPE_COPIES(name, lead, ...)                                                                          \
  template <lead To, class From, AccToVecMode, ReluPreMode> void name(To&, From&, ##__VA_ARGS__);                \
  template <lead To, class From, ReluPreMode> void name(To&, From&, uint64_t, ##__VA_ARGS__);                    \
  template <lead To, class From, AccToVecMode, ReluPreMode> void name(To&, From&, uint64_t, ##__VA_ARGS__);      \
  template <lead To, class From, class Fp, ReluPreMode> void name##_FP(To&, From&, Fp&, ##__VA_ARGS__);          \
  template <lead To, class From, class Fp, AccToVecMode, ReluPreMode> void name(To&, From&, Fp&, ##__VA_ARGS__);
#define PHASE_FIRST STPhase, class
FIXPIPE_COPIES(TMOV, class)
FIXPIPE_COPIES(TMOV, PHASE_FIRST)
FIXPIPE_COPIES(TEXTRACT, class, uint16_t, uint16_t)
FIXPIPE_COPIES(TINSERT, class, uint16_t, uint16_t)

#define PRODUCTS(name)                                                                  \
  template <AccPhase = AccPhase::Unspecified> void name(Sum&, Left&, Right&);           \
  template <AccPhase = AccPhase::Unspecified> void name##_ACC(Sum&, Sum&, Left&, Right&); \
  template <AccPhase = AccPhase::Unspecified> void name##_BIAS(Sum&, Left&, Right&, TileIn<TileType::Bias>&);
PRODUCTS(TMATMUL)
PRODUCTS(TGEMV)
using LeftScale = TileIn<TileType::ScaleLeft>;
using RightScale = TileIn<TileType::ScaleRight>;
#define MX_PRODUCTS(name)                                                                                     \
  template <AccPhase = AccPhase::Unspecified> void name(Sum&, Left&, LeftScale&, Right&, RightScale&);       \
  template <AccPhase = AccPhase::Unspecified> void name(Sum&, Sum&, Left&, LeftScale&, Right&, RightScale&); \
  template <AccPhase = AccPhase::Unspecified>                                                                \
  void name(Sum&, Left&, LeftScale&, Right&, RightScale&, TileIn<TileType::Bias>&);
MX_PRODUCTS(TMATMUL_MX)
MX_PRODUCTS(TGEMV_MX)
#undef MX_PRODUCTS
void TGET_SCALE_ADDR(LeftScale&, Left&), TGET_SCALE_ADDR(RightScale&, Right&);

enum class QuantType { INT8_SYM, INT8_ASYM };
enum class MxQuantAlg { OcpMxFp8E4M3, NvMxFp8E4M3, OcpMxFp4E2M1, NvMxFp4E2M1 };
template <QuantType, class Column> void TQUANT(Vector&, Vector&, Column& scale, Column* offset = nullptr);
template <QuantType, class Column>
void TQUANT(Vector&, Vector&, Column& scale, Vector& scratch, Column* offset = nullptr);
template <int kAxis, MxQuantAlg, bool kInterleave = false>
void TQUANT(Vector&, Vector&, Vector* exponents, Vector* maxima, Vector* scaling);
template <class Column> void TDEQUANT(Vector&, Vector&, Column& scale, Column& offset);

using OfOne = void(Vector&, Vector&);
using OfTwo = void(Vector&, Vector&, Vector&);
using OfThree = void(Vector&, Vector&, Vector&, Vector&);
using WithScalar = void(Vector&, Vector&, Scalar);
OfOne TABS, TNEG, TRELU, TNOT, TROWEXPAND, TCOLEXPAND, TCOLSUM, TCOLMAX, TCOLMIN, TCOLPROD;
OfOne TFILLPAD, TFILLPAD_INPLACE, TFILLPAD_EXPAND;
OfTwo TADD, TSUB, TMUL, TMAX, TMIN, TAND, TOR, TCONCAT, TTRANS, TROWSUM, TROWMAX, TROWMIN, TROWPROD;
OfTwo TCOLEXPANDADD, TCOLEXPANDSUB, TCOLEXPANDMUL, TCOLEXPANDMAX, TCOLEXPANDMIN, TCOLEXPANDEXPDIF;
OfTwo TROWEXPANDADD, TROWEXPANDSUB, TROWEXPANDMUL, TROWEXPANDMAX, TROWEXPANDMIN, TROWEXPANDEXPDIF;
OfThree TROWEXPANDADD, TROWEXPANDSUB, TROWEXPANDMUL, TROWEXPANDMAX, TROWEXPANDMIN, TROWEXPANDEXPDIF, TGATHER;
WithScalar TADDS, TSUBS, TMULS, TMAXS, TMINS, TLRELU, TAXPY, TSHRS, TSHLS, TANDS, TORS;
OfTwo TSHL, TSHR, TPARTADD, TPARTMUL, TPARTMAX, TPARTMIN, TROWARGMAX, TROWARGMIN, TCOLARGMAX, TCOLARGMIN;
OfThree TXOR, TPRELU, TROWARGMAX, TROWARGMIN, TCOLARGMAX, TCOLARGMIN;
using WithPlaces = void(Vector&, Vector&, Vector&, Vector& places, Vector&, Vector&);
WithPlaces TPARTARGMAX, TPARTARGMIN;
void TXORS(Vector&, Vector&, Scalar, Vector& scratch), TREMS(Vector&, Vector&, Scalar, Vector& scratch);
void TFMODS(Vector&, Vector&, Scalar), TSELS(Vector&, Vector& mask, Vector&, Vector& scratch, Scalar);

#define PRECISE(algorithm, name) \
  enum class algorithm { DEFAULT, HIGH_PRECISION }; \
  template <algorithm = algorithm::DEFAULT> void name
PRECISE(ExpAlgorithm, TEXP)(Vector&, Vector&);
PRECISE(LogAlgorithm, TLOG)(Vector&, Vector&);
PRECISE(SqrtAlgorithm, TSQRT)(Vector&, Vector&);
PRECISE(RsqrtAlgorithm, TRSQRT)(Vector&, Vector&);
PRECISE(RecipAlgorithm, TRECIP)(Vector&, Vector&);
PRECISE(DivAlgorithm, TDIV)(Vector&, Vector&, Vector&);
PRECISE(FmodAlgorithm, TFMOD)(Vector&, Vector&, Vector&);
PRECISE(RemAlgorithm, TREM)(Vector&, Vector&, Vector&, Vector& scratch);
PRECISE(PowAlgorithm, TPOW)(Vector&, Vector&, Vector&, Vector& scratch);
template <PowAlgorithm = PowAlgorithm::DEFAULT> void TPOWS(Vector&, Vector&, Scalar, Vector& scratch);
template <RsqrtAlgorithm = RsqrtAlgorithm::DEFAULT> void TRSQRT(Vector&, Vector&, Vector& scratch);
template <DivAlgorithm = DivAlgorithm::DEFAULT> void TDIVS(Vector&, Vector&, Scalar);
template <DivAlgorithm = DivAlgorithm::DEFAULT> void TDIVS(Vector&, Scalar, Vector&);
template <DivAlgorithm = DivAlgorithm::DEFAULT> void TCOLEXPANDDIV(Vector&, Vector&, Vector&);
template <DivAlgorithm = DivAlgorithm::DEFAULT> void TROWEXPANDDIV(Vector&, Vector&, Vector&);
template <DivAlgorithm = DivAlgorithm::DEFAULT> void TROWEXPANDDIV(Vector&, Vector&, Vector&, Vector& scratch);

void TEXPANDS(AnyTile&, Scalar);
void TCOLSUM(Vector&, Vector&, Vector& scratch, bool is_binary);
void TSEL(Vector&, Vector& mask, Vector&, Vector&, Vector& scratch);
void TCMP(Vector&, Vector&, Vector&, CmpMode), TCMPS(Vector&, Vector&, Scalar, CmpMode);
void TCVT(Vector&, Vector&, RoundMode, SaturationMode = SaturationMode::ON);
void TCVT(Vector&, Vector&, Vector& scratch, RoundMode, SaturationMode = SaturationMode::ON);
template <class T, PadValue> void TFILLPAD(T&, T&);
template <class T, class Number, int kDescending> void TCI(T&, Number start);
template <class T, class Scratch, class Number, int kDescending> void TCI(T&, Number start, Scratch&);

enum class MaskPattern { P0101, P1010, P0001, P0010, P0100, P1000, P1111 };
enum class GatherAxis { GATHER_ROW, GATHER_COL };
enum class ScatterAxis { SCATTER_ROW, SCATTER_COL };
enum class Coalesce { Row, Elem };
enum class GatherOOB { Undefined, Clamp, Wrap, Zero };
enum class ScatterOOB { Undefined, Skip, Clamp, Wrap };
enum class ScatterAtomicOp { None, Add, Max, Min };
enum class ScatterConflict { Last, Default };
enum class HistByte { BYTE_0, BYTE_1, BYTE_2, BYTE_3 };
enum class PrintFormat { Width8_Precision4, Width8_Precision2, Width10_Precision6 };
struct MrgSortExecutedNumList {};
using TRandomKey = uint32_t[2];
using TRandomCounter = uint32_t[4];
OfTwo TGATHERB, TSCATTER, TSORT32;
OfThree TSORT32;
void TCONCAT(Vector&, Vector&, Vector&, Vector& a_bytes, Vector& b_bytes);
template <class To, class From, MaskPattern, GatherAxis> void TGATHER(To&, From&);
template <MaskPattern, ScatterAxis> void TSCATTER(Vector&, Vector&);
template <Coalesce, GatherOOB> void MGATHER(Vector&, AnyWindow&, Vector& indices);
template <Coalesce, GatherOOB> void MGATHER(TileIn<TileType::Mat>&, AnyWindow&, AnyWindow& indices);
template <Coalesce, GatherOOB> void MGATHER(TileIn<TileType::Mat>&, AnyWindow&, AnyWindow& indices, AnyWindow& staging);
template <Coalesce, ScatterAtomicOp, ScatterOOB, ScatterConflict = ScatterConflict::Last>
void MSCATTER(AnyWindow&, Vector&, Vector& indices);
void TMRGSORT(Vector&, Vector&, uint32_t length);
template <class D, class T, class A, class B, bool> void TMRGSORT(D&, MrgSortExecutedNumList&, T&, A&, B&);
template <class D, class T, class A, class B, class C, bool> void TMRGSORT(D&, MrgSortExecutedNumList&, T&, A&, B&, C&);
template <class D, class T, class A, class B, class C, class E, bool>
void TMRGSORT(D&, MrgSortExecutedNumList&, T&, A&, B&, C&, E&);
template <HistByte> void THISTOGRAM(Vector&, Vector&, Vector& filter);
template <int kRounds> void TRANDOM(Vector&, TRandomKey&, TRandomCounter&);
template <class T, int kUpper> void TTRI(T&, int diagonal);
template <PrintFormat = PrintFormat::Width8_Precision4> void TPRINT(AnyTile&);
template <PrintFormat = PrintFormat::Width8_Precision4> void TPRINT(AnyWindow&);
template <PrintFormat = PrintFormat::Width8_Precision4> void TPRINT(AnyTile&, AnyWindow& staging);

#undef PRECISE
#undef PRODUCTS

}  // namespace pto
