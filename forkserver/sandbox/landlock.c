#include "forkserver/sandbox/landlock.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "forkserver/sandbox/target.h"
#include "util/file.h"

/* Newer than the oldest kernel headers that we build with. */
enum {
    ACCESS_REFER = 1 << 13,
    ACCESS_TRUNCATE = 1 << 14,
    ACCESS_RESOLVE_UNIX = 1 << 16,
    SCOPE_SOCKETS_AND_SIGNALS = 3,
};

struct ruleset {
    uint64_t files, network, scopes;
};

#define ACCESS_DEVICES (LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK)
#define ACCESS_CHANGES                                                                             \
    (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_REMOVE_DIR |                               \
     LANDLOCK_ACCESS_FS_REMOVE_FILE | LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_MAKE_REG |  \
     LANDLOCK_ACCESS_FS_MAKE_SOCK | LANDLOCK_ACCESS_FS_MAKE_FIFO | LANDLOCK_ACCESS_FS_MAKE_SYM)

static int create(struct ruleset handled)
{
    return (int)syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
}

static long allow(int ruleset, int fd, uint64_t access)
{
    struct landlock_path_beneath_attr rule = {access, fd};
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_path(int ruleset, const char *path, uint64_t access)
{
    AUTO_CLOSE int fd = open(path, O_PATH);
    allow(ruleset, fd, access);
}

/* Allow `writing` to the harmless devices and the standard streams, and put the rules in force. */
static int apply(int ruleset, uint64_t writing, struct error *error)
{
    for (const char *const *device = target_devices; *device; device++)
        allow_path(ruleset, *device, writing);
    allow(ruleset, STDOUT_FILENO, writing);
    allow(ruleset, STDERR_FILENO, writing);
    if (syscall(SYS_landlock_restrict_self, ruleset, 0))
        return error_system(error, "cannot apply Landlock rules (--no-sandbox does without)");
    return 0;
}

int landlock_confine_to_store(const struct plan *plan, struct error *error)
{
    int abi = plan->request.landlock_abi;
    uint64_t truncation = abi >= LANDLOCK_ABI_TRUNCATE ? ACCESS_TRUNCATE : 0;
    uint64_t changes = ACCESS_CHANGES | truncation | (abi >= LANDLOCK_ABI_REFER ? ACCESS_REFER : 0);
    uint64_t scopes = abi >= LANDLOCK_ABI_SIGNALS ? SCOPE_SOCKETS_AND_SIGNALS : 0;
    AUTO_CLOSE int ruleset = create((struct ruleset){changes | ACCESS_DEVICES, 0, scopes});
    if (ruleset < 0 || allow(ruleset, plan->store, changes))
        return error_system(error, "cannot make Landlock rules (--no-sandbox does without)");
    uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | truncation;
    if (!path_within(plan->reply.input_path, plan->home))
        allow_path(ruleset, plan->reply.input_path, writing);
    return apply(ruleset, writing, error);
}

int landlock_confine_to_mounts(const struct plan *plan, const path_list *writable,
                               struct error *error)
{
    uint64_t changes = LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_REFER;
    /* The sockets that the target makes itself need no rule. */
    bool knows_sockets = plan->request.landlock_abi >= LANDLOCK_ABI_SOCKET_PATHS;
    AUTO_CLOSE int ruleset =
        create((struct ruleset){changes | (knows_sockets ? ACCESS_RESOLVE_UNIX : 0)});
    if (ruleset < 0)
        return error_system(error, "cannot make Landlock rules");
    array_each (directory, writable)
        allow_path(ruleset, *directory, changes);
    return apply(ruleset, LANDLOCK_ACCESS_FS_WRITE_FILE, error);
}
