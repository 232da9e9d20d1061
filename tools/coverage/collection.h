/* collection.h: the inputs of a campaign or a corpus, and all that they cover.
 *
 * A campaign's stored edges are used if they belong to the present build; otherwise its queue runs
 * again. One more run adds what the target does before it turns to its input, unless the campaign
 * has stored that too. */
#pragma once
#include "props/covered.h"
#include "tools/coverage/subject.h"

/* Inputs that run under one command. */
struct group {
    struct subject *subject; /* NULL if it is not known */
    struct subject *loaded;  /* the same if the group owns it, or NULL */
    ARRAY(const struct instance *) instances;
    input_list files; /* with absolute paths */
};

/* Set the fields above the gap, which are borrowed, and zero the rest. */
struct collection {
    const char *path;
    const char *const *overrides; /* as for subject_load() */
    struct notes notes;           /* for what a reader of the figures has to know */

    struct covered covered; /* set its `reach` too */
    instance_list instances;
    ARRAY(struct group) groups;
    bool is_moved; /* the inputs run under another command than that of their campaign */
};

/* Find the instances and their commands. A path that holds no campaign is a corpus. */
int collection_open(struct collection *collection, struct error *error);
void collection_free(struct collection *collection);

/* Let all inputs run under `subject`, which is borrowed, and forget what is known. */
void collection_move(struct collection *collection, struct subject *subject);

/* Fill `covered` and infer its code. */
int collection_measure(struct collection *collection, struct error *error);

/* Append the inputs on one shelf of a group's instances, such as "crashes". */
void collection_list_shelf(const struct group *group, const char *shelf, input_list *files);
