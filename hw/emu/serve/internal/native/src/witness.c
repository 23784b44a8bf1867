// A process that stays in the job's process group, so that the server can tell a signal to the whole group from one to
// itself alone. It reads a signal's number, and answers whether that signal has come since it was last asked.
#include "linux.h"

enum { SERVER = 0 }; // a socket

ENTRY void _start(void) {
  stand_apart("signal-witness", SERVER + 1);
  unsigned char signal, has_come = 0; // the first answer says that it is ready
  while (SYSTEM_CALL(SYS_WRITE, SERVER, &has_come, 1) == 1 && SYSTEM_CALL(SYS_READ, SERVER, &signal, 1) == 1) {
    word set = 1UL << (signal - 1), no_time[2] = {0, 0};
    for (has_come = 0; SYSTEM_CALL(SYS_RT_SIGTIMEDWAIT, &set, 0, no_time, sizeof set) > 0;) has_come = 1;
  }
  leave();
}
