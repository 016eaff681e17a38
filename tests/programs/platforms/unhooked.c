/* Runs a command without the host's preload, which would otherwise check the emulator itself. */
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    unsetenv("LD_PRELOAD");
    syscall(SYS_execve, argv[1], argv + 1, environ);
    perror(argv[1]);
    return 127;
}
