/* sarif.h: a campaign's open findings as a SARIF 2.1.0 log. Bugs are errors, and hangs and limits
 * are warnings. What is fixed is left out, by which a code scanning service closes its alert. Paths
 * below the working directory are relative to it. */
#pragma once
#include "tools/summary/overview.h"

json_t *sarif_log(const struct overview *overview);
