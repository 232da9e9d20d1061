/* solver.h: gets inputs past comparisons, by logging the operands and writing the wanted value
 * where the input holds the other. It also fills the automatic dictionary. */
#pragma once
#include "fuzz/mutate/havoc.h"
#include "fuzz/solve/options.h"

struct solver;

struct solver *solver_create(const struct solver_options *options);
void solver_destroy(struct solver *solver);

/* Call at the start of every visit, after trimming and before havoc_begin. The solver decides by
 * its budget whether this seed gets any work. `input` must stay valid during the call, and runs
 * under `chance`. Returns 0 or a negative errno. */
int solver_visit(struct solver *solver, const struct visit *visit, struct bytes input,
                 uint64_t chance, struct error *error);

/* How many runs the solver has made on its own executor. */
uint64_t solver_logged_runs(const struct solver *solver);
