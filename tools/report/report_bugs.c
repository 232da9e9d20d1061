#include "tools/report/report_bugs.h"

#include <inttypes.h>

#include "tools/report/html.h"
#include "util/alloc.h"

static struct formatted id_of(const struct bug *bug)
{
    struct formatted id;
    snprintf(id.text, sizeof id.text, "%016" PRIx64, bug->signature);
    return id;
}

static const char *state_of(const struct bug *bug)
{
    return bug->fixed ? "fixed" : "open";
}

static bool has_several(const struct overview *overview)
{
    return overview->bugs.count + overview->fixed.count > 1;
}

static void print_rows(FILE *out, const bug_list *bugs)
{
    array_each (bug, bugs)
        html_print(out,
                   "<tr class=%s><td class=state>%s<td class=kind><a href=#bug-%s>%s</a>"
                   "<td class=name>%s<td class='name kind'>%s<td class=number>%s"
                   "<td class=number>%s</tr>\n",
                   state_of(bug), state_of(bug), id_of(bug).text, bug->kind, bug->place,
                   id_of(bug).text, format_count(bug->crashes).text, html_date(bug->found).text);
}

void report_bug_table(FILE *out, const struct overview *overview)
{
    if (!has_several(overview))
        return;
    html_print(out, "<div class=card><table><tr><th>State<th>Bug<th>Place<th>Id"
                    "<th class=number>Hits<th class=number>First found</tr>");
    print_rows(out, &overview->bugs);
    print_rows(out, &overview->fixed);
    html_print(out, "</table></div>\n");
}

/* A link to something inside a folded element unfolds it. */
static void print_details(FILE *out, const struct bug *bug, const char *class, const char *hits,
                          bool unfolded)
{
    html_print(out, "<details class=%s %s><summary><b>%s</b> in <code>%s</code><span>%sfirst at %s",
               bug->fixed ? "fixed" : class, unfolded ? "open" : "", bug->kind, bug->place, hits,
               html_date(bug->found).text);
    if (bug->fixed)
        html_print(out, ", fixed by %s", html_date(bug->fixed).text);
    html_print(out,
               "</span></summary><h3 id=bug-%s>Reproduce</h3><pre class=command>%s</pre>"
               "<h3>Report</h3><pre>%s</pre></details>\n",
               id_of(bug).text, bug->command, bug->text);
}

static void print_bugs(FILE *out, const bug_list *bugs, bool unfolded)
{
    array_each (bug, bugs) {
        AUTO_FREE char *hits = alloc_format("%s, ", format_plural(bug->crashes, "hit").text);
        print_details(out, bug, "open", hits, unfolded);
    }
}

static void print_runaways(FILE *out, const struct overview *overview)
{
    const struct stats *totals = &overview->totals;
    html_print(out, "<h2 id=hangs>Hangs and limits</h2>");
    if (!totals->saved_hangs && !totals->saved_limits && !overview->runaways.count) {
        html_print(out, "<p>No input has hung or passed a limit.</p>\n");
        return;
    }
    html_print(out,
               "<p>%s in <code>hangs/</code> and %s in <code>limits/</code>, with %s on their "
               "causes. They do not count as bugs.</p>\n",
               format_plural(totals->saved_hangs, "input").text,
               format_count(totals->saved_limits).text,
               format_plural(overview->runaways.count, "report").text);
    array_each (runaway, &overview->runaways)
        print_details(out, runaway, "runaway", "",
                      overview->runaways.count == 1 && !runaway->fixed);
}

void report_bugs(FILE *out, const struct overview *overview)
{
    html_print(out, "<h2 id=bugs>Bugs</h2><p>%s, %s and %s.</p>",
               format_plural(overview->bugs.count, "unique bug").text,
               format_plural(overview->totals.saved_crashes, "crashing input").text,
               format_plural(overview->totals.saved_hangs, "hang").text);
    print_bugs(out, &overview->bugs, overview->bugs.count == 1);
    if (overview->fixed.count)
        html_print(out, "<h2 id=fixed>Fixed bugs</h2><p>Their inputs now end normally. One that "
                        "comes back is open again.</p>");
    print_bugs(out, &overview->fixed, false);
    print_runaways(out, overview);
}
