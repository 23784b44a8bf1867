// A process that outlives the server, however that ends. Linux fails an intercepted call once nobody listens, so the
// keeper lets all such calls through, until the job's last process has ended.
#include "linux.h"

enum { SERVER, LISTENER, LATEST }; // a socket that only closes, seccomp's descriptor, and a file with the server's latest call

enum : word { SECCOMP_IOCTL_NOTIF_RECV = 0xc0502100, SECCOMP_IOCTL_NOTIF_SEND = 0xc0182101, SECCOMP_USER_NOTIF_FLAG_CONTINUE = 1 };

static void let_through(word id) {
  struct {
    word id, value;
    unsigned error, flags;
  } response = {.id = id, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  SYSTEM_CALL(SYS_IOCTL, LISTENER, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

ENTRY void _start(void) {
  stand_apart("seccomp-keeper", LATEST + 1);
  word unanswered = 0;
  while (SYSTEM_CALL(SYS_READ, SERVER, &unanswered, 1) > 0) {}
  SYSTEM_CALL(SYS_READ, LATEST, &unanswered, sizeof unanswered);
  let_through(unanswered);

  struct {
    int fd;
    short events, revents;
  } ready = {LISTENER, POLLIN, 0};
  while (SYSTEM_CALL(SYS_PPOLL, &ready, 1) > 0 && !(ready.revents & POLLHUP)) {
    volatile word notification[10]; // it starts with its ID
    for (int i = 0; i < 10; i++) notification[i] = 0;
    if (ready.revents & POLLIN && SYSTEM_CALL(SYS_IOCTL, LISTENER, SECCOMP_IOCTL_NOTIF_RECV, notification) == 0) let_through(notification[0]);
  }
  leave();
}
