#include "forkserver/sandbox/children.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

int children_watch(void)
{
    sigset_t ended;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    return signalfd(-1, &ended, SFD_NONBLOCK);
}

bool children_reap(int watch)
{
    struct signalfd_siginfo signal;
    while (read(watch, &signal, sizeof signal) > 0)
        continue;
    pid_t child;
    while ((child = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return child == 0;
}
