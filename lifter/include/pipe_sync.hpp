// Stands for the runtime's header of this name: the scalar unit waits for the core's stores.
#pragma once

inline void pipe_sync() {
  const pipe_t stores = ptolab_on_cube() ? PIPE_FIX : PIPE_MTE3;
  set_flag(stores, PIPE_S, EVENT_ID7);
  wait_flag(stores, PIPE_S, EVENT_ID7);
}
