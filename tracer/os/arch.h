/* Chooses the folder of arch/, which holds what differs between processors. Assembly may include this too. */
#ifndef TRACER_OS_ARCH_H
#define TRACER_OS_ARCH_H
#if !defined __x86_64__
#error "xpusan supports x86-64 only"
#elif defined __ASSEMBLER__
#include "tracer/os/arch/x86_64/thunks.inc"
#else
#include "tracer/os/arch/x86_64/machine.h"
#include "tracer/os/arch/x86_64/registers.h"
#endif

#endif
