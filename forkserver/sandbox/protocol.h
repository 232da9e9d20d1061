/* protocol.h: what the fuzzer and the sandbox program say to each other.
 *
 * That is a small program embedded in slime-pt. It builds the sandbox, starts the target in
 * it, and when the fuzzer hangs up or dies, kills what is left and removes its files. Being a
 * program of its own, it starts as fast from a large fuzzer as from a small one.
 *
 *   1. The fuzzer starts it with a request in a file, and a socket.
 *   2. The process that is to become the target sends a reply, with the store's descriptor.
 *   3. The fuzzer seizes that process and sends one byte, upon which it calls execve().
 *
 * A failure at any step is a reply with a negative code, and so is one to put back the file of -f
 * after the hang-up. If that file is set aside, a reply with `bears_lock` comes before step 2. */
#pragma once
#include <limits.h>

#include "forkserver/sandbox/sandbox.h"

enum {
    SANDBOX_REQUEST_FD = 3,
    SANDBOX_SOCKET_FD,
    SANDBOX_HOST_FD, /* if open: the program that the request names, which is in no file system */
    SANDBOX_PROGRAM_FD,
};

/* The store is the directory that takes all that the target writes. This one in it holds the
 * input file, unless -f names another place. */
#define STORE_INPUT_DIRECTORY "input"

/* Followed by the input, the library, and NUL-terminated strings: the program, the path of its
 * stand-in, -f, -e, the output directory (each "" if there is none), the arguments, the
 * environment, for each stand-in its path and where to read it, and for each link to one its
 * own path and that of the stand-in. */
struct request {
    uint64_t input_size;
    uint64_t library_size; /* of a library to preload, or 0 */
    uint64_t address_limit;
    uint32_t argument_count, variable_count, stand_in_count, link_count;
    int landlock_abi; /* not positive if there is no Landlock */
    bool unconfined, reads_stdin, perturbed;
    bool serves;       /* it may be a server, and keeps the socket as DOOR_FD (common/guest.h) */
    bool silent_stdin; /* nothing ever comes there, not even the end */
    bool keep_stdout, keep_stderr; /* else they are /dev/null */
};

struct reply {
    int code;
    struct error error; /* with code 0 and Landlock: why not namespaces */
    bool bears_lock; /* its descriptor keeps the path of -f in use, should the sandbox be killed */
    enum confinement confinement;
    char input_path[PATH_MAX];
    char stand_in_root[PATH_MAX]; /* what goes before the path of a stand-in; may be empty */
    char mirror_root[PATH_MAX];   /* what goes before the paths in the arguments; may be empty */
};
