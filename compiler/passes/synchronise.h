// The ways to synchronise a program whose tiles have addresses. Each starts from a program without flags
// or barriers.
#pragma once

#include "compiler/passes/shared_tiles.h"
#include "models/chip.h"

namespace ptolab {

/// Drops flags, events and barriers. Signals between cores stay.
void remove_synchronisation(Function& function);

/// A full barrier after each op.
void synchronise_with_barriers(Function& function);

/// Just before each consumer, a set and a wait for each pipe that it depends on.
void synchronise_pairwise(Program& program, const Chip& chip, int id_limit, const SharedBytes& shared);

/// Sets as early and waits as late as pays, with nothing that other flags imply:
///
///   set V->MTE2                                            // primes the token
///   for { wait V->MTE2; load t; set MTE2->V;  wait MTE2->V; use t; set V->MTE2 }
///   wait V->MTE2                                           // drains it
///
/// A loop that picks slots by its index modulo N is unrolled N times first, so that each has its own flags.
/// With `batches`, ops that stand together share one flag where the ids would otherwise need replies.
void synchronise_minimally(Program& program, const Chip& chip, int id_limit, const SharedBytes& shared,
                           bool batches = false);

}  // namespace ptolab
