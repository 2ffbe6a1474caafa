// Gives a process a clock that stands still and random bytes that are always the same.
//
// componentize-qjs starts QuickJS and saves its memory, which then holds the time and some random hash keys.
// plugins/build.sh preloads this library into that compiler, so that every build of script.wasm has the same bytes.

#include <stddef.h>
#include <sys/types.h>
#include <time.h>

// Any time will do. This one is in 2023.
#define FIXED_SECONDS 1700000000

int clock_gettime(clockid_t clock, struct timespec *now) {
    (void)clock;
    now->tv_sec = FIXED_SECONDS;
    now->tv_nsec = 0;
    return 0;
}

ssize_t getrandom(void *buffer, size_t length, unsigned int flags) {
    (void)flags;
    unsigned char *bytes = buffer;
    for (size_t index = 0; index < length; index++) {
        bytes[index] = (unsigned char)index;
    }
    return (ssize_t)length;
}
