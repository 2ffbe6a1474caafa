// Finds its pipes as Chromium does on Windows. It answers the first command, and refuses every later one.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <windows.h>

static const char FLAG[] = "--remote-debugging-io-pipes=";
static const char ID_KEY[] = "\"id\":";

// Reads one command, which ends in a zero byte, and returns its id. Returns -1 when the pipe has closed.
static long read_id(HANDLE input) {
    char command[4096] = {0};
    DWORD count = 0;
    for (size_t length = 0; length < sizeof command - 1 && ReadFile(input, &command[length], 1, &count, NULL); length++) {
        if (command[length] == 0) {
            const char *key = strstr(command, ID_KEY);
            return key ? strtol(key + strlen(ID_KEY), NULL, 10) : -1;
        }
    }
    return -1;
}

int main(int count, char **arguments) {
    // The engine puts this flag last.
    char *handles = strstr(arguments[count - 1], FLAG);
    if (!handles) {
        return 2;
    }
    HANDLE input = (HANDLE)(uintptr_t)strtoul(handles + strlen(FLAG), &handles, 10);
    HANDLE output = (HANDLE)(uintptr_t)strtoul(handles + 1, NULL, 10);

    const char *answer = "\"result\":{}";
    for (long id = read_id(input); id >= 0; id = read_id(input)) {
        char message[256];
        int length = snprintf(message, sizeof message, "{\"id\":%ld,%s}", id, answer);
        DWORD written = 0;
        WriteFile(output, message, length + 1, &written, NULL);
        answer = "\"error\":{\"message\":\"the mock has no tabs\"}";
    }
    return 0;
}
