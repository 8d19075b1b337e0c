// What a kernel's cores know of each other: who hears a signal, and the parameters that a launch binds.
#pragma once

#include "compiler/ir/kernel.h"

namespace ptolab {

/// On A5, the cube core reaches its second vector core with ids this much higher.
inline constexpr int kSecondVectorIds = 16;

/// The first three are the values of `ffts_mode`. IntraBlock links the cube core to one vector core, which
/// the core and the id decide.
enum class SignalMode : uint8_t { SameKind, VectorPair, CubeVector, IntraBlock };

/// Of a raw signal. A wait that names no mode has that of the sets of its id.
SignalMode signal_mode_of(const Op& op, const Kernel& kernel);

/// The kind of core to which a grid barrier is limited, if any.
std::optional<CoreKind> only_core_kind_of(const Op& barrier);

/// PyPTO passes a core's place in the launch as parameters of these names.
enum class LaunchParameter : uint8_t { BlockIndex, BlockCount, SubblockIndex };
inline constexpr EnumNames<LaunchParameter, 3> kLaunchParameterNames{
    {{"__pypto_spmd_block_idx", "__pypto_spmd_block_num", "__pypto_spmd_subblock_idx"}}};

/// What emitted code calls in their place.
inline constexpr EnumNames<LaunchParameter, 3> kLaunchParameterCalls{
    {{"get_block_idx()", "get_block_num()", "get_subblockid()"}}};

inline std::optional<LaunchParameter> launch_parameter(std::string_view name, const Type& type) {
  return type.kind == TypeKind::Scalar ? kLaunchParameterNames.find(name) : std::nullopt;
}

}  // namespace ptolab
