#include "fuzz/records.h"

#include "fuzz/monitor/figures.h"

static int open_files(struct records *records, const struct campaign_options *options,
                      struct error *error)
{
    const struct notes *notes = &options->notes;
    int code = output_open(&records->output, options->root, options->name,
                           options->target->extension, error);
    for (const char *const *path = options->dictionaries; !code && path && *path; path++)
        code = dictionary_load(&records->dictionary, *path, notes, error);
    if (!code)
        code = starting_inputs_add_queue(&records->inputs, &records->corpus, options->must_resume,
                                         notes, error);
    if (code)
        return code;
    return starting_inputs_add_seeds(&records->inputs, options->seeds, options->root, notes, error);
}

static void open_accounts(struct records *records, const struct campaign_options *options)
{
    struct stats *before = &records->before;
    if (records->output.shelves[SHELF_QUEUE].count)
        stats_read(before, records->output.directory, &(struct error){0});
    records->stats = figures_carry_over(before, options->name, options->target->argv[0]);
    uint64_t now = clock_ns();
    records->odometer = (struct odometer){before->run_time * 1000, before->execs_done, now};
    records->account = (struct time_account){now, ACTIVITY_CALIBRATION};
}

int records_open(struct records *records, const struct campaign_options *options,
                 struct error *error)
{
    records->corpus.output = &records->output;
    int code = open_files(records, options, error);
    if (!code)
        open_accounts(records, options);
    return code;
}

void records_close(struct records *records)
{
    starting_inputs_free(&records->inputs);
    corpus_free(&records->corpus);
    dictionary_free(&records->dictionary);
    output_close(&records->output);
}
