/* The words of tracer/checks/commands/launches.c. */
#include "report/rules/table.h"

const struct phrase launch_phrases[] = {
    {"status", "{status_name?{status_name}|an error} ({status})"},
    {"refusal", "{status?. The driver refused the call with {@status}}"},
    {"declared", "{type?, declared as {is_local?local }{type}{declared_bytes? of {declared_bytes} bytes},}"},
    {0},
};

const struct rule launch_rules[] = {
    {"launch-refused", "function command status_name",
     "{function}: the driver refused {command} with {@status}, so it did not run. It was given {shape}",
     .help = "compare these sizes with the limits of the device and of the kernel, and check the launch's status. No "
             "size may be 0."},

    {"launch-size", "function command status_name", "{function}: for {command}, {fault}{@refusal}",
     .help = "ask the driver for the limits of the kernel and of the device, as they differ between devices, and "
             "check the call's status."},

    {"argument-unset", "function argument",
     "{function}: {argument}{@declared} has not been set{more?, nor {more=1?has|have} {more} more}{@refusal}",
     .help = "set every argument before the launch, and check that each was taken. Arguments count from 0."},

    {"argument-refused", "function argument status_name",
     "{function}: {argument}{@declared} was given {has_value?{bytes} bytes|NULL with a size of {bytes}}{@refusal}",
     .help = "{is_local?local memory takes NULL and its size in bytes, which may be neither 0 nor more than the device "
             "has.|pass the address and the size of a value of the declared type. For a pointer, that is the handle "
             "of its memory.} Until then, launches fail or use an earlier value."},

    {"no-such-argument", "function command",
     "{function}: there is no argument {index}, as {command} has {parameters}{@refusal}",
     .help = "arguments count from 0. Compare the calls that set them with the kernel's declaration."},

    {"image-in-place", "function input output", "{function}: {object} is both read as {input} and written as {output}",
     .help = "write to a second image. A GPU reads images through a cache that the kernel's own writes pass by."},

    {"host-pointer", "function argument",
     "{function}: {argument} points to plain host memory ({pointer}), which this device does not promise to reach",
     .help = "allocate that memory through the API, or copy it there. A CPU lets this pass, and a GPU faults."},

    {"empty-launch", "function kernel", "{function}: kernel {kernel} is launched with no work-items",
     .help = "skip the launch when there is no work. Some drivers take this for an error, as OpenCL did before 2.1."},

    {0},
};
