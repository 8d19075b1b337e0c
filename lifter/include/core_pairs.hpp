// Stands for the library's TSyncCVID.hpp and TSync_Custom.hpp: signals between a cube core and its vector
// cores.
#pragma once

#include <ptolab/library.hpp>

namespace pto {

enum CVCommFftsEvent : uint16_t { CV_COMM_CTRL = 12, CV_COMM_RSVD_13, CV_COMM_RSVD_14, CV_COMM_RSVD_15 };
enum CVSyncMode : uint16_t { C_ALL_CORE_SYNC, V_ALL_CORE_SYNC = 0, V_SUBCORES_SYNC, CV_CORE_SYNC };
constexpr int kCvCommSlotBytes = 512, kCvMaxCores = 25;

constexpr uint16_t _getFFTSMsg(CVSyncMode mode, uint16_t id, uint16_t count = 1) {
  return getFFTSMsg(mode, id, count);
}

/// The number of the physical core, which the cores of a block agree on. The simulator deals out blocks in
/// turn.
template <int kSlotBytes = kCvCommSlotBytes, int kMostCores = kCvMaxCores>
int TSYNC_CVID(int block, uint8_t*) {
  if constexpr (!ptolab::kOnA5) {
    if (ptolab_on_cube())
      ptolab::send(PIPE_MTE2, CV_COMM_CTRL, true);
    else
      ptolab::receive(PIPE_S, CV_COMM_CTRL, true);
  }
  return block;
}

enum class SyncOpType : uint8_t { TSTORE_C2GM, TSTORE_V2GM, TMOV_C2UB, TINSERT_V2L1, TLOAD };

template <SyncOpType kProducer, SyncOpType kConsumer>
struct TSync_Custom {
  static constexpr bool is_c2v = kProducer == SyncOpType::TSTORE_C2GM || kProducer == SyncOpType::TMOV_C2UB;
  static constexpr bool is_v2c = !is_c2v;
  static constexpr pipe_t kWriter = is_c2v ? PIPE_FIX : PIPE_MTE3;
  static constexpr pipe_t kReader = kProducer == SyncOpType::TMOV_C2UB      ? PIPE_V
                                    : kProducer == SyncOpType::TINSERT_V2L1 ? PIPE_MTE1
                                                                            : PIPE_MTE2;

  void record() const { ptolab::send(kWriter, flag_id, true); }
  void wait() const { ptolab::receive(kReader, flag_id, true); }
  void allocate() const { ptolab::receive(kWriter, flag_id + 1, true); }
  void free() const { ptolab::send(ptolab::kOnA5 && is_v2c ? PIPE_MTE1 : kReader, flag_id + 1, true); }

  uint16_t flag_id;
};

}  // namespace pto

#ifdef PTO_NPU_ARCH_A5
#define VEC_CORE_ID_OFFSET 16
#endif
