/* Chooses the folder of arch/, which holds what differs between processors. Assembly may include this too. */
#ifndef TRACER_OS_ARCH_H
#define TRACER_OS_ARCH_H
#if defined __x86_64__ && defined __ASSEMBLER__
#include "tracer/os/arch/x86_64/thunks.inc"
#elif defined __x86_64__
#include "tracer/os/arch/x86_64/machine.h"
#include "tracer/os/arch/x86_64/registers.h"
#elif defined __aarch64__ && defined __ASSEMBLER__
#include "tracer/os/arch/aarch64/thunks.inc"
#elif defined __aarch64__
#include "tracer/os/arch/aarch64/machine.h"
#include "tracer/os/arch/aarch64/registers.h"
#else
#error "xpusan supports x86-64 and aarch64 only"
#endif

#endif
