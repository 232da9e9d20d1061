#include "fuzz/campaign.h"

#include <errno.h>

#include "fuzz/session.h"

int campaign_run(const struct campaign_options *options, enum campaign_ending *ending,
                 struct error *error)
{
    struct campaign_options next = *options;
    struct session_end end = {mode_usual(), {options->tracer}};
    int code;
    /* Another mode covers other code, so all is measured anew, as when a campaign is resumed. */
    while ((code = session_run(&next, &end, error)) == -ERESTART) {
        next.limits = end.limits_left;
        next.tracer = end.tracer.choice;
    }
    *ending = end.ending;
    if (code == -ENOSPC || code == -EDQUOT)
        return error_set(error, code,
                         "%s. The disk is full; all that was saved is whole. Free some space and "
                         "run the same command to resume",
                         error->message);
    if (code == -EFBIG)
        return error_set(error, code, "%s; lift the limit of 'ulimit -f'", error->message);
    return code == -EINTR ? 0 : code;
}
