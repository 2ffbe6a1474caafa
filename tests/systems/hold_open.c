// Keeps a file open as a spreadsheet does, so that others may only read it, until stdin is closed.

#include <stdio.h>
#include <windows.h>

int main(int count, char **arguments) {
    if (count != 2) {
        return 2;
    }
    HANDLE file = CreateFileA(arguments[1], GENERIC_READ | GENERIC_WRITE, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    if (file == INVALID_HANDLE_VALUE || puts("open") == EOF || fflush(stdout) == EOF) {
        return 1;
    }
    while (getchar() != EOF) {
    }
    return 0;
}
